"""Rows of cells, as text files and sheets have them: where the table starts, and which rows are data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import is_among, is_blank
from ..errors import excerpt
from .conventions import MEASURE
from .table import Batch, HeaderFit, HeaderTest, Request, Table, filled_columns, usual_columns

PREVIEW_ROWS = 50
BATCH_ROWS = 1 << 15

Row = tuple[int, list[str]]  # its line or row number, and its cells
Block = tuple[NDArray[np.int32], pa.ListArray]  # the same for many rows


@dataclass
class Grid(Table):
    """`rows` are its data, unless a subclass has a quicker way to `blocks`. `start` numbers `first_row`."""

    rows: Iterable[Row] = ()
    start: int = 0
    comment: str = "#"

    def take_rows(self, rows: Iterable[Row], test: HeaderTest, header: bool | None) -> "Grid":
        rows = (row for row in rows if filled_columns(row[1]))
        preview = list(islice(rows, PREVIEW_ROWS))
        self.find_start(preview, test, header)
        self.rows = chain((row for row in preview if row[0] >= self.start + self.has_header), rows)
        return self

    def find_start(self, preview: Sequence[Row], test: HeaderTest, header: bool | None) -> None:
        """Finds the header, or else the first row of data, below any titles. `header` is the user's word."""
        if not preview:
            return
        rows = [cells for _, cells in preview]
        fit, first = best_header(rows, test) if header is not False else (HeaderFit.NONE, 0)
        if fit and (data := _data_above(rows, first)) is not None:
            raise self.error(
                preview[first][0],
                f"this looks like a header, but {self.unit} {preview[data][0]} above it looks like data. "
                "Put the header first, or begin that title with #. If there is no header, pass --no-header.",
            )
        if not fit:
            width = len(usual_columns([cells for cells in rows if not self.is_comment(cells)] or rows))
            first = next((index for index, cells in enumerate(rows) if not self.is_title(cells, width)), 0)
        self.start, self.first_row = preview[first]
        self.has_header = bool(fit) or (_is_unlike_later_rows(rows[first:]) if header is None else header)
        self.above = [" ".join(filter(None, cells)) for cells in rows[:first]]
        self.preview = [row for row in rows[first + self.has_header :] if not row[0].startswith("# ")]
        # A lone number is the count of rows.
        if titles := [
            line for line in self.above if not line.startswith(self.comment) and not line.isdigit()
        ]:
            self.notes.append(
                f"{self.path.name} is read from {self.unit} {self.start}. What stands above, "
                f"such as {excerpt(titles[0])}, is taken for a title."
            )

    def is_comment(self, cells: Sequence[str]) -> bool:
        return cells[0].startswith(self.comment)

    def is_title(self, cells: Sequence[str], width: int) -> bool:
        """In a table without a header. "#tag" may be an id, so a row that begins so and fits is data."""
        count = len(filled_columns(cells))
        return count == 1 < width or cells[0].startswith("# ") or (self.is_comment(cells) and count != width)

    def blocks(self, request: Request) -> Iterator[Block]:
        return in_blocks(self.rows)

    def batches(self, request: Request) -> Iterator[Batch]:
        columns = list(request.columns.values())
        filled = filled_columns(self.first_row) if self.has_header else usual_columns(self.preview)
        width = max([*columns, *(() if request.last_takes_rest else filled)]) + 1
        # Files joined end to end repeat their header, perhaps with its byte-order mark.
        names = [mark + cell for cell in self.first_row for mark in ("", "\ufeff") if self.has_header]
        for numbers, rows in self.blocks(request):
            # Most rows are plainly data. Only the others are looked at one by one.
            keys = _column(rows, columns[0])
            is_odd = (np.asarray(rows.value_lengths()) != width) | is_among(keys, names)
            is_odd |= is_blank(pc.ascii_trim_whitespace(keys))
            for mark in (self.comment, "%"):
                is_odd |= np.asarray(pc.starts_with(_column(rows, 0), mark))
            if is_odd.any():
                odd = zip(numbers[is_odd].tolist(), rows.filter(is_odd).to_pylist(), strict=True)
                is_data = ~is_odd
                is_data[is_odd] = [self._is_data(number, cells, width, request) for number, cells in odd]
                numbers, rows = numbers[is_data], rows.filter(is_data)
            yield numbers, [_column(rows, index) for index in columns]

    def _is_data(self, number: int, cells: list[str], width: int, request: Request) -> bool:
        """A blank row is no row at all, and a comment is a dropped one. One that does not fit is an error."""
        if not any(map(str.strip, cells)):
            return False
        if self.separator and self._is_comment_among_rows(cells, request):
            self.dropped["comment"] += 1
            return False
        has_more = any(map(str.strip, cells[width:])) and not request.last_takes_rest
        is_long = has_more and (self.separator or not self.has_header)
        if is_long or (self.separator and len(cells) < width and not self._may_be_short(cells, request)):
            found = excerpt((self.separator or ", ").join(cells))
            raise self.error(number, f"expected {width} cells, but found {len(cells)} in {found}.")
        names = [cell.removeprefix("\ufeff").strip() for cell in cells[:width]]
        header = [cell.strip() for cell in self.first_row[:width]] if self.has_header else []
        if names == header:
            self.dropped["repeated header"] += 1
        elif sorted(names) == sorted(header):
            raise self.error(number, "a second header has the columns in another order. Split the file here.")
        return names != header

    def _may_be_short(self, cells: list[str], request: Request) -> bool:
        """Publishers of TSV and of node tables leave out empty cells at a row's end. Writers of CSV don't."""
        if "head" not in request.columns:  # But "a some text" is an id and a text that lack their tab.
            return not (request.last_takes_rest and " " in cells[0].strip())
        if request.last_takes_rest or self.separator != "\t":
            return request.last_takes_rest
        # If an earlier cell is the missing one, the last has slipped from the column that it resembles.
        last, looks = len(cells) - 1, self._looks
        return last not in request.columns.values() or _look(cells[-1]) not in looks[last + 1] - looks[last]

    @cached_property
    def _looks(self) -> defaultdict[int, set[str]]:
        """What the cells of each column look like, in the first rows that have them all."""
        full = zip(*(row for row in self.preview if len(row) >= len(self.first_row)), strict=False)
        return defaultdict(set, enumerate({_look(cell) for cell in cells if cell} for cells in full))

    def _is_comment_among_rows(self, cells: list[str], request: Request) -> bool:
        is_lone = filled_columns(cells) == (0,)
        if self.separator == " ":
            return cells[0] in ("#", "%") or (is_lone and self.is_comment(cells))
        if "head" in request.columns:
            return cells[0].startswith("# ") or (is_lone and self.is_comment(cells))
        return is_lone and cells[0].startswith("# ")  # In a node table, "#1" alone is an id.


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    rows = iter(rows)
    while block := list(islice(rows, BATCH_ROWS)):
        numbers, cells = zip(*block, strict=True)
        yield np.array(numbers, np.int32), pa.array(cells, pa.list_(pa.string()))


