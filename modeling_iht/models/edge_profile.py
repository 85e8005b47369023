"""A learned vector for how many edges of each relation a candidate has.

It tells a hub from a leaf, one type from another, and an entity that has its parent from one that lacks it.
An entity has two features for each of its relations: that it has any such edge, and the log of how many.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, TypedDict

import numpy as np
from torch import Tensor, nn

from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import View
from .score_term import Candidates, Features, QueryState, ScoreTerm, TermScores
from .settings import Need, setting

WIDTH = 64
EDGES = Need("num_neighbors above 0", lambda recipe: recipe.num_neighbors)
PROFILES = Need("edge_profiles, and num_neighbors above 0", lambda recipe: EdgeProfile.is_on(recipe))


class Profiles(TypedDict):
    """Entity i has the features from `starts[i]` on. Each has an id and a value."""

    starts: np.ndarray
    ids: np.ndarray
    values: np.ndarray


class ProfileChanges(TypedDict):
    """What a query's source and answer lose with each hidden edge: the two `values` of one relation."""

    rows: np.ndarray
    relations: np.ndarray
    values: np.ndarray
    positions: np.ndarray


class EdgeProfile(ScoreTerm):
    name, switch = "profile", "edge_profiles"
    rates: ClassVar = dict.fromkeys(("features", "relations", "own_relation"), "profile_learning_rate")
    by_relation: ClassVar = {"features": 1, "relations": 1}

    @dataclass(frozen=True)
    class Settings:
        edge_profiles: bool = setting(
            True, "score a candidate by how many edges of each relation it has", needs=EDGES
        )
        profile_learning_rate: float = setting(5e-2, "for the edge profiles", needs=PROFILES)

    def __init__(self, config: Any, context_width: int) -> None:
        super().__init__(config, context_width)
        self.features = nn.Embedding(2 * 2 * config.num_relations, WIDTH)
        self.relations = nn.Embedding(2 * config.num_relations, WIDTH)
        self.context = nn.Linear(context_width, WIDTH, bias=False)
        self.own_relation = nn.Embedding(1, 2)

    @classmethod
    def is_on(cls, settings: Any) -> bool:
        return settings.edge_profiles and settings.num_neighbors > 0

    def initialize(self) -> None:
        super().initialize()
        nn.init.normal_(self.features.weight, std=1.0)

    @staticmethod
    def candidate_features(index: ModelGraph, entities: np.ndarray) -> Profiles:
        named = np.flatnonzero(entities >= 0)
        runs = index.runs.around(entities[named])  # a run's target is its length less 1
        return Profiles(
            starts=2 * np.searchsorted(named[runs.rows], np.arange(len(entities))),
            ids=(2 * runs.relations[:, None] + np.arange(2)).ravel(),
            values=np.column_stack([np.ones(len(runs.rows)), np.log1p(runs.targets)])
            .astype(np.float32)
            .ravel(),
        )

    @staticmethod
    def query_features(index: ModelGraph, view: View, candidates: Candidates) -> ProfileChanges:
        hidden, asked = view.hidden, view.queries[view.hidden.rows]
        # A loop's two directions are both hidden, so its answer's side covers all.
        sources = np.where(asked.sources == asked.answers, -1, asked.sources)
        rows = np.tile(hidden.rows, 2)
        positions = candidates.positions(rows, np.r_[asked.answers, sources])
        is_scored = positions >= 0
        lengths = np.r_[hidden.answer_lengths, hidden.source_lengths][is_scored]
        changes = -1.0 * (lengths == 1), np.log((lengths - 1).clip(min=1) / lengths)
        return ProfileChanges(
            rows=rows[is_scored],
            relations=np.r_[hidden.relations ^ 1, hidden.relations][is_scored],
            values=np.column_stack(changes).astype(np.float32),
            positions=positions[is_scored],
        )

    def candidate_factors(self, features: Features) -> Tensor:
        ids, starts, values = features["ids"], features["starts"], features["values"]
        weight = self.features.weight.float()
        return nn.functional.embedding_bag(ids, weight, starts, mode="sum", per_sample_weights=values)

    def forward(self, features: Features, state: QueryState, kernels: Kernels) -> TermScores:
        by_relation = self.features.weight.view(-1, 2, WIDTH)
        # One weight makes every query attend to the edges that would answer it.
        shared = (by_relation.index_select(0, state.relations ^ 1) * self.own_relation.weight.T).sum(1)
        own = self.relations(state.relations) + self.context(state.context.to(shared.dtype))
        wanted = (shared + own).float() / WIDTH
        changes = (by_relation.index_select(0, features["relations"]) * features["values"][..., None]).sum(1)
        return TermScores(wanted, (wanted.index_select(0, features["rows"]) * changes).sum(1))

    def training_bytes(self, features: Features) -> int:
        return super().training_bytes(features) + 8 * 4 * WIDTH * len(features["rows"])
