"""Telling an earlier list or report from a user's file, and from a list that a curator has worked on."""

import csv
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .exports import parquet_schema
from .suggestion_columns import COLUMNS, COLUMNS_OF_0_1_0, FIGURES, LISTS_OF_TRIPLES

# How we leave these cells. A decision typed into one would not fit. Only a workbook cuts a text.
AS_WRITTEN = {
    "decision": re.compile(""),
    "paths": re.compile(r"(.*(\(weight \S+\)|… \[cut]))?", re.DOTALL),
    "duplicate_of": re.compile(r"(.*])?", re.DOTALL),
    **dict.fromkeys(LISTS_OF_TRIPLES, re.compile(r"(.*→.*)?", re.DOTALL)),
}
# Excel, LibreOffice and openpyxl each put their own name or version here when they save.
XLSXWRITER_MARKS = (b"<Application>Microsoft Excel</Application>", b"<AppVersion>12.0000</AppVersion>")
REPORT_START, REPORT_MARK = b"<!doctype html>", b'<p class="brand"><b>iHT</b> link report</p>'
REPORT_HEAD_BYTES = 1 << 20


def is_untouched_output(path: Path) -> bool:
    """Decisions, added columns, removed or reordered rows and notes all count as a curator's work."""
    try:
        match path.suffix.lower():
            case ".csv":
                return _is_our_text_table(path, "excel")
            case ".tsv":
                return _is_our_text_table(path, "excel-tab")
            case ".xlsx":
                return _is_our_workbook(path)
            case ".parquet":
                return _is_our_parquet(path)
            case ".ttl":
                from .turtle_export import is_as_written

                return is_as_written(path)
            case _:
                return _is_our_report(path)
    except Exception:  # each format's library has errors of its own, and what it cannot read is not ours
        return False


def _is_our_text_table(path: Path, dialect: str) -> bool:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return _are_our_rows(csv.reader(file, dialect))


def _is_our_workbook(path: Path) -> bool:
    """A decision may be a colour or a comment, so a workbook that anyone has saved again is theirs."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if not all(mark in archive.read("docProps/app.xml") for mark in XLSXWRITER_MARKS):
            return False
    with path.open("rb") as file:
        book = load_workbook(file, read_only=True)
        return book.sheetnames == ["Suggestions"] and _are_our_rows(book.active.values)


def _are_our_rows(rows: Iterable[Sequence[Any]]) -> bool:
    rows = iter(rows)
    header = tuple(next(rows))
    if header not in (COLUMNS, COLUMNS_OF_0_1_0):
        return False
    for rank, cells in enumerate(rows, 1):
        row = dict(zip(header, cells, strict=True))
        for figure in FIGURES:
            float(row[figure])
        is_as_written = all(form.fullmatch(row.get(column) or "") for column, form in AS_WRITTEN.items())
        if str(row["rank"]) != str(rank) or not is_as_written:
            return False
    return True


def _is_our_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        table = pq.ParquetFile(file)
        if not _is_our_schema(table.schema_arrow):
            return False
        columns = table.read(columns=["rank", "decision"]).to_pydict()
    ranks = columns["rank"]
    return ranks == list(range(1, len(ranks) + 1)) and not any(columns.get("decision", ()))


def _is_our_schema(schema: pa.Schema) -> bool:
    ours = parquet_schema()
    # The paths of release 0.1.0 have no `rule`.
    return tuple(schema.names) in (COLUMNS, COLUMNS_OF_0_1_0) and all(
        field.type == ours.field(field.name).type for field in schema if field.name != "paths"
    )


def _is_our_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(REPORT_HEAD_BYTES)
    return head.startswith(REPORT_START) and REPORT_MARK in head
