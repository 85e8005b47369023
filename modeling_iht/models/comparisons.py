"""How a model compares a query with its candidates, in plain torch for any device.

A metric is "dot", or minus a distance: "l2", "l1", or "modulus", which sums the moduli of a complex
vector stored as [real parts, imaginary parts].
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

METRICS = ("dot", "l2", "l1", "modulus")
# The most numbers that a slice of queries x candidates x width may hold.
SLICE_SIZE = {"cpu": 1 << 21, "cuda": 1 << 25}


def similarity(metric: str, queries: Tensor, candidates: Tensor) -> Tensor:
    """[..., width], [..., width] -> [...], broadcast. The formula that every faster path must agree with."""
    if metric == "dot":
        return (queries * candidates).sum(-1)
    difference = queries - candidates
    if metric == "modulus":
        return -torch.linalg.vector_norm(difference.unflatten(-1, (2, -1)), dim=-2).sum(-1)
    return -torch.linalg.vector_norm(difference, ord=1 if metric == "l1" else 2, dim=-1)


class VectorKernels:
    """Reads a table's rows and compares them with queries. `modeling_iht.kernels` has faster subclasses."""

    def lookup(self, table: Tensor, rows: Tensor) -> Tensor:
        return nn.functional.embedding(rows, table).float()

    def all_pairs(self, metric: str, queries: Tensor, candidates: Tensor) -> Tensor:
        """[queries, width], [candidates, width] -> [queries, candidates]"""
        if metric == "dot":
            return queries @ candidates.T
        if metric == "l2":
            return _Euclidean.apply(queries, candidates)
        return _in_slices(partial(similarity, metric, queries[:, None]), candidates, 0, queries.numel())

    def chosen(self, metric: str, queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
        """Each query against its own [queries, candidates] rows of the table."""

        def compare(some: Tensor) -> Tensor:
            return similarity(metric, queries[:, None], nn.functional.embedding(some, table).float())

        return _in_slices(compare, rows, 1, queries.numel())


def _in_slices(compare: Callable[[Tensor], Tensor], candidates: Tensor, axis: int, cost: int) -> Tensor:
    """A few candidates at a time. The backward pass computes each slice again, so that none is kept."""
    size = max(1, SLICE_SIZE.get(candidates.device.type, SLICE_SIZE["cpu"]) // max(1, cost))
    run = partial(checkpoint, compare, use_reentrant=False) if torch.is_grad_enabled() else compare
    return torch.cat([run(some) for some in candidates.split(size, axis)], dim=1)


class _Euclidean(torch.autograd.Function):
    """-|q - c| by one matrix product. By hand, since autograd would keep and revisit four such matrices."""

    @staticmethod
    def forward(context: Any, queries: Tensor, candidates: Tensor) -> Tensor:
        squares = torch.addmm(candidates.square().sum(1), queries, candidates.T, alpha=-2)
        scores = squares.add_(queries.square().sum(1, keepdim=True)).clamp_(min=0).sqrt_().neg_()
        context.save_for_backward(queries, candidates, scores)
        return scores

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        queries, candidates, scores = context.saved_tensors
        pulls = (gradients[0] / scores).nan_to_num_(0.0, 0.0, 0.0)  # a distance of 0 has no direction
        return (
            torch.addmm(queries * pulls.sum(1, keepdim=True), pulls, candidates, alpha=-1),
            torch.addmm(candidates * pulls.sum(0)[:, None], pulls.T, queries, alpha=-1),
        )
