"""The files of `--entities` and `--relations`, which supply text and never add to the graph."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa

from .accounting import RowCount
from .errors import GraphError
from .fragment import Fragment
from .graph import KnowledgeGraph
from .lines import read_lines
from .merging import first_text
from .ontologies.reading import is_ontology
from .schema import with_text
from .tabular.id_spaces import settle_id_spaces
from .tabular.table_files import TableReader
from .text_files import check_coverage, read_text


def with_text_from(
    graph: KnowledgeGraph, path: Path, kind: Literal["entities", "relations"]
) -> KnowledgeGraph:
    if is_ontology(path, "UTF-8"):
        raise GraphError(f"--{kind} takes a table. Give the ontology {path} as a source.")
    table: pa.Table = getattr(graph, kind)
    ids, notes = set(table["id"].to_pylist()), list(graph.notes)
    if _is_id_tab_text(path):
        text = read_text(path, table, notes)
        listed = [line.partition("\t")[0] for _, line in read_lines(path)]
        repeats, dropped = 0, Counter[str]()
    else:
        fragments = read_nodes(path)
        text = first_text(fragment.entity_text for fragment in fragments)
        notes += [note for fragment in fragments for note in fragment.notes]
        check_coverage(path, text, ids, notes)
        listed = [id_ for fragment in fragments for id_ in node_ids(fragment)]
        repeats = sum(fragment.repeated_text_rows for fragment in fragments)
        dropped = sum((fragment.dropped for fragment in fragments), Counter[str]())
    distinct = set(listed)
    dropped["id is not in the graph"] += len(distinct - ids)
    count = RowCount(path, len(distinct & ids), repeats + len(listed) - len(distinct), dropped)
    rows = (*graph.rows, count) if graph.rows else ()
    return replace(graph, notes=tuple(notes), rows=rows, **{kind: with_text(table, text)})


def read_nodes(path: Path) -> list[Fragment]:
    """The node tables of a file. Edges in it are dropped."""
    reader = TableReader(for_text=True)
    fragments = reader.read(path)
    if not any(fragment.text_rows for fragment in fragments):
        raise GraphError(f"Expected ids with their text, but found edges.{reader.describe_seen()}")
    settle_id_spaces(fragments)
    for fragment in fragments:
        fragment.dropped["an edge, in a file given for its text"] += len(fragment.triples)
    return fragments


def node_ids(fragment: Fragment) -> list[str]:
    """The ids that have a row of their own in a table, in its order."""
    ids: list[str] = pa.array(fragment.entity_ids, pa.string())[: fragment.text_rows].to_pylist()
    return ids


def _is_id_tab_text(path: Path) -> bool:
    """In this plainest form nothing is quoted, and further tabs belong to the text."""
    with TableReader(for_text=True).open(path) as tables:
        return tables[0].separator in ("\t", " ") and not tables[0].has_header
