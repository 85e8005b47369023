"""A learned bonus for the candidates whose text shares rare words with the source's.

A definition often names its parent, and related terms share a stem. A text's vector blurs both.
"""

import numpy as np
import torch
from torch import Tensor, nn

from .word_bags import BUCKETS, COSINES, Bags

SCALE = 5.0  # a cosine is at most 1, and has to move a logit by several
# Each pair's query and candidate, and the [pairs, COSINES] cosines of their bags.
Overlaps = tuple[Tensor, Tensor, Tensor]


def word_overlaps(bags: Bags, sources: np.ndarray, entities: np.ndarray | None = None) -> Overlaps:
    """With every other entity, or with other `entities` by their place there."""
    rows, columns, cosines = bags.take(sources).overlaps(bags if entities is None else bags.take(entities))
    cosines[sources[rows] == (columns if entities is None else entities[columns])] = 0
    return torch.from_numpy(rows), torch.from_numpy(columns), torch.from_numpy(cosines)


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

    def forward(self, relations: Tensor, states: Tensor, rows: Tensor, cosines: Tensor) -> Tensor:
        """[pairs], from [queries] relations and [queries, width] states."""
        weights = self.relations(relations) + self.context(states) + self.shared.weight
        return SCALE * (weights.float().index_select(0, rows) * cosines).sum(1)
