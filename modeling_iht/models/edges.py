"""A graph's edges, indexed for lookup from either end.

A *directed relation* is `2 * relation` read from head to tail and `2 * relation + 1` read from tail to
head, so `^ 1` turns it around. Every triple is two directed edges, and two queries.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .errors import IHTError

EDGES_PER_BLOCK = 1 << 21


@dataclass(frozen=True)
class Queries:
    """Questions (source, directed relation, ?) as int64 arrays of one length. An unknown answer is -1."""

    sources: np.ndarray
    relations: np.ndarray
    answers: np.ndarray

    @classmethod
    def from_triples(cls, triples: np.ndarray) -> "Queries":
        """Asks for the tail of each (head, relation, tail) row, then for the head of each."""
        heads, relations, tails = np.asarray(triples, dtype=np.int64).reshape(-1, 3).T
        return cls(np.r_[heads, tails], np.r_[2 * relations, 2 * relations + 1], np.r_[tails, heads])

    def triples(self) -> np.ndarray:
        """The (head, relation, tail) row that each one asks about."""
        rows = np.stack([self.sources, self.relations // 2, self.answers], axis=1)
        return np.where(self.relations[:, None] % 2, rows[:, ::-1], rows)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: slice | np.ndarray) -> "Queries":
        return Queries(self.sources[rows], self.relations[rows], self.answers[rows])


@dataclass(frozen=True)
class Edges:
    """Edges found for a batch: edge i leaves the source in row `rows[i]`."""

    rows: np.ndarray
    relations: np.ndarray
    targets: np.ndarray

    def __getitem__(self, keep: np.ndarray) -> "Edges":
        return Edges(self.rows[keep], self.relations[keep], self.targets[keep])

    def in_columns(self, entities: np.ndarray) -> "Edges":
        """Those that lead to one of the ascending `entities`, with its place there as their target."""
        columns = find_sorted(entities, self.targets)
        return Edges(self.rows, self.relations, columns)[columns >= 0]


def places_in_runs(counts: np.ndarray) -> np.ndarray:
    """[2, 3] -> [0, 1, 0, 1, 2]"""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def mix_bits(values: np.ndarray) -> np.ndarray:
    """Integers -> uint64 that look random, by two rounds of multiplicative hashing."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    values = values.astype(np.uint64) * odd
    return (values ^ values >> np.uint64(32)) * odd


