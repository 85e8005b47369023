"""CSV, TSV and other text tables: which separator, whether quotes mean anything, and the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import GraphError
from ..files.limits import MAX_LINE_LENGTH
from ..files.text import line_blocks, read_lines
from ..files.unpacking import ending
from .grids import PREVIEW_ROWS, Block, Grid, Row, best_header, in_blocks
from .header import by_ending
from .table import HeaderFit, HeaderTest, Request, filled_columns

# The separator that each ending suggests. Spaces count only for the last kind.
ENDINGS = {".csv": ",", ".psv": "|", ".tsv": "\t", ".tab": "\t", ".hpoa": "\t", ".gaf": "\t"}
ENDINGS |= dict.fromkeys((".txt", ".dat", ".edges", ".edgelist", ".triples", ".sif", ".dict", ".del"), "")

_MOST_COMMENT_LINES = 5_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
_TIDY_TSV_ROW = re.compile(rf'(?:{_QUOTED_CELL}|[^"\t]*)(?:\t(?:{_QUOTED_CELL}|[^"\t]*))*')
_R_CELL = rf"(?:{_QUOTED_CELL}|[\d.e+-]+|NA|TRUE|FALSE)"
_R_ROW = re.compile(rf'(?=.*"){_R_CELL}(?:[ \t]{_R_CELL})+\t*')  # write.table quotes all text.
_R_ROW_NAME = re.compile(r'"\d+"')

_Line = tuple[int, str]


@dataclass
class TextTable(Grid):
    """`is_quoted` says whether a quote may open a cell. With None, the whole file has to show it."""

    encoding: str = "UTF-8"
    is_quoted: bool | None = False
    lists_tails: bool = False

    def is_title(self, cells: Sequence[str], width: int) -> bool:
        return self.is_comment(cells) if self.lists_tails else super().is_title(cells, width)

    def blocks(self, request: Request) -> Iterator[Block]:
        """Arrow splits the lines for as long as no quote has come, and Python's csv module the rest."""
        splits = max(request.columns.values()) if request.last_takes_rest else None
        blocks = self._lines()
        for first, lines in blocks:
            has_quotes = pc.any(pc.match_substring(lines, '"')).as_py()
            if has_quotes and self.is_quoted is None:
                self.is_quoted = self._has_quoted_cells()
            if has_quotes and self.is_quoted:
                later = _with_endings(chain([(first, lines)], blocks))
                yield from in_blocks(self._quoted_rows(first, later, request.is_exact, splits))
                return
            if self.separator == " ":
                rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=splits)
            else:
                rows = pc.split_pattern(lines, self.separator, max_splits=splits)
            yield np.arange(first, first + len(lines), dtype=np.int32), rows

    def _lines(self, with_header: bool = False) -> Iterator[tuple[int, pa.StringArray]]:
        start = self.start + (self.has_header and not with_header)
        for first, lines in line_blocks(self.path, self.encoding):
            if first + len(lines) > max(first, start):
                yield max(first, start), lines[max(start - first, 0) :]

    def _quoted_rows(
        self, first: int, lines: Iterable[str], exact: bool, splits: int | None
    ) -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=not exact, strict=True)
        number = first
        try:
            for cells in reader:
                if splits and len(cells) > splits:
                    cells[splits:] = [self.separator.join(cells[splits:]).rstrip(self.separator)]
                yield number, cells
                number = first + reader.line_num
        except csv.Error as error:
            problem = "is not closed"
            if "expected after" in str(error):
                problem += ", or text follows the closing one"
            elif "limit" in str(error):
                problem += f" within the limit of {MAX_LINE_LENGTH:,} characters"
            advice = 'Put such a cell in quotes and double those inside, as in "a ""b"" c".'
            raise self.error(number, f"a quote that opens a cell {problem}. {advice}") from error

    def _has_quoted_cells(self) -> bool:
        """Most tab-separated files know no quoting, but those from spreadsheets, pandas and R do.

        A file counts as quoted only if every quote in it fits, and some row makes little sense otherwise.
        """
        is_proven, width = False, len(self.first_row)
        for lines in _rows_with_quotes(_with_endings(self._lines(with_header=True))):
            row = "".join(lines).removesuffix("\n")
            if len(row) > MAX_LINE_LENGTH or not _TIDY_TSV_ROW.fullmatch(row):
                return False
            cells = next(csv.reader(lines, delimiter="\t"))
            if any("\t" in cell or "\n" in cell for cell in cells):
                if len(cells) != width or any(line.count("\t") >= width - 1 for line in lines[1:]):
                    return False  # Two lone quotes, in different cells.
                is_proven = True
            # Excel also quotes a cell that has a comma.
            needs_quotes = all(re.search('[,"]', cell[1:-1]) for cell in re.findall(_QUOTED_CELL, row))
            is_from_r = row.count('"') > 2 and bool(_R_ROW.fullmatch(row))
            is_proven = is_proven or needs_quotes or is_from_r
        return is_proven


