"""Files with one tab-separated triple a line."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from .errors import excerpt, line_error
from .lines import read_lines
from .tabular.column_names import column_order


def read_triples(path: Path, notes: list[str]) -> Iterator[Sequence[str]]:
    """Yield (head, relation, tail) ids exactly as written: there is no quoting, and no missing value.

    A first row of column names gives the order of the columns, and is reported in `notes`.
    """
    header, order = None, None
    for index, (number, line) in enumerate(read_lines(path)):
        cells = line.rstrip("\t").split("\t")
        if len(cells) != 3 or not all(map(str.strip, cells)):
            expected = "expected head, relation and tail separated by tabs"
            raise line_error(path, number, f"{expected}, but found {excerpt(line)}.")
        if index == 0 and (order := column_order(cells)):
            header = cells
            notes.append(f"Line {number} of {path.name}, {excerpt(line)}, was read as a header.")
        elif index == 0 and all(len(cell) > 2 and cell[0] == cell[-1] == '"' for cell in cells):
            notes.append(f"The quotes in {path.name}, as in {excerpt(line)}, are kept as part of the ids.")
        if order is None:
            yield cells
        elif cells != header:  # Files joined end to end repeat their header.
            yield [cells[column] for column in order]
