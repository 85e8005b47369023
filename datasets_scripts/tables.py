"""The entity and relation tables: their columns, and how text gets into them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pyarrow as pa

ENTITY_SCHEMA = pa.schema(dict.fromkeys(("id", "name", "description", "type"), pa.string()))
RELATION_SCHEMA = pa.schema(dict.fromkeys(("id", "name", "description"), pa.string()))

Ids: TypeAlias = Sequence[str] | pa.StringArray
Text = Mapping[str, Mapping[str, str]]  # column -> id -> text


def id_table(ids: Ids, schema: pa.Schema) -> pa.Table:
    """A table without text: names fall back on the ids, and the other columns are empty strings."""
    column = pa.array(ids, pa.string())
    blanks = [pa.repeat("", len(ids))] * (len(schema) - 2)
    return pa.table([column, column, *blanks], schema=schema)


def with_text(table: pa.Table, text: Text) -> pa.Table:
    """`table` with its text replaced wherever `text` has some. Ids that it lacks are ignored."""
    ids = table["id"].to_pylist() if text else []
    for index, column in enumerate(table.column_names):
        if by_id := text.get(column):
            values = [by_id.get(id_) or old for id_, old in zip(ids, table[column].to_pylist(), strict=True)]
            table = table.set_column(index, column, pa.array(values, pa.string()))
    return table
