"""A model's filtered metrics on a graph's split, broken down, and beside the baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex, Queries
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..ranks import ALONE, Ranks
from .baselines import BASELINES
from .chance import CHANCE, chance_metrics, count_choices
from .ranking import ModelScorer, Scorer, filtered_ranks, rank_metrics
from .splits import shuffled, splits_to_judge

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

    Triples that the model was trained on are left out, and counted as `left_out`. The candidates are all
    entities, unless the benchmark's protocol names fewer. Of several `ranks`, only the first needs the graph.
    It also runs the baselines, which each rank would have to build anew.
    """
    if max_triples is not None and max_triples < 1:
        raise IHTError(f"max_triples must be at least 1, not {max_triples}.")

    def read_split() -> tuple[dict[str, Any], np.ndarray, EdgeIndex, np.ndarray | None]:
        assert graph is not None
        splits = splits_to_judge(model, graph)
        triples, left_out = splits.to_judge(split)
        if max_triples is not None:
            triples = shuffled(triples)[:max_triples]
        about = {"dataset": graph.name, "split": split, "split_from": splits.origin, "left_out": left_out}
        return about, triples, splits.known_but_not_trained(), splits.candidates(split)

    about, triples, others, candidates = ranks.on_first(read_split)
    queries, linked = Queries.from_triples(triples), np.tile(model.graph.edges.links_between(triples) > 0, 2)
    known = model.graph.edges, others

    def report(scorer: Scorer, ranks: Ranks = ALONE) -> dict[str, Any]:
        found = filtered_ranks(scorer, queries, known, candidates=candidates, ranks=ranks)
        return _breakdown(rank_metrics, found, queries, linked, model.graph)

    def report_baselines() -> dict[str, Any]:
        reports = {name: report(make(model.graph)) for name, make in BASELINES.items()}
        choices = count_choices(queries, known, candidates)
        return reports | {CHANCE: _breakdown(chance_metrics, choices, queries, linked, model.graph)}

    count = len(model.graph.entities if candidates is None else candidates)
    result = report(ModelScorer(model), ranks) | about | {"candidates": count}
    if baselines:
        result["baselines"] = ranks.on_first(report_baselines)
    return result


def _breakdown(
    metrics_of: Callable[[np.ndarray], dict[str, Any]],
    values: np.ndarray,
    queries: Queries,
    linked: np.ndarray,
    graph: ModelGraph,
) -> dict[str, Any]:
    """`metrics_of` the `values`, one for each query: of all, and of each group."""

    def metrics_by(groups: dict[str, np.ndarray]) -> dict[str, Any]:
        return {name: metrics_of(values[chosen]) for name, chosen in groups.items() if chosen.any()}

    directions = {name: queries.relations % 2 == bit for bit, name in enumerate(DIRECTIONS)}
    result = metrics_of(values) | {
        "by_direction": metrics_by(directions),
        "by_pair": metrics_by({"linked_in_training": linked, "not_linked_in_training": ~linked}),
        "by_relation": {},
    }
    for relation in np.unique(queries.relations // 2).tolist():
        chosen = queries.relations // 2 == relation
        result["by_relation"][graph.relations.ids[relation]] = {
            "name": graph.relations.names[relation],
            **metrics_of(values[chosen]),
            "by_direction": metrics_by({name: chosen & asked for name, asked in directions.items()}),
        }
    return result
