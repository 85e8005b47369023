"""Objects in memory as `Table`s. Their libraries are slow to import, so they are only recognised here."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import GraphError
from .grids import BATCH_ROWS
from .networks import network_tables
from .records import arrow_table, list_table
from .table import HeaderTest, Table


def is_a(source: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


def memory_tables(source: Any, path: Path, test: HeaderTest, key: str = "") -> list[Table]:
    """A mapping, such as a DatasetDict, is like a workbook: its keys name its tables."""
    if is_a(source, "networkx", "Graph"):
        return network_tables(source, path, keys_are_relations=True)
    if isinstance(source, Mapping) and not key:
        return [table for name in source for table in memory_tables(source[name], path, test, str(name))]
    if is_a(source, "pandas", "DataFrame"):
        source = _from_pandas(source)
    elif is_a(source, "datasets", "Dataset"):
        source = from_dataset(source)
    elif hasattr(source, "__arrow_c_stream__"):  # Arrow's own tables, and those of Polars and DuckDB
        source = pa.table(source)
    if isinstance(source, pa.Table):
        return [
            arrow_table(path, key, source.column_names, lambda i: source.select(i).to_batches(BATCH_ROWS))
        ]
    if isinstance(source, list | tuple):
        return [list_table(path, key, "row", partial(enumerate, source, 1), test)]
    raise GraphError(
        "A source is a path, a DataFrame, a Dataset or DatasetDict, an Arrow table, a networkx graph or a "
        f"list of rows, but this is of the type {type(source).__name__}."
    )


def from_dataset(dataset: Any) -> pa.Table:
    """With the rows that `select` or `filter` left, and class labels as their names."""
    table = dataset.with_format("arrow")[:]
    for index, column in enumerate(table.column_names):
        if is_a(label := dataset.features[column], "datasets", "ClassLabel"):
            numbers = table[column].to_numpy()
            names = pa.array(label.names).take(pa.array(numbers, pa.int64(), mask=~(numbers >= 0)))
            table = table.set_column(index, column, names)
    return table


def _from_pandas(frame: Any) -> pa.Table | list[Any]:
    """A frame that was read without a header, or mixes types in a column, becomes plain rows."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = list(map(str, frame.columns))
    has_names = not all(map(str.isdecimal, names))
    try:
        if has_names:
            return pa.table([pa.array(column, from_pandas=True) for _, column in frame.items()], names=names)
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [dict(zip(names, row, strict=True)) for row in rows] if has_names else rows
