"""Which terms are worth judging as a term's parent: those like it, and the parents of those."""

from dataclasses import dataclass

import numpy as np
import torch

from ..models.count_vectors import best_columns
from ..models.edges import places_in_runs, sorted_unique
from .matrices import Matrix, as_shares, at, binary, flipped, marks, sizes, with_values
from .survey import Survey

CELLS_PER_BLOCK, MOST_TERMS_PER_BLOCK = 1 << 24, 1_024
BY_MEANING, BY_NAME, BY_CHILDREN, BY_CONTAINMENT, BY_VOTES, OF_SIBLINGS = 16, 10, 16, 12, 32, 6
VOTE_SHARPNESS = 15
UNRELATED = -2.0  # below any cosine


@dataclass(frozen=True)
class Proposals:
    """Pair i asks whether term `asked[rows[i]]` lies under `candidates[i]`. `rows` ascends.

    Attributes:
        by_meaning, by_name: [asked, terms], each one's likeness to its nearest terms.
        votes_by_meaning, votes_by_name: the same as shares, of which the nearest has most.
    """

    asked: np.ndarray
    rows: np.ndarray
    candidates: np.ndarray
    by_meaning: Matrix
    by_name: Matrix
    votes_by_meaning: Matrix
    votes_by_name: Matrix

    @property
    def terms(self) -> np.ndarray:
        return self.asked[self.rows]

    def links(self) -> np.ndarray:
        return np.column_stack([self.terms, self.candidates])


def blocks_of(asked: np.ndarray, terms: int) -> list[np.ndarray]:
    size = int(np.clip(CELLS_PER_BLOCK // terms, 1, MOST_TERMS_PER_BLOCK))
    return [asked[start : start + size] for start in range(0, len(asked), size)]


def propose(
    survey: Survey, asked: np.ndarray, may_be_parent: np.ndarray, demanded: Matrix | None = None
) -> Proposals:
    """For one block of terms. A link that is implied, or closes a cycle, is left out unless it is `demanded`.

    `may_be_parent` has a flag for each term, and `demanded` is [terms, terms].
    """
    texts, hierarchy = survey.texts, survey.hierarchy
    # A term's own branch is like it, but says nothing about where it belongs.
    own_branch = binary(
        hierarchy.below[asked] + marks(np.arange(len(asked)), asked, (len(asked), len(texts)))
    )
    closed = binary(own_branch + hierarchy.above[asked] + hierarchy.supertypes[asked])

    def nearest(likeness: torch.Tensor, count: int, but: Matrix) -> Matrix:
        likeness[:, np.flatnonzero(~may_be_parent)] = likeness[but.nonzero()] = UNRELATED
        columns = best_columns(likeness, count)
        values = np.take_along_axis(likeness.numpy(), columns, 1)
        rows, places = np.nonzero(values > 0)
        return Matrix((values[rows, places], (rows, columns[rows, places])), shape=likeness.shape)

    def in_common(ours: Matrix, theirs: Matrix) -> torch.Tensor:
        return torch.from_numpy((ours @ flipped(theirs)).toarray())

    meaning, roots = texts.vectors[asked] @ texts.vectors.T, texts.shares.sqrt()
    by_meaning = nearest(meaning, BY_MEANING, own_branch)
    by_name = nearest(in_common(roots[asked], roots), BY_NAME, own_branch)
    votes = [
        as_shares(with_values(near, np.exp(VOTE_SHARPNESS * near.data))) for near in (by_meaning, by_name)
    ]
    voted_for = (votes[0] + votes[1] + 0.02 * binary(by_meaning + by_name)) @ hierarchy.parents
    siblings = hierarchy.parents[asked] @ hierarchy.children
    sibling_rows, sibling_columns = siblings.nonzero()
    # Of the names that lie wholly in the term's text, those nearest in meaning come first.
    mentioned = texts.labels[asked].maximum(0.6 * texts.definition[asked] + 0.4 * texts.opening[asked])
    found = [
        by_meaning,
        by_name,
        _largest(voted_for + 0.2 * voted_for @ hierarchy.parents, BY_VOTES, closed),
        _largest(with_values(siblings, meaning[sibling_rows, sibling_columns].numpy()), OF_SIBLINGS, closed),
        nearest(in_common(mentioned, texts.shares).add_(meaning, alpha=0.6), BY_CONTAINMENT, closed),
        nearest(texts.vectors[asked] @ survey.mean_child.T, BY_CHILDREN, closed),
    ]
    rows, candidates = np.concatenate([matrix.nonzero() for matrix in found], axis=1).astype(np.int64)
    keys = (rows * len(texts) + candidates)[(at(closed, rows, candidates) == 0) & may_be_parent[candidates]]
    if demanded is not None:
        rows, candidates = demanded[asked].nonzero()
        keys = np.r_[keys, rows.astype(np.int64) * len(texts) + candidates]
    return Proposals(asked, *np.divmod(sorted_unique(keys), len(texts)), by_meaning, by_name, *votes)


def _largest(matrix: Matrix, count: int, but: Matrix) -> Matrix:
    """Marks each row's largest entries."""
    matrix = Matrix(matrix - matrix * but)
    rows = np.repeat(np.arange(matrix.shape[0]), sizes(matrix))
    best = np.lexsort((-matrix.data, rows))[places_in_runs(sizes(matrix)) < count]
    return marks(rows[best], matrix.indices[best], matrix.shape)
