"""Suggestions as an Excel workbook, with every label in a string cell."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from ..models.errors import IHTError
from .suggestion_columns import COLUMNS, FIGURES, IDS, Row, flat_cells

CELL_LENGTH = 32_767  # in UTF-16 code units
CUT_MARK = "… [cut]"
WIDTHS = {"rank": 8, "head_name": 36, "tail_name": 36, "paths": 80, "similar": 80}


def write_xlsx(rows: Sequence[Row], path: Path) -> None:
    packed = BytesIO()  # XlsxWriter would disguise a full disk's error, and leave temporary files behind
    book = Workbook(packed, {"in_memory": True, "use_zip64": True})
    sheet = _add_sheet(book, len(rows))
    for line, row in enumerate(rows, 1):
        for place, (column, cell) in enumerate(zip(COLUMNS, flat_cells(row), strict=True)):
            if isinstance(cell, str):
                _write_text(sheet, line, place, _fitted(cell, column))
            else:
                sheet.write_number(line, place, cell)
    book.close()
    path.write_bytes(packed.getbuffer())


def _add_sheet(book: Workbook, row_count: int) -> Worksheet:
    sheet = book.add_worksheet("Suggestions")
    # The text format keeps "=A1" and "007" as they are even after someone edits the cell.
    formats = {"rank": "0"} | dict.fromkeys(FIGURES, "0.000") | dict.fromkeys(("paths", "similar"), "General")
    for place, column in enumerate(COLUMNS):
        style = book.add_format({"num_format": formats.get(column, "@")})
        sheet.set_column(place, place, WIDTHS.get(column, 20), style)
    sheet.write_row(0, 0, COLUMNS, book.add_format({"bold": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row_count, len(COLUMNS) - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return sheet


def _fitted(text: str, column: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_LENGTH:
        return text
    if column in IDS:  # cut short, it would name something else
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
