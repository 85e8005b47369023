"""A learned vector for how many edges of each relation a candidate has.

It tells a hub from a leaf, one type from another, and an entity that has its parent from one that lacks it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from .edges import EdgeIndex, Edges, Queries

WIDTH = 64
# What `EdgeProfile.vectors` takes: where each row's features begin, their ids, and their values.
Features = tuple[Tensor, Tensor, Tensor]


def profile_features(runs: EdgeIndex, entities: np.ndarray) -> Features:
    """Two for each relation that an entity has edges of: that it has any, and the log of how many.

    The entity -1 has none.
    """
    named = np.flatnonzero(entities >= 0)
    found = runs.around(entities[named])
    found = Edges(named[found.rows], found.relations, found.targets)
    return _features(found, len(entities), np.ones(len(found.rows)), np.log1p(found.targets))


def hidden_features(runs: EdgeIndex, edges: EdgeIndex, queries: Queries, hide_pair: np.ndarray) -> Features:
    """How each answer's features, then each source's, change without the edges hidden from its query."""
    sources = np.where((queries.answers >= 0) & (queries.answers != queries.sources), queries.sources, -1)
    queries = Queries(
        np.r_[queries.sources, queries.answers],
        np.r_[queries.relations, queries.relations ^ 1],
        np.r_[queries.answers, sources],
    )
    known = np.flatnonzero(queries.answers >= 0)
    found = runs.around(queries.answers[known])
    found = Edges(known[found.rows], found.relations, found.targets)
    asked = queries[found.rows]
    is_loop = asked.sources == asked.answers
    hides = np.tile(hide_pair, 2)[found.rows] | (found.relations == asked.relations ^ 1)
    hides |= is_loop & (found.relations == asked.relations)
    found, asked = found[hides], asked[hides]
    found = found[edges.positions(Queries(asked.answers, found.relations, asked.sources)) >= 0]
    others = found.targets
    return _features(found, len(queries), -1.0 * (others == 0), np.log(others.clip(min=1) / (others + 1)))


def _features(found: Edges, rows: int, *values: np.ndarray) -> Features:
    starts = 2 * np.searchsorted(found.rows, np.arange(rows))
    ids = 2 * found.relations[:, None] + np.arange(2)
    amounts = np.column_stack(values).astype(np.float32)
    return torch.from_numpy(starts), torch.from_numpy(ids.ravel()), torch.from_numpy(amounts.ravel())


class EdgeProfile(nn.Module):
    def __init__(self, num_relations: int, context_width: int) -> None:
        super().__init__()
        self.features = nn.Embedding(2 * 2 * num_relations, WIDTH)
        self.relations = nn.Embedding(2 * num_relations, WIDTH)
        self.context = nn.Linear(context_width, WIDTH, bias=False)
        self.own_relation = nn.Embedding(1, 2)

    def initialize(self) -> None:
        for start_at_zero in (self.relations, self.context, self.own_relation):
            nn.init.zeros_(start_at_zero.weight)
        nn.init.normal_(self.features.weight, std=1.0)

    def vectors(self, starts: Tensor, ids: Tensor, values: Tensor) -> Tensor:
        """[entities, WIDTH]"""
        weight = self.features.weight.float()
        starts, ids, values = (part.to(weight.device) for part in (starts, ids, values))
        return nn.functional.embedding_bag(ids, weight, starts, mode="sum", per_sample_weights=values)

    def changes(self, wanted: Tensor, hidden: Features) -> Tensor:
        """[2 x queries], what `hidden_features` add to the scores of the answers and the sources."""
        return (wanted.repeat(2, 1) * self.vectors(*hidden)).sum(1)

    def queries(self, relations: Tensor, states: Tensor) -> Tensor:
        """[queries, WIDTH]. One weight makes every query attend to the edges that would answer it."""
        answering = self.features.weight.view(-1, 2, WIDTH).index_select(0, relations ^ 1)
        shared = (answering * self.own_relation.weight.T).sum(1)
        return (shared + self.relations(relations) + self.context(states.to(shared.dtype))).float() / WIDTH
