"""What ranks exchange on their devices: the vectors of one batch's texts, and the rows of a gradient."""

from typing import Any

import torch
from torch import Tensor, distributed, nn

from ..ranks import Ranks


def encode_together(ranks: Ranks, encoder: nn.Module, tokens: Tensor, lengths: Tensor | None) -> Tensor:
    """Each rank encodes a part of the texts, and all get every vector."""
    size = -(-len(tokens) // ranks.count)

    def own_part(rows: Tensor) -> Tensor:
        """The last parts are filled up, and the filling is cut off again."""
        return rows[(torch.arange(size, device=rows.device) + size * ranks.index) % len(rows)]

    mine = encoder(own_part(tokens), lengths=None if lengths is None else own_part(lengths))
    return _AllGather.apply(mine)[: len(tokens)]


def from_all_ranks(ranks: Ranks, *own: Tensor) -> list[Tensor]:
    """Each of these equally long tensors, joined with the other ranks', whose lengths may differ."""
    lengths = (
        ranks.numbers(len(own[0]))[:, 0].astype(int).tolist()
    )  # told by the CPUs, so no GPU is waited for
    joined = []
    for mine in own:
        padded = mine.new_zeros(max(lengths), *mine.shape[1:])
        padded[: len(mine)] = mine
        joined.append(
            torch.cat([part[:length] for part, length in zip(_gathered(padded), lengths, strict=True)])
        )
    return joined


def _gathered(mine: Tensor) -> Tensor:
    parts = mine.new_empty(distributed.get_world_size(), *mine.shape)
    distributed.all_gather(list(parts), mine.contiguous())
    return parts


class _AllGather(torch.autograd.Function):
    """Every rank's rows. A row's gradient is the sum of what all ranks' queries ask of it."""

    @staticmethod
    def forward(context: Any, mine: Tensor) -> Tensor:
        return _gathered(mine).flatten(0, 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        total = gradients[0].clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total.chunk(distributed.get_world_size())[distributed.get_rank()]
