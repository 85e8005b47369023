"""What a row says about itself: that it is false, or which split it belongs to."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..arrays import Mask, is_blank, matches, numbered
from ..errors import excerpt
from .conventions import DECISION, NEGATION, REJECTED, SPLIT_WORDS, SUGGESTIONS, Mark
from .header import word
from .layout import Layout
from .table import Table, rows_where


def edge_groups(table: Table, layout: Layout, cells: pa.Table) -> Iterator[tuple[str, str, pa.Table]]:
    """Yield (split, why they are false, rows). Either is "" where the table does not say."""
    marked = []
    for role, mark in layout.marks.items():
        is_sure = mark is NEGATION or (mark is DECISION and _lists_decisions(table, layout))
        marked.append((mark.reason, _false_rows(table, cells, role, mark, is_sure)))
    if layout.convention.blank:
        marked.append(("has no tail", matches(cells["tail"], layout.convention.blank)))
    for split, rest in _splits(table, cells, layout.columns.get("split")).items():
        for reason, is_in_group in (*marked, ("", rest)):
            if (is_in_group := rest & is_in_group).any():
                yield split, reason, rows_where(cells, is_in_group)
                rest = rest & ~is_in_group


def _lists_decisions(table: Table, layout: Layout) -> bool:
    """Whether `read_decisions` would know it by its columns. Its "no" is then never an edge."""
    has_our_columns = {"head", "relation", "tail", "decision"} <= set(map(word, table.first_row))
    return has_our_columns or layout.convention is SUGGESTIONS


def _false_rows(table: Table, cells: pa.Table, role: str, mark: Mark, is_sure: bool) -> Mask:
    """A name such as "label" has other uses, so unless it `is_sure`, the cells must show it to be a mark."""
    values, places = numbered(cells[role])
    is_false, is_true, is_filled = matches(values, mark.false), matches(values, mark.true), ~is_blank(values)
    counts, is_known = np.bincount(places), is_false | is_true
    if mark.may_be_a_number:
        is_mark = is_true.any() and is_known[is_filled].all()
    else:
        is_mostly_known = 2 * counts[is_known & is_filled].sum() >= counts[is_filled].sum()
        is_mark = is_mostly_known or (is_false & matches(values, REJECTED)).any()
    if not (is_sure or (is_mark and (is_false.any() or mark is DECISION))):
        return np.zeros(len(cells), bool)
    # Where only the false rows are marked, or the others have no weight, an empty cell says nothing.
    is_known |= ~is_filled & (mark.may_be_a_number or not is_true.any())
    if not is_known.all():
        problem = f"cannot tell if {excerpt(values[is_known.argmin()].as_py())} marks the row as false."
        table.refuse(cells, ~is_known[places], f"{problem} Write true or false.")
    return is_false[places]


def _splits(table: Table, cells: pa.Table, column: int | None) -> dict[str, Mask]:
    if column is not None:
        values, places = numbered(cells["split"])
        splits = np.array([SPLIT_WORDS.get(value.lower(), "") for value in values.to_pylist()])
        if "train" in splits or all(splits) or word(table.first_row[column]) == "split":
            problem = "the split must be train, valid or test. To split anew, rename that column."
            table.refuse(cells, (splits == "")[places], problem)
            return {split: (splits == split)[places] for split in sorted(set(splits.tolist()))}
    return {"": np.ones(len(cells), bool)}
