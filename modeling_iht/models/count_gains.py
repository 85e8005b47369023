"""How likely each entity is to gain an edge of some relation, judged only by how many edges it has.

The estimates are Good and Turing's. Take away a random edge: the entity that lost it has n, and had n + 1.
So the rate at which those with n gain one is (n + 1) x the number with n + 1, over the number with n. For
entities with none, we count that apart for each other relation that they have, which tells their type.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .edges import EdgeIndex

MOST_COUNTED = 6  # from here on, the rate follows the number of edges
CACHED_NUMBERS = 1 << 26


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
        self.type_counts = np.diff(runs.starts)
        self.of_relation = lru_cache(max(2, CACHED_NUMBERS // (3 * runs.num_entities)))(self._of_relation)

    def __reduce__(self) -> tuple:
        return type(self), (self.runs,)

    def _of_relation(self, relation: int) -> tuple[Gains, _Tallies]:
        (places,) = (self.relations == relation).nonzero()
        counts = np.zeros(self.runs.num_entities, dtype=np.int32)
        counts[self.runs[places].sources] = self.lengths[places]
        of_runs = np.repeat(counts, self.type_counts)
        with_one, with_none = (np.bincount(self.relations[of_runs == n], None, self.types) for n in (1, 0))
        with_one[-1] = ((counts == 1) & (self.type_counts == 1)).sum()
        with_none[-1] = (self.type_counts == 0).sum()
        by_count = np.bincount(counts.clip(max=MOST_COUNTED + 1), minlength=MOST_COUNTED + 2)
        tallies = _Tallies(by_count, with_one, with_none)
        return _gains(tallies, counts, self.type_counts, self.relations), tallies

    def without(self, relation: int, entity: int, lost: np.ndarray) -> Gains:
        """Those of one entity, had it never had one edge of each of the `lost` relations."""
        (gains, tallies), own = self.of_relation(relation), slice(*self.runs.starts[entity : entity + 2])
        types = self.relations[own][self.lengths[own] > np.isin(self.relations[own], lost)]
        count = int(gains.counts[entity])
        if relation in lost:
            tallies, own_types = _Tallies(*map(np.copy, tallies)), types if len(types) else -1
            tallies.by_count[min(count, MOST_COUNTED + 1)] -= 1
            count -= 1
            tallies.by_count[min(count, MOST_COUNTED + 1)] += 1
            tallies.with_one[own_types] -= count == 0
            tallies.with_none[own_types] += count == 0
        return _gains(tallies, np.array([count]), np.array([len(types)]), types)


def _gains(tallies: _Tallies, counts: np.ndarray, type_counts: np.ndarray, types: np.ndarray) -> Gains:
    """`types` has each entity's `type_counts` types in turn."""
    numbers = np.arange(MOST_COUNTED + 1)
    by_count = ((numbers + 1) * tallies.by_count[1:] + 2 * numbers + 0.1) / (tallies.by_count[:-1] + 2)
    rates = np.log(np.where(counts < MOST_COUNTED, by_count[counts.clip(max=MOST_COUNTED)], counts + 1e-9))
    by_type = np.log((tallies.with_one.clip(min=0) + 0.3 * min(1, by_count[0])) / (tallies.with_none + 1))
    means, worst = np.full((2, len(counts)), by_type[-1])
    if (has_types := type_counts > 0).any():
        of_types, firsts = by_type[types], (type_counts.cumsum() - type_counts)[has_types]
        means[has_types] = np.add.reduceat(of_types, firsts) / type_counts[has_types]
        worst[has_types] = np.minimum.reduceat(of_types, firsts)
    found = counts, np.where(counts > 0, rates, means), np.where(counts > 0, rates, worst)
    return Gains(*(array.astype(np.float32) for array in found))
