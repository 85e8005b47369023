"""The entity and relation tables: their columns, and how text gets into them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .arrays import Ids, strings

_SHARED = dict.fromkeys(("id", "name", "description"), pa.string())
ENTITY_SCHEMA = pa.schema(_SHARED | {"type": pa.string(), "synonyms": pa.list_(pa.string())})
RELATION_SCHEMA = pa.schema(_SHARED | {"iri": pa.string()})

Text = Mapping[str, Mapping[str, Any]]  # column -> id -> its text, or the list of its synonyms


def id_table(ids: Ids, schema: pa.Schema) -> pa.Table:
    """A table without text: names fall back on the ids, and the other columns are empty strings."""
    column = strings(ids)
    return with_all_columns(pa.table({"id": column, "name": column}), schema)


def with_all_columns(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`table` with the columns of `schema`. Those that it lacks are empty."""
    if not len(table):
        return schema.empty_table()
    for column in schema:
        if column.name not in table.column_names:
            no_lists = pa.ListArray.from_arrays(np.zeros(len(table) + 1, np.int32), strings([]))
            table = table.append_column(
                column, pa.repeat("", len(table)) if column.type == pa.string() else no_lists
            )
    return table.select(schema.names).cast(schema)


def with_text(table: pa.Table, text: Text) -> pa.Table:
    """`table` with its text replaced wherever `text` has some. Ids that it lacks are ignored."""
    ids = table["id"].to_pylist() if text else []
    for index, column in enumerate(table.column_names):
        if by_id := text.get(column):
            values = [by_id.get(id_) or old for id_, old in zip(ids, table[column].to_pylist(), strict=True)]
            table = table.set_column(index, column, pa.array(values, table[column].type))
    return table
