"""`models.path_bonus.path_sums` and its gradients, each in one pass over the paths."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..models.path_bonus import MAX_LOG_TERM
from ..models.walks import FIRST_HOP, KIND, PAIR, PATTERN, QUERY
from .compiled import ZERO, inlined, parallel, run

# Fixed, and not the number of threads, so that sums have one order.
PARTS = 4


@inlined
def _hidden(kinds: Any, kind: int, by_query: Any, patterns: Any, hops: Any, out: np.ndarray) -> None:
    query, pattern = kinds[kind, QUERY], kinds[kind, PATTERN]
    for unit in range(len(out)):
        out[unit] = by_query[query, 0, unit] + patterns[pattern, unit]
    for hop in range(len(hops)):
        relation = kinds[kind, FIRST_HOP + hop]
        if relation >= 0:
            for unit in range(len(out)):
                out[unit] += hops[hop, relation, unit]


@parallel
def _kind_terms(by_query: Any, patterns: Any, hops: Any, kinds: np.ndarray, out: np.ndarray) -> None:
    for part in prange(PARTS):
        hidden = np.empty(patterns.shape[1], np.float32)
        for kind in range(len(kinds) * part // PARTS, len(kinds) * (part + 1) // PARTS):
            _hidden(kinds, kind, by_query, patterns, hops, hidden)
            query, support, opposition = kinds[kind, QUERY], ZERO, ZERO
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
                kinds[kind, QUERY],
                kinds[kind, PATTERN],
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
                relation = kinds[kind, FIRST_HOP + hop]
                if relation >= 0:
                    for unit in range(len(hidden)):
                        of_hops[part, hop, relation, unit] += hidden[unit]


@parallel
def _along_paths(
    paths: np.ndarray, strengths: np.ndarray, given: int, wanted: int, values: np.ndarray, out: np.ndarray
) -> None:
    """Carries values, times each path's strength, from its kind to its pair or back."""
    for side in prange(2):
        for path in range(len(paths)):
            out[side, paths[path, wanted]] += strengths[path] * values[side, paths[path, given]]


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
        run(_along_paths, paths, strengths, KIND, PAIR, terms, sums)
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
        run(_along_paths, paths, strengths, PAIR, KIND, gradients[0], pulls)
        run(_kind_gradients, *weights, kinds, pulls * slopes, *parts)
        return *(part.sum(0) for part in parts), None, None, None, None
