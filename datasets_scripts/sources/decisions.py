"""A curator's decisions: a table of links, each accepted, rejected or still open."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import GraphError, excerpt
from ..options import COLUMN_FLAGS, ReadOptions
from ..tables.conventions import DECISION, NO, OUR_TABLES, YES
from ..tables.delimited import TextTable
from ..tables.grids import Grid
from ..tables.header import Header
from ..tables.layout import UnknownColumns
from ..tables.question_layout import question_header_fit, question_layout
from ..tables.rows import without_formula_guards
from ..tables.table import NO_ID, Request, Table
from .reading import SourceReader, is_path

Decision = dict[str, str]

NEW_PREFIX = "NEW:"  # of a new term that has no id yet
_TEXT_COLUMNS = {
    f"{end}_{text}": tuple(end + word for word in words)
    for end in ("head", "tail")
    for text, words in (("name", ["name"]), ("description", ["description", "definition"]))
}
_WORDINGS = {"accept": f"accept(ed)?|{YES}", "reject": f"reject(ed)?|{NO}", "": ""}


def read_decisions(source: Any, **reading: Any) -> list[Decision]:
    """Read a table with the columns head, relation, tail and decision, with `load_graph`'s options.

    Args:
        source: A file, a DataFrame or a list of mappings.

    Returns:
        For each link in order: "head", "relation" and "tail" as ids; "decision" as "accept", "reject" or "";
        and each end's name and description, as in "head_name", which are "" where the table lacks them.

    Raises:
        GraphError: If the table cannot be read, a decision is unclear, or two contradict each other.
    """
    options = ReadOptions(**reading)
    if isinstance(source, list | tuple):
        if not source:
            return []
        source = [dict(row) if isinstance(row, Mapping) else row for row in source]
    elif is_path(source) and not Path(source).exists():
        raise GraphError(f"{source} does not exist.")
    decisions: list[Decision] = []
    first_decided: dict[tuple[str, ...], tuple[str, str]] = {}  # link -> its decision, and where that stands
    with SourceReader(options) as reader:
        tables = reader.open_one_table(source, partial(question_header_fit, options=options))
        for table, columns in _sheets_of_decisions(tables, options):
            for number, row in _rows(table, columns, options):
                decisions.append(row)
                if not row["decision"]:
                    continue
                link = tuple(row[part] for part in COLUMN_FLAGS)
                here = f"{table.unit} {number}" + f" of {excerpt(table.sheet)}" * (len(tables) > 1)
                earlier, there = first_decided.setdefault(link, (row["decision"], here))
                if earlier != row["decision"]:
                    problem = f"({', '.join(link)}) is {row['decision']}ed here, but {earlier}ed in {there}."
                    raise table.error(number, f"{problem} Keep one of the two.")
    return decisions


def new_term_id(name: str) -> str:
    """ "Leaf hair (young)" -> NEW:leaf_hair_young"""
    lowered = unicodedata.normalize("NFKC", name).lower()
    # Many scripts write their vowels as marks, which are no letters.
    words = "".join(sign if unicodedata.category(sign)[0] in "LMN" else " " for sign in lowered).split()
    return NEW_PREFIX + ("_".join(words) or "term")


def _sheets_of_decisions(tables: Sequence[Table], options: ReadOptions) -> list[tuple[Table, dict[str, int]]]:
    """Each with its columns. Beside a sheet of decisions, any other is somebody's notes."""
    sheets, errors = [], []
    for table in sorted(tables, key=lambda table: not table.has_header):
        try:
            sheets.append((table, _columns(table, options)))
        except UnknownColumns as error:
            errors.append(error)
    if not sheets:
        raise errors[0]
    return sheets


def _columns(table: Table, options: ReadOptions) -> dict[str, int]:
    header = Header(table.first_row if table.has_header else [])
    alike = [column for column, word in enumerate(header.words) if re.fullmatch(DECISION.name, word)]
    found = header.named(["decision"]) or alike
    if not found:
        raise UnknownColumns(
            f"{table.where} has no column called decision. {table.list_columns()} It needs a header with "
            "head, relation, tail and decision, and accept or reject in the rows that you have judged."
        )
    if len(found) > 1:
        raise GraphError(f"{table.where} has several columns of decisions. {table.list_columns()} Keep one.")
    layout = question_layout(table, options, parts_needed=3)
    columns = {part: layout.columns[part] for part in COLUMN_FLAGS if part in layout.columns}
    for key, names in _TEXT_COLUMNS.items():
        columns |= header.first(key, names)
    return columns | {"decision": found[0]}


def _rows(table: Table, columns: dict[str, int], options: ReadOptions) -> Iterator[tuple[int, Decision]]:
    """Yield (the row's number, the row). An open row without a whole link is a remark, and is left out."""
    for cells in _cells(table, columns, options).to_pylist():
        number = cells["number"]
        row = {part: cells.get(part, options.relation or "") for part in COLUMN_FLAGS}
        row["decision"] = _decision(cells["decision"], table, number)
        row |= {key: cells.get(key, "").rpartition(NO_ID)[2] for key in _TEXT_COLUMNS}
        if not row["head"].strip() and row["head_name"]:
            row["head"] = new_term_id(row["head_name"])
        problems = [problem for part in COLUMN_FLAGS if (problem := _problem(row[part], part))]
        if not problems:
            yield number, row
        elif row["decision"]:
            raise table.error(number, problems[0])


def _cells(table: Table, columns: dict[str, int], options: ReadOptions) -> pa.Table:
    is_ours = Header(table.first_row).convention in OUR_TABLES
    if is_ours and isinstance(table, TextTable):
        table.is_quoted = True  # Our TSV files are, though few others.
    # Spaces around an id are a slip only where a person may have typed them.
    is_exact = is_ours or options.spellings == "keep" or not isinstance(table, Grid)
    cells = table.read(Request(columns, is_exact))
    return without_formula_guards(cells) if table.separator else cells


def _decision(cell: str, table: Table, number: int) -> str:
    for decision, wording in _WORDINGS.items():
        if re.fullmatch(wording, unicodedata.normalize("NFKC", cell), re.IGNORECASE):
            return decision
    shown = excerpt(cell.rpartition(NO_ID)[2])
    raise table.error(number, f"{shown} is no decision. Write accept or reject, or leave the cell empty.")


def _problem(id_: str, part: str) -> str | None:
    if id_.startswith(NO_ID):
        return id_.split(NO_ID)[1]
    return None if id_.strip() else f"the {part} is empty."
