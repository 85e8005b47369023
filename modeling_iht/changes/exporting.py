"""`export_links`: from a file of decisions to a file of changes."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from datasets_scripts import KnowledgeGraph, load_graph, prepared, read_decisions

from ..completion.destinations import check_not_among, check_writable, has_content, staged_files
from ..models.errors import IHTError
from .accepted import Changes, accepted_changes, notes_on
from .kgcl import write_kgcl
from .obo import write_obo
from .rdf import write_rdf_xml, write_turtle_changes
from .robot import write_robot_template
from .table import write_table

# Each format's endings. The first that fits a file's name gives its format.
FORMATS = {
    "kgcl": (".kgcl",),
    "robot": (".robot.tsv", ".robot.csv"),
    "obo": (".obo",),
    "owl": (".owl", ".rdf"),
    "turtle": (".ttl",),
    "table": (".csv", ".tsv", ".xlsx"),
}
# Both ROBOT and we go by a table's ending, so these formats cannot have any other.
TABLE_ENDINGS = {"robot": (".tsv", ".csv"), "table": FORMATS["table"]}

Writer = Callable[[Changes, Path], list[str]]  # writes the file, and returns notes for the user


def export_links(
    decisions: Any, graph: Any, output_file: str | Path, format: str | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Writes the accepted links that the graph lacks. Neither the source nor the decisions are ever changed.

    Args:
        decisions: A file, a DataFrame or a list of mappings, with head, relation, tail and decision.
        graph: A `KnowledgeGraph`, or a source that `load_graph` reads.
        format: One of `FORMATS`. By default the ending of `output_file` says which.
        overwrite: Whether to replace a file that is there.

    Returns:
        "format"; the counts "links", "already_there" and "new_terms"; and "notes" for the user.

    Raises:
        IHTError: If no link is accepted, an id is unknown, or the file cannot or must not be written.
    """
    path = Path(output_file)
    format = check_destination(path, format, overwrite, [decisions, graph])
    rows = read_decisions(decisions)
    graph = graph if isinstance(graph, KnowledgeGraph) else load_graph(graph)
    _check_not_a_source(path, graph)
    check_not_in_graph(decisions, graph)
    changes = accepted_changes(rows, graph)
    with staged_files(path) as (draft,):
        notes = _writer(format, graph)(changes, draft)
    return {
        "format": format,
        "links": len(changes.links),
        "already_there": len(changes.already_there),
        "new_terms": len(changes.new_terms),
        "notes": [*notes_on(changes), *notes],
    }


def check_destination(path: Path, format: str | None, overwrite: bool, inputs: Iterable[Any]) -> str:
    """The checks that need no graph, which may take long to read. Returns the format."""
    format = _choose_format(path, format)
    check_writable(path)
    check_not_among(path, [Path(given) for given in inputs if isinstance(given, str | os.PathLike)])
    if has_content(path) and not overwrite:
        raise IHTError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")
    return format


def _choose_format(path: Path, asked: str | None) -> str:
    name = path.name.lower()
    by_ending = next((format for format, endings in FORMATS.items() if name.endswith(endings)), None)
    if asked is None:
        if by_ending is None:
            endings = ", ".join(ending for some in FORMATS.values() for ending in some)
            raise IHTError(
                f"Cannot tell the format of {path}. End its name in one of {endings}, or give --format."
            )
        return by_ending
    if asked not in FORMATS:
        raise IHTError(f"--format takes {', '.join(FORMATS)}, not {asked!r}.")
    if asked in TABLE_ENDINGS and not name.endswith(TABLE_ENDINGS[asked]):
        raise IHTError(
            f"Cannot write {path} as {asked}: its name must end in {' or '.join(TABLE_ENDINGS[asked])}."
        )
    return asked


def _check_not_a_source(path: Path, graph: KnowledgeGraph) -> None:
    """A prepared graph knows its source files only by their names, and they may have been edited since."""
    check_not_among(path, [count.path for count in graph.rows])
    file = Path(os.path.realpath(path))
    is_prepared_table = file.name in (*prepared.TABLE_FILES.values(), prepared.MANIFEST, prepared.README)
    is_part = is_prepared_table and prepared.is_prepared(file.parent)
    if file.exists() and (is_part or file.name in {name for name, _ in graph.prepared_from}):
        raise IHTError(
            f"Cannot write {path}: it is part of a prepared graph, or has the name of a file that "
            "this one was prepared from. A source is never replaced, so choose another name."
        )


def check_not_in_graph(decisions: Any, graph: KnowledgeGraph) -> None:
    """In the source's folder they are read as edges, and would all be skipped as links that it has."""
    is_file = isinstance(decisions, str | os.PathLike)
    if is_file and Path(decisions).resolve() in {count.path.resolve() for count in graph.rows}:
        raise IHTError(f"{decisions} was read as part of the graph. Keep it outside the source's folder.")


def _writer(format: str, graph: KnowledgeGraph) -> Writer:
    writers: dict[str, Writer] = {
        "kgcl": write_kgcl,
        "robot": write_robot_template,
        "obo": write_obo,
        "owl": write_rdf_xml,
        "turtle": write_turtle_changes,
        "table": partial(write_table, edge_tables=graph.edge_tables),
    }
    return writers[format]
