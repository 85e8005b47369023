"""Tables whose columns have names of their own: lists of records, Arrow tables and Parquet files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..arrays import is_blank, strings
from ..errors import GraphError
from ..files import limits
from ..files.unpacking import open_seekable
from .grids import BATCH_ROWS, PREVIEW_ROWS, Grid, Row
from .table import Batch, HeaderTest, Request, Table, cell_text

Records = Callable[[], Iterable[tuple[int, Any]]]  # gives each record with its number, as often as asked
ArrowBatches = Callable[[list[int]], Iterable[pa.RecordBatch]]  # gives the columns with these indices
_PARQUET_BATCH_ROWS = 1 << 12  # Small, since one long value may be repeated in every row.


@dataclass
class FieldTable(Table):
    fields: Callable[[list[int]], Iterator[Batch]] = lambda columns: iter(())

    def batches(self, request: Request) -> Iterator[Batch]:
        for numbers, columns in self.fields(list(request.columns.values())):
            if request.keeps_rows:
                yield numbers, columns
                continue
            is_filled = ~np.all(list(map(is_blank, columns)), axis=0)
            # Its other fields were not read, and may be filled.
            self.dropped["empty in every column that is read"] += len(numbers) - int(is_filled.sum())
            yield numbers[is_filled], [column.filter(is_filled) for column in columns]


def list_table(path: Path, sheet: str, unit: str, records: Records, test: HeaderTest) -> Table:
    """Lists are rows of cells, and objects are records."""
    grid = Grid(path, sheet, unit, test=test)

    def rows() -> Iterator[Row]:
        for number, record in records():
            if not isinstance(record, list | tuple):
                raise grid.error(number, "expected a list, like the first.")
            yield number, list(map(cell_text, record))

    has_lists = isinstance(next(iter(records()), (0, None))[1], list | tuple)
    return grid.take_rows(rows()) if has_lists else record_table(path, sheet, unit, records)


def record_table(path: Path, sheet: str, unit: str, records: Records) -> Table:
    table, found = FieldTable(path, sheet, unit), dict[Any, Any]()
    for number, record in records():  # All of them, since any record may leave a key out.
        if not isinstance(record, dict):
            raise table.error(
                number, 'expected an object, as in {"head": "a", "relation": "r", "tail": "b"}.'
            )
        found |= record
        if len(found) > limits.MAX_KEYS:
            raise table.error(number, f"the records have over the limit of {limits.MAX_KEYS:,} keys.")
    keys = list(found)

    def fields(columns: list[int]) -> Iterator[Batch]:
        rest = iter(records())
        while block := list(islice(rest, BATCH_ROWS)):
            cells = [strings([cell_text(record.get(keys[i])) for _, record in block]) for i in columns]
            yield np.array([number for number, _ in block], np.int32), cells

    first = [record for _, record in islice(records(), PREVIEW_ROWS)]
    table.preview = [[cell_text(record.get(key)) for key in keys] for record in first]
    table.first_row, table.fields = list(map(cell_text, keys)), fields
    return table


def arrow_table(path: Path, sheet: str, names: Sequence[str], batches: ArrowBatches) -> Table:
    def fields(columns: list[int]) -> Iterator[Batch]:
        count, size, distinct = 0, 0, sorted(set(columns))
        for batch in batches(distinct):
            if (size := size + batch.nbytes) > limits.MAX_UNPACKED_BYTES:
                raise limits.too_large(path, limits.MAX_UNPACKED_BYTES)
            cells = [_as_text(batch.column(distinct.index(column))) for column in columns]
            yield np.arange(count + 1, count + 1 + len(batch), dtype=np.int32), cells
            count += len(batch)

    first = next(filter(len, batches(list(range(len(names))))), None)
    columns = [_as_text(column).to_pylist() for column in first[:PREVIEW_ROWS].columns] if first else []
    return FieldTable(path, sheet, "row", names, preview=list(zip(*columns, strict=True)), fields=fields)


def read_parquet(path: Path) -> Table:
    with _opened(path) as parquet:
        names, metadata = parquet.schema_arrow.names, parquet.metadata
        size = sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    if size > limits.MAX_UNPACKED_BYTES:
        raise limits.too_large(path, limits.MAX_UNPACKED_BYTES)
    if metadata.num_rows > limits.MAX_PARQUET_ROWS:
        raise GraphError(f"{path} is over the limit of {limits.MAX_PARQUET_ROWS:,} rows.")
    if len(set(names)) < len(names):
        raise GraphError(f"{path} has two columns of one name.")

    def batches(columns: list[int]) -> Iterator[pa.RecordBatch]:
        with _opened(path) as parquet:
            for batch in parquet.iter_batches(_PARQUET_BATCH_ROWS, columns=[names[i] for i in columns]):
                batch.validate(full=True)
                yield batch

    return arrow_table(path, "", names, batches)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with open_seekable(path) as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, UnicodeDecodeError, OverflowError) as error:
            raise GraphError(f"Cannot read {path} as Parquet: {error}") from error


def _as_text(column: pa.Array) -> pa.StringArray:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_float32(column.type):  # Widened directly, its 0.1 would read 0.10000000149011612.
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(column.type) or column.type in (pa.string(), pa.large_string(), pa.string_view()):
        text = column.cast(pa.string()).fill_null("")
        if not pc.any(pc.match_substring(text, "\0")).as_py():
            return text
    return strings(list(map(cell_text, column.to_pylist())))
