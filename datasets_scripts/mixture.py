"""Several graphs side by side as one, to pre-train on. They share no entity and no relation."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .errors import GraphError
from .graph import KnowledgeGraph

SEPARATOR = " :: "  # between a graph's number and an id of its own


def mix_graphs(graphs: Iterable[KnowledgeGraph], leave_out: Sequence[str] = ()) -> KnowledgeGraph:
    """Each keeps its split. An entity whose id begins with any of `leave_out` goes, with its triples."""
    members, entities, relations, splits, notes = [], [], [], [], []
    firsts = np.zeros(3, dtype=np.int64)
    for number, graph in enumerate(graphs, 1):
        is_kept = np.ones(graph.num_entities, dtype=bool)
        for prefix in [leave_out] if isinstance(leave_out, str) else leave_out:
            is_kept &= ~pc.starts_with(graph.entities["id"], prefix).to_numpy()
        if not is_kept.all():
            notes.append(f"Left {np.count_nonzero(~is_kept):,} entities of {graph.name} out of the mixture.")
        splits.append([_renumbered(triples, is_kept) + firsts for triples in graph.splits.values()])
        if len(splits[-1][0]) < 2:
            raise GraphError(f"{graph.name} has fewer than two training triples to put into a mixture.")
        entities.append(_marked(graph.entities.filter(is_kept), number))
        relations.append(_marked(graph.relations, number))
        firsts += len(entities[-1]), len(relations[-1]), len(entities[-1])
        members.append(graph)
    if not splits:
        raise GraphError("A mixture needs at least one graph.")
    train, validation, test = (np.concatenate(parts).astype(np.int32) for parts in zip(*splits, strict=True))
    return KnowledgeGraph(
        pa.concat_tables(entities).combine_chunks(),
        pa.concat_tables(relations).combine_chunks(),
        train,
        validation,
        test,
        name=f"a mixture of {len(members)} graphs",
        notes=tuple(notes),
        rows=tuple(count for graph in members for count in graph.rows),
        prepared_from=tuple(file for graph in members for file in graph.prepared_from),
    )


def member_of(relation_id: str) -> str:
    """Which graph of a mixture has that relation. Any other graph is a mixture of one."""
    number, separator, _ = relation_id.partition(SEPARATOR)
    return number if separator and number.isdigit() else ""


def own_ids(ids: pa.Array) -> pa.Array:
    """A mixture's ids, as their graphs have them."""
    return pc.replace_substring_regex(ids, rf"^\d+{SEPARATOR}", "").cast(pa.string())


def _renumbered(triples: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    triples = triples[is_kept[triples[:, ::2]].all(1)]
    triples[:, ::2] = (is_kept.cumsum() - 1)[triples[:, ::2]]
    return triples


def _marked(table: pa.Table, number: int) -> pa.Table:
    ids = pc.utf8_replace_slice(table["id"], 0, 0, f"{number}{SEPARATOR}")
    return table.set_column(table.schema.get_field_index("id"), table.schema.field("id"), ids)
