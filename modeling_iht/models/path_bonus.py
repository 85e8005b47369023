"""A learned bonus for the candidates that short paths lead to, and for the source itself.

A dot product cannot single out one entity among thousands of similar texts. This term can.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import View
from .path_evidence import raising_paths
from .score_term import Candidates, Features, QueryState, ScoreTerm, TermScores
from .settings import Need, setting
from .walks import ENTITY, FIRST_HOP, KIND, MAX_HOPS, PAIR, PATTERN, PATTERNS, QUERY

WIDTH = 64
SELF_PRIOR = -10.0  # the source resembles itself most, but is seldom the answer
READOUT_SCALE, GAIN_SCALE, MAX_LOG_TERM = 0.25, 0.1, 30.0
WALKING = Need(
    "path_bonus, and num_neighbors above 0", lambda recipe: recipe.path_bonus and recipe.num_neighbors
)
PATHS = Need("paths of a hop or more", lambda recipe: WALKING.holds(recipe) and recipe.path_hops)


class PathFeatures(TypedDict):
    """The first three are a `Walk`'s. The others have an entry for each of its pairs that is a candidate."""

    paths: np.ndarray
    strengths: np.ndarray
    kinds: np.ndarray
    rows: np.ndarray
    is_source: np.ndarray
    positions: np.ndarray


class PathWeights(NamedTuple):
    """
    Attributes:
        by_query: [queries, 3, width], a query's part of the hidden layer, and its two readouts.
        patterns: [patterns, width].
        hops: [hops, directed relations, width].
    """

    by_query: Tensor
    patterns: Tensor
    hops: Tensor


def path_terms(weights: PathWeights, paths: Tensor, strengths: Tensor, kinds: Tensor) -> Tensor:
    """[paths, 2]: each one's support and opposition, in proportion to its strength."""
    embed = nn.functional.embedding
    of_query = weights.by_query.index_select(0, kinds[:, QUERY])
    hidden = of_query[:, 0] + embed(kinds[:, PATTERN], weights.patterns)
    for relations, table in zip(kinds[:, FIRST_HOP:].T, weights.hops, strict=True):
        hidden = hidden + embed(relations.clamp(min=0), table) * (relations >= 0)[:, None]
    logs = (of_query[:, 1:] * hidden.relu()[:, None]).sum(-1).clamp(-MAX_LOG_TERM, MAX_LOG_TERM)
    return embed(paths[:, KIND], logs.exp()) * strengths[:, None]


def path_sums(weights: PathWeights, paths: Tensor, strengths: Tensor, kinds: Tensor, pairs: int) -> Tensor:
    """[2, pairs]: the `path_terms` of the paths that lead to each."""
    terms = path_terms(weights, paths, strengths, kinds)
    return terms.new_zeros(pairs, 2).index_add(0, paths[:, PAIR].long(), terms).T


class PathBonus(ScoreTerm):
    """bonus = gain x log(1 + the support of a candidate's paths) - log(1 + their opposition)

    A path's support and opposition come from one hidden layer over the query's relation, each hop's relation,
    and how those relate. So the weights are linear in the number of relations.
    """

    name, switch = "bonus", "path_bonus"
    rates: ClassVar = dict.fromkeys(("patterns", "hops", "relations", "shared"), "bonus_learning_rate")
    by_relation: ClassVar = {"relations": 1, "hops": MAX_HOPS}
    reads_paths = True

    @dataclass(frozen=True)
    class Settings:
        path_bonus: bool = setting(True, "learn a bonus for the source, and for where paths lead")
        path_hops: int = setting(MAX_HOPS, "the longest such path", high=MAX_HOPS, needs=WALKING)
        path_edges: int = setting(4096, "the budget of a query's walk, in edges", 16, 65536, needs=PATHS)

    def __init__(self, config: Any, context_width: int) -> None:
        super().__init__(config, context_width)
        self.patterns = nn.Embedding(PATTERNS, WIDTH)
        self.hops = nn.Embedding(2 * config.num_relations * MAX_HOPS, WIDTH)
        # A query has its part of the hidden layer, two readouts of it, and its gain.
        self.relations = nn.Embedding(2 * config.num_relations, 3 * WIDTH + 1)
        self.context = nn.Linear(context_width, 3 * WIDTH + 1, bias=False)
        self.shared = nn.Embedding(1, 3 * WIDTH + 1)

    def initialize(self) -> None:
        super().initialize()
        nn.init.normal_(self.patterns.weight, std=0.5)
        nn.init.normal_(self.hops.weight, std=0.2)

    @staticmethod
    def query_features(index: ModelGraph, view: View, candidates: Candidates) -> PathFeatures:
        walk = view.walk
        rows, ends = walk.pairs[:, QUERY], walk.pairs[:, ENTITY]
        positions = candidates.positions(rows, ends)
        paths, strengths, is_scored = walk.paths, walk.strengths, positions >= 0
        if not is_scored.all():
            is_kept = is_scored[paths[:, PAIR]]
            paths, strengths = paths[is_kept], strengths[is_kept]
            paths[:, PAIR] = (is_scored.cumsum() - 1)[paths[:, PAIR]]
            rows, ends, positions = rows[is_scored], ends[is_scored], positions[is_scored]
        return PathFeatures(
            paths=paths,
            strengths=strengths,
            kinds=walk.kinds,
            rows=rows.astype(np.int64),
            is_source=ends == view.queries.sources[rows],
            positions=positions,
        )

    def forward(self, features: Features, state: QueryState, kernels: Kernels) -> TermScores:
        weights, gains = self._weights(state)
        walk = features["paths"], features["strengths"], features["kinds"]
        support, opposition = kernels.compiled(path_sums)(weights, *walk, len(features["rows"]))
        bonus = gains.index_select(0, features["rows"]) * support.log1p() - opposition.log1p()
        return TermScores(entries=bonus + SELF_PRIOR * features["is_source"])

    def explain(
        self, graph: ModelGraph, index: Any, view: View, state: QueryState, entities: np.ndarray, count: int
    ) -> list[list[dict]]:
        walk, (weights, gain) = view.walk, self._weights(state)
        arrays = (torch.from_numpy(a).to(gain.device) for a in (walk.paths, walk.strengths, walk.kinds))
        terms = path_terms(weights, *arrays).cpu().numpy()
        return [raising_paths(graph, walk, terms, float(gain), entity, count) for entity in entities]

    def training_bytes(self, features: Features) -> int:
        """`path_terms` has about a dozen floats for each kind of path and hidden unit."""
        return super().training_bytes(features) + 12 * 4 * WIDTH * len(features["kinds"])

    def _weights(self, state: QueryState) -> tuple[PathWeights, Tensor]:
        """And each query's gain."""
        queries = (self.relations(state.relations) + self.context(state.context) + self.shared.weight).float()
        hidden, readouts, log_gains = queries.split([WIDTH, 2 * WIDTH, 1], dim=1)
        by_query = torch.cat([hidden, READOUT_SCALE * readouts], dim=1).view(-1, 3, WIDTH)
        hops = self.hops.weight.float().view(MAX_HOPS, -1, WIDTH)
        return PathWeights(by_query, self.patterns.weight.float(), hops), (GAIN_SCALE * log_gains[:, 0]).exp()
