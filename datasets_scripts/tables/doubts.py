"""Signs that a table without known names was not read as it was meant. Each refusal names a flag."""

import re
from collections.abc import Collection

import numpy as np

from ..arrays import Strings, is_among, joined, matches, numbered
from ..fragment import Fragment
from .conventions import INTEGER, MEASURE, MISSING, NUMBER, RELATION_LIKE
from .header import has_column_name
from .layout import ALL_FLAGS, UnknownColumns
from .table import Table

_SAMPLE = 1_000  # distinct ids, which tell what a column is like
_MIN_ROWS_TO_SUSPECT_HEADER = 6  # In a tinier table, labels that occur once are ordinary.
_MIN_RELATIONS_TO_COUNT, _MIN_ROWS_TO_COUNT = 4, 15
_TIMESTAMP = r"\d{10}|\d{13}"


def check_order(table: Table, roles: Collection[str], fragment: Fragment) -> None:
    """The columns were taken for head, relation and tail. Do their cells look like it?"""
    (heads, tails), relations = (column.ids for column in fragment.id_columns), fragment.ids("relation")
    has_measures = any(_all(ids, MEASURE) and not _all(ids, INTEGER) for ids in (relations, tails))
    has_ratings = _all(tails, MEASURE) and not _all(heads, NUMBER)
    has_times = _all(tails, _TIMESTAMP) and not _all(heads, _TIMESTAMP)
    if has_measures or ((has_ratings or has_times) and len(relations) > 1):
        problem = "has a column that looks like weights or times. If it is, name the relation with --relation"
    elif "relation" in roles and _is_no_relation(relations, heads, tails, len(fragment.triples)):
        problem = "has a second column that looks more like entities than relations"
    else:
        return
    raise UnknownColumns(f"{table.where} {problem}. {table.list_columns()} Give the order with {ALL_FLAGS}.")


def _is_no_relation(middle: Strings, first: Strings, last: Strings, rows: int) -> bool:
    """Relations are fewer than entities, are not themselves entities, and read like "part_of" or "treats"."""
    is_varied = len(middle) >= _MIN_RELATIONS_TO_COUNT and rows >= _MIN_ROWS_TO_COUNT
    if all(_all(ids, NUMBER) for ids in (first, middle, last)):  # Numbers of any kind overlap.
        are_ends_alike = _are_as_many(first, last) and not _are_as_many(first, middle)
        return is_varied and len(middle) > 0.8 * min(len(first), len(last)) and not are_ends_alike
    wording = matches(middle[:_SAMPLE], RELATION_LIKE).mean()
    for end, other in ((first, last), (last, first)):
        own_wording = matches(end[:_SAMPLE], RELATION_LIKE).mean()
        if own_wording > wording + 0.5 and len(end) < min(len(middle), len(other)):
            return True
        if is_varied and 2 * len(end) <= min(len(middle), len(other)) and wording < own_wording + 0.3:
            return True
        is_like_other = len(middle) > 1 and is_among(other, middle).sum() > len(middle) / 2
        if is_like_other and is_among(end, joined([middle, other])).mean() < 0.5:
            return True
    return False


def _are_as_many(ids: Strings, others: Strings) -> bool:
    return 0.8 < len(ids) / len(others) < 1.25


def check_first_row(table: Table, fragment: Fragment) -> None:
    """A first row whose labels occur in no later row may be a header with names that we do not know."""
    first_row, relations = " ".join(table.first_row), fragment.triples[:, 1]
    shares_relation = (relations == 0).sum() > 1 and str(fragment.relation_ids[0]) in table.first_row
    if len(relations) < 2 or shares_relation or re.search(r"\b\d|\d\d", first_row):
        return
    ids, places = numbered(fragment.ids("entity"))
    ends = places[fragment.triples[:, ::2]]
    is_foreign = (np.bincount(ends.ravel())[ends] == 1).all(axis=1)
    if len(fragment.relation_ids) > 1:
        is_foreign &= np.bincount(relations)[relations] == 1
    others_are_codes = matches(ids[:_SAMPLE], r".*\d.*").mean() > 0.9 and not re.search(r"\d", first_row)
    stands_out = is_foreign.sum() <= max(1, len(ends) / 50) or others_are_codes
    stands_out &= len(ends) >= _MIN_ROWS_TO_SUSPECT_HEADER
    if is_foreign[0] and (stands_out or has_column_name(table.first_row)):
        raise UnknownColumns(
            f"{table.where} seems to have a header, but not all its names are known. {table.list_columns()} "
            "If so, pass --header, or give the names to --head_column, --relation_column and --tail_column. "
            "If that row is an edge, pass --no-header."
        )


def _all(ids: Strings, pattern: str) -> bool:
    """A missing value, such as NA, does not count."""
    is_like = matches(ids[:_SAMPLE], pattern)
    return bool(is_like.any() and (is_like | matches(ids[:_SAMPLE], MISSING)).all())
