"""One batch on several ranks: each encodes a part of its texts, and all use every vector."""

from typing import Any

import torch
from torch import Tensor, distributed, nn

from ..kernels.fused import FusedKernels
from ..ranks import Ranks


class GatheringKernels(FusedKernels):
    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks

    def encode(self, encoder: nn.Module, tokens: Tensor) -> Tensor:
        size = -(-len(tokens) // self.ranks.count)
        rows = torch.arange(size, device=tokens.device) + size * self.ranks.index
        mine = encoder(tokens[rows % len(tokens)])  # the last parts are filled up, and the filling is cut off
        return _AllGather.apply(mine)[: len(tokens)]


class _AllGather(torch.autograd.Function):
    """Every rank's rows. A row's gradient is the sum of what all ranks' queries ask of it."""

    @staticmethod
    def forward(context: Any, mine: Tensor) -> Tensor:
        parts = mine.new_empty(distributed.get_world_size(), *mine.shape)
        distributed.all_gather(list(parts), mine.contiguous())
        return parts.flatten(0, 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        total = gradients[0].clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]
