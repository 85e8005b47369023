"""A model's filtered metrics on a graph's split, broken down, and beside the baselines."""

from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex, Queries
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..ranks import ALONE, Ranks
from .baselines import BASELINES
from .ranking import ModelScorer, Scorer, filtered_ranks, rank_metrics
from .splits import entity_rows, index_of, require_split, shuffled, splits_to_judge

DIRECTIONS = ("tail", "head")  # the end that is asked for, by a directed relation's last bit


def evaluate_model(
    model: LinkPredictor,
    graph: KnowledgeGraph | None,
    split: str = "test",
    baselines: bool = True,
    max_triples: int | None = None,
    ranks: Ranks = ALONE,
) -> dict[str, Any]:
    """Ranks both ends of each triple of `split`, or of a fixed sample of them, filtered by all splits.

    The candidates are all entities, unless the benchmark's protocol names fewer. Of several `ranks`, only the
    first needs the graph. It also runs the baselines, which each rank would have to build anew.
    """
    if max_triples is not None and max_triples < 1:
        raise IHTError(f"max_triples must be at least 1, not {max_triples}.")

    def read_split() -> tuple[str, np.ndarray, EdgeIndex, np.ndarray | None]:
        assert graph is not None
        require_split(graph, split)
        splits, candidates = splits_to_judge(model, graph), graph.candidates(split)
        if candidates is not None:
            candidates = np.sort(entity_rows(model.graph, graph)[candidates]).astype(np.int64)
        triples = splits[split] if max_triples is None else shuffled(splits[split])[:max_triples]
        others = index_of(model.graph, splits["unused"], splits["validation"], splits["test"])
        return graph.name, triples, others, candidates

    name, triples, others, candidates = ranks.on_first(read_split)
    queries, linked = Queries.from_triples(triples), np.tile(model.graph.edges.links_between(triples) > 0, 2)

    def report(scorer: Scorer, ranks: Ranks = ALONE) -> dict[str, Any]:
        found = filtered_ranks(
            scorer, queries, (model.graph.edges, others), candidates=candidates, ranks=ranks
        )
        return _breakdown(found, queries, linked, model.graph)

    count = len(model.graph.entities if candidates is None else candidates)
    result = report(ModelScorer(model), ranks) | {"dataset": name, "split": split, "candidates": count}
    if baselines:
        result["baselines"] = ranks.on_first(
            lambda: {key: report(make(model.graph)) for key, make in BASELINES.items()}
        )
    return result


def _breakdown(ranks: np.ndarray, queries: Queries, linked: np.ndarray, graph: ModelGraph) -> dict[str, Any]:
    def metrics_by(groups: dict[str, np.ndarray]) -> dict[str, Any]:
        return {name: rank_metrics(ranks[chosen]) for name, chosen in groups.items() if chosen.any()}

    directions = {name: queries.relations % 2 == bit for bit, name in enumerate(DIRECTIONS)}
    result = rank_metrics(ranks) | {
        "by_direction": metrics_by(directions),
        "by_pair": metrics_by({"linked_in_training": linked, "not_linked_in_training": ~linked}),
        "by_relation": {},
    }
    for relation in np.unique(queries.relations // 2).tolist():
        chosen = queries.relations // 2 == relation
        result["by_relation"][graph.relations.ids[relation]] = {
            "name": graph.relations.names[relation],
            **rank_metrics(ranks[chosen]),
            "by_direction": metrics_by({name: chosen & asked for name, asked in directions.items()}),
        }
    if (trained := graph.edges.positions(queries) >= 0).any():
        result["by_overlap"] = metrics_by({"triple_in_training": trained, "triple_not_in_training": ~trained})
    return result