def read_delimited(path: Path, test: HeaderTest, encoding: str) -> TextTable:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    table = TextTable(path, test=test, encoding=encoding)
    if known := by_ending(path):
        table.comment, table.lists_tails = known.comment, known.lists_tails
    lines = first_lines(path, encoding, table.comment)
    hint = _EXCEL_HINT.fullmatch(lines[0][1].strip(" ")) if lines else None
    lines = lines[bool(hint) :]
    table.separator = hint[1] if hint else _choose_separator(table, lines)
    table.find_start(_preview(lines, table.separator))
    if not table.first_row:
        return table
    first_line, *later_lines = (line for number, line in lines if number >= table.start)
    table.is_quoted = {" ": bool(_R_ROW.fullmatch(first_line)), "\t": None}.get(table.separator, True)
    # R's header has no cell for the row names.
    is_one_short = {len(cells) for cells in table.preview} == {len(table.first_row) + 1}
    has_row_names = first_line.startswith('"') and all(map(_R_ROW_NAME.match, later_lines))
    if table.has_header and is_one_short and has_row_names:
        table.first_row = ["", *table.first_row]
    return table


def first_lines(path: Path, encoding: str, comment: str = "#") -> list[_Line]:
    lines, comments = read_lines(path, encoding), []
    for line in islice(lines, _MOST_COMMENT_LINES):
        comments.append(line)
        if not line[1].startswith(comment):
            break
    return [*comments, *islice(lines, PREVIEW_ROWS)]


def _choose_separator(table: TextTable, lines: Sequence[_Line]) -> str:
    """The one that reveals a header, or else the one that cuts the lines most evenly."""
    usual = ENDINGS.get(ending(table.path), "")
    data = [line for _, line in lines if not line.startswith(table.comment)]
    tabbed = sum("\t" in line for line in data)
    if usual in ("", "\t") and 2 * tabbed > len(data):  # Labels hold commas far more often than tabs.
        return "\t"
    separators = [usual or "\t", *"\t,;|"]
    most_cut = max(sum(separator in line for line in data) for separator in separators)
    if not usual and not tabbed and 2 * most_cut < max(len(data), 1):
        separators.append(" ")
    previews = {separator: [cells for _, cells in _preview(lines, separator)] for separator in separators}
    fits = {separator: best_header(rows, table.test)[0] for separator, rows in previews.items()}
    if max(fits.values()) > HeaderFit.POSSIBLE:
        return max(fits, key=fits.__getitem__)
    ranks = {}
    for separator, rows in previews.items():
        widths = Counter(width for cells in rows if (width := len(filled_columns(cells))) > 1)
        width, count = max(widths.items(), key=lambda item: item[1], default=(0, 0))
        ranks[separator] = separator == "\t" and 2 * tabbed > len(data), count, width == 3
    best, rival = sorted(ranks, key=ranks.__getitem__, reverse=True)[:2]
    if ranks[best] == ranks[rival] and ranks[best][1]:
        raise GraphError(
            f"{table.path} may be separated by {best!r} or by {rival!r}. Add a header, or a first line "
            f"such as sep={best}"
        )
    return best


def _preview(lines: Sequence[_Line], separator: str) -> list[Row]:
    """The first rows that are not blank, read leniently."""
    rows: list[Row] = []
    rest = iter(lines)
    for number, line in rest:
        if separator == "\t" and not _R_ROW.fullmatch(line):
            cells = line.split("\t")
        elif separator == " " and not _R_ROW.fullmatch(line):
            cells = re.split(" +", line.strip(" "))
            if cells[0] in ("#", "%"):  # The mark of a comment, or of a header, is no column.
                cells[:2] = ["# " + "".join(cells[1:2])]
        else:
            # A quoted cell may go on in later lines, but a quote in a comment must not swallow them.
            later = () if line.startswith("#") else (text for _, text in rest)
            try:
                cells = next(csv.reader(chain([line], later), delimiter=separator, skipinitialspace=True))
            except csv.Error:  # Over the size limit, which the strict reading reports.
                cells = [line]
        if filled_columns(cells):
            rows.append((number, cells))
    return rows


def _with_endings(blocks: Iterable[tuple[int, pa.StringArray]]) -> Iterator[str]:
    return (line + "\n" for _, lines in blocks for line in lines.to_pylist())


def _rows_with_quotes(lines: Iterator[str]) -> Iterator[list[str]]:
    """Each with as many lines as it takes to pair its quotes."""
    for line in lines:
        if quotes := line.count('"'):
            row, length = [line], len(line)
            while quotes % 2 and length <= MAX_LINE_LENGTH and (line := next(lines, "")):
                row.append(line)
                quotes, length = quotes + line.count('"'), length + len(line)
            yield row
