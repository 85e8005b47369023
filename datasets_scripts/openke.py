"""OpenKE's numbered files: a count line, then that many rows."""

from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .errors import GraphError, excerpt, line_error
from .lines import read_lines
from .triples import Triples


def read_ids(path: Path) -> list[str]:
    """The ids of entity2id.txt or relation2id.txt, in the order of their numbers."""
    count, lines = _counted_lines(path)
    ids: dict[int, str] = {}
    seen: set[str] = set()
    for line_number, line in lines:
        id_, _, digits = line.rstrip().rpartition("\t" if "\t" in line.rstrip() else " ")
        number = _number(digits.strip())
        if not id_ or number is None:
            raise line_error(path, line_number, f"expected an id and its number, but found {excerpt(line)}.")
        if number in ids or id_ in seen:
            raise line_error(path, line_number, f"the id or the number in {excerpt(line)} is listed twice.")
        if number >= count:
            problem = f"{number} is out of range, since the count line says {count}."
            raise line_error(path, line_number, problem)
        ids[number] = id_
        seen.add(id_)
    return [ids[number] for number in range(count)]


def read_numbered_triples(path: Path, num_entities: int, num_relations: int) -> Triples:
    """Read rows of head, *tail*, relation into the usual order of head, relation, tail."""
    flat = array("i")
    for line_number, line in _counted_lines(path)[1]:
        match [_number(cell) for cell in line.split()]:
            case [int(head), int(tail), int(relation)]:
                if max(head, tail) >= num_entities or relation >= num_relations:
                    problem = (
                        f"{excerpt(line)} is out of range for {num_entities:,} entities and "
                        f"{num_relations:,} relations. The columns are head, tail, relation."
                    )
                    raise line_error(path, line_number, problem)
                flat.extend((head, relation, tail))
            case _:
                expected = "expected the numbers of head, tail and relation"
                raise line_error(path, line_number, f"{expected}, but found {excerpt(line)}.")
    return np.frombuffer(flat, np.int32).reshape(-1, 3)


def _counted_lines(path: Path) -> tuple[int, Iterator[tuple[int, str]]]:
    """The count, and the lines after it, which raise at their end if the count was wrong."""
    lines = read_lines(path)
    line_number, line = next(lines, (0, ""))
    if not line:
        raise GraphError(f"{path} is empty.")
    count = _number(line.strip())
    if count is None:
        raise line_error(path, line_number, f"expected the count of rows, but found {excerpt(line)}.")

    def checked() -> Iterator[tuple[int, str]]:
        found = 0
        for row in lines:
            found += 1
            yield row
        if found != count:
            raise line_error(path, line_number, f"the count line says {count:,} rows, but {found:,} follow.")

    return count, checked()


def _number(text: str) -> int | None:
    """Stricter than `int`, which also takes "-1" and "1_0"."""
    return int(text) if text.isdecimal() and len(text) < 19 else None
