"""JSON Lines, and JSON documents that hold lists of records, as `Table`s. Numbers stay as written."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import GraphError, line_error
from ..files.unpacking import open_unpacked, unpacked_name
from ..lines import read_lines
from .cell_values import cell_text
from .table_start import HeaderTest, Row, Table, from_grid

SUFFIXES = (".jsonl", ".ndjson", ".json")
MAX_DOCUMENT_BYTES = 256 << 20
MAX_NESTING = 100
MAX_KEYS = 1_000

# A bare NaN is how Python writes a missing value. The label is "NaN", in quotes.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda word: None if word == "NaN" else word
)
_Records = Callable[[], Iterable[tuple[int, Any]]]


def read_json(path: Path, test: HeaderTest) -> list[Table]:
    """Either form is met under either ending."""
    if unpacked_name(path).suffix.lower() == ".json" or _opens_a_list_of_records(path):
        match _document(path):
            case list(records):
                return [_table(Table(path, unit="record"), partial(enumerate, records, 1), test)]
            case {"columns": [str(), *_] as names, "data": [list(), *_] as rows}:  # pandas' orient="split"
                return [_table(Table(path, unit="record"), partial(enumerate, [names, *rows]), test)]
            case dict(parts) if lists := {key: part for key, part in parts.items() if _are_records(part)}:
                return [
                    _table(Table(path, key, "record"), partial(enumerate, records, 1), test)
                    for key, records in lists.items()
                ]
            case dict(parts) if any(isinstance(part, dict) for part in parts.values()):
                raise GraphError(
                    f'{path} must be a list of records, or hold such lists, as in {{"edges": [...]}}.'
                )
    return [_table(Table(path), partial(_line_records, path), test)]


def _opens_a_list_of_records(path: Path) -> bool:
    with open_unpacked(path) as file:
        return b"".join(file.read(100).split()).removeprefix(b"\xef\xbb\xbf").startswith((b"[{", b"[["))


def _are_records(part: object) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict | list)


def _document(path: Path) -> object:
    """The file's one value, or None if it has one a line."""
    with open_unpacked(path, MAX_DOCUMENT_BYTES) as file:
        content = file.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise line_error(path, number, "this is not UTF-8 text. Save the file as UTF-8.") from error
    try:
        return _decode(path, 1, text) if text.strip() else None
    except GraphError as error:
        if getattr(error.__cause__, "msg", "") == "Extra data":
            return None
        raise


def _line_records(path: Path) -> Iterator[tuple[int, Any]]:
    return ((number, _decode(path, number, line)) for number, line in read_lines(path))


def _decode(path: Path, first_line: int, text: str) -> object:
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") <= MAX_NESTING or not _is_too_deep(value):
            return value
    except json.JSONDecodeError as error:
        raise line_error(
            path, first_line + error.lineno - 1, f"this is not valid JSON ({error.msg})."
        ) from error
    except RecursionError:
        pass
    raise line_error(path, first_line, f"over the limit of {MAX_NESTING} levels of nesting.")


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        children = (child for part in level for child in (part.values() if isinstance(part, dict) else part))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _table(table: Table, records: _Records, test: HeaderTest) -> Table:
    if isinstance(next(iter(records()), (0, None))[1], list):
        return from_grid(table, _array_rows(table, records), test)
    keys: dict[str, Any] = {}
    for number, record in records():  # All of them, since any record may leave a key out.
        if not isinstance(record, dict):
            raise table.error(
                number, 'expected an object, such as {"head": "a", "relation": "r", "tail": "b"}.'
            )
        keys |= record
        if len(keys) > MAX_KEYS:
            raise table.error(number, f"the records have over the limit of {MAX_KEYS:,} different keys.")
    table = replace(table, first_row=list(keys), has_named_fields=True)
    return replace(table, read=partial(_object_rows, table, records))


def _object_rows(table: Table, records: _Records, used: Mapping[int, bool]) -> Iterator[Row]:
    for number, record in records():
        cells = [""] * len(table.first_row)
        try:
            for index, is_id in used.items():
                cells[index] = cell_text(record.get(table.first_row[index]), is_id)
        except ValueError as error:
            raise table.error(number, str(error)) from error
        yield number, cells


def _array_rows(table: Table, records: _Records) -> Iterator[Row]:
    for number, record in records():
        if not isinstance(record, list):
            raise table.error(number, "expected a list, like the first.")
        try:
            yield number, [cell_text(value, is_id=True) for value in record]
        except ValueError as error:
            raise table.error(number, str(error)) from error
