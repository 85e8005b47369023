"""Which queries or entities each batch holds. Every rank draws the same sequence and keeps its share."""

import heapq
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..models.edges import EdgeIndex, Queries, find_sorted, sorted_unique

EDGES_EXAMINED_PER_ENTITY = 64
UNIFORM_SHARE = 1 / 32
MAX_TRIPLES_PER_ENTITY = 4
# A cluster would rather grow along an edge that is still waiting for its turn, which counts 1.
USED_EDGE_GAIN = 0.25


class Sampler(Protocol):
    def draw(self) -> Any:
        """What the stage's collator makes the next batch from."""

    def state_dict(self) -> dict[str, np.ndarray]: ...

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None: ...


class QuerySampler:
    """Goes through all directed edges again and again, in a new order each time."""

    order: np.ndarray
    cursor: int

    def __init__(self, edges: EdgeIndex, batch_size: int, seed: int) -> None:
        self.edges, self.batch_size, self.seed = edges, min(batch_size, len(edges)), seed
        self._start_epoch(0)

    def draw(self) -> Queries:
        positions = self.order[self.cursor : self.cursor + self.batch_size]
        self.cursor += self.batch_size
        if self.cursor >= len(self.order):
            self._start_epoch(self.epoch + 1)
            self.cursor = self.batch_size - len(positions)
            positions = np.r_[positions, self.order[: self.cursor]]
        return self.edges[positions]

    def state_dict(self) -> dict[str, np.ndarray]:
        return {"place": np.array([self.epoch, self.cursor])}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        epoch, cursor = state["place"].tolist()
        self._start_epoch(epoch)
        self.cursor = cursor

    def _start_epoch(self, epoch: int) -> None:
        self.epoch, self.cursor = epoch, 0
        self.order = np.random.default_rng([self.seed, epoch]).permutation(len(self.edges))


