"""A data set's splits, as a model numbers them."""

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph


def require_split(graph: KnowledgeGraph, split: str) -> None:
    if split not in ("validation", "test"):
        raise IHTError(f"The split must be validation or test, not {split!r}.")
    if not len(graph.splits[split]):
        raise IHTError(f"The {split} split of {graph.name} is empty.")


def index_of(graph: ModelGraph, *splits: np.ndarray) -> EdgeIndex:
    return EdgeIndex.from_triples(np.concatenate(splits), len(graph.entities), len(graph.relations))


def in_model_rows(trained: ModelGraph, graph: KnowledgeGraph) -> dict[str, np.ndarray]:
    """The splits and their false triples by the model's rows, once it is clear that this is its graph."""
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
    false = {"validation_negatives": graph.validation_negatives, "test_negatives": graph.test_negatives}
    splits = {
        name: np.stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]], axis=1)
        for name, triples in (graph.splits | false).items()
    }
    if strays := (index_of(trained, splits["train"]).positions(trained.edges[:]) < 0).sum() // 2:
        raise IHTError(
            f"{refusal} it was trained on {strays:,} triples that are not in this training split. "
            "If the files are the same, they were split with another seed."
        )
    return splits
