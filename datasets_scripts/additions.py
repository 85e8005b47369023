"""New entities, and perhaps their edges, for a model that is already trained."""

import os
from pathlib import Path

import pyarrow as pa

from .errors import GraphError, excerpt
from .extra_text import node_ids, read_nodes
from .merging import first_text, named_table
from .schema import ENTITY_SCHEMA
from .tabular.table_layout import Column, ColumnChoice
from .user_files import read_fragments


def read_additions(
    entities: str | os.PathLike[str],
    triples: str | os.PathLike[str] | None = None,
    *,
    head_column: Column | None = None,
    relation_column: Column | None = None,
    tail_column: Column | None = None,
    relation: str | None = None,
    language: str = "en",
) -> tuple[pa.Table, list[tuple[str, str, str]], list[str]]:
    """Read a table of nodes and a file of edges. The options are `load_graph`'s, and apply to the edges.

    Args:
        entities: Any table with an id or a name column, or lines of id, tab and text. Without an id
            column, the names are the ids.

    Returns:
        The entities (id, name, description, type) and the (head, relation, tail) ids, each distinct and in
        the order of its file; and notes for the user.

    Raises:
        GraphError: For anything wrong with the files.
    """
    choice = ColumnChoice(head_column, relation_column, tail_column, relation)
    nodes = read_nodes(Path(entities))
    if conflicts := [id_ for fragment in nodes for id_ in fragment.conflicts]:
        raise GraphError(
            f"{entities} gives {excerpt(min(conflicts))} more than one text. List each entity once."
        )
    links = [] if triples is None else read_fragments([Path(triples)], choice, language)
    ids = list(dict.fromkeys(id_ for fragment in nodes for id_ in node_ids(fragment)))
    edges = []
    for fragment in links:
        ends, relations = (
            pa.array(known).to_pylist() for known in (fragment.entity_ids, fragment.relation_ids)
        )
        edges += [(ends[head], relations[kind], ends[tail]) for head, kind, tail in fragment.triples.tolist()]
    notes = [note for fragment in nodes + links for note in fragment.notes]
    for fragment in links if triples == entities else nodes + links:
        name = fragment.path.name
        notes += [
            f"Dropped {n:,} of the rows of {name}: {reason}." for reason, n in (+fragment.dropped).items()
        ]
    table = named_table(ids, ENTITY_SCHEMA, first_text(fragment.entity_text for fragment in nodes))
    return table, list(dict.fromkeys(edges)), list(dict.fromkeys(notes))
