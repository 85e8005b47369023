"""A curator's sheet of terms that a graph does not have yet."""

from collections.abc import Sequence
from typing import Any

from ..errors import GraphError
from ..options import ReadOptions
from ..tables.conventions import NODE_ID_NAMES, TEXT_NAMES
from ..tables.header import Header
from ..tables.table import NO_ID, HeaderFit, Request, Table
from .reading import SourceReader

NAMES = (*TEXT_NAMES["name"], "term", "termname", "termlabel", "newterm", "preferredterm", "concept")
COLUMNS = {
    "name": NAMES,
    "id": NODE_ID_NAMES,
    "description": TEXT_NAMES["description"],
    "synonyms": TEXT_NAMES["synonyms"],
    "type": ("type", "namespace"),
}


def read_new_terms(source: Any, **reading: Any) -> list[dict[str, Any]]:
    """Read a file, a DataFrame or a list of mappings with a column of names, with `load_graph`'s options.

    Returns:
        Each term's "name", "id", "description" and "type", which but for the name may be "", and the list
        of its "synonyms".
    """
    terms = []
    with SourceReader(ReadOptions(**reading)) as reader:
        tables = reader.open_one_table(source, _header_fit)
        sheets = [table for table in tables if table.has_header and Header(table.first_row).named(NAMES)]
        if not sheets:
            raise GraphError(
                f"{tables[0].where} has no column called name. {tables[0].list_columns()} It needs a header "
                "with name, and perhaps definition, synonyms and id."
            )
        for table in sheets:
            terms += _terms(table)
    if not terms:
        raise GraphError(f"{sheets[0].where} lists no term.")
    return terms


def _header_fit(cells: Sequence[str]) -> HeaderFit:
    header = Header(cells)
    if not header.named(NAMES):
        return HeaderFit.NONE
    return HeaderFit.CERTAIN if sum(bool(header.named(n)) for n in COLUMNS.values()) > 1 else HeaderFit.LIKELY


def _terms(table: Table) -> list[dict[str, Any]]:
    header, terms = Header(table.first_row), []
    columns = {role: found[0] for role, names in COLUMNS.items() if (found := header.named(names))}
    for cells in table.read(Request(columns)).to_pylist():
        term: dict[str, Any] = {role: (cells.get(role) or "").rpartition(NO_ID)[2] for role in COLUMNS}
        if term["name"]:
            synonyms = map(str.strip, term["synonyms"].replace(";", "|").split("|"))
            terms.append(term | {"synonyms": list(filter(None, synonyms))})
        elif any(term.values()):
            raise table.error(cells["number"], "the name is empty.")
    return terms
