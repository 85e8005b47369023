"""A model's filtered metrics on a graph's split, broken down, and beside the baselines."""

from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex, Queries
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .baselines import BASELINES
from .ranking import ModelScorer, filtered_ranks, rank_metrics

DIRECTIONS = ("tail", "head")  # the end that is asked for, by a directed relation's last bit


def evaluate_model(
    model: LinkPredictor, graph: KnowledgeGraph, split: str = "test", baselines: bool = True
) -> dict[str, Any]:
    """Ranks both ends of each triple of `split` against all entities, filtered by all splits."""
    splits = _in_model_rows(model.graph, graph)
    if split not in ("validation", "test"):
        raise IHTError(f"The split must be validation or test, not {split!r}.")
    if not len(splits[split]):
        raise IHTError(f"The {split} split of {graph.name} is empty.")
    known = _index(model.graph, *splits.values())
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
        self.known = _index(model.graph, graph.train, graph.validation)

    def __call__(self) -> dict[str, Any]:
        return rank_metrics(filtered_ranks(ModelScorer(self.model), self.queries, self.known))


def _index(graph: ModelGraph, *splits: np.ndarray) -> EdgeIndex:
    return EdgeIndex.from_triples(np.concatenate(splits), len(graph.entities), len(graph.relations))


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


def _in_model_rows(trained: ModelGraph, graph: KnowledgeGraph) -> dict[str, np.ndarray]:
    """The graph's splits by the model's row numbers, once it is clear that this is the model's graph."""
    refusal = f"The checkpoint is for another graph than {graph.name}:"
    rows = []
    for vocabulary, table in ((trained.entities, graph.entities), (trained.relations, graph.relations)):
        ids = table["id"].to_pylist()
        if unknown := set(ids) - vocabulary.row_of_id.keys():
            raise IHTError(f"{refusal} it does not know the {vocabulary.kind} {min(unknown)!r}.")
        if extra := vocabulary.row_of_id.keys() - set(ids):
            raise IHTError(f"{refusal} the data set lacks its {vocabulary.kind} {min(extra)!r}.")
        rows.append(np.array([vocabulary.row_of_id[id_] for id_ in ids]))
    entities, relations = rows
    splits = {
        name: np.stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]], axis=1)
        for name, triples in graph.splits.items()
    }
    if strays := (_index(trained, splits["train"]).positions(trained.edges[:]) < 0).sum() // 2:
        raise IHTError(
            f"{refusal} it was trained on {strays:,} triples that are not in this training split. "
            "If the files are the same, they were split with another seed."
        )
    return splits
