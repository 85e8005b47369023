"""What a term of iHT's score is. `docs/architecture.md` shows how to add one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from .kernels import Kernels
from .model_graph import ModelGraph
from .neighborhood import View

# What a term counts for a batch, by name. Its sparse entries go to the flattened scores' "positions".
Features = Mapping[str, Any]


@dataclass(frozen=True)
class Candidates:
    """The entities that a batch's [queries, width] scores are for. Here all are, each in its own column."""

    width: int

    @property
    def entities(self) -> np.ndarray | None:
        """Each that has a column for any query, once. None stands for all."""
        return None

    def positions(self, rows: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Where the query in each row has its score for that entity in the flattened scores, or -1."""
        return np.where(entities >= 0, rows.astype(np.int64) * self.width + entities, -1)


class QueryState(NamedTuple):
    """[queries] directed relations, and the context Transformer's [queries, width] reading of each."""

    relations: Tensor
    context: Tensor


class TermScores(NamedTuple):
    """What a term adds to the scores: a dense part, a sparse part, or both.

    Attributes:
        factors: [queries, k], whose dot product with each candidate's `candidate_factors` is added.
        entries: a value for each of the features' "positions". Those at one position add up.
        shift: [queries, width], which is added to the query's vector.
    """

    factors: Tensor | None = None
    entries: Tensor | None = None
    shift: Tensor | None = None


@dataclass(frozen=True)
class Counter:
    """What is left of a term in a loader's worker: its index, and its two static methods."""

    index: Any
    query_features: Callable[[Any, View, Candidates], Features]
    candidate_features: Callable[[Any, np.ndarray], Features]

    def of_queries(self, view: View, candidates: Candidates) -> Features:
        return self.query_features(self.index, view, candidates)

    def of_candidates(self, entities: np.ndarray) -> Features:
        return self.candidate_features(self.index, entities)


class ScoreTerm(nn.Module):
    """One addend of iHT's score, for training, ranking and free text alike.

    The methods that count features are static. They run in a loader's workers, which see no weights.

    Attributes:
        name: the model's attribute for it, which begins the names of its weights.
        switch: the setting that turns it on.
        Settings: a frozen dataclass of its `setting`s. All but learning rates are saved in a model's config.
        rates: for some of its modules, the setting that is their learning rate. Others get the usual one.
        by_relation: its embeddings that have rows for each relation, and how many blocks of those.
            Only these belong to one graph. So do its buffers, which `count_graph` fills.
        reads_paths: whether it needs the view's walk. A stage that walks no paths does not train it.
    """

    name: ClassVar[str]
    switch: ClassVar[str]
    Settings: ClassVar[Any]
    rates: ClassVar[Mapping[str, str]] = {}
    by_relation: ClassVar[Mapping[str, int]] = {}
    reads_paths: ClassVar[bool] = False

    def __init__(self, config: Any, context_width: int) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def is_on(cls, settings: Any) -> bool:
        """For a config or a recipe."""
        return getattr(settings, cls.switch)

    def initialize(self) -> None:
        """Sets the weights of a new model, with `torch.nn.init`."""
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def count_graph(self, graph: ModelGraph) -> None:
        """Fills the buffers or pre-trained weights of a new model. They stay when entities are added."""

    def index(self, graph: ModelGraph) -> Any:
        """What the features are counted from. The model keeps it for as long as its graph is the same."""
        return graph

    @staticmethod
    def query_features(index: Any, view: View, candidates: Candidates) -> Features:
        """NumPy arrays, which `forward` gets as tensors. They must not depend on a hidden edge."""
        return {}

    @staticmethod
    def candidate_features(index: Any, entities: np.ndarray) -> Features:
        """For a dense part. The entity -1 stands for one with no edges."""
        return {}

    def forward(self, features: Features, state: QueryState, kernels: Kernels) -> TermScores:
        raise NotImplementedError

    def candidate_factors(self, features: Features) -> Tensor | None:
        """[entities, k], from their `candidate_features`, if the term has a dense part."""
        return None

    def explain(
        self, graph: ModelGraph, index: Any, view: View, state: QueryState, entities: np.ndarray, count: int
    ) -> list[list[dict]]:
        """For each of one query's candidates, up to `count` reasons for its score.

        Each has a `weight` and `triples`, and may have a `rule` in words.
        """
        return [[] for _ in entities]

    def training_bytes(self, features: Features) -> int:
        """Roughly what `forward` and its gradients hold on a GPU."""
        return 4 * sum(tensor.nbytes for tensor in features.values())
