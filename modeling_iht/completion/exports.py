"""Writing suggestions, and other tables, in the format that a file's ending names."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from .destinations import check_ending, check_writable, staged_files
from .path_order import with_ordered_paths
from .suggestion_columns import COLUMNS, DESCRIPTIONS, FIGURES, LABELS, Columns, Row, flat_cells

if TYPE_CHECKING:
    from datasets_scripts.source_form import OwlForm

    from ..models.model_graph import ModelGraph

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".ttl")
# Some spreadsheets trim a cell first, and East Asian Excel also runs the full-width signs.
# Leading apostrophes count too, so that a reader can always take one away and get the very text back.
# report_page/decisions_file.js has the same rule.
FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
TRIPLES_TYPE = pa.list_(pa.struct([(column, pa.string()) for column in LABELS]))
PATHS_TYPE = pa.list_(pa.struct([("weight", pa.float64()), ("triples", TRIPLES_TYPE), ("rule", pa.string())]))
DUPLICATES_TYPE = pa.list_(pa.struct([(key, pa.string()) for key in ("id", "name", "reason")]))


def check_destination(path: str | Path) -> None:
    """Raises `IHTError` if suggestions could not be written to `path`."""
    check_writable(path)
    check_ending(path, ENDINGS)


def write_suggestions(
    rows: Sequence[Row],
    path: str | Path,
    ids_are_iris: bool = False,
    graph: "ModelGraph | None" = None,
    owl_forms: "Mapping[str, OwlForm] | None" = None,
) -> None:
    """Writes all of the file or none of it. The last three arguments are for `write_turtle` alone."""
    check_destination(path)
    with staged_files(path) as (draft,):
        match draft.suffix.lower():
            case ".parquet":
                ordered = list(map(with_ordered_paths, rows))
                write_parquet(pa.Table.from_pylist(ordered, parquet_schema()), draft)
            case ".ttl":
                from .turtle_export import write_turtle

                write_turtle(list(map(with_ordered_paths, rows)), draft, ids_are_iris, graph, owl_forms)
            case _:
                lines = list(map(flat_cells, rows))
                columns: Columns = {
                    name: [line[place] for line in lines] for place, name in enumerate(COLUMNS)
                }
                write_spreadsheet(columns, parquet_schema(), draft, "Suggestions")


def write_spreadsheet(columns: Columns, schema: pa.Schema, path: Path, title: str) -> None:
    """CSV, TSV or a workbook with a sheet of this title. What is a list in `schema` must come as text."""
    match path.suffix.lower():
        case ".csv":  # without the byte-order mark, Excel assumes a local encoding
            _write_delimited(columns, schema, path, "excel", "utf-8-sig")
        case ".tsv":
            _write_delimited(columns, schema, path, "excel-tab", "utf-8")
        case ".xlsx":
            from .xlsx_export import write_xlsx

            write_xlsx(columns, schema, path, title)


def _write_delimited(columns: Columns, schema: pa.Schema, path: Path, dialect: str, encoding: str) -> None:
    safe = [
        cells if pa.types.is_primitive(schema.field(name).type) else _never_formulas(cells)
        for name, cells in columns.items()
    ]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, dialect)
        writer.writerow(columns)
        writer.writerows(zip(*safe, strict=True))


def _never_formulas(texts: Sequence[str | None]) -> Sequence[str | None]:
    formulas = {text for text in set(texts) if text and FORMULA.match(text)}
    return [f"'{text}" if text in formulas else text for text in texts] if formulas else texts


def parquet_schema() -> pa.Schema:
    return pa.schema(
        [
            ("rank", pa.int64()),
            *((column, pa.string()) for column in LABELS),
            *((column, pa.float64()) for column in FIGURES),
            ("paths", PATHS_TYPE),
            ("similar", TRIPLES_TYPE),
            *((column, pa.string()) for column in ("decision", *DESCRIPTIONS)),
            ("present", TRIPLES_TYPE),
            ("makes_redundant", TRIPLES_TYPE),
            ("duplicate_of", DUPLICATES_TYPE),
        ]
    )


def write_parquet(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        pq.write_table(table, file)
