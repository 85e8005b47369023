"""The fast `Kernels`. numba is slow to import, so each part loads it only when it is first used."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..models import path_bonus, walks
from ..models.kernels import Kernels, one_by_one
from .fused import FusedVectors, is_compiled_for

LEAST_QUERIES_PER_THREAD = 32
# A loader's worker sets this to 1, since the other workers have the other cores. 0 is as many as torch has.
WALKING_THREADS: ContextVar[int] = ContextVar("walking_threads", default=0)


def compiled(function: Callable) -> Callable:
    """Its twin in this file, or else what numba makes of it."""
    return TWINS.get(function) or _by_numba(function)


@cache
def _by_numba(function: Callable) -> Callable:
    from .compiled import serial

    return serial(function)


def _threads() -> int:
    return WALKING_THREADS.get() or torch.get_num_threads()


def _each_on_a_thread(function: Callable, parts: Sequence, most_at_once: int) -> list:
    """Most of such work is NumPy and compiled loops, which use one core each and let other threads run."""
    threads, before = min(_threads(), len(parts), most_at_once), torch.get_num_threads()
    if threads < 2:
        return one_by_one(function, parts)
    torch.set_num_threads(1)  # new threads take this over, and would else each start a team of their own
    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, parts))
    finally:
        torch.set_num_threads(before)


def _walk_on_threads(
    codes: np.ndarray, starts: np.ndarray, directed: int, queries: np.ndarray, *rest: object
) -> tuple[np.ndarray, ...]:
    """Each thread walks some queries, whose numbers then follow the others'."""
    walk = _by_numba(walks.walk_paths)
    threads = min(_threads(), len(queries) // LEAST_QUERIES_PER_THREAD)
    if threads < 2:
        return walk(codes, starts, directed, queries, *rest)
    shares = np.array_split(queries, threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(lambda share: walk(codes, starts, directed, share, *rest), shares))
    rows = path_count = kind_count = pair_count = 0
    for share, (paths, _, kinds, pairs) in zip(shares, parts, strict=True):
        if rows:
            parents = paths[:, walks.PARENT]
            np.add(parents, path_count, out=parents, where=parents >= 0)
            paths[:, walks.KIND] += kind_count
            paths[:, walks.PAIR] += pair_count
            kinds[:, walks.QUERY] += rows
            pairs[:, walks.QUERY] += rows
        rows, path_count = rows + len(share), path_count + len(paths)
        kind_count, pair_count = kind_count + len(kinds), pair_count + len(pairs)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _fused_path_sums(weights: path_bonus.PathWeights, *walk: Any) -> Tensor:
    if not is_compiled_for(*weights):
        return path_bonus.path_sums(weights, *walk)
    from .paths import PathSums

    return PathSums.apply(*weights, *walk)


TWINS: dict[Callable, Callable] = {walks.walk_paths: _walk_on_threads, path_bonus.path_sums: _fused_path_sums}
FAST = Kernels(FusedVectors(), compiled, each=_each_on_a_thread)
# Only the loops over edges, which give the very bits that they do as Python.
EXACT = Kernels(
    compiled=lambda function: function if function is path_bonus.path_sums else compiled(function),
    each=_each_on_a_thread,
)
