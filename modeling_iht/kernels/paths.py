"""The walks of `models.walks`, compiled, and the sums of `models.comparisons.path_terms` in one pass."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numba import prange
from numba.extending import register_jitable
from torch import Tensor

from ..models import walks
from ..models.comparisons import MAX_LOG_TERM
from .compiled import ZERO, inlined, parallel, run, serial

for _helper in (walks.run_end, walks.position_of, walks.number_of, walks.is_hidden):
    register_jitable(_nrt=False)(_helper)  # they allocate nothing, so no references need counting
pick_neighbors, _walk = serial(walks.pick_neighbors), serial(walks.walk_paths, nogil=True)
# Fixed, and not the number of threads, so that sums have one order.
PARTS = 4
LEAST_QUERIES_PER_THREAD = 32


def walk_paths(
    codes: np.ndarray, starts: np.ndarray, directed: int, queries: np.ndarray, sweeps: np.ndarray
) -> tuple[np.ndarray, ...]:
    """On as many threads as torch has. Each walks some queries, whose numbers then follow the others'."""
    threads = min(torch.get_num_threads(), len(queries) // LEAST_QUERIES_PER_THREAD)
    if threads < 2:
        return _walk(codes, starts, directed, queries, sweeps)
    shares = np.array_split(queries, threads)
    with ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(lambda share: _walk(codes, starts, directed, share, sweeps), shares))
    rows = paths = kinds = pairs = 0
    for share, (path, _, kind, pair) in zip(shares, parts, strict=True):
        if rows:
            path[:, 0] += kinds
            path[:, 1] += pairs
            np.add(path[:, 2], paths, out=path[:, 2], where=path[:, 2] >= 0)
            kind[:, 0] += rows
            pair[:, 0] += rows
        rows, paths, kinds, pairs = rows + len(share), paths + len(path), kinds + len(kind), pairs + len(pair)
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


@inlined
def _hidden(kinds: Any, kind: int, by_query: Any, patterns: Any, hops: Any, out: np.ndarray) -> None:
    query, pattern = kinds[kind, 0], kinds[kind, 1]
    for unit in range(len(out)):
        out[unit] = by_query[query, 0, unit] + patterns[pattern, unit]
    for hop in range(len(hops)):
        relation = kinds[kind, 2 + hop]
        if relation >= 0:
            for unit in range(len(out)):
                out[unit] += hops[hop, relation, unit]


@parallel
def _kind_terms(by_query: Any, patterns: Any, hops: Any, kinds: np.ndarray, out: np.ndarray) -> None:
    for part in prange(PARTS):
        hidden = np.empty(patterns.shape[1], np.float32)
        for kind in range(len(kinds) * part // PARTS, len(kinds) * (part + 1) // PARTS):
            _hidden(kinds, kind, by_query, patterns, hops, hidden)
            query, support, opposition = kinds[kind, 0], ZERO, ZERO
            for unit in range(len(hidden)):
                active = max(hidden[unit], ZERO)
                support += active * by_query[query, 1, unit]
                opposition += active * by_query[query, 2, unit]
            out[0, kind], out[1, kind] = support, opposition


@parallel
def _kind_gradients(
    by_query: Any,
    patterns: Any,
    hops: Any,
    kinds: Any,
    pulls: Any,
    of_queries: Any,
    of_patterns: Any,
    of_hops: Any,
) -> None:
    """Each of the last three has a copy for each part, which the caller sums."""
    for part in prange(PARTS):
        hidden = np.empty(patterns.shape[1], np.float32)
        for kind in range(len(kinds) * part // PARTS, len(kinds) * (part + 1) // PARTS):
            query, pattern, support, opposition = (
                kinds[kind, 0],
                kinds[kind, 1],
                pulls[0, kind],
                pulls[1, kind],
            )
            if support == 0 and opposition == 0:
                continue
            _hidden(kinds, kind, by_query, patterns, hops, hidden)
            for unit in range(len(hidden)):
                of_queries[part, query, 1, unit] += support * max(hidden[unit], ZERO)
            for unit in range(len(hidden)):
                of_queries[part, query, 2, unit] += opposition * max(hidden[unit], ZERO)
            for unit in range(len(hidden)):
                pull = support * by_query[query, 1, unit] + opposition * by_query[query, 2, unit]
                hidden[unit] = pull if hidden[unit] > 0 else ZERO
            for unit in range(len(hidden)):
                of_queries[part, query, 0, unit] += hidden[unit]
            for unit in range(len(hidden)):
                of_patterns[part, pattern, unit] += hidden[unit]
            for hop in range(len(hops)):
                relation = kinds[kind, 2 + hop]
                if relation >= 0:
                    for unit in range(len(hidden)):
                        of_hops[part, hop, relation, unit] += hidden[unit]


@parallel
def _along_paths(
    paths: np.ndarray, strengths: np.ndarray, given: int, values: np.ndarray, out: np.ndarray
) -> None:
    """Carries values from each path's kind (`given` 0) to its pair, or back (1), times its strength."""
    for side in prange(2):
        for path in range(len(paths)):
            out[side, paths[path, 1 - given]] += strengths[path] * values[side, paths[path, given]]


class PathSums(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        by_query: Tensor,
        patterns: Tensor,
        hops: Tensor,
        paths: Tensor,
        strengths: Tensor,
        kinds: Tensor,
        pairs: int,
    ) -> Tensor:
        logs, sums = torch.empty(2, len(kinds)), torch.zeros(2, pairs)
        run(_kind_terms, by_query, patterns, hops, kinds, logs)
        terms = logs.clamp(-MAX_LOG_TERM, MAX_LOG_TERM).exp_()
        run(_along_paths, paths, strengths, 0, terms, sums)
        context.save_for_backward(
            by_query, patterns, hops, paths, strengths, kinds, terms * (logs.abs() <= MAX_LOG_TERM)
        )
        return sums

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        *weights, paths, strengths, kinds, slopes = context.saved_tensors
        pulls, parts = (
            torch.zeros_like(slopes),
            [weight.new_zeros(PARTS, *weight.shape) for weight in weights],
        )
        run(_along_paths, paths, strengths, 1, gradients[0], pulls)
        run(_kind_gradients, *weights, kinds, pulls * slopes, *parts)
        return *(part.sum(0) for part in parts), None, None, None, None
