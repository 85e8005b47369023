"""A table of any format as rows of strings, and where it starts below titles and comments."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import chain, islice
from pathlib import Path

from ..errors import GraphError, excerpt
from ..files.unpacking import unpacked_name

PREVIEW_ROWS = 50
_MOST_COLUMNS_LISTED = 40

Row = tuple[int, list[str]]  # its line, row or record number, and its cells


class HeaderFit(IntEnum):
    NONE, POSSIBLE, LIKELY, CERTAIN = range(4)


HeaderTest = Callable[[Sequence[str]], HeaderFit]


@dataclass(frozen=True)
class Table:
    """A text file, a sheet, or a list of records.

    Attributes:
        first_row: The header, if `has_header`, or else the first row of data. Empty if there is neither.
        read: Yields the data rows, once. It gets `Layout.used`, and may leave other cells empty.
        unit: What the numbers of its rows count.
        filled_columns: Those that a typical row fills, in a table without a header.
        separator: Only a text file has one, and only there can a cell slip into another column.
        has_named_fields: As Parquet and JSON objects have, so that no header is looked for.
        notes: Complete only when the rows have been read.
    """

    path: Path
    sheet: str = ""
    unit: str = "line"
    first_row: Sequence[str] = ()
    has_header: bool = True
    read: Callable[[Mapping[int, bool]], Iterator[Row]] = lambda used: iter(())
    filled_columns: tuple[int, ...] = ()
    separator: str = ""
    has_named_fields: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.sheet or unpacked_name(self.path).stem

    @property
    def where(self) -> str:
        """For errors."""
        return f"{self.path}{self._part}"

    @property
    def title(self) -> str:
        """For notes, which may be published, and so hold no local path."""
        return f"{self.path.name}{self._part}"

    @property
    def _part(self) -> str:
        return f" ({excerpt(self.sheet)})" if self.sheet else ""

    def error(self, number: int, problem: str) -> GraphError:
        return GraphError(f"{self.where}, {self.unit} {number}: {problem}")

    def list_columns(self) -> str:
        cells = [f"{n} {excerpt(cell)}" for n, cell in enumerate(self.first_row, 1) if cell]
        listed = ", ".join(cells[:_MOST_COLUMNS_LISTED]) + ", ..." * (len(cells) > _MOST_COLUMNS_LISTED)
        return f"Its columns {'are' if self.has_header else 'begin with'} {listed}."


def from_grid(table: Table, rows: Iterator[Row], test: HeaderTest) -> Table:
    """`table` with the rows of a grid, in which a header has yet to be found."""
    rows = (row for row in rows if filled_columns(row[1]))
    preview = list(islice(rows, PREVIEW_ROWS))
    if not preview:
        return table
    start, has_header = find_start(table, preview, test)
    return starting_with(table, chain(preview[start:], rows), has_header)


def starting_with(table: Table, rows: Iterator[Row], has_header: bool) -> Table:
    """`table` with `rows`, the first of which is its header or its first row of data."""
    preview = list(islice(rows, 1 if has_header else PREVIEW_ROWS))
    return replace(
        table,
        first_row=preview[0][1],
        has_header=has_header,
        read=lambda used: chain(preview[has_header:], rows),
        filled_columns=_usual_columns(preview),
    )


def find_start(table: Table, preview: Sequence[Row], test: HeaderTest) -> tuple[int, bool]:
    """The place in `preview` of the header or the first row of data, and whether it is a header."""
    fit, start = best_header(preview, test)
    if fit and (data := _data_above(preview, start)):
        raise table.error(
            preview[start][0],
            f"this looks like a header, but {table.unit} {data[0]} above it looks like data. "
            "Put the header first, or begin that title with #.",
        )
    if not fit:
        width = len(_usual_columns([row for row in preview if not is_comment(row[1])] or preview))
        start = next((i for i, (_, cells) in enumerate(preview) if not _is_title(cells, width)), 0)
    if skipped := [cells for _, cells in preview[:start] if not (fit and is_comment(cells))]:
        example = excerpt(" ".join(filter(None, skipped[0])))
        table.notes.append(
            f"{table.title} is read from {table.unit} {preview[start][0]}. What stands above, "
            f"such as {example}, is taken for a title."
        )
    return start, bool(fit)


def best_header(preview: Sequence[Row], test: HeaderTest) -> tuple[HeaderFit, int]:
    """The row that is most like a header: how much so, and its place in `preview`."""
    best, best_rank = (HeaderFit.NONE, 0), (HeaderFit.NONE, True)
    for index, (_, cells) in enumerate(preview):
        fit = test(cells)
        is_in_place = fit == HeaderFit.CERTAIN or (fit and not _data_above(preview, index))
        if is_in_place and (rank := (fit, not is_comment(cells))) > best_rank:
            best, best_rank = (fit, index), rank
        if best_rank == (HeaderFit.CERTAIN, True):
            break
    return best


def filled_columns(cells: Sequence[str]) -> tuple[int, ...]:
    return tuple(column for column, cell in enumerate(cells) if cell.strip())


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#")


def _usual_columns(rows: Sequence[Row]) -> tuple[int, ...]:
    shapes = Counter(filled for _, cells in rows if len(filled := filled_columns(cells)) > 1)
    return max(shapes, key=shapes.__getitem__, default=(0,))


def _data_above(preview: Sequence[Row], index: int) -> Row | None:
    width = len(filled_columns(preview[index][1]))
    above = (row for row in preview[:index] if not is_comment(row[1]))
    return next((row for row in above if len(filled_columns(row[1])) >= width), None)


def _is_title(cells: Sequence[str], width: int) -> bool:
    """In a table without a header. "#tag" may be an id, so a row that begins so and fits is data."""
    count = len(filled_columns(cells))
    return count == 1 < width or cells[0].startswith("# ") or (is_comment(cells) and count != width)
