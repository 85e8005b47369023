"""Files with one tab-separated triple a line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from .errors import excerpt, line_error
from .lines import read_lines

_COLUMN_NAMES = (
    {"head", "h", "subject", "subj", "s", "source", "src", "from", "start", "lhs", "entity1", "e1", "node1"},
    {"relation", "r", "rel", "predicate", "pred", "p", "relationship", "property", "edge", "type", "label"},
    {"tail", "t", "object", "obj", "o", "target", "dst", "to", "end", "rhs", "entity2", "e2", "node2"},
)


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


def column_order(cells: Sequence[str]) -> list[int] | None:
    """Where head, relation and tail stand, or None if `cells` is not a header."""
    # "Head ID", ":START_ID" and "tail_entity" all count.
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    words = [re.sub(r"(?<=...)(id|entity|node|name|type)$", "", word) for word in words]
    order = [column for names in _COLUMN_NAMES for column, word in enumerate(words) if word in names]
    is_header = all(names.intersection(words) for names in _COLUMN_NAMES)
    return order if is_header else None
