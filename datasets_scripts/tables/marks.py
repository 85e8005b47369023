"""What a row says about itself: that it is false, or which split it belongs to."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..arrays import Mask, is_blank, matches, numbered
from ..errors import excerpt
from .conventions import SPLIT_WORDS, Mark
from .layout import Layout
from .table import Table, rows_where


def edge_groups(table: Table, layout: Layout, cells: pa.Table) -> Iterator[tuple[str, str, pa.Table]]:
    """Yield (split, why they are false, rows). Either is "" where the table does not say."""
    marked = [(mark.reason, _false_rows(table, cells, role, mark)) for role, mark in layout.marks.items()]
    for split, rest in _splits(table, cells).items():
        for reason, is_in_group in (*marked, ("", rest)):
            if (is_in_group := rest & is_in_group).any():
                yield split, reason, rows_where(cells, is_in_group)
                rest = rest & ~is_in_group


def _false_rows(table: Table, cells: pa.Table, role: str, mark: Mark) -> Mask:
    values, places = numbered(cells[role])
    is_false, is_true, is_filled = matches(values, mark.false), matches(values, mark.true), ~is_blank(values)
    counts, is_known = np.bincount(places), is_false | is_true
    is_mark = counts[is_known & is_filled].sum() >= mark.least_share * counts[is_filled].sum()
    # A column of nothing but zeros may be a time, or a weight that nobody has set.
    is_mark &= is_true.any() or mark.least_share < 1
    if not is_mark or (mark.least_share and not is_false.any()):
        return np.zeros(len(cells), bool)
    if not is_true.any() or mark.least_share == 1:  # Only the false rows are marked.
        is_known |= ~is_filled
    if not is_known.all():
        problem = f"cannot tell if {excerpt(values[is_known.argmin()].as_py())} marks the row as false."
        table.refuse(cells, ~is_known[places], f"{problem} Write true or false.")
    return is_false[places]


def _splits(table: Table, cells: pa.Table) -> dict[str, Mask]:
    if "split" in cells.column_names:
        values, places = numbered(cells["split"])
        splits = np.array([SPLIT_WORDS.get(value.lower(), "") for value in values.to_pylist()])
        if any(splits):
            table.refuse(cells, (splits == "")[places], "the split must be train, valid or test.")
            return {split: (splits == split)[places] for split in sorted(set(splits.tolist()))}
    return {"": np.ones(len(cells), bool)}
