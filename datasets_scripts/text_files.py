"""Files that give entities or relations their names and descriptions."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from .errors import GraphError, excerpt, line_error
from .lines import read_lines
from .schema import Text

_ID_HEADERS = {"id", "entity", "entity_id", "relation", "relation_id"}
_TEXT_HEADERS = {
    "text": "text",
    "name": "name",
    "label": "name",
    "description": "description",
    "definition": "description",
    "type": "type",
}
_MAX_NAME_WORDS = 8
_COMMA = re.compile(r",\s")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_text(path: Path, table: pa.Table, notes: list[str], column: str | None = None) -> Text:
    """Read tab-separated (id, text) rows for the ids of `table`.

    The text goes to the columns that a header names, else to `column`, else where its form suggests.
    """
    ids = set(table["id"].to_pylist())
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    columns = ["text"]
    in_data = False  # A title may stand above the header.
    for number, line in read_lines(path):
        in_data = in_data or line.partition("\t")[0] in ids
        if not in_data and (header := _header(line)):
            columns = header
            found.clear()
            continue
        id_, *cells = line.split("\t", len(columns))  # Any further tabs belong to the text.
        if not id_ or (not cells and id_ not in ids):
            raise line_error(path, number, f"expected an id, a tab and text, but found {excerpt(line)}.")
        for name, cell in zip(columns, map(_cell_text, cells), strict=False):
            if cell and found[name].setdefault(id_, cell) != cell and id_ in ids:
                raise line_error(path, number, f"{excerpt(id_)} already has another {name} in this file.")
    check_coverage(path, found, ids, notes)
    texts = found.pop("text", {})
    if "name" in found:
        column = "description"
    return {**({column: texts} if column else text_by_form(texts)), **found}


def read_json_text(path: Path, table: pa.Table, notes: list[str]) -> Text:
    """Read CoDEx's {id: {"label": ..., "description": ...}}."""
    try:
        records = json.loads(path.read_text("utf-8-sig"))
    except json.JSONDecodeError as error:
        raise line_error(path, error.lineno, f"this is not valid JSON ({error.msg}).") from error
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise line_error(path, line_number, "this is not UTF-8 text. Save the file as UTF-8.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise GraphError(f"Cannot read {path}: {error}.") from error
    try:
        # Encoding refuses what is not a string, and the lone surrogates that JSON escapes can spell.
        text = {
            column: {
                id_: (record.get(key) or "").encode().decode().strip() for id_, record in records.items()
            }
            for column, key in (("name", "label"), ("description", "description"))
        }
    except (AttributeError, UnicodeError) as error:
        raise GraphError(
            f'{path} must have the form {{"id": {{"label": "...", "description": "..."}}}}.'
        ) from error
    check_coverage(path, text, set(table["id"].to_pylist()), notes)
    return text


def check_coverage(path: Path, text: Text, ids: set[str], notes: list[str]) -> None:
    missing = ids.difference(*text.values())
    if missing == ids:
        raise GraphError(f"{path} has text for none of the graph's ids, such as {excerpt(min(ids))}.")
    if missing:
        notes.append(
            f"{path.name} has no text for {len(missing):,} of the {len(ids):,} ids, "
            f"such as {excerpt(min(missing))}."
        )


def _cell_text(cell: str) -> str:
    """Undo a spreadsheet's quoting where doubled quotes prove it; a title in plain quotes keeps them."""
    cell = cell.strip()
    quoted = '""' in cell and _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _header(line: str) -> list[str] | None:
    first, *rest = (cell.strip().lower() for cell in line.rstrip().split("\t"))
    if first not in _ID_HEADERS or not any(cell in _TEXT_HEADERS for cell in rest):
        return None
    return [_TEXT_HEADERS.get(cell, f"unused {column}") for column, cell in enumerate(rest)]


def text_by_form(texts: dict[str, str]) -> Text:
    """Tell names, descriptions and WordNet's "name, definition" apart, by the file as a whole."""
    if _are_names_with_definitions(texts.values()):
        return {
            "name": {id_: _name_and_rest(text)[0] for id_, text in texts.items()},
            "description": {id_: _name_and_rest(text)[1] for id_, text in texts.items()},
        }
    long_texts = sum(text.count(" ") >= 2 * _MAX_NAME_WORDS for text in texts.values())
    return {"description" if long_texts > len(texts) / 2 else "name": texts}


def _name_and_rest(text: str) -> tuple[str, str]:
    name, *rest = _COMMA.split(text, maxsplit=1)
    return name.strip(), "".join(rest).strip()


def _are_names_with_definitions(texts: Collection[str]) -> bool:
    with_name = with_definition = 0
    for text in texts:
        name, rest = _name_and_rest(text)
        with_name += bool(rest) and name.count(" ") < _MAX_NAME_WORDS
        # "Washington, D.C." and "Bach, Johann Sebastian" have a comma, but no running text after it.
        with_definition += " " in rest and not rest.istitle() and not rest.isupper()
    return with_name >= 0.95 * len(texts) and with_definition > len(texts) / 2
