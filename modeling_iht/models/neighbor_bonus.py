"""A learned bonus for the candidates that the source already has an edge to, and for the source itself.

A dot product cannot single out one neighbour among thousands of similar texts. This term can.
"""

import numpy as np
import torch
from torch import nn

from .edges import Edges, Queries

RANK = 64
SELF_PRIOR = -10.0  # the source resembles itself most, but is seldom the answer
SELF, REVERSE, FIRST_RELATION = range(3)


def bonus_links(queries: Queries, edges: Edges) -> Edges:
    """The links that earn a bonus, with each one's kind in place of its relation.

    An edge of the query's own relation earns none: it leads to a known answer, which training never
    scores. The reverse of that relation is one kind for all relations, so symmetry is easy to learn.
    """
    edges = edges[edges.relations != queries.relations[edges.rows]]
    is_reverse = edges.relations == queries.relations[edges.rows] ^ 1
    kinds = np.where(is_reverse, REVERSE, FIRST_RELATION + edges.relations)
    return Edges(
        np.r_[edges.rows, np.arange(len(queries))],
        np.r_[kinds, np.full(len(queries), SELF)],
        np.r_[edges.targets, queries.sources],
    )


class NeighborBonus(nn.Module):
    """bonus = <query's relation + its context, link's kind>: low rank, so it is linear in the relations."""

    def __init__(self, num_relations: int, context_width: int) -> None:
        super().__init__()
        self.relations = nn.Embedding(2 * num_relations, RANK)
        self.context = nn.Linear(context_width, RANK, bias=False)
        self.kinds = nn.Embedding(FIRST_RELATION + 2 * num_relations, RANK)

    def initialize(self) -> None:
        nn.init.zeros_(self.relations.weight)
        nn.init.zeros_(self.context.weight)
        nn.init.normal_(self.kinds.weight, std=RANK**-0.5)

    def forward(
        self, relations: torch.Tensor, states: torch.Tensor, rows: torch.Tensor, kinds: torch.Tensor
    ) -> torch.Tensor:
        """[queries] relations and [queries, width] states; [links] query rows and kinds -> [links]"""
        by_kind = (self.relations(relations) + self.context(states)) @ self.kinds.weight.T
        learned = by_kind.flatten().index_select(0, rows * by_kind.shape[1] + kinds)
        return learned.float() + SELF_PRIOR * (kinds == SELF)
