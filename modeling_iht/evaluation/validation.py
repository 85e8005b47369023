"""Metrics during training. The filter has no test triple, so those cannot touch the weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from datasets_scripts import KnowledgeGraph

from ..kernels.fast import FAST
from ..models.edges import EdgeIndex, Queries, sorted_unique
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..ranks import Ranks
from .chance import chance_metrics, count_choices
from .ranking import ModelScorer, filtered_ranks, rank_metrics
from .splits import shuffled

QUERIES_PER_BLOCK = 512


@dataclass(frozen=True)
class ValidationSet:
    """All that training needs of a data set besides the model's own graph.

    Attributes:
        triples: the validation triples that are not also in training, shuffled.
        known: as `EdgeIndex` codes, that split and the training triples that the model is not given.
        candidates: the entities that the benchmark ranks against, ascending.
    """

    triples: np.ndarray
    known: np.ndarray
    candidates: np.ndarray

    @classmethod
    def of(cls, graph: KnowledgeGraph, trained: ModelGraph, unused: np.ndarray) -> "ValidationSet":
        sizes, candidates = (graph.num_entities, graph.num_relations), graph.candidates("validation")
        known = EdgeIndex.from_triples(np.concatenate([unused, graph.validation]), *sizes).codes
        triples = shuffled(trained.not_in_training(graph.validation))
        return cls(triples, known, np.arange(sizes[0]) if candidates is None else candidates)


@dataclass(frozen=True)
class _SomeRows:
    """Stands in for a table of which only the ascending `rows` have been encoded."""

    rows: np.ndarray
    vectors: torch.Tensor

    def __getitem__(self, wanted: np.ndarray) -> torch.Tensor:
        return self.vectors[np.searchsorted(self.rows, wanted)]


class Validator:
    """Ranks the first `triples` of a set. Past `max_candidates`, it ranks them among a fixed sample."""

    def __init__(
        self, model: LinkPredictor, data: ValidationSet, triples: int, max_candidates: int, ranks: Ranks
    ) -> None:
        self.model, self.ranks, edges = model, ranks, model.graph.edges
        self.queries = Queries.from_triples(data.triples[:triples])
        self.known = edges, EdgeIndex(data.known, edges.num_entities, edges.num_relations)
        self.candidates, self.sampled = data.candidates, len(data.candidates) > max_candidates
        if self.sampled:
            self.candidates = np.sort(np.random.default_rng(0).choice(data.candidates, max_candidates, False))
        self.is_among_all = len(self.candidates) == edges.num_entities
        self.about = {
            "candidates": len(self.candidates),
            "sampled": self.sampled,
            "left_out": len(model.graph.validation) - len(data.triples),
            "chance_mrr": chance_metrics(count_choices(self.queries, self.known, self.candidates))["mrr"],
        }
        self.rows: np.ndarray | None = None
        # Encoding a big graph for each validation could cost more than the training between them.
        if model.saves_encodings and 2 * len(self.candidates) < edges.num_entities:
            starts = range(0, len(self.queries), QUERIES_PER_BLOCK)
            read = [
                model.rows_read_by(self.queries[start : start + QUERIES_PER_BLOCK], FAST) for start in starts
            ]
            self.rows = sorted_unique(np.concatenate([self.candidates, self.queries.answers, *read]))

    def __call__(self, encode_rows: Callable[[np.ndarray], torch.Tensor]) -> dict[str, Any]:
        table = None
        if self.rows is not None and self.model.current_encodings() is None:
            table = _SomeRows(self.rows, encode_rows(self.rows))
        found = filtered_ranks(
            ModelScorer(self.model, table),
            self.queries,
            self.known,
            candidates=None if self.is_among_all else self.candidates,
            ranks=self.ranks,
        )
        return rank_metrics(found) | self.about
