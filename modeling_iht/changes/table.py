"""Changes as further rows for the source's own table of edges."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from datasets_scripts.source_form import EdgeTable

from ..completion.exports import FORMULA
from .accepted import Changes
from .semantics import Link

PLAIN_ROLES = ("head", "relation", "tail", "head.name", "relation.name", "tail.name")
ID_ENDING = re.compile(r"(^|[\W_])(id|iri|uri|curie)$", re.IGNORECASE)
NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')


def write_table(changes: Changes, path: Path, edge_tables: Sequence[EdgeTable]) -> list[str]:
    """`edge_tables` are the source's. The first that has room for every link gives the columns."""
    notes = []
    table = next((table for table in edge_tables if _has_room(table, changes)), None)
    if table is None:
        table = _plain_table()
        if edge_tables:
            notes.append(
                "No table of the source has room for all this, so the columns are head, relation and tail."
            )
    elif _lacking_text(table, changes):
        notes.append("The source has no column for the text of a new term, so the last columns are added.")
    table = _with_columns(table, _lacking_text(table, changes))
    rows = [_cells(link, table, changes) for link in changes.links]
    if path.suffix.lower() == ".xlsx":
        _write_workbook(table, rows, path)
        return notes
    if formulas := [cell for row in rows for cell in row if FORMULA.match(cell)]:
        notes.append(
            f"An apostrophe keeps a spreadsheet from running cells such as {formulas[0][:40]!r} as formulas. "
            "A .xlsx file has them without it."
        )
    _write_text(table, rows, path)
    return notes


def _has_room(table: EdgeTable, changes: Changes) -> bool:
    """A table without a relation column holds one relation, and one without a header takes no new column."""
    has_relations = not table["relation"] or all(link.relation == table["relation"] for link in changes.links)
    has_spaces = all(
        space == "*" or getattr(link, end).startswith(f"{space}:") or getattr(link, end) in changes.new_terms
        for end, space in table["spaces"].items()
        for link in changes.links
    )
    return has_relations and has_spaces and bool(table["header"] or not _lacking_text(table, changes))


def _plain_table() -> EdgeTable:
    header, fillers = [role.replace(".", "_") for role in PLAIN_ROLES], [""] * len(PLAIN_ROLES)
    return EdgeTable(
        header=header, roles=list(PLAIN_ROLES), fillers=fillers, separator="", relation="", spaces={}
    )


def _lacking_text(table: EdgeTable, changes: Changes) -> list[str]:
    """The roles, such as "head.name", of the new terms' text that the table has no column for."""
    needed: dict[str, bool] = {}
    for link in changes.links:
        for end, id_ in (("head", link.head), ("tail", link.tail)):
            if term := changes.new_terms.get(id_):
                texts = {"name": term.name != id_, "description": term.definition}
                needed |= {f"{end}.{text}": True for text, is_needed in texts.items() if is_needed}
    return [role for role in needed if role not in table["roles"]]


def _with_columns(table: EdgeTable, roles: Sequence[str]) -> EdgeTable:
    """Beside child_id they are child_name and child_description, which `load_graph` reads as its text."""
    if not roles:
        return table

    def heading(end: str, text: str) -> str:
        stem = ID_ENDING.sub("", table["header"][table["roles"].index(end)])
        return f"{stem}_{text}" if stem else text

    return table | {
        "header": [*table["header"], *(heading(*role.split(".")) for role in roles)],
        "roles": [*table["roles"], *roles],
        "fillers": [*table["fillers"], *[""] * len(roles)],
    }


def _cells(link: Link, table: EdgeTable, changes: Changes) -> list[str]:
    cells = {"relation": link.relation, "relation.name": changes.relation_names[link.relation]}
    for end, id_ in (("head", link.head), ("tail", link.tail)):
        cells |= {end: id_, f"{end}.name": changes.names[id_]}
        # The reader put this before the id, from the column's name or from a column beside it.
        prefix, colon, bare = id_.partition(":")
        space = table["spaces"].get(end)
        if colon and (f"{end}.prefix" in table["roles"] or (space in (prefix, "*") and ":" not in bare)):
            cells |= {end: bare, f"{end}.prefix": prefix, f"{end}.type": prefix if space == "*" else ""}
        if term := changes.new_terms.get(id_):
            cells[f"{end}.description"] = term.definition
    return [cells.get(role, filler) for role, filler in zip(table["roles"], table["fillers"], strict=True)]


def _write_text(table: EdgeTable, rows: Sequence[Sequence[str]], path: Path) -> None:
    lines = [
        [f"'{cell}" if FORMULA.match(cell) else cell for cell in row]
        for row in (table["header"], *rows)
        if row
    ]
    cells = [cell for line in lines for cell in line]
    is_tsv = path.suffix.lower() == ".tsv"
    separator = "\t" if is_tsv else table["separator"] if table["separator"] in (";", "|") else ","
    # Excel takes a CSV file without the byte-order mark for a local encoding.
    encoding = "utf-8" if is_tsv or all(map(str.isascii, cells)) else "utf-8-sig"
    with path.open("w", encoding=encoding, newline="") as file:
        if is_tsv and not any(map(NEEDS_QUOTES.search, cells)):  # Most readers of TSV know no quoting.
            file.writelines("\t".join(line) + "\n" for line in lines)
        else:
            csv.writer(file, delimiter=separator).writerows(lines)


def _write_workbook(table: EdgeTable, rows: Sequence[Sequence[str]], path: Path) -> None:
    from ..completion.xlsx_export import write_xlsx

    header = table["header"] or table["roles"]
    keys = [role or f"column {place}" for place, role in enumerate(table["roles"])]  # Headings may repeat.
    columns = {key: [row[place] for row in rows] for place, key in enumerate(keys)}
    write_xlsx(dict(columns), pa.schema([(name, pa.string()) for name in header]), path, "Links")
