"""A learned bonus for the candidates whose text shares rare words with the source's.

A definition often names its parent, and related terms share a stem. A text's vector blurs both.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from .word_bags import BUCKETS, COSINES, Bags

SCALE = 5.0  # a cosine is at most 1, and has to move a logit by several
QUERIES_PER_BLOCK = 32  # a query can have tens of thousands of matches


class WordBonus(nn.Module):
    """The query weighs each cosine. `rarities` are counted once, so that adding entities moves no score."""

    rarities: Tensor

    def __init__(self, num_relations: int, context_width: int) -> None:
        super().__init__()
        self.relations = nn.Embedding(2 * num_relations, COSINES)
        self.context = nn.Linear(context_width, COSINES, bias=False)
        self.shared = nn.Embedding(1, COSINES)
        self.register_buffer("rarities", torch.zeros(BUCKETS))

    def initialize(self) -> None:
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def forward(self, relations: Tensor, states: Tensor) -> Tensor:
        """[queries, COSINES] weights, from [queries] relations and [queries, width] states."""
        return SCALE * (self.relations(relations) + self.context(states) + self.shared.weight).float()


def earned_by_words(
    weights: Tensor, texts: Bags, entities: Bags, sources: np.ndarray
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """(queries, entities, bonus), a block at a time. `texts` are those of `sources`, where -1 is no entity.

    Sums are in 64 bits, so that their order does not part equal texts.
    """
    by_kind = weights.detach().cpu().numpy()
    for first in range(0, len(sources), QUERIES_PER_BLOCK):
        block = np.arange(first, min(first + QUERIES_PER_BLOCK, len(sources)))
        found = texts.take(block).matches(entities)
        found = found[found.columns != sources[first + found.rows]]
        pairs, pair_of = np.unique(found.rows << 32 | found.columns, return_inverse=True)
        bonus = np.bincount(pair_of, by_kind[first + found.rows, found.kinds] * found.products)
        rows, columns, values = (
            torch.from_numpy(array).to(weights.device)
            for array in (first + (pairs >> 32), pairs & 0xFFFFFFFF, bonus.astype(np.float32))
        )
        yield rows, columns, values
