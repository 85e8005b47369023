"""Matching a data set with a checkpoint's graph, which may number the same things in another order."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datasets_scripts import KnowledgeGraph

from ..models.edges import EdgeIndex
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph
from ..models.strings import Strings
from ..models.vocabulary import Vocabulary

ANOTHER_GRAPH = "The checkpoint is for another graph than"


def as_arrow(strings: Strings) -> pa.LargeStringArray:
    """With no copy."""
    buffers = map(pa.py_buffer, (strings.offsets, strings.data))
    return pa.LargeStringArray.from_buffers(len(strings), *buffers)


def index_of(graph: ModelGraph, *splits: np.ndarray) -> EdgeIndex:
    return EdgeIndex.from_triples(np.concatenate(splits), len(graph.entities), len(graph.relations))


def renumbered(triples: np.ndarray, entity_rows: np.ndarray, relation_rows: np.ndarray) -> np.ndarray:
    heads, relations, tails = triples.T
    return np.stack([entity_rows[heads], relation_rows[relations], entity_rows[tails]], axis=1)


def find_rows(vocabulary: Vocabulary, table: pa.Table) -> np.ndarray:
    """The checkpoint's row for each id of a data set's table, or -1."""
    ours, theirs = as_arrow(vocabulary.ids), table["id"].cast(pa.large_string())
    if theirs.equals(pa.chunked_array([ours])):
        return np.arange(len(ours), dtype=np.int32)
    return pc.index_in(theirs, ours).fill_null(-1).to_numpy()


def model_rows(vocabulary: Vocabulary, table: pa.Table, graph_name: str) -> np.ndarray:
    """`find_rows`, where both must have the very same ids."""
    rows = find_rows(vocabulary, table)
    if (rows < 0).any():
        unknown = pc.min(table["id"].filter(rows < 0)).as_py()
        raise IHTError(f"{ANOTHER_GRAPH} {graph_name}: it does not know the {vocabulary.kind} {unknown!r}.")
    if len(rows) < len(vocabulary):
        unmatched = np.delete(np.arange(len(vocabulary)), rows)
        lacking = pc.min(as_arrow(vocabulary.ids).take(unmatched)).as_py()
        raise IHTError(f"{ANOTHER_GRAPH} {graph_name}: the data set lacks its {vocabulary.kind} {lacking!r}.")
    return rows


def first_difference(trained: ModelGraph, graph: KnowledgeGraph) -> str | None:
    """What of the data set the checkpoint does not hold, in words. The checkpoint may hold more.

    Only what training reads counts, so synonyms, types and IRIs do not. Nor does a split that iHT drew.
    """
    rows = []
    for vocabulary, table in ((trained.entities, graph.entities), (trained.relations, graph.relations)):
        rows.append(find_rows(vocabulary, table))
        if difference := _other_label(vocabulary, table, rows[-1]):
            return difference
    splits = {name: renumbered(triples, *rows) for name, triples in graph.splits.items()}
    if new := len(index_of(trained, *splits.values()).without(trained.edges).without(trained.held_out)):
        return f"the checkpoint lacks {new // 2:,} of the triples"
    if graph.split_is_given:
        for name, held_out in (("validation", trained.validation), ("test", trained.test)):
            if len(index_of(trained, held_out).without(index_of(trained, splits[name]))):
                return f"the {name} split has other triples"
    return None


def _other_label(vocabulary: Vocabulary, table: pa.Table, rows: np.ndarray) -> str | None:
    if (rows < 0).any():
        return f"the checkpoint lacks the {vocabulary.kind} {table['id'].filter(rows < 0)[0].as_py()!r}"
    for column in ("name", "description"):
        differs = pc.not_equal(table[column], as_arrow(vocabulary.columns[column]).take(rows))
        if len(changed := table["id"].filter(differs)):
            return f"the {vocabulary.kind} {changed[0].as_py()!r} has another {column}"
    return None
