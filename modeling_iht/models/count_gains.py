"""How likely each entity is to gain an edge of some relation, judged only by how many edges it has.

The estimates are Good and Turing's. Take away a random edge: the entity that lost it has n, and had n + 1.
So the rate at which those with n gain one is (n + 1) x the number with n + 1, over the number with n. For
entities with none, we count that apart for each other relation that they have, which tells their type.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .edges import EdgeIndex
from .kernels import as_written

MOST_COUNTED = 6  # from here on, the rate follows the number of edges
CACHED_NUMBERS = 1 << 25


class Gains(NamedTuple):
    """For each of some entities: its edges of one relation, its log rate, and that of its worst type."""

    counts: np.ndarray
    rates: np.ndarray
    worst: np.ndarray


class _Tallies(NamedTuple):
    """Entities by their number of edges, and by type those that have one and none."""

    by_count: np.ndarray
    with_one: np.ndarray
    with_none: np.ndarray


class GainIndex:
    """An entity's types are the relations that it has edges of. The last type is to have no edge at all."""

    def __init__(self, runs: EdgeIndex) -> None:
        self.runs, self.types = runs, 2 * runs.num_relations + 1
        parts = [(b.relations.astype(np.int32), b.answers.astype(np.int32) + 1) for b in runs.blocks()]
        self.relations, self.lengths = map(np.concatenate, zip(*parts, strict=True))
        self.by_type = np.bincount(self.relations, minlength=self.types)
        self.by_type[-1] = np.count_nonzero(np.diff(runs.starts) == 0)
        cached = lru_cache(max(2, CACHED_NUMBERS // (3 * runs.num_entities)))
        self.counts_of, self.of_relation = cached(self._counts_of), cached(self._of_relation)

    def __reduce__(self) -> tuple:
        return type(self), (self.runs,)

    def _counts_of(self, relation: int) -> np.ndarray:
        """[entities]: how many edges of the relation each has."""
        (places,) = (self.relations == relation).nonzero()
        counts = np.zeros(self.runs.num_entities, dtype=np.float32)
        counts[self.runs[places].sources] = self.lengths[places]
        return counts

    def _of_relation(self, relation: int, compiled: Callable) -> tuple[Gains, _Tallies]:
        counts, starts = self._counts_of(relation), self.runs.starts
        by_count, with_one, with_any = compiled(tally_types)(counts, starts, self.relations, self.types)
        tallies = _Tallies(by_count, with_one, self.by_type - with_any)
        return _gains(tallies, counts, starts, self.relations, compiled), tallies

    def without(self, relation: int, entity: int, lost: np.ndarray, compiled: Callable) -> Gains:
        """Those of one entity, had it never had one edge of each of the `lost` relations."""
        gains, tallies = self.of_relation(relation, compiled)
        own, count = slice(*self.runs.starts[entity : entity + 2]), int(gains.counts[entity])
        types = self.relations[own][self.lengths[own] > np.isin(self.relations[own], lost)]
        if relation in lost:
            tallies, own_types = _Tallies(*map(np.copy, tallies)), types if len(types) else -1
            tallies.by_count[min(count, MOST_COUNTED + 1)] -= 1
            count -= 1
            tallies.by_count[min(count, MOST_COUNTED + 1)] += 1
            tallies.with_one[own_types] -= count == 0
            tallies.with_none[own_types] += count == 0
        return _gains(tallies, np.array([count], np.float32), np.array([0, len(types)]), types, as_written)


def _gains(
    tallies: _Tallies, counts: np.ndarray, starts: np.ndarray, types: np.ndarray, compiled: Callable
) -> Gains:
    """Entity i has the `types` from `starts[i]` on."""
    numbers = np.arange(MOST_COUNTED + 1)
    by_count = ((numbers + 1) * tallies.by_count[1:] + 2 * numbers + 0.1) / (tallies.by_count[:-1] + 2)
    by_type = (tallies.with_one.clip(min=0) + 0.3 * min(1, by_count[0])) / (tallies.with_none + 1)
    return Gains(counts, *compiled(entity_rates)(counts, starts, types, np.log(by_count), np.log(by_type)))


def tally_types(
    counts: np.ndarray, starts: np.ndarray, types: np.ndarray, type_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Entities by their number of edges, and by type those that have one and those that have any."""
    by_count = np.zeros(MOST_COUNTED + 2, np.int64)
    with_one, with_any = np.zeros(type_count, np.int64), np.zeros(type_count, np.int64)
    for entity in range(len(counts)):
        count = int(counts[entity])
        by_count[min(count, MOST_COUNTED + 1)] += 1
        if count > 0:
            for place in range(starts[entity], starts[entity + 1]):
                with_any[types[place]] += 1
                with_one[types[place]] += int(count == 1)
            with_one[-1] += int(count == 1 and starts[entity + 1] - starts[entity] == 1)
    return by_count, with_one, with_any


def entity_rates(
    counts: np.ndarray, starts: np.ndarray, types: np.ndarray, by_count: np.ndarray, by_type: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each one's log rate and its worst. They go by its edges if it has any, and else by its types."""
    rates, worst = np.empty(len(counts), np.float32), np.empty(len(counts), np.float32)
    for entity in range(len(counts)):
        count, start, stop = int(counts[entity]), starts[entity], starts[entity + 1]
        if count > 0:
            rates[entity] = worst[entity] = by_count[count] if count < MOST_COUNTED else np.log(count)
        elif start == stop:
            rates[entity] = worst[entity] = by_type[-1]
        else:
            total, lowest = 0.0, np.inf
            for place in range(start, stop):
                total, lowest = total + by_type[types[place]], min(lowest, by_type[types[place]])
            rates[entity], worst[entity] = total / (stop - start), lowest
    return rates, worst
