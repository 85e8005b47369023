"""A table as an Excel workbook, with every label in a string cell."""

from io import BytesIO
from pathlib import Path

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from ..models.errors import IHTError
from .suggestion_columns import DECISIONS, DESCRIPTIONS, IDS, Columns

CELL_LENGTH = 32_767  # in UTF-16 code units
CUT_MARK = "… [cut]"
MAX_ROWS = (1 << 20) - 1  # below the header
WIDTHS = dict.fromkeys(("query", "rank", "known"), 8)
WIDTHS |= dict.fromkeys(("name", "head_name", "tail_name", "head_text", "tail_text"), 36)
WIDTHS |= dict.fromkeys(("paths", "similar", "error"), 80)
WIDTHS |= dict.fromkeys((*DESCRIPTIONS, "present", "makes_redundant", "duplicate_of"), 60)
WIDTHS |= dict.fromkeys((*IDS, "relation_name", "probability", "decision"), 14)
# Folded under a plus sign in a list to review, so that a row's names and its decision fit on one screen.
FOLDED = ("answer_probability", "score", "paths", "similar")
DECISION_COLORS = {"accept": "#C6EFCE", "reject": "#FFC7CE"}
# The text format keeps "=A1" and "007" as they are even after someone edits the cell.
FORMATS = {pa.int64(): "0", pa.float64(): "0.000", pa.string(): "@"}


def write_xlsx(columns: Columns, schema: pa.Schema, path: Path, title: str) -> None:
    row_count = max(map(len, columns.values()))
    if row_count > MAX_ROWS:  # XlsxWriter would leave out the rest without a word
        raise IHTError(
            f"{path.name} would have {row_count:,} rows, but Excel allows {MAX_ROWS:,} below the header. "
            "Write .csv or .parquet instead."
        )
    packed = BytesIO()  # XlsxWriter would disguise a full disk's error, and leave temporary files behind
    book = Workbook(packed, {"in_memory": True, "use_zip64": True})
    sheet = _add_sheet(book, title, schema, row_count)
    for line, cells in enumerate(zip(*columns.values(), strict=True), 1):
        for place, (column, cell) in enumerate(zip(columns, cells, strict=True)):
            if isinstance(cell, str):
                _write_text(sheet, line, place, _fitted(cell, column))
            elif isinstance(cell, bool):
                sheet.write_boolean(line, place, cell)
            elif cell is not None:
                sheet.write_number(line, place, cell)
    book.close()
    path.write_bytes(packed.getbuffer())


def _add_sheet(book: Workbook, title: str, schema: pa.Schema, row_count: int) -> Worksheet:
    sheet = book.add_worksheet(title)
    is_for_review = "decision" in schema.names
    for place, column in enumerate(schema):
        style = book.add_format({"num_format": FORMATS.get(column.type, "General")})
        folding = {"level": 1, "hidden": True} if is_for_review and column.name in FOLDED else {}
        if column.name == "decision":  # the column after a folded group bears its plus sign
            folding = {"collapsed": True}
        sheet.set_column(place, place, WIDTHS.get(column.name, 20), style, folding)
    if is_for_review and row_count:
        _offer_decisions(book, sheet, schema.names.index("decision"), row_count)
    sheet.write_row(0, 0, schema.names, book.add_format({"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row_count, len(schema) - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return sheet


def _offer_decisions(book: Workbook, sheet: Worksheet, place: int, row_count: int) -> None:
    cells = (1, place, row_count, place)
    advice = "Choose accept or reject, or leave the cell empty."
    sheet.data_validation(*cells, {"validate": "list", "source": list(DECISIONS), "error_message": advice})
    for decision, color in DECISION_COLORS.items():
        rule = {"type": "cell", "criteria": "==", "value": f'"{decision}"'}
        sheet.conditional_format(*cells, rule | {"format": book.add_format({"bg_color": color})})


def _fitted(text: str, column: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_LENGTH:
        return text
    if column in (*IDS, "id"):  # cut short, it would name something else
        raise IHTError(
            f"The id {text[:40]!r}... is longer than the {CELL_LENGTH:,} characters that Excel allows in a "
            "cell. Write .csv or .parquet instead."
        )
    return units[: 2 * (CELL_LENGTH - len(CUT_MARK))].decode("utf-16-le", "ignore") + CUT_MARK


def _write_text(sheet: Worksheet, line: int, place: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text XML, and copy it unescaped. In pieces it does not.
        sheet.write_rich_string(line, place, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(line, place, text)
