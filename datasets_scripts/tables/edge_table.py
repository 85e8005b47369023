"""Describing a table of edges, so that further rows can be written in its columns."""

import re
from collections.abc import Sequence

import pyarrow as pa

from ..source_form import EdgeTable
from .conventions import DECISION, SPLIT_WORDS
from .layout import Layout
from .table import Table


def describe(
    table: Table, layout: Layout, true_rows: pa.Table, relation: str, spaces: dict[str, str]
) -> EdgeTable:
    """`relation` is that of a row that has none."""
    width = max(len(table.first_row), max(layout.columns.values()) + 1)
    roles, fillers = [""] * width, [""] * width
    for role, column in layout.columns.items():
        if role.partition(".")[0] in ("head", "relation", "tail"):
            roles[column] = roles[column] or role
        elif role in layout.marks and role in true_rows.column_names:
            fillers[column] = _true_mark(true_rows[role])
        elif role == "split" and true_rows[role][0].as_py().lower() in SPLIT_WORDS:
            fillers[column] = "train"
    return EdgeTable(
        header=_padded(table.first_row, width) if table.has_header else [],
        roles=roles,
        fillers=fillers,
        separator=table.separator,
        relation="" if "relation" in layout.columns else relation,
        spaces=spaces,
    )


def _true_mark(cells: pa.ChunkedArray) -> str:
    """The column's own word for true. One that has other values too, such as a weight, is the user's."""
    values = set(cells.unique().to_pylist())
    says_true = re.compile(f"{DECISION.true}|pos(itive)?", re.IGNORECASE)
    return min(values) if all(map(says_true.fullmatch, values)) else ""


def _padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells, *[""] * (width - len(cells))]
