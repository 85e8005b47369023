"""Rows of cells, as text files and sheets have them: where the table starts, and which rows are data."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import Mask, is_among, is_blank
from ..errors import excerpt
from .conventions import MEASURE, MISSING
from .header import is_numbering, word
from .table import Batch, HeaderFit, HeaderTest, Request, Table, filled_columns, usual_columns

PREVIEW_ROWS = 50
BATCH_ROWS = 1 << 15
_MIN_ROWS_OF_NUMBERS = 5

Row = tuple[int, list[str]]  # its line or row number, and its cells
Block = tuple[NDArray[np.int32], pa.ListArray]  # the same for many rows


@dataclass
class Grid(Table):
    """`rows` are its data, unless a subclass has a quicker way to `blocks`."""

    rows: Iterable[Row] = ()
    comment: str = "#"
    test: HeaderTest = lambda cells: HeaderFit.NONE

    def take_rows(self, rows: Iterable[Row]) -> "Grid":
        rows = (row for row in rows if filled_columns(row[1]))
        preview = list(islice(rows, PREVIEW_ROWS))
        self.find_start(preview)
        self.rows = chain((row for row in preview if row[0] >= self.start + self.has_header), rows)
        return self

    def find_start(self, preview: Sequence[Row]) -> None:
        """Finds the header, or else the first row of data, below any titles."""
        if not (rows := [cells for _, cells in preview]):
            return
        fit, first = best_header(rows, self.test)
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
        self.has_header = bool(fit) or self._is_unknown_header(rows[first:])
        self.above = [" ".join(filter(None, cells)) for cells in rows[:first]]
        self.titles = [list(filter(None, cells)) for cells in rows[:first] if not self.is_comment(cells)]
        self.preview = [row for row in rows[first + self.has_header :] if not row[0].startswith("# ")]
        # A lone number is the count of rows.
        titles = [line for line in self.above if not (line.startswith(self.comment) or line.isdigit())]
        if titles:
            self.notes.append(
                f"{self.path.name} is read from {self.unit} {self.start}. What stands above, "
                f"such as {excerpt(titles[0])}, is taken for a title."
            )

    def _is_unknown_header(self, rows: Sequence[Sequence[str]]) -> bool:
        if (fit := self.test(rows[0])) == HeaderFit.DENIED:
            return False
        if not is_numbering(rows[0]):
            return _stands_above_numbers(rows)
        like_it = re.sub(r"\d+$", r"\\d+", re.escape(rows[0][-1]))
        if fit or not rows[0][0] or not all(re.fullmatch(like_it, cells[-1]) for cells in rows[1:]):
            return True
        if self.separator == "," and rows[0][0] == "0" and len(rows) > _MIN_ROWS_OF_NUMBERS:
            raise self.error(
                self.start, "this may be pandas' header, or an edge. Pass --header or --no-header."
            )
        return False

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
        words = {*(self.first_row if self.has_header else ()), "head", "subject", "source"}
        names = [form for word in words for form in (word, word.title(), word.upper(), "\ufeff" + word)]
        for numbers, rows in self.blocks(request):
            # Most rows are plainly data. Only the others are looked at one by one.
            is_odd = np.asarray(rows.value_lengths()) != width
            is_odd |= is_blank(pc.ascii_trim_whitespace(_column(rows, columns[0])))
            for mark in (self.comment, "%"):
                is_odd |= np.asarray(pc.starts_with(_column(rows, 0), mark))
            numbers, rows = _without(numbers, rows, is_odd, partial(self._is_no_data, width, request))
            may_be_header = is_among(_column(rows, columns[0]), names)
            numbers, rows = _without(numbers, rows, may_be_header, partial(self._is_header, request))
            yield numbers, [_column(rows, index) for index in columns]

    def _is_no_data(self, width: int, request: Request, number: int, cells: list[str]) -> bool:
        """A blank row is no row at all, and a comment is a dropped one. One that does not fit is an error."""
        if not any(map(str.strip, cells)):
            return True
        if self.separator and not request.keeps_rows and self._is_comment_among_rows(cells, request):
            self.dropped["comment"] += 1
            if len(filled_columns(cells)) == width > 1:
                self.notes.append(
                    f"In {self.path.name}, whole rows that begin with '# ' are taken for comments."
                )
            return True
        has_more = any(map(str.strip, cells[width:])) and not request.last_takes_rest
        is_long = has_more and (self.separator or not self.has_header)
        if is_long or (self.separator and len(cells) < width and not self._may_be_short(cells, request)):
            found = excerpt((self.separator or ", ").join(cells))
            raise self.error(number, f"expected {width} cells, but found {len(cells)} in {found}.")
        return False

    def _is_header(self, request: Request, number: int, cells: list[str]) -> bool:
        if self.has_header and [*filter(None, map(word, cells))] == [
            *filter(None, map(word, self.first_row))
        ]:
            if request.keeps_rows:
                return False
            self.dropped["repeated header"] += 1
            return True
        if self.test(cells) == HeaderFit.CERTAIN:
            raise self.error(number, "a second header has other columns. Split the file here.")
        return False

    def _may_be_short(self, cells: list[str], request: Request) -> bool:
        """Publishers of TSV and of node tables leave out empty cells at a row's end. Writers of CSV don't."""
        if request.keeps_rows and not request.last_takes_rest:
            return self._may_lack_cells(cells)
        if "head" not in request.columns:  # But "a some text" is an id and a text that lack their tab.
            return not (request.last_takes_rest and " " in cells[0].strip())
        if request.last_takes_rest or self.separator != "\t":
            return request.last_takes_rest
        # If an earlier cell is the missing one, the last has slipped from the column that it resembles.
        last, looks = len(cells) - 1, self._looks
        return last not in request.columns.values() or _look(cells[-1]) not in looks[last + 1] - looks[last]

    def _may_lack_cells(self, cells: list[str]) -> bool:
        """People leave out the end that they ask for, as in "dog,is_a". A short row has other causes too."""
        is_cut_at_a_line_break = cells[-1].startswith('"')
        # One column of names, such as "hot dog" and "cat", looks like two where a name has a separator.
        may_be_one_column = self.separator == " " or (len(cells) == 1 and not self.has_header)
        return self.is_comment(cells) or not (is_cut_at_a_line_break or may_be_one_column)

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
            return (cells[0].startswith("# ") and not request.is_exact) or (
                is_lone and self.is_comment(cells)
            )
        return is_lone and cells[0].startswith("# ")  # In a node table, "#1" alone is an id.


def _without(
    numbers: np.ndarray, rows: pa.ListArray, is_odd: Mask, test: Callable[[int, list[str]], bool]
) -> Block:
    """Less the odd rows for which the test holds."""
    if not is_odd.any():
        return numbers, rows
    is_kept = ~is_odd
    is_kept[is_odd] = [
        not found for found in map(test, numbers[is_odd].tolist(), rows.filter(is_odd).to_pylist())
    ]
    return numbers[is_kept], rows.filter(is_kept)


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    rows = iter(rows)
    while block := list(islice(rows, BATCH_ROWS)):
        numbers, cells = zip(*block, strict=True)
        yield np.array(numbers, np.int32), pa.array(cells, pa.list_(pa.string()))


def best_header(rows: Sequence[Sequence[str]], test: HeaderTest) -> tuple[HeaderFit, int]:
    """The row that is most like a header: how much so, and its place. A comment yields to a plain row."""
    best, best_rank = (HeaderFit.NONE, 0), (HeaderFit.NONE, True)
    for index, cells in enumerate(rows):
        fit = max(test(cells), HeaderFit.NONE)
        if fit == HeaderFit.POSSIBLE and _recurs(rows[index:]):
            continue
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


def _recurs(rows: Sequence[Sequence[str]]) -> bool:
    """Does a cell of the first row stand in another row too? A column's name would not."""
    return not set(filter(None, rows[0])).isdisjoint(chain(*(cells for cells in rows if cells != rows[0])))


def _stands_above_numbers(rows: Sequence[Sequence[str]]) -> bool:
    """A row of words that occur nowhere else, above a column of numbers, is a header whatever it says."""
    first, *later = ([cell.strip() for cell in cells] for cells in rows)
    if _recurs(rows) or any(re.search(rf"^\d|\d\d|^({MISSING})$", cell.lower()) for cell in first):
        return False
    are_numbers = [set(map(_look, cells)) == {"a number"} for cells in zip(*later, strict=False)]
    return (len(later) >= _MIN_ROWS_OF_NUMBERS and any(are_numbers)) or (len(later) > 1 and all(are_numbers))


def _look(cell: str) -> str:
    return "a number" if re.fullmatch(MEASURE, cell, re.IGNORECASE) else cell


def _column(rows: pa.ListArray, index: int) -> pa.StringArray:
    """With "" for the rows that are too short."""
    offsets = rows.offsets.to_numpy()
    places = offsets[:-1] + index
    return rows.values.take(pa.array(places, mask=places >= offsets[1:])).fill_null("")
