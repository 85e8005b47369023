"""Which queries or entities each batch holds. Every rank draws the same sequence and keeps its share."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..models.edges import EdgeIndex, Queries, mix_bits, sorted_unique

UNIFORM_SHARE = 1 / 32
MAX_TRIPLES_PER_ENTITY = 4
PLACES_PER_PAGE = 1 << 15


class Sampler(Protocol):
    def draw(self) -> Any:
        """What the stage's collator makes the next batch from."""

    def skip(self, draw: Any) -> None:
        """Moves on as if it had made this draw, which a sampler in the same state did. It costs little."""

    def state_dict(self) -> dict[str, np.ndarray]: ...

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None: ...


class Shuffle:
    """A random order of `size` things that is computed a page at a time, and so takes no memory.

    A Feistel network permutes the numbers of enough bits. One that is too large goes through it again.
    """

    def __init__(self, size: int, seed: list[int]) -> None:
        self.size, self.half_bits = size, np.uint64(max(1, -(-(size - 1).bit_length() // 2)))
        self.keys = np.random.default_rng(seed).integers(2**63, size=6, dtype=np.uint64)
        self.page_start, self.page = 0, np.empty(0, dtype=np.int64)

    def take(self, start: int, count: int) -> np.ndarray:
        """The things from place `start` on; fewer than `count` at the end."""
        stop = min(start + count, self.size)
        if not self.page_start <= start <= stop <= self.page_start + len(self.page):
            values = self._permute(np.arange(start, min(stop + PLACES_PER_PAGE, self.size), dtype=np.uint64))
            while len(outside := np.flatnonzero(values >= self.size)):
                values[outside] = self._permute(values[outside])
            self.page_start, self.page = start, values.astype(np.int64)
        return self.page[start - self.page_start : stop - self.page_start]

    def _permute(self, values: np.ndarray) -> np.ndarray:
        left, right = np.divmod(values, np.uint64(1) << self.half_bits)
        for key in self.keys:
            left, right = right, left ^ mix_bits(right ^ key) >> (np.uint64(64) - self.half_bits)
        return left << self.half_bits | right


class QuerySampler:
    """Goes through all directed edges again and again, in a new order each time."""

    cursor: int

    def __init__(self, edges: EdgeIndex, batch_size: int, seed: int) -> None:
        self.edges, self.batch_size, self.seed = edges, min(batch_size, len(edges)), seed
        self._start_epoch(0)

    def draw(self) -> Queries:
        positions, epoch = self.order.take(self.cursor, self.batch_size), self.epoch
        self.skip(None)
        if self.epoch > epoch:
            positions = np.r_[positions, self.order.take(0, self.cursor)]
        return self.edges[positions]

    def skip(self, draw: Any) -> None:
        self.cursor += self.batch_size
        if (beyond := self.cursor - len(self.edges)) >= 0:
            self._start_epoch(self.epoch + 1)
            self.cursor = beyond

    def state_dict(self) -> dict[str, np.ndarray]:
        return {"place": np.array([self.epoch, self.cursor])}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        epoch, cursor = state["place"].tolist()
        self._start_epoch(epoch)
        self.cursor = cursor

    def _start_epoch(self, epoch: int) -> None:
        self.epoch, self.cursor, self.order = epoch, 0, Shuffle(len(self.edges), [self.seed, epoch])


class TripleSampler(QuerySampler):
    """The same, but asks each triple both ways at once. Its two queries then read the same two entities."""

    def __init__(self, edges: EdgeIndex, batch_size: int, seed: int) -> None:
        is_forward = edges.codes // edges.num_entities % 2 == 0
        forward = EdgeIndex(edges.codes[is_forward], edges.num_entities, edges.num_relations)
        super().__init__(forward, -(-batch_size // 2), seed)

    def draw(self) -> Queries:
        return Queries.from_triples(super().draw().triples())


@dataclass(frozen=True)
class Subgraph:
    """Ascending `entities`, each one's cluster, and (head, relation, tail) rows by position in `entities`.

    `triples` are all the training triples among them. `asked` are those that this batch trains on, and
    `positions` are their places in the graph's index.
    """

    entities: np.ndarray
    clusters: np.ndarray
    triples: np.ndarray
    asked: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        """Its queries."""
        return 2 * len(self.asked)


def new_queries_per_entity(edges: EdgeIndex, entities: np.ndarray) -> float:
    """Roughly how many queries that are still waiting for their turn each entity of a subgraph brings."""
    return float(np.clip(len(edges) / len(entities) / 2, 1, 2 * MAX_TRIPLES_PER_ENTITY))


class ClusterSampler:
    """Draws many small connected clusters and a few uniform entities, with the edges among them.

    Each cluster starts from an edge that has not been trained on in this epoch, and an epoch ends when
    there is none. So every edge gets its turn, and a hub is drawn no more often than its edges need.
    """

    cursor: int
    used: np.ndarray

    def __init__(
        self, edges: EdgeIndex, entities: np.ndarray, batch_entities: int, cluster_size: int, seed: int
    ) -> None:
        self.edges, self.entities, self.seed = edges, entities, seed
        self.batch_entities, self.cluster_size = batch_entities, cluster_size
        self.draws, self.slots = 0, np.full(edges.num_entities, -1, dtype=np.int32)
        self._start_epoch(0)

    def draw(self) -> Subgraph:
        from ..kernels.subgraphs import edges_among  # numba is slow to import

        rng, edges = np.random.default_rng([self.seed, self.epoch, self.draws]), self.edges
        entities, clusters = self._draw_entities(rng)
        triples, found = edges_among(edges.codes, edges.starts, 2 * edges.num_relations, entities, self.slots)
        # In a dense graph a few entities span more edges than one step should take.
        turns, most = self.used[found] + rng.random(len(found)), MAX_TRIPLES_PER_ENTITY * self.batch_entities
        waiting_first = np.argsort(turns)[:most]
        asked = edges[found[waiting_first]]
        # In ascending order, each search finds most of its way still in the processor's cache.
        reverse = Queries(asked.answers, asked.relations ^ 1, asked.sources)
        reverses = edges.positions(
            reverse[np.argsort(reverse.sources * 2 * edges.num_relations + reverse.relations)]
        )
        subgraph = Subgraph(
            entities, clusters, triples, triples[waiting_first], np.r_[found[waiting_first], reverses]
        )
        self.skip(subgraph)
        return subgraph

    def skip(self, draw: Subgraph) -> None:
        self.draws += 1
        self.used[draw.positions] = True
        if not len(self._waiting_edges(1)):
            self._start_epoch(self.epoch + 1)

    def state_dict(self) -> dict[str, np.ndarray]:
        return {"place": np.array([self.epoch, self.cursor, self.draws]), "used": np.packbits(self.used)}

    def load_state_dict(self, state: dict[str, np.ndarray]) -> None:
        epoch, cursor, self.draws = state["place"].tolist()
        self._start_epoch(epoch)
        self.cursor = cursor
        self.used = np.unpackbits(state["used"], count=len(self.edges)).astype(bool)

    def _start_epoch(self, epoch: int) -> None:
        self.epoch, self.cursor, self.order = epoch, 0, Shuffle(len(self.edges), [self.seed, epoch])
        self.used = np.zeros(len(self.edges), dtype=bool)

    def _waiting_edges(self, count: int) -> np.ndarray:
        """The positions of the next `count` in this epoch's order. The cursor moves up to the first."""
        found, start, size = np.empty(0, dtype=np.int64), self.cursor, 4 * count
        while len(found) < count and start < len(self.edges):
            positions = self.order.take(start, size)
            waiting = np.flatnonzero(~self.used[positions])
            if not len(found):
                self.cursor = start + int(waiting[0] if len(waiting) else len(positions))
            found, start, size = np.r_[found, positions[waiting]], start + size, min(2 * size, 1 << 20)
        return found[:count]

    def _draw_entities(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        from ..kernels.subgraphs import grow_clusters

        if len(self.entities) <= self.batch_entities:
            return self.entities, np.zeros_like(self.entities)
        edges, room = self.edges, self.batch_entities - int(self.batch_entities * UNIFORM_SHARE)
        # Past the epoch's last waiting edge, the batch is filled up from anywhere.
        seeds = edges[np.r_[self._waiting_edges(room // 2), rng.integers(len(edges), size=room)]]
        ends = np.column_stack([seeds.sources, seeds.answers])
        grown, clusters = grow_clusters(
            edges.codes, edges.starts, self.used, ends, room, self.cluster_size, self.slots, rng
        )
        uniform = sorted_unique(rng.choice(self.entities, self.batch_entities - len(grown), replace=False))
        entities, first = np.unique(np.r_[grown, uniform], return_index=True)
        return entities, np.r_[clusters, len(grown) + np.arange(len(uniform))][first]