class TripleSampler(QuerySampler):
    """The same, but asks each triple both ways at once. Its two queries then read the same two entities."""

    def __init__(self, edges: EdgeIndex, batch_size: int, seed: int) -> None:
        is_forward = edges.codes // edges.num_entities % 2 == 0
        forward = EdgeIndex(edges.codes[is_forward], edges.num_entities, edges.num_relations)
        super().__init__(forward, -(-batch_size // 2), seed)

    def draw(self) -> Queries:
        edges = super().draw()
        return Queries.from_triples(np.column_stack([edges.sources, edges.relations // 2, edges.answers]))


@dataclass(frozen=True)
class Subgraph:
    """Ascending `entities`, each one's cluster, and (head, relation, tail) rows by position in `entities`.

    `triples` are all the training triples among them. `asked` are those that this batch trains on.
    """

    entities: np.ndarray
    clusters: np.ndarray
    triples: np.ndarray
    asked: np.ndarray


def new_queries_per_entity(edges: EdgeIndex, entities: np.ndarray) -> float:
    """Roughly how many queries that are still waiting for their turn each entity of a subgraph brings."""
    return float(np.clip(len(edges) / len(entities) / 2, 1, 2 * MAX_TRIPLES_PER_ENTITY))


class ClusterSampler:
    """Draws many small connected clusters and a few uniform entities, with the edges among them.

    Each cluster starts from an edge that has not been trained on in this epoch, and an epoch ends when
    there is none. So every edge gets its turn, and a hub is drawn no more often than its edges need.
    """

    order: np.ndarray
    cursor: int
    used: np.ndarray

    def __init__(
        self, edges: EdgeIndex, entities: np.ndarray, batch_entities: int, cluster_size: int, seed: int
    ) -> None:
        self.edges, self.entities, self.seed = edges, entities, seed
        self.batch_entities, self.cluster_size = batch_entities, cluster_size
        self.draws = 0
        self._start_epoch(0)

    def draw(self) -> Subgraph:
        rng = np.random.default_rng([self.seed, self.epoch, self.draws])
        self.draws += 1
        cluster_of = self._draw_entities(rng)
        entities = np.array(sorted(cluster_of))
        clusters = np.array([cluster_of[entity] for entity in entities.tolist()])

        found = self.edges.around(entities)
        tails = find_sorted(entities, found.targets)
        inside = (tails >= 0) & (found.relations % 2 == 0)
        triples = np.stack([found.rows[inside], found.relations[inside] // 2, tails[inside]], axis=1)
        originals = np.stack([entities[triples[:, 0]], triples[:, 1], entities[triples[:, 2]]], axis=1)
        positions = self.edges.positions(Queries.from_triples(originals)).reshape(2, -1)
        # In a dense graph a few entities span more edges than one step should take.
        waiting_first = np.argsort(self.used[positions[0]] + rng.random(len(triples)))
        asked = waiting_first[: MAX_TRIPLES_PER_ENTITY * self.batch_entities]
        self.used[positions[:, asked]] = True

        self.cursor = self._next_unused(self.cursor)
        if self.cursor == len(self.order):
            self._start_epoch(self.epoch + 1)
        return Subgraph(entities, clusters, triples, triples[asked])

    def state_dict(self) -> dict[str, np.ndarray]:
        return {"place": np.array([self.epoch, self.cursor, self.draws]), "used": np.packbits(self.used)}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        epoch, cursor, self.draws = state["place"].tolist()
        self._start_epoch(epoch)
        self.cursor = cursor
        self.used = np.unpackbits(state["used"], count=len(self.edges)).astype(bool)

    def _start_epoch(self, epoch: int) -> None:
        self.epoch, self.cursor = epoch, 0
        self.order = np.random.default_rng([self.seed, epoch]).permutation(len(self.edges))
        self.used = np.zeros(len(self.edges), dtype=bool)

    def _next_unused(self, cursor: int) -> int:
        while cursor < len(self.order) and self.used[self.order[cursor]]:
            cursor += 1
        return cursor

    def _draw_entities(self, rng: np.random.Generator) -> dict[int, int]:
        if len(self.entities) <= self.batch_entities:
            return dict.fromkeys(self.entities.tolist(), 0)
        cluster_of: dict[int, int] = {}
        room = self.batch_entities - int(self.batch_entities * UNIFORM_SHARE)
        cursor = self.cursor
        while room - len(cluster_of) >= 2:
            # Past the epoch's last waiting edge, the batch is filled up from anywhere.
            position = self.order[cursor] if cursor < len(self.order) else rng.integers(len(self.order))
            seed = self.edges[np.array([position])]
            ends = [int(seed.sources[0]), int(seed.answers[0])]
            self._grow(ends, min(room, len(cluster_of) + self.cluster_size), cluster_of, rng)
            cursor = self._next_unused(min(cursor + 1, len(self.order)))
        uniform = rng.choice(self.entities, self.batch_entities - len(cluster_of), replace=False)
        for entity in sorted_unique(uniform).tolist():
            cluster_of.setdefault(entity, len(cluster_of))
        return cluster_of

    def _grow(
        self, ends: list[int], until: int, cluster_of: dict[int, int], rng: np.random.Generator
    ) -> None:
        """Adds both ends of an edge, then again and again the entity with the most edges into the cluster."""
        cluster = len(cluster_of)
        gains: dict[int, float] = {}
        frontier = [(-np.inf, 0.0, entity) for entity in ends]
        while frontier and len(cluster_of) < until:
            entity = heapq.heappop(frontier)[2]
            if entity in cluster_of:
                continue
            cluster_of[entity] = cluster
            start, stop = self.edges.starts[entity : entity + 2].tolist()
            if stop - start > EDGES_EXAMINED_PER_ENTITY:
                start = int(rng.integers(start, stop - EDGES_EXAMINED_PER_ENTITY + 1))
                stop = start + EDGES_EXAMINED_PER_ENTITY
            targets, used = self.edges.targets(start, stop).tolist(), self.used[start:stop].tolist()
            for target, is_used, tiebreak in zip(
                targets, used, rng.random(stop - start).tolist(), strict=True
            ):
                gains[target] = gains.get(target, 0.0) + (USED_EDGE_GAIN if is_used else 1.0)
                heapq.heappush(frontier, (-gains[target], tiebreak, target))
