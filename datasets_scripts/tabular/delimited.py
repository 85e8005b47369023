"""CSV, TSV and other text tables: which separator, whether quotes mean anything, and the rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from ..errors import GraphError, line_error
from ..files.unpacking import open_unpacked, unpacked_name
from ..lines import MAX_LINE_LENGTH, every_line, read_lines
from .table_start import (
    PREVIEW_ROWS,
    HeaderTest,
    Row,
    Table,
    best_header,
    filled_columns,
    find_start,
    starting_with,
)

# The separator that each ending suggests. Spaces count only for the last kind.
SUFFIXES = {".csv": ",", ".psv": "|", ".tsv": "\t", ".tab": "\t", ".hpoa": "\t"}
SUFFIXES |= dict.fromkeys((".txt", ".dat", ".edges", ".edgelist", ".triples"), "")

_MOST_COMMENT_LINES = 5_000
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
_TIDY_TSV_ROW = re.compile(rf'(?:{_QUOTED_CELL}|[^"\t]*)(?:\t(?:{_QUOTED_CELL}|[^"\t]*))*')
_ALL_QUOTED = re.compile(rf"{_QUOTED_CELL}(?:\t{_QUOTED_CELL})+\t*")
_R_CELL = rf"(?:{_QUOTED_CELL}|[\d.e+-]+|NA|TRUE|FALSE)"
_R_ROW = re.compile(rf'(?=.*"){_R_CELL}(?: {_R_CELL})+')  # write.table quotes all text.
_R_ROW_NAME = re.compile(r'"\d+"')
_NETWORKX_ROW = re.compile(r"(\S+ \S+) \{(?:'.*)?\}")

_Line = tuple[int, str]


def read_delimited(path: Path, test: HeaderTest) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    lines = _first_lines(path)
    hint = _EXCEL_HINT.fullmatch(lines[0][1].strip(" ")) if lines else None
    lines = lines[bool(hint) :]
    notes: list[str] = []
    if lines and all(_NETWORKX_ROW.fullmatch(line) for _, line in lines):
        return _read_networkx(path)
    separator = hint[1] if hint else _choose_separator(path, lines, test, notes)
    table = Table(path, separator=separator, notes=notes)
    if not (preview := _preview(lines, separator)):
        return table
    start, has_header = find_start(table, preview, test)
    first_number, first_cells = preview[start]
    first_line, *later_lines = (line for number, line in lines if number >= first_number)
    # R's header has no cell for the row names.
    has_row_names = (
        has_header
        and first_line.startswith('"')
        and all(map(_R_ROW_NAME.match, later_lines))
        and {len(cells) for _, cells in preview[start + 1 :]} == {len(first_cells) + 1}
    )
    if has_row_names:
        notes.append(f"The first column of {table.title} has no name, and is taken for R's row names.")
        rows = _quoted_rows(path, separator, first_number, is_padded=False)
        return starting_with(table, chain([(first_number, ["", *next(rows)[1]])], rows), has_header)
    if (separator == " " and not _R_ROW.fullmatch(first_line)) or (
        separator == "\t" and not _is_quoted(table, first_number, len(first_cells))
    ):
        rows = ((n, _split(line, separator)) for n, line in read_lines(path) if n >= first_number)
        return starting_with(table, rows, has_header)
    shown = preview[start : start + 1] if has_header else preview[start:]
    is_padded = all(cell.startswith(" ") for _, cells in shown for cell in cells[1:] if cell)
    is_padded &= len(filled_columns(first_cells)) > 1
    return starting_with(table, _quoted_rows(path, separator, first_number, is_padded), has_header)


def _read_networkx(path: Path) -> Table:
    """`write_edgelist` ends each line with a dict of attributes, which is no column."""
    table = Table(path, separator=" ", notes=[f"The attributes in braces in {path.name} are not read."])
    rows = (
        (number, _split(match[1] if (match := _NETWORKX_ROW.fullmatch(line)) else line, " "))
        for number, line in read_lines(path)
    )
    return starting_with(table, rows, has_header=False)


def _first_lines(path: Path) -> list[_Line]:
    lines, comments = read_lines(path), []
    for line in islice(lines, _MOST_COMMENT_LINES):
        comments.append(line)
        if not line[1].startswith("#"):
            break
    return [*comments, *islice(lines, PREVIEW_ROWS)]


def _choose_separator(path: Path, lines: Sequence[_Line], test: HeaderTest, notes: list[str]) -> str:
    """The one that reveals a header, or else the one that cuts the lines most evenly."""
    usual = SUFFIXES.get(unpacked_name(path).suffix.lower(), "")
    previews = {separator: _preview(lines, separator) for separator in (usual or "\t", *"\t,;|")}
    data = [line for _, line in lines if not line.startswith("#")]
    is_spaced = all(2 * sum(separator in line for line in data) < max(len(data), 1) for separator in previews)
    if not usual and is_spaced and not any("\t" in line for line in data):
        previews[" "] = _preview(lines, " ")
    fits = {separator: best_header(rows, test)[0] for separator, rows in previews.items()}
    if max(fits.values()):
        return max(fits, key=fits.__getitem__)
    ranks = {}
    for separator, rows in previews.items():
        widths = Counter(width for _, cells in rows if (width := len(filled_columns(cells))) > 1)
        width, count = max(widths.items(), key=lambda item: item[1], default=(0, 0))
        # Labels hold commas far more often than tabs.
        ranks[separator] = separator == "\t" and 2 * widths.total() > len(data), count, width == 3
    best = max(ranks, key=ranks.__getitem__)
    if rivals := [
        other for other in ranks if other != best and ranks[other] == ranks[best] and ranks[best][1]
    ]:
        notes.append(
            f"{path.name} is read as separated by {best!r}, though {rivals[0]!r} fits too. "
            f"If that is wrong, add a header, or the first line sep={rivals[0]}"
        )
    return best


def _preview(lines: Sequence[_Line], separator: str) -> list[Row]:
    """The first rows that are not blank, read leniently."""
    rows: list[Row] = []
    rest = iter(lines)
    for number, line in rest:
        if separator == "\t" or (separator == " " and not _R_ROW.fullmatch(line)):
            cells = _split(line, separator)
        else:
            # A quoted cell may go on in later lines, but a quote in a comment must not swallow them.
            later = () if line.startswith("#") else (text for _, text in rest)
            try:
                cells = next(csv.reader(chain([line], later), delimiter=separator))
            except csv.Error:  # Over the size limit, which the strict reading reports.
                cells = [line]
        if filled_columns(cells):
            rows.append((number, cells))
    return rows


def _split(line: str, separator: str) -> list[str]:
    if separator != " ":
        return line.split(separator)
    cells = re.split(" +", line.strip(" "))
    if cells[0] in ("#", "%"):  # The mark of a comment, or of a header, is no column. KONECT writes "%".
        cells[:2] = ["# " + "".join(cells[1:2])]
    return cells


def _quoted_rows(path: Path, separator: str, first_number: int, is_padded: bool) -> Iterator[Row]:
    lines = islice(every_line(path), first_number - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, strict=True)
    number = first_number
    try:
        for cells in reader:
            yield number, cells
            number = first_number + reader.line_num
    except csv.Error as error:
        raise _quote_error(path, number, str(error)) from error


def _quote_error(path: Path, number: int, reason: str) -> GraphError:
    problem = "is not closed"
    if "expected after" in reason:
        problem += ", or text follows the closing one"
    elif "limit" in reason:
        problem += f" within the limit of {MAX_LINE_LENGTH:,} characters"
    advice = 'Put such a cell in quotes and double those inside, as in "a ""b"" c".'
    return line_error(path, number, f"a quote that opens a cell {problem}. {advice}")


def _is_quoted(table: Table, first_number: int, width: int) -> bool:
    """Most tab-separated files know no quoting, but those from spreadsheets, pandas and R do.

    A file counts as quoted only if every quote in it fits, and some row makes little sense otherwise.
    """
    with open_unpacked(table.path) as file:
        if not any(b'"' in block for block in iter(lambda: file.read(1 << 20), b"")):
            return False
    is_proven, example = False, None
    for number, lines in _rows_with_quotes(islice(every_line(table.path), first_number - 1, None)):
        row = "".join(lines).removesuffix("\n")
        if len(row) > MAX_LINE_LENGTH or not _TIDY_TSV_ROW.fullmatch(row):
            return False
        cells = next(csv.reader(lines, delimiter="\t"))
        if any("\t" in cell or "\n" in cell for cell in cells):
            if len(cells) != width or any(line.count("\t") >= width - 1 for line in lines[1:]):
                return False  # Two lone quotes, in different cells.
            is_proven = True
        is_proven = is_proven or any('"' in cell for cell in cells) or bool(_ALL_QUOTED.fullmatch(row))
        example = example or first_number + number
    if example and not is_proven:
        table.notes.append(
            f"The quotes in {table.title}, as on line {example}, are kept as part of the labels."
        )
    return is_proven


def _rows_with_quotes(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Each with its distance from the first line, and with as many lines as it takes to pair its quotes."""
    numbered = enumerate(lines)
    for number, line in numbered:
        if quotes := line.count('"'):
            row, length = [line], len(line)
            while quotes % 2 and length <= MAX_LINE_LENGTH and (line := next(numbered, (0, ""))[1]):
                row.append(line)
                quotes, length = quotes + line.count('"'), length + len(line)
            yield number, row
