"""A learned bonus for the candidates whose text shares rare words with the source's.

A definition often names its parent, and related terms share a stem. A text's vector blurs both.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import View
from .score_term import Candidates, Features, QueryState, ScoreTerm, TermScores
from .settings import setting
from .word_bags import BUCKETS, COSINES, Bags, term_rarities

SCALE = 5.0  # a cosine is at most 1, and has to move a logit by several
QUERIES_PER_BLOCK = 32  # a query can have tens of thousands of matches


class WordIndex(NamedTuple):
    """Every entity's bags, and what it takes to make those of a new text."""

    bags: Bags
    rarities: np.ndarray
    cuts_unspaced: bool


class SharedWords(TypedDict):
    """For each of the `Matches`: its weight's place among the queries' flattened ones, and its product."""

    slots: np.ndarray
    products: np.ndarray
    positions: np.ndarray


class WordBonus(ScoreTerm):
    """The query weighs each cosine. `rarities` are counted once, so that adding entities moves no score."""

    name, switch = "words", "word_bonus"
    rates: ClassVar = dict.fromkeys(("relations", "shared"), "bonus_learning_rate")
    by_relation: ClassVar = {"relations": 1}
    rarities: Tensor

    @dataclass(frozen=True)
    class Settings:
        word_bonus: bool = setting(False, "learn a bonus for rare words that two texts share")

    def __init__(self, config: Any, context_width: int) -> None:
        super().__init__(config, context_width)
        self.relations = nn.Embedding(2 * config.num_relations, COSINES)
        self.context = nn.Linear(context_width, COSINES, bias=False)
        self.shared = nn.Embedding(1, COSINES)
        self.register_buffer("rarities", torch.zeros(BUCKETS))

    def count_graph(self, graph: ModelGraph) -> None:
        trained = graph.trained_entities
        texts = (graph.entities.text(row, self.config.entity_text) for row in trained)
        self.rarities = torch.from_numpy(term_rarities(texts, len(trained), self.config.cut_unspaced_words))

    def index(self, graph: ModelGraph) -> WordIndex:
        weighing = self.rarities.float().cpu().numpy().copy(), self.config.cut_unspaced_words
        return WordIndex(Bags.of(graph.entities.texts(self.config.entity_text), *weighing), *weighing)

    @staticmethod
    def query_features(index: WordIndex, view: View, candidates: Candidates) -> SharedWords:
        sources, entities = view.queries.sources, candidates.entities
        if view.texts is None:
            ours = index.bags.take(sources)
        else:
            ours = Bags.of(view.texts, index.rarities, index.cuts_unspaced)
        theirs = index.bags if entities is None else index.bags.take(entities)
        blocks = []
        for first in range(0, len(sources), QUERIES_PER_BLOCK):
            found = ours.take(np.arange(first, first + QUERIES_PER_BLOCK)).matches(theirs)
            rows, others = first + found.rows, found.columns if entities is None else entities[found.columns]
            positions = candidates.positions(rows, np.where(others == sources[rows], -1, others))
            scored = np.flatnonzero(positions >= 0)
            slots = (rows * COSINES + found.kinds).astype(np.int32)
            blocks.append((slots[scored], found.products[scored], positions[scored]))
        slots, products, positions = map(np.concatenate, zip(*blocks, strict=True))
        return SharedWords(slots=slots, products=products, positions=positions)

    def forward(self, features: Features, state: QueryState, kernels: Kernels) -> TermScores:
        weights = (self.relations(state.relations) + self.context(state.context) + self.shared.weight).float()
        return TermScores(
            entries=SCALE * weights.flatten().index_select(0, features["slots"]) * features["products"]
        )
