"""A data set's splits, as a model numbers them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.vocabulary import Vocabulary

_REFUSAL = "The checkpoint is for another graph than"


def _require_held_out(model: LinkPredictor) -> None:
    if (assessment := model.config.assessment) is not None:
        quality = assessment["quality"]
        before = f" Its test MRR before that was {quality['overall']['mrr']:.3f}." if quality else ""
        raise IHTError(
            f"This model was refitted on all edges, so no link is left to test it on.{before} "
            "`iht suggest --report` shows the figures from then."
        )


def require_split(graph: KnowledgeGraph, split: str) -> None:
    if split not in ("validation", "test"):
        raise IHTError(f"The split must be validation or test, not {split!r}.")
    if not len(graph.splits[split]):
        raise IHTError(f"The {split} split of {graph.name} is empty.")


def shuffled(triples: np.ndarray) -> np.ndarray:
    """Always in the same order, whose beginning is a fair sample."""
    return np.random.default_rng(0).permutation(triples)


def index_of(graph: ModelGraph, *splits: np.ndarray) -> EdgeIndex:
    return EdgeIndex.from_triples(np.concatenate(splits), len(graph.entities), len(graph.relations))


def entity_rows(trained: ModelGraph, graph: KnowledgeGraph) -> np.ndarray:
    """The model's row for each of the graph's entities."""
    return _model_rows(trained.entities, graph.entities, graph.name)


def splits_to_judge(model: LinkPredictor, graph: KnowledgeGraph) -> dict[str, np.ndarray]:
    """`in_model_rows`, whose refusal names the likely cause if the model's graph has grown."""
    _require_held_out(model)
    try:
        return in_model_rows(model.graph, graph)
    except IHTError as error:
        entities, triples = model.config.added_entities, model.config.added_triples
        if not entities and not triples:
            raise
        raise IHTError(
            f"The checkpoint's graph differs from {graph.name}. It was enlarged after training (entities "
            f"added: {entities:,}, triples added: {triples:,}). New candidates would change the ranks, and "
            "new edges could give answers away. Evaluate the checkpoint from before `iht add`."
        ) from error


def in_model_rows(trained: ModelGraph, graph: KnowledgeGraph) -> dict[str, np.ndarray]:
    """The splits and their false triples by the model's rows, once it is clear that this is its graph.

    "unused" are the training triples that the model was not given.
    """
    entities, relations = (
        entity_rows(trained, graph),
        _model_rows(trained.relations, graph.relations, graph.name),
    )
    false = {"validation_negatives": graph.validation_negatives, "test_negatives": graph.test_negatives}
    splits = {
        name: np.stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]], axis=1)
        for name, triples in (graph.splits | false).items()
    }
    train = index_of(trained, splits["train"])
    unused = [
        edges[(trained.edges.positions(edges) < 0) & (edges.relations % 2 == 0)] for edges in train.blocks()
    ]
    splits["unused"] = np.concatenate([edges.triples() for edges in unused])
    if strays := (len(trained.edges) - len(train)) // 2 + len(splits["unused"]):
        raise IHTError(
            f"{_REFUSAL} {graph.name}: it was trained on {strays:,} triples that are not in this training "
            "split. If the files are the same, they were split with another seed."
        )
    return splits


def _model_rows(vocabulary: Vocabulary, table: pa.Table, graph_name: str) -> np.ndarray:
    buffers = map(pa.py_buffer, (vocabulary.ids.offsets, vocabulary.ids.data))
    ours, theirs = (
        pa.LargeStringArray.from_buffers(len(vocabulary), *buffers),
        table["id"].cast(pa.large_string()),
    )
    if theirs.equals(pa.chunked_array([ours])):
        return np.arange(len(ours), dtype=np.int32)
    for ids, others, problem in (
        (theirs, ours, "it does not know the"),
        (ours, theirs, "the data set lacks its"),
    ):
        if len(lacking := ids.filter(pc.invert(pc.is_in(ids, others)))):
            raise IHTError(
                f"{_REFUSAL} {graph_name}: {problem} {vocabulary.kind} {pc.min(lacking).as_py()!r}."
            )
    return pc.index_in(theirs, ours).to_numpy()
