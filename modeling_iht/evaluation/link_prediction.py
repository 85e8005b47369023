"""A model's filtered metrics on a graph's split, broken down, and beside the baselines."""

from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import Queries
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .baselines import BASELINES
from .ranking import ModelScorer, filtered_ranks, rank_metrics
from .splits import in_model_rows, index_of, require_split

DIRECTIONS = ("tail", "head")  # the end that is asked for, by a directed relation's last bit


def evaluate_model(
    model: LinkPredictor, graph: KnowledgeGraph, split: str = "test", baselines: bool = True
) -> dict[str, Any]:
    """Ranks both ends of each triple of `split` against all entities, filtered by all splits."""
    splits = in_model_rows(model.graph, graph)
    require_split(graph, split)
    known = index_of(model.graph, *(splits[name] for name in graph.splits))
    queries = Queries.from_triples(splits[split])

    def report(scorer: Any) -> dict[str, Any]:
        return _breakdown(filtered_ranks(scorer, queries, known), queries, splits[split], model.graph)

    result = report(ModelScorer(model)) | {"dataset": graph.name, "split": split}
    if baselines:
        result["baselines"] = {name: report(baseline(model.graph)) for name, baseline in BASELINES.items()}
    return result


class Validator:
    """Metrics during training. The filter has no test triple, so those cannot touch the weights."""

    def __init__(self, model: LinkPredictor, triples: np.ndarray, graph: KnowledgeGraph) -> None:
        self.model, self.queries = model, Queries.from_triples(triples)
        self.known = index_of(model.graph, graph.train, graph.validation)

    def __call__(self) -> dict[str, Any]:
        return rank_metrics(filtered_ranks(ModelScorer(self.model), self.queries, self.known))


def _breakdown(ranks: np.ndarray, queries: Queries, triples: np.ndarray, graph: ModelGraph) -> dict[str, Any]:
    def metrics_by(groups: dict[str, np.ndarray]) -> dict[str, Any]:
        return {name: rank_metrics(ranks[chosen]) for name, chosen in groups.items() if chosen.any()}

    directions = {name: queries.relations % 2 == bit for bit, name in enumerate(DIRECTIONS)}
    linked = np.tile(graph.edges.links_between(triples) > 0, 2)
    result = rank_metrics(ranks) | {
        "by_direction": metrics_by(directions),
        "by_pair": metrics_by({"linked_in_training": linked, "not_linked_in_training": ~linked}),
        "by_relation": {},
    }
    for relation in np.unique(triples[:, 1]).tolist():
        chosen = queries.relations // 2 == relation
        result["by_relation"][graph.relations.ids[relation]] = {
            "name": graph.relations.names[relation],
            **rank_metrics(ranks[chosen]),
            "by_direction": metrics_by({name: chosen & asked for name, asked in directions.items()}),
        }
    if (trained := graph.edges.positions(queries) >= 0).any():
        result["by_overlap"] = metrics_by({"triple_in_training": trained, "triple_not_in_training": ~trained})
    return result