def best_header(rows: Sequence[Sequence[str]], test: HeaderTest) -> tuple[HeaderFit, int]:
    """The row that is most like a header: how much so, and its place. A comment yields to a plain row."""
    best, best_rank = (HeaderFit.NONE, 0), (HeaderFit.NONE, True)
    for index, cells in enumerate(rows):
        fit = test(cells)
        is_in_place = fit == HeaderFit.CERTAIN or (fit and _data_above(rows, index) is None)
        if is_in_place and (rank := (fit, not cells[0].startswith("#"))) > best_rank:
            best, best_rank = (fit, index), rank
        if best_rank == (HeaderFit.CERTAIN, True):
            break
    return best


def _data_above(rows: Sequence[Sequence[str]], index: int) -> int | None:
    width = len(filled_columns(rows[index]))
    above = (place for place in range(index) if not rows[place][0].startswith("#"))
    return next((place for place in above if len(filled_columns(rows[place])) >= width), None)


def _is_unlike_later_rows(rows: Sequence[Sequence[str]]) -> bool:
    """A row of words that occur nowhere else, above a column of numbers, is a header whatever it says."""
    first, *later = ([cell.strip() for cell in cells] for cells in rows)
    words = set(filter(None, first))
    are_names = words.isdisjoint(chain(*later)) and not any(re.search(r"^\d|\d\d", word) for word in words)
    below = (set(map(_look, cells)) for name, *cells in zip(first, *later, strict=False) if name)
    return len(later) > 1 and are_names and {"a number"} in below


def _look(cell: str) -> str:
    return "a number" if re.fullmatch(MEASURE, cell, re.IGNORECASE) else cell


def _column(rows: pa.ListArray, index: int) -> pa.StringArray:
    """With "" for the rows that are too short."""
    offsets = rows.offsets.to_numpy()
    places = offsets[:-1] + index
    return rows.values.take(pa.array(places, mask=places >= offsets[1:])).fill_null("")