def sorted_unique(values: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which is many times faster on integers than NumPy's hashing."""
    values = np.sort(values, axis=None)
    return values[np.r_[True, values[1:] != values[:-1]]] if len(values) else values


def find_sorted(haystack: np.ndarray, needles: np.ndarray) -> np.ndarray:
    """Each needle's position in an ascending array, or -1."""
    if not len(haystack):
        return np.full(np.shape(needles), -1)
    positions = np.minimum(np.searchsorted(haystack, needles), len(haystack) - 1)
    return np.where(haystack[positions] == needles, positions, -1)


class EdgeIndex:
    """Directed edges as one sorted int64 array, each packing (source, directed relation, target)."""

    def __init__(self, codes: np.ndarray, num_entities: int, num_relations: int) -> None:
        if 2 * num_relations * num_entities**2 >= 2**63:
            raise IHTError(
                f"{num_entities:,} entities with {num_relations:,} relations are past the limit: "
                "relations x entities x entities must stay below 2^62."
            )
        self.codes = codes
        self.num_entities = num_entities
        self.num_relations = num_relations

    @classmethod
    def from_triples(cls, triples: np.ndarray, num_entities: int, num_relations: int) -> "EdgeIndex":
        index = cls(np.empty(0, dtype=np.int64), num_entities, num_relations)
        blocks = np.array_split(triples, 1 + len(triples) // EDGES_PER_BLOCK)
        index.codes = sorted_unique(np.concatenate([index._pack(Queries.from_triples(b)) for b in blocks]))
        return index

    def widened(self, num_entities: int, num_relations: int | None = None) -> "EdgeIndex":
        """The same edges among more entities or relations. Their order stays, so nothing is sorted."""
        index = EdgeIndex(self.codes[:0], num_entities, num_relations or self.num_relations)
        index.codes = np.concatenate([index.codes, *map(index._pack, self.blocks())])
        return index

    def union(self, other: "EdgeIndex") -> "EdgeIndex":
        new = other.codes[find_sorted(self.codes, other.codes) < 0]
        codes = np.insert(self.codes, np.searchsorted(self.codes, new), new)
        return EdgeIndex(codes, self.num_entities, self.num_relations)

    def without(self, other: "EdgeIndex") -> "EdgeIndex":
        places = find_sorted(self.codes, other.codes)
        return EdgeIndex(np.delete(self.codes, places[places >= 0]), self.num_entities, self.num_relations)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, positions: slice | np.ndarray) -> Queries:
        keys, targets = np.divmod(self.codes[positions], self.num_entities)
        sources, relations = np.divmod(keys, 2 * self.num_relations)
        return Queries(sources, relations, targets)

    def blocks(self) -> Iterator[Queries]:
        """All edges, a few million at a time. Unpacked at once, they would take many times the index."""
        return (self[start : start + EDGES_PER_BLOCK] for start in range(0, len(self), EDGES_PER_BLOCK))

    def sample(self, count: int) -> Queries:
        """All edges, or of more than `count` an even spread."""
        return self[:: max(1, -(-len(self) // count))]

    @cached_property
    def starts(self) -> np.ndarray:
        """[entities + 1]: an entity's edges are at positions `starts[e]:starts[e + 1]`."""
        return np.searchsorted(self.codes, self._first_code(np.arange(self.num_entities + 1), 0))

    def runs(self) -> "EdgeIndex":
        """An index of one edge for each source and relation, whose target is how many it has, less 1."""
        is_first, last_key = np.empty(len(self), dtype=bool), -1
        for start in range(0, len(self), EDGES_PER_BLOCK):
            keys = self.codes[start : start + EDGES_PER_BLOCK] // self.num_entities
            is_first[start : start + len(keys)], last_key = np.diff(keys, prepend=last_key) != 0, keys[-1]
        codes = self.codes[is_first]
        codes -= codes % self.num_entities + 1
        codes += np.diff(np.flatnonzero(np.append(is_first, True)))
        return EdgeIndex(codes, self.num_entities, self.num_relations)

    def degrees(self, entities: np.ndarray) -> np.ndarray:
        return self.starts[entities + 1] - self.starts[entities]

    def positions(self, edges: Queries) -> np.ndarray:
        """Where each (source, relation, answer) stands in the index, or -1."""
        return find_sorted(self.codes, self._pack(edges))

    def around(self, sources: np.ndarray) -> Edges:
        """Each source's edges, row by row."""
        return self._ranges(self.starts[sources], self.starts[sources + 1])

    def answers(self, queries: Queries, start: int = 0, stop: int | None = None) -> Edges:
        """Every edge that answers each query with an entity from `start` up to `stop`."""
        return self._ranges(*self._answer_range(queries, start, stop))

    def count_answers(self, queries: Queries) -> np.ndarray:
        starts, stops = self._answer_range(queries, 0, None)
        return stops - starts

    @cached_property
    def relation_counts(self) -> np.ndarray:
        """[relations]: how many triples each has."""
        counts = (np.bincount(b.relations, minlength=2 * self.num_relations) for b in self.blocks())
        return sum(counts, np.zeros(2 * self.num_relations, dtype=np.int64))[::2]

    @cached_property
    def symmetric_relations(self) -> np.ndarray:
        """[directed relations]: whether most of its edges also occur reversed, in a sample of a big graph."""
        edges = self.sample(EDGES_PER_BLOCK)
        is_mirrored = self.positions(Queries(edges.answers, edges.relations, edges.sources)) >= 0
        mirrored, total = (
            np.bincount(edges.relations, w, 2 * self.num_relations) for w in (is_mirrored, None)
        )
        return 2 * mirrored > total

    def links_between(self, triples: np.ndarray) -> np.ndarray:
        """For each triple, how many indexed triples join its two entities, in either direction."""
        keys = triples[:, 0].astype(np.int64) * self.num_entities + triples[:, 2]
        pairs, pair_of = np.unique(keys, return_inverse=True)
        counts = np.zeros(len(pairs), dtype=np.int64)
        for edges in self.blocks():
            found = find_sorted(pairs, edges.sources * self.num_entities + edges.answers)
            once = (edges.sources != edges.answers) | (edges.relations % 2 == 0)  # a loop is two edges
            counts += np.bincount(found[once & (found >= 0)], minlength=len(pairs))
        return counts[pair_of]

    def _first_code(self, sources: np.ndarray, relations: np.ndarray | int) -> np.ndarray:
        return (sources * 2 * self.num_relations + relations) * self.num_entities

    def _answer_range(self, queries: Queries, start: int, stop: int | None) -> tuple[np.ndarray, np.ndarray]:
        first = self._first_code(queries.sources, queries.relations)
        last = first + (self.num_entities if stop is None else stop)
        return np.searchsorted(self.codes, first + start), np.searchsorted(self.codes, last)

    def _pack(self, edges: Queries) -> np.ndarray:
        return self._first_code(edges.sources, edges.relations) + edges.answers

    def _ranges(self, starts: np.ndarray, stops: np.ndarray) -> Edges:
        counts = stops - starts
        rows = np.repeat(np.arange(len(starts)), counts)
        found = self[starts[rows] + places_in_runs(counts)]
        return Edges(rows, found.relations, found.answers)
