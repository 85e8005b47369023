"""How often each rule has held, in a sample of the questions that the training edges answer.

No clue for an answer goes by way of that answer's own edge. So each known answer is a fair trial: would this
rule have found it, had it been missing?
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .clues import SHAPES, Clues, Kinds
from .edges import find_sorted

# The columns of a tally. The first two count clues that led to an answer, and to anything. In the rest a
# question counts as one trial, with one of its answers missing.
HELD, TRIED, HITS, MISSES, HIT_STRENGTH, STRENGTH, QUESTIONS = range(COLUMNS := 7)
PRIOR_TRIALS = 3.0
# A rule that never held is kept only if it failed often enough to say more than its shape does.
LEAST_FAILURES = 6


class Estimates(NamedTuple):
    """For each kind of clue, from other questions than its own.

    Attributes:
        held, tried: how many of the rule's clues led to an answer, of how many.
        broad: the chance that such a clue leads to an answer, known or not.
        sharp: the chance that it leads to the one missing answer.
        rate: the same, for each unit of its strength.
        recall: the chance that any of a question's clues of this rule does.
    """

    held: np.ndarray
    tried: np.ndarray
    broad: np.ndarray
    sharp: np.ndarray
    rate: np.ndarray
    recall: np.ndarray


def tally(clues: Clues, is_answer: np.ndarray) -> np.ndarray:
    """[kinds, COLUMNS]. `is_answer` is [queries, entities]."""
    kinds, is_clue = len(clues.kinds.rows), clues.strengths > 0
    hits = np.flatnonzero(is_answer.ravel()[clues.cells] & is_clue)
    held, tried = np.bincount(clues.of_kind[hits], None, kinds), np.bincount(clues.of_kind, is_clue, kinds)
    of_hits = np.bincount(clues.of_kind[hits], clues.strengths[hits], kinds)
    of_misses = np.bincount(clues.of_kind, clues.strengths, kinds) - of_hits
    answers = np.count_nonzero(is_answer, axis=1).clip(min=1)[clues.kinds.rows]
    hit_strength = of_hits / answers
    columns = held, tried, held / answers, tried - held, hit_strength, hit_strength + of_misses, tried > 0
    return np.stack(columns, axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Rules:
    """`tallies` has a row for each of the ascending `keys`, and `by_shape` one for each shape."""

    keys: np.ndarray
    tallies: np.ndarray
    by_shape: np.ndarray

    def estimates(self, kinds: Kinds, own: np.ndarray, keep_rate: float) -> Estimates:
        """Less each kind's `own` tally. A rule that was seldom tried leans on the others of its shape.

        A direct edge between the two ends counts only at the `keep_rate` at which held-out links have one.
        """
        places = find_sorted(self.keys, kinds.keys)
        tallies = np.zeros_like(own)
        tallies[places >= 0] = self.tallies[places[places >= 0]]
        rule, shape = (tallies - own).clip(min=0).T, (self.by_shape[kinds.shapes] - own).clip(min=0).T
        kept = np.where(kinds.families == 0, np.float32(keep_rate), np.float32(1))

        def share(part: int, *whole: int) -> np.ndarray:
            prior = shape[part] / (sum(shape[column] for column in whole) + PRIOR_TRIALS)
            trials = sum(rule[column] for column in whole)
            return kept * (rule[part] + prior) / (trials + PRIOR_TRIALS)

        return Estimates(
            rule[HELD],
            rule[TRIED],
            broad=share(HELD, TRIED),
            sharp=share(HITS, HITS, MISSES),
            rate=share(HIT_STRENGTH, STRENGTH),
            recall=share(HITS, QUESTIONS),
        )


class RuleCounter:
    """Adds up the tallies of many batches, which must come by ascending relation."""

    def __init__(self) -> None:
        self.by_shape = np.zeros((SHAPES, COLUMNS))
        self.finished: list[tuple[np.ndarray, np.ndarray]] = []
        self.pending = [(np.empty(0, np.int64), np.empty((0, COLUMNS), np.float32))]

    def add(self, kinds: Kinds, tallies: np.ndarray) -> None:
        self.by_shape += _sums(kinds.shapes, tallies, SHAPES)
        self.pending.append((kinds.keys, tallies))

    def close_below(self, key: int) -> None:
        """No rule with a lower key will be added to, so those that say nothing can go."""
        keys, tallies = map(np.concatenate, zip(*self.pending, strict=True))
        keys, groups = np.unique(keys, return_inverse=True)
        tallies = _sums(groups, tallies, len(keys)).astype(np.float32)
        is_kept = (keys < key) & ((tallies[:, HELD] > 0) | (tallies[:, TRIED] >= LEAST_FAILURES))
        self.finished.append((keys[is_kept], tallies[is_kept]))
        self.pending = [(keys[keys >= key], tallies[keys >= key])]

    def rules(self) -> Rules:
        self.close_below(np.iinfo(np.int64).max)
        keys, tallies = map(np.concatenate, zip(*self.finished, strict=True))
        return Rules(keys, tallies, self.by_shape.astype(np.float32))


def _sums(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T])
