"""Writing suggestions in the format that a file's ending names."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .destinations import check_ending, check_writable, staged_files
from .suggestion_columns import COLUMNS, FIGURES, LABELS, Row, flat_cells

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".ttl")
# Some spreadsheets trim a cell first, and East Asian Excel also runs the full-width signs.
# Leading apostrophes count too, so that a reader can always take one away and get the very text back.
FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def check_destination(path: str | Path) -> None:
    """Raises `IHTError` if suggestions could not be written to `path`."""
    check_writable(path)
    check_ending(path, ENDINGS)


def write_suggestions(rows: Sequence[Row], path: str | Path, ids_are_iris: bool = False) -> None:
    """Writes all of the file or none of it. With `ids_are_iris`, Turtle gives OBO ids their usual IRIs."""
    check_destination(path)
    with staged_files(path) as (draft,):
        match draft.suffix.lower():
            case ".csv":  # without the byte-order mark, Excel assumes a local encoding
                _write_delimited(rows, draft, "excel", "utf-8-sig")
            case ".tsv":
                _write_delimited(rows, draft, "excel-tab", "utf-8")
            case ".parquet":
                _write_parquet(rows, draft)
            case ".xlsx":
                from .xlsx_export import write_xlsx

                write_xlsx(rows, draft)
            case ".ttl":
                from .turtle_export import write_turtle

                write_turtle(rows, draft, ids_are_iris)


def _write_delimited(rows: Sequence[Row], path: Path, dialect: str, encoding: str) -> None:
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, dialect)
        writer.writerow(COLUMNS)
        writer.writerows(map(_never_a_formula, flat_cells(row)) for row in rows)


def _never_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def parquet_schema() -> pa.Schema:
    labels = [(column, pa.string()) for column in LABELS]
    triples = pa.list_(pa.struct(labels))
    return pa.schema(
        [
            ("rank", pa.int64()),
            *labels,
            *((column, pa.float64()) for column in FIGURES),
            ("paths", pa.list_(pa.struct([("weight", pa.float64()), ("triples", triples)]))),
            ("similar", triples),
        ]
    )


def _write_parquet(rows: Sequence[Row], path: Path) -> None:
    with path.open("wb") as file:
        pq.write_table(pa.Table.from_pylist(list(rows), parquet_schema()), file)
