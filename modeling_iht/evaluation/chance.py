"""What ranking the candidates in a random order would score, on average.

The other baselines can do worse than that, since they often tie and a tie ranks the answer last.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import digamma

from ..models.edges import EdgeIndex, Queries, find_sorted, sorted_unique

CHANCE = "chance"
QUESTIONS_PER_BLOCK = 512


def count_choices(
    queries: Queries, known: Sequence[EdgeIndex], candidates: np.ndarray | None = None
) -> np.ndarray:
    """How many entities each answer is ranked among: itself, and the candidates that are no known answer.

    The arguments are those of `filtered_ranks`, and each query's own answer is among the `known`.
    """
    # Many queries ask a hub the same question, whose answers are worth listing only once.
    pairs = np.column_stack([queries.sources, queries.relations])
    distinct, question_of = np.unique(pairs, axis=0, return_inverse=True)
    questions = Queries(distinct[:, 0], distinct[:, 1], np.full(len(distinct), -1))
    filtered = [
        _count_known_answers(questions[start : start + QUESTIONS_PER_BLOCK], known, candidates)
        for start in range(0, len(questions), QUESTIONS_PER_BLOCK)
    ]
    total = known[0].num_entities if candidates is None else len(candidates)
    return 1 + total - np.concatenate(filtered)[question_of.ravel()]


def _count_known_answers(
    questions: Queries, known: Sequence[EdgeIndex], candidates: np.ndarray | None
) -> np.ndarray:
    """An answer that several indexes hold counts once."""
    entities, found = known[0].num_entities, [index.answers(questions) for index in known]
    codes = sorted_unique(np.concatenate([edges.rows * entities + edges.targets for edges in found]))
    rows, answers = np.divmod(codes, entities)
    if candidates is not None:
        rows = rows[find_sorted(candidates, answers) >= 0]
    return np.bincount(rows, minlength=len(questions))


def chance_reciprocal_ranks(choices: np.ndarray) -> np.ndarray:
    """Among n choices each rank is as likely, so the mean of 1 / rank is (1 + 1/2 + ... + 1/n) / n."""
    harmonic_numbers = 1 + (digamma(choices + 1) - digamma(2))  # exactly 1 for a single choice
    return harmonic_numbers / choices


def chance_metrics(choices: np.ndarray) -> dict[str, Any]:
    """The expected value of each of `rank_metrics`."""
    hits = {f"hits_at_{k}": float((np.minimum(k, choices) / choices).mean()) for k in (1, 3, 10)}
    mrr, mean_rank = chance_reciprocal_ranks(choices).mean(), (choices.mean() + 1) / 2
    return {"mrr": float(mrr), "mr": float(mean_rank), **hits, "queries": len(choices)}
