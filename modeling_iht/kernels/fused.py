"""Scores and their gradients, straight from the vectors, with no queries x candidates x width tensor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..models.comparisons import METRICS, VectorKernels


class FusedVectors(VectorKernels):
    """Compiled loops on a CPU, where no matrix product does the job. Other devices take the plain slices."""

    def all_pairs(self, metric: str, queries: Tensor, candidates: Tensor) -> Tensor:
        if metric in ("dot", "l2") or not is_compiled_for(queries, candidates):
            return super().all_pairs(metric, queries, candidates)
        return _Scores.apply(queries, candidates, None, metric, None)

    def chosen(self, metric: str, queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        if not is_compiled_for(queries, table):
            return super().chosen(metric, queries, table, rows)
        return _Scores.apply(queries, table, rows, metric, self.collector(table))

    def collector(self, table: Tensor) -> Callable[[Tensor], Tensor] | None:
        """Given rows, it returns where to write their gradient, in place of autograd's whole-table one."""
        return None


def is_compiled_for(*tensors: Tensor) -> bool:
    return all(tensor.device.type == "cpu" and tensor.dtype == torch.float32 for tensor in tensors)


class _Scores(torch.autograd.Function):
    """Queries against their own `rows` of a table, or with None against all of it."""

    @staticmethod
    def forward(
        context: Any,
        queries: Tensor,
        table: Tensor,
        rows: Tensor | None,
        metric: str,
        collect: Callable | None,
    ) -> Tensor:
        from . import compiled  # numba is slow to import, and a matrix product needs none

        code = METRICS.index(metric)
        if rows is None:
            scores = queries.new_empty(len(queries), len(table))
            compiled.run(compiled.score_all_pairs, code, queries, table, scores)
        else:
            if rows.numel() and not 0 <= rows.min() <= rows.max() < len(table):
                raise IndexError("A candidate is no row of the table.")
            scores = queries.new_empty(rows.shape)
            compiled.run(compiled.score_chosen, code, queries, table, rows, scores)
        context.save_for_backward(queries, table, rows, scores)
        context.metric, context.collect = metric, collect
        return scores

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        from . import compiled

        queries, table, rows, scores = context.saved_tensors
        pulls = (gradients[0] / scores).nan_to_num_(0.0, 0.0, 0.0) if context.metric == "l2" else gradients[0]
        weights, (count, columns) = pulls.contiguous().numpy().ravel(), scores.shape
        partners = np.tile(np.arange(columns), count) if rows is None else rows.numpy().ravel()
        add_up = partial(compiled.run, compiled.sum_gradients, METRICS.index(context.metric))

        of_queries = queries.new_empty(queries.shape)
        add_up(
            queries, np.arange(count), table, np.arange(count + 1) * columns, partners, weights, of_queries
        )
        if not (context.needs_input_grad[1] or context.collect):
            return of_queries, None, None, None, None
        used, starts, order = compiled.group_by_row(partners)
        collect = context.collect or (lambda rows: table.new_empty(len(rows), table.shape[1]))
        of_rows = collect(torch.from_numpy(used))
        add_up(table, used, queries, starts, order // columns, weights[order], of_rows)
        of_table = None
        if not context.collect:
            of_table = torch.zeros_like(table).index_copy_(0, torch.from_numpy(used), of_rows)
        return of_queries, of_table, None, None, None
