"""JSON Lines, and JSON documents that hold records, as `Table`s. Numbers stay as written."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import GraphError
from ..files.json_values import parse_json
from ..files.text import read_document, read_lines, text_chunks
from ..files.unpacking import ending
from ..options import ReadOptions
from .records import list_table
from .table import HeaderTest, Table

ENDINGS = (".jsonl", ".ndjson", ".json")

# A bare NaN is how Python writes a missing value. The label is "NaN", in quotes.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda word: None if word == "NaN" else word
)


def read_json(path: Path, test: HeaderTest, options: ReadOptions) -> list[Table]:
    """Either form is met under either ending."""

    def table(records: Any, sheet: str = "") -> Table:
        return list_table(path, sheet, "record", partial(enumerate, records, 1), test)

    def lines() -> Iterator[tuple[int, Any]]:
        for number, line in read_lines(path, options.encoding):
            yield number, parse_json(path, line, _DECODER, number)

    match _document(path, options.encoding):
        case list(records):
            return [table(records)]
        case {"columns": [str(), *_] as names, "data": [list(), *_] as rows}:  # pandas' orient="split"
            return [table([dict(zip(names, row, strict=False)) for row in rows if isinstance(row, list)])]
        case dict(parts) if lists := _lists_of_records(parts):
            return [table(records, key) for key, records in lists.items()]
        case dict(parts) if parts and all(isinstance(part, dict | list) for part in parts.values()):
            return [table(_keyed_records(parts))]
        case dict(parts) if parts and not test(list(parts)) and not options.columns:
            return [table(list(map(list, parts.items())))]  # each id with its text or number
        case dict(record):
            return [table([record])]
    return [list_table(path, "", "line", lines, test)]


def _document(path: Path, encoding: str) -> object:
    """The file's one value, or None if it has one a line."""
    start = "".join(next(text_chunks(path, encoding), (0, ""))[1][:100].split())
    if ending(path) != ".json" and not start.startswith(("[{", "[[")):
        return None
    try:
        text = read_document(path, encoding)
        return parse_json(path, text, _DECODER) if text.strip() else None
    except GraphError as error:
        if getattr(error.__cause__, "msg", "") == "Extra data":
            return None
        raise


def _keyed_records(parts: dict[str, Any]) -> list[dict[str, Any]]:
    """Each id with its record, as CoDEx has its text. Or each column with its cells, as pandas writes."""
    parts = {key: dict(enumerate(part)) if isinstance(part, list) else part for key, part in parts.items()}
    labels = dict.fromkeys(label for part in parts.values() for label in part)
    if not all(str(label).isdecimal() for label in labels):
        return [{"id": id_} | record for id_, record in parts.items()]
    return [{name: column.get(label) for name, column in parts.items()} for label in labels]


def _lists_of_records(parts: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {key: part for key, part in parts.items() if isinstance(part, list) and part}
    lists = {key: part for key, part in lists.items() if isinstance(part[0], dict | list)}
    _resolve_positions(lists.get("nodes", []), lists.get("links") or lists.get("edges", []))
    return lists


def _resolve_positions(nodes: list[Any], links: list[Any]) -> None:
    """D3 and old networkx give a link's ends as positions in the list of nodes."""
    if not links or not all(isinstance(record, dict) for record in nodes + links):
        return
    ends = {str(link.get(end)) for link in links for end in ("source", "target")}
    by_position = {str(position): node for position, node in enumerate(nodes)}
    if ends <= by_position.keys() and not ends <= {str(node.get("id")) for node in nodes}:
        for position, node in by_position.items():
            node.setdefault("id", position)
        for link in links:
            link["source"], link["target"] = (by_position[link[end]]["id"] for end in ("source", "target"))
