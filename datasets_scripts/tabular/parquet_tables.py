"""A Parquet file as a `Table`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import GraphError
from ..files.unpacking import MAX_UNPACKED_BYTES, open_seekable, too_large
from .cell_values import cell_text
from .table_start import Row, Table

SUFFIXES = (".parquet", ".pq")
MAX_ROWS = 500_000_000  # Repeated rows take no room in the file, so its size bounds nothing.
_BATCH_ROWS = 2048


def read_parquet(path: Path) -> Table:
    with _opened(path) as parquet:
        table = Table(path, unit="row", first_row=parquet.schema_arrow.names, has_named_fields=True)
        metadata = parquet.metadata
        if (
            sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
            > MAX_UNPACKED_BYTES
        ):
            raise too_large(path, MAX_UNPACKED_BYTES)
        if metadata.num_rows > MAX_ROWS:
            raise GraphError(f"{path} is over the limit of {MAX_ROWS:,} rows.")
    return replace(table, read=partial(_rows, table))


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with open_seekable(path) as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, UnicodeDecodeError, OverflowError) as error:
            raise GraphError(f"Cannot read {path} as Parquet: {error}") from error


def _rows(table: Table, used: Mapping[int, bool]) -> Iterator[Row]:
    names = {index: table.first_row[index] for index in used}
    if any(table.first_row.count(name) > 1 for name in names.values()):
        raise GraphError(f"{table.where} has two columns of one name. {table.list_columns()}")
    number = size = 0
    with _opened(table.path) as parquet:
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=list(names.values())):
            if (size := size + batch.nbytes) > MAX_UNPACKED_BYTES:
                raise too_large(table.path, MAX_UNPACKED_BYTES)
            for values in zip(*(_values(batch[name]) for name in names.values()), strict=True):
                number += 1
                cells = [""] * len(table.first_row)
                try:
                    for index, value in zip(used, values, strict=True):
                        cells[index] = cell_text(value, used[index])
                except ValueError as error:
                    raise table.error(number, str(error)) from error
                yield number, cells


def _values(column: pa.Array) -> list[object]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_float32(column.type):  # Widened directly, its 0.1 would read 0.10000000149011612.
        column = column.cast(pa.string()).cast(pa.float64())
    values: list[object] = column.to_pylist()
    return values
