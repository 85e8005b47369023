"""The loops that numba compiles for a CPU. Every sum has a fixed order, so a run repeats exactly."""

from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from numba.extending import register_jitable

from ..models.comparisons import METRICS
from ..models.kernels import LOOP_HELPERS

DOT, L2, L1, MODULUS = map(METRICS.index, ("dot", "l2", "l1", "modulus"))
# Lets sums be vectorised. Unlike `fastmath=True`, it keeps a NaN a NaN.
ARITHMETIC: Any = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"}, "error_model": "numpy"}
inlined = numba.njit(inline="always", **ARITHMETIC)
ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-30)
ROWS_PER_TASK = 32


def serial(function: Any, **options: Any) -> Any:
    """Other threads run meanwhile. The cache on disk notices a change to the function's own file alone."""
    while LOOP_HELPERS:
        register_jitable(_nrt=False)(
            LOOP_HELPERS.pop()
        )  # they allocate nothing, so no references are counted
    try:
        return numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # no folder can be written to, so each process compiles anew
        return numba.njit(nogil=True, **options)(function)


def parallel(function: Any) -> Any:
    return serial(function, parallel=True, **ARITHMETIC)


def run(kernel: Any, *arguments: Any) -> None:
    """Calls a kernel on tensors' own memory, with as many threads as torch has."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # they can share OpenMP, which numba's start sets to every core
        torch.set_num_threads(threads)
    kernel(*(a.detach().contiguous().numpy() if isinstance(a, torch.Tensor) else a for a in arguments))


@inlined
def _modulus(real: np.float32, imaginary: np.float32) -> np.float32:
    return np.sqrt(real * real + imaginary * imaginary)


@inlined
def _similarity(metric: int, a: np.ndarray, b: np.ndarray) -> np.float32:
    total, half = ZERO, len(a) // 2
    if metric == DOT:
        for i in range(len(a)):
            total += a[i] * b[i]
        return total
    if metric == L2:
        for i in range(len(a)):
            total += (a[i] - b[i]) * (a[i] - b[i])
        return -np.sqrt(total)
    if metric == L1:
        for i in range(len(a)):
            total += abs(a[i] - b[i])
        return -total
    a_imaginary, b_imaginary = a[half:], b[half:]
    for i in range(half):
        total += _modulus(a[i] - b[i], a_imaginary[i] - b_imaginary[i])
    return -total


@inlined
def _add_gradient(metric: int, a: np.ndarray, b: np.ndarray, weight: np.float32, out: np.ndarray) -> None:
    """Adds weight x d similarity / d a. For L2, the weight has been divided by the similarity."""
    half = len(a) // 2
    if metric == DOT:
        for i in range(len(a)):
            out[i] += weight * b[i]
    elif metric == L2:
        for i in range(len(a)):
            out[i] += weight * (a[i] - b[i])
    elif metric == L1:
        for i in range(len(a)):
            out[i] += (weight if a[i] < b[i] else ZERO) - (weight if a[i] > b[i] else ZERO)
    else:
        a_imaginary, b_imaginary, out_imaginary = a[half:], b[half:], out[half:]
        for i in range(half):
            real, imaginary = a[i] - b[i], a_imaginary[i] - b_imaginary[i]
            pull = weight / np.sqrt(real * real + imaginary * imaginary + TINY)
            out[i] -= pull * real
            out_imaginary[i] -= pull * imaginary


@parallel
def score_chosen(
    metric: int, queries: np.ndarray, table: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for query in prange(len(queries)):
        for column in range(rows.shape[1]):
            out[query, column] = _similarity(metric, queries[query], table[rows[query, column]])


@parallel
def score_all_pairs(metric: int, queries: np.ndarray, candidates: np.ndarray, out: np.ndarray) -> None:
    """Four candidates stay in the first cache while the queries pass. L1 compares all four in one loop."""
    last = len(candidates) - 1
    for group in prange((len(candidates) + 3) // 4):
        first: Any = 4 * np.int64(group)  # prange counts unsigned, which would mix with `last` into a float
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a, b, c, d = candidates[first], candidates[second], candidates[third], candidates[fourth]
        for row in range(len(queries)):
            query = queries[row]
            if metric == L1:
                to_a = to_b = to_c = to_d = ZERO
                for i in range(len(query)):
                    to_a += abs(query[i] - a[i])
                    to_b += abs(query[i] - b[i])
                    to_c += abs(query[i] - c[i])
                    to_d += abs(query[i] - d[i])
                out[row, first], out[row, second], out[row, third], out[row, fourth] = (
                    -to_a,
                    -to_b,
                    -to_c,
                    -to_d,
                )
            else:
                for column in range(first, fourth + 1):
                    out[row, column] = _similarity(metric, query, candidates[column])


@parallel
def sum_gradients(
    metric: int,
    own: np.ndarray,
    own_rows: np.ndarray,
    other: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] is the gradient of own[own_rows[i]], over its pairs from starts[i] up to starts[i + 1].

    Every metric is symmetric, so this serves the queries' side and the candidates' alike.
    """
    for i in prange(len(own_rows)):
        vector, total = own[own_rows[i]], out[i]
        for column in range(len(total)):
            total[column] = ZERO
        for pair in range(starts[i], starts[i + 1]):
            if weights[pair] != 0:
                _add_gradient(metric, vector, other[partners[pair]], weights[pair], total)


@parallel
def update_rows(
    table: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    gradients: np.ndarray,
    more_gradients: np.ndarray,
    constants: np.ndarray,
) -> None:
    """`row_optimizer.plain_update`, in one pass. `order` points into the two gradient arrays, end to end."""
    rate, mean_decay, square_decay, square_share = constants[0], constants[1], constants[2], constants[3]
    epsilon, l3 = constants[4], constants[5]
    for task in prange((len(rows) + ROWS_PER_TASK - 1) // ROWS_PER_TASK):
        total = np.empty(table.shape[1], dtype=np.float32)
        for i in range(task * ROWS_PER_TASK, min(len(rows), (task + 1) * ROWS_PER_TASK)):
            vector, square = table[rows[i]], squares[rows[i]]
            for j in range(len(total)):
                total[j] = l3 * vector[j] * abs(vector[j])
            for place in order[starts[i] : starts[i + 1]]:
                part = gradients[place] if place < len(gradients) else more_gradients[place - len(gradients)]
                for j in range(len(total)):
                    total[j] += part[j]
            for j in range(len(total)):
                square[j] = square_decay * square[j] + square_share * total[j] * total[j]
            if len(means):
                mean = means[rows[i]]
                for j in range(len(total)):
                    total[j] = mean[j] = mean_decay * mean[j] + (ONE - mean_decay) * total[j]
            for j in range(len(total)):
                vector[j] -= rate * total[j] / (np.sqrt(square[j]) + epsilon)


def group_by_row(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows, where each one's run starts in `order`, and `order`: a stable sort of `rows`."""
    ascending, order = np.divmod(np.sort(rows * len(rows) + np.arange(len(rows))), max(1, len(rows)))
    starts = np.flatnonzero(np.diff(ascending, prepend=-1, append=-1))
    return ascending[starts[:-1]], starts, order
