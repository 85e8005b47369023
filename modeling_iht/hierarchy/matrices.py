"""Sparse matrices whose rows are sets, and what many pairs of their rows have in common."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from ..kernels.fast import compiled
from ..models.errors import IHTError

Matrix: TypeAlias = sparse.csr_array  # noqa: UP040 (a `type` alias cannot be called)
# Of (term, ancestor). Real ontologies have 10 to 30 for each term, so this allows over a million terms.
MOST_ANCESTRY = 50_000_000


def marks(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """1 at each (row, column), however often it is given."""
    return binary(Matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=shape))


def marked_pairs(pairs: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """The same for [n, 2] of a row and a column."""
    return marks(pairs[:, 0], pairs[:, 1], shape)


def binary(matrix: sparse.sparray) -> Matrix:
    return Matrix(matrix > 0, dtype=np.float32)


def identity(size: int) -> Matrix:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


def flipped(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr()


def sizes(matrix: Matrix) -> np.ndarray:
    """How many entries each row has."""
    return np.diff(matrix.indptr)


def members(matrix: Matrix, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    """It shares nothing with `matrix`, since SciPy sorts and prunes in place."""
    return Matrix((values.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)


def as_shares(matrix: Matrix) -> Matrix:
    """Each row adds up to 1, unless it is empty."""
    return with_values(matrix, matrix.data / np.repeat(matrix.sum(1), sizes(matrix)))


def closure(steps: Matrix) -> Matrix:
    """1 wherever one step or more lead from the row to the column."""
    reached = newest = steps
    while newest.nnz:
        newest = binary(binary(newest @ steps) - reached)
        reached = reached + newest
        if reached.nnz > MOST_ANCESTRY:
            raise IHTError(
                f"The hierarchy is past the limit of {MOST_ANCESTRY:,} pairs of a term and its ancestor."
            )
    return reached


def at(matrix: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    matrix.sort_indices()  # so that each is found by bisection
    return matrix[rows, columns] if len(rows) else np.empty(0, np.float32)


class Overlap(NamedTuple):
    """Of two rows: the sum and the largest of their products, and the least left value at a right entry."""

    total: np.ndarray
    most: np.ndarray
    least: np.ndarray


class RowPairs:
    """Row `lefts[i]` of one matrix beside row `rights[i]` of another.

    A left row is read once, and a right row once for each pair. So the left matrix should have the long rows.
    """

    def __init__(self, lefts: np.ndarray, rights: np.ndarray) -> None:
        order = np.argsort(lefts, kind="stable")
        self._pairs = np.column_stack([lefts[order], rights[order], order]).astype(np.int64)

    def overlap(self, left: Matrix, right: Matrix) -> Overlap:
        found = compiled(_overlaps)(*_arrays(left), *_arrays(right), self._pairs, left.shape[1])
        return Overlap(*found)

    def dot(self, left: Matrix, right: Matrix) -> np.ndarray:
        return self.overlap(left, right).total


def _arrays(matrix: Matrix) -> tuple[np.ndarray, ...]:
    """Of one type each, so that the loop is compiled once."""
    starts, columns = (array.astype(np.int32, copy=False) for array in (matrix.indptr, matrix.indices))
    return starts, columns, matrix.data.astype(np.float32, copy=False)


def _overlaps(
    left_starts: np.ndarray,
    left_columns: np.ndarray,
    left_values: np.ndarray,
    right_starts: np.ndarray,
    right_columns: np.ndarray,
    right_values: np.ndarray,
    pairs: np.ndarray,
    width: int,
) -> np.ndarray:
    found, dense, current = np.zeros((3, len(pairs)), np.float32), np.zeros(width, np.float32), 0
    for number in range(len(pairs)):
        left, right, place = pairs[number, 0], pairs[number, 1], pairs[number, 2]
        if number == 0 or left != current:
            for entry in range(left_starts[current], left_starts[current + 1]):
                dense[left_columns[entry]] = 0
            for entry in range(left_starts[left], left_starts[left + 1]):
                dense[left_columns[entry]] = left_values[entry]
            current = left
        total = most = least = 0.0
        for entry in range(right_starts[right], right_starts[right + 1]):
            value = dense[right_columns[entry]]
            total += value * right_values[entry]
            most = max(most, value * right_values[entry])
            least = value if entry == right_starts[right] else min(least, value)
        found[0, place], found[1, place], found[2, place] = total, most, least
    return found
