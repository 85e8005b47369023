"""A table of any format, as columns of strings."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Mask
from ..errors import GraphError, excerpt, place
from ..files.unpacking import unpacked_name

ID_ROLES = ("id", "head", "relation", "tail")
# A cell that cannot be an id is this mark, the reason, the mark again, and what it gives as text.
NO_ID = "\0"
_SPACES = " \t\n\r\v\f\u00a0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
_LARGEST_EXACT_FLOAT = 2**53
_MOST_COLUMNS_LISTED = 40


class HeaderFit(IntEnum):
    """How surely a row is a header. DENIED is the user's word."""

    DENIED, NONE, POSSIBLE, LIKELY, CERTAIN = range(-1, 4)


HeaderTest = Callable[[Sequence[str]], HeaderFit]
Batch = tuple[np.ndarray, list[pa.StringArray]]  # the numbers of some rows, and their columns


class Request(NamedTuple):
    """What to read of a table."""

    columns: Mapping[str, int]  # By their role, such as "head" or "head.name".
    is_exact: bool = False  # Ids keep the spaces around them.
    last_takes_rest: bool = False  # Further separators in a line belong to the last of these columns.
    keeps_rows: bool = False  # Comments, repeated headers and rows that lack cells are data too.


@dataclass
class Table:
    """A text file, a sheet, a list of records or a frame."""

    path: Path
    sheet: str = ""
    unit: str = "line"  # What the numbers of its rows count.
    first_row: Sequence[str] = ()  # The header, or else the first row of data. Empty if there is neither.
    has_header: bool = True
    preview: Sequence[Sequence[str]] = ()  # The first rows of data.
    start: int = 0  # The number of the first row.
    above: Sequence[str] = ()  # The titles and comments above the first row.
    titles: Sequence[Sequence[str]] = ()  # The filled cells of those that are no comments.
    separator: str = ""  # Only a text file has one, and only there can a cell slip into another column.
    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)

    def read(self, request: Request) -> pa.Table:
        """The rows of data, once: the "number" of each, and a column for each role."""
        schema = pa.schema({"number": pa.int32()} | dict.fromkeys(request.columns, pa.string()))
        batches = []
        for numbers, columns in self.batches(request):
            tidy = (
                column if request.is_exact and role in ID_ROLES else pc.utf8_trim(column, _SPACES)
                for role, column in zip(request.columns, columns, strict=True)
            )
            batches.append(pa.record_batch([numbers, *tidy], schema))
        return pa.Table.from_batches(batches, schema)

    def batches(self, request: Request) -> Iterator[Batch]:
        raise NotImplementedError

    def sample(self, column: int) -> pa.StringArray:
        """A column's first cells."""
        return pa.array([row[column].strip() for row in self.preview if column < len(row)], pa.string())

    @property
    def name(self) -> str:
        return self.sheet or unpacked_name(self.path).stem

    @property
    def where(self) -> str:
        return place(self.path, self.sheet)

    def error(self, number: int, problem: str) -> GraphError:
        return GraphError(f"{self.where}, {self.unit} {number}: {problem}")

    def refuse(self, cells: pa.Table, is_bad: Mask, problem: str) -> None:
        """Names the first of the rows that is bad, if any is."""
        if is_bad.any():
            raise self.error(cells["number"][int(is_bad.argmax())].as_py(), problem)

    def list_columns(self) -> str:
        cells = [f"{n} {excerpt(cell)}" for n, cell in enumerate(self.first_row, 1) if cell]
        listed = ", ".join(cells[:_MOST_COLUMNS_LISTED]) + ", ..." * (len(cells) > _MOST_COLUMNS_LISTED)
        return f"Its columns {'are' if self.has_header else 'begin with'} {listed}."


def rows_where(cells: pa.Table, is_wanted: Mask) -> pa.Table:
    """Spares a big table the copy, where all its rows are wanted."""
    return cells if is_wanted.all() else cells.filter(is_wanted)


def filled_columns(cells: Sequence[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(cells) if cell.strip())


def usual_columns(rows: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """Those that a typical row fills."""
    shapes = Counter(filled for cells in rows if len(filled := filled_columns(cells)) > 1)
    return max(shapes, key=shapes.__getitem__, default=(0,))


def no_id(reason: str, as_text: str = "") -> str:
    return f"{NO_ID}{reason}{NO_ID}{as_text}"


def cell_text(value: object) -> str:
    """A typed cell of Parquet, JSON, a workbook or a frame, as the string that a user would write."""
    match value:
        case str():
            return _checked(value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return _float_text(value)
        case datetime() if value.time() == time() and not value.tzinfo:
            return value.date().isoformat()
        case bytes():
            return _checked(value.decode("utf-8", "surrogateescape"))
        case list() | tuple() | set() | np.ndarray():
            parts = (cell_text(part).rpartition(NO_ID)[2] for part in value)
            # Joined as KGX joins categories in a TSV.
            return no_id("found a list where one id belongs.", "|".join(filter(None, parts)))
        case dict():
            return no_id("found an object where one id belongs.")
    return _checked(str(value))


def _checked(text: str) -> str:
    if "\0" in text:
        return no_id("found a NUL character.", text.replace("\0", " "))
    if not text.isascii() and (valid := text.encode(errors="replace").decode()) != text:
        return no_id("this is not UTF-8 text.", valid)
    return text


def _float_text(value: float) -> str:
    """Whole numbers lose their ".0", since one missing value makes pandas store integers as floats."""
    if math.isnan(value):
        return ""
    if not value.is_integer():
        return str(value)
    if abs(value) >= _LARGEST_EXACT_FLOAT:
        return no_id(f"the id {value} is a floating-point number too long to be exact. Store ids as text.")
    return str(int(value))
