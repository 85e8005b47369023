"""Questions to answer and triples to score. Result i belongs to row i, so no row is merged or dropped."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import matches
from ..errors import GraphError
from ..options import COLUMN_FLAGS, ReadOptions
from ..tables.conventions import Purpose
from ..tables.delimited import TextTable
from ..tables.layout import UnknownColumns
from ..tables.question_layout import ASKED, QUESTION_KEYS, question_header_fit, question_layout
from ..tables.rows import RowReader
from ..tables.table import NO_ID, Table
from .reading import SourceReader


def read_questions(path: str | Path, **reading: Any) -> list[dict[str, str]]:
    """Read a table that has at least two of head, relation and tail, with `load_graph`'s options.

    Returns:
        For each row in order, those of `QUESTION_KEYS` whose cell is neither empty nor a lone "?".

    Raises:
        GraphError: If the file cannot be read, has no rows, or its columns are unclear.
    """
    return [
        {key: cell for key, cell in row.items() if cell.strip() not in ("", ASKED)}
        for row in _read_rows(Path(path), ReadOptions(**reading), parts_needed=2)
    ]


def read_triples(path: str | Path, **reading: Any) -> list[tuple[str, str, str]]:
    """As `read_questions`, for a table that has all three parts. An empty cell is ""."""
    rows = _read_rows(Path(path), ReadOptions(**reading), parts_needed=3)
    return [(row["head"], row["relation"], row["tail"]) for row in rows]


def _read_rows(path: Path, options: ReadOptions, parts_needed: int) -> list[dict[str, str]]:
    with SourceReader(options) as opened:
        tables = opened.open_one_table(path, partial(question_header_fit, options=options))
        rows = [row for reader in _readers(tables, options, parts_needed) for row in _rows(reader)]
    if not rows:
        raise GraphError(f"{path} has a header, but no rows.")
    return rows


def _readers(tables: Sequence[Table], options: ReadOptions, parts_needed: int) -> list[RowReader]:
    """Beside a sheet with known columns, one without is somebody's notes."""
    readers, errors = [], []
    for table in sorted(tables, key=lambda table: not table.has_header):
        try:
            readers.append(
                RowReader(table, question_layout(table, options, parts_needed), options, Purpose())
            )
        except UnknownColumns as error:
            errors.append(error)
    if not readers:
        raise errors[0]
    return [reader for reader in readers if reader.table.has_header] or readers


def _rows(reader: RowReader) -> list[dict[str, str]]:
    if reader.is_ours and isinstance(reader.table, TextTable):
        reader.table.is_quoted = True  # Our TSV files are, though few others.
    cells = reader.cells(keeps_rows=True)
    columns = {
        key: _labels(reader, cells, key) if key in COLUMN_FLAGS else _texts(cells, key)
        for key in QUESTION_KEYS
        if key in reader.columns
    }
    if relation := reader.convention.relation or reader.options.relation:
        own = columns.get("relation", [""] * len(cells))
        if own and all(own):
            reader.refuse_vague_relation(
                " and ".join(COLUMN_FLAGS[end] for end in ("head", "tail") if end in columns)
            )
        columns["relation"] = [cell or relation for cell in own]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _labels(reader: RowReader, cells: pa.Table, role: str) -> list[str]:
    """Spelt as a graph from the same file would have them."""
    labels = cells[role].to_pylist()
    # Such a cell has no text to pass on, or has swallowed the rows below it.
    for row in np.flatnonzero(matches(cells[role], rf"{NO_ID}.*|.*\S.*\n.*")):
        if problem := reader.problem(labels[row], role):
            raise reader.table.error(cells["number"][row].as_py(), problem)
    is_given = ~matches(cells[role], rf"\s*\{ASKED}?\s*")
    if role != "relation" and (prefixed := reader.prefixed(cells.filter(is_given), role)) is not None:
        for row, label in zip(np.flatnonzero(is_given), prefixed.to_pylist(), strict=True):
            labels[row] = label
    return labels if reader.is_exact else [unicodedata.normalize("NFC", label) for label in labels]


def _texts(cells: pa.Table, key: str) -> list[str]:
    return [cell.rpartition(NO_ID)[2] for cell in cells[key].to_pylist()]
