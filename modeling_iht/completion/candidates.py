"""From answers to candidate links, and from those to a list."""

import math
from collections import Counter
from dataclasses import dataclass, fields

import numpy as np

from ..hierarchy.structure import Structure
from ..models.edges import EdgeIndex, Queries, sorted_unique
from .answers import Answers
from .gaps import Gaps

SHORTLIST = 10_000
# An entity is in at most this many rows, or this share of them if that is more.
ROWS_PER_ENTITY, SHARE_PER_ENTITY = 3, 0.03


@dataclass(frozen=True)
class Candidates:
    """Distinct links. Each was found from one end or both, and stands by the question that backs it more.

    Attributes:
        asked: that question, with the link's other end as its answer.
        gaps, log_shares: of the question and the answer. Their product is the question's backing.
        second_backing: that of the question from the other end, or 0.
        places: how many unknown answers the question prefers.
    """

    asked: Queries
    scores: np.ndarray
    gaps: np.ndarray
    log_shares: np.ndarray
    second_backing: np.ndarray
    places: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def each_of(cls, answers: Answers, known: EdgeIndex) -> "Candidates":
        """Every answer that is not `known`, so a link may still be there twice."""
        is_new = (known.positions(answers.links()) < 0) & np.isfinite(answers.scores)
        rows = is_new.nonzero()[0]
        return cls(
            Queries(
                answers.questions.sources[rows], answers.questions.relations[rows], answers.entities[is_new]
            ),
            answers.scores[is_new],
            Gaps(known).of(answers.questions)[rows],
            answers.log_shares[is_new],
            np.zeros(len(rows)),
            is_new.cumsum(1)[is_new] - 1,
        )


def shortlist(
    answers: Answers, known: EdgeIndex, structure: Structure | None, size: int = SHORTLIST
) -> Candidates:
    """About `size` links: those with the most backing that the `structure` does not rule out."""
    found = Candidates.each_of(answers, known)
    backing, triples = found.gaps * np.exp(found.log_shares), found.asked.triples()
    order = np.lexsort((-backing, *triples.T[::-1]))
    is_second = np.flatnonzero((triples[order[1:]] == triples[order[:-1]]).all(1)) + 1
    found.second_backing[order[is_second - 1]] = backing[order[is_second]]
    order = np.delete(order, is_second)
    best_first = np.argsort(-(backing + found.second_backing)[order], kind="stable")
    kept: list[int] = []
    for start in range(0, len(order), size):
        rows = order[np.sort(best_first[start : start + size])].tolist()
        kept += [row for row in rows if not (structure and structure.rules_out(*triples[row].tolist()))]
        if 2 * len(kept) >= size:
            break
    return found[np.array(kept, dtype=np.int64)]


def choose(
    triples: np.ndarray,
    probabilities: np.ndarray,
    top_k: int,
    known: EdgeIndex,
    structure: Structure | None,
    per_entity: int | None = None,
) -> np.ndarray:
    """The rows of the likeliest links, best first. Each joins the `structure`, so none restates another."""
    limits = [per_entity] * 2 if per_entity else _usual_limits(sorted_unique(triples[:, 1]), top_k, known)
    chosen: list[int] = []
    listed: Counter[int] = Counter()
    for row in np.argsort(-probabilities, kind="stable").tolist():
        head, relation, tail = triples[row].tolist()
        if listed[head] >= limits[0] or listed[tail] >= limits[1]:
            continue
        if structure:
            if structure.rules_out(head, relation, tail):
                continue
            structure.add(head, relation, tail)
        listed.update({head, tail})
        chosen.append(row)
        if len(chosen) == top_k:
            break
    return np.array(chosen, dtype=np.int64)


def _usual_limits(relations: np.ndarray, top_k: int, known: EdgeIndex) -> list[int]:
    """For heads and tails. Where a relation has few of them, such as two sexes, each must take more rows."""
    runs = known.runs()[:]
    ends = (
        len(sorted_unique(runs.sources[np.isin(runs.relations, 2 * relations + side)])) for side in (0, 1)
    )
    return [
        max(ROWS_PER_ENTITY, math.ceil(top_k * max(SHARE_PER_ENTITY, 2 / max(1, count)))) for count in ends
    ]
