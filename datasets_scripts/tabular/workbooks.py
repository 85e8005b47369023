"""The sheets of an xlsx workbook as `Table`s. openpyxl parses it, and defusedxml refuses entities."""

import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..errors import GraphError, excerpt
from ..files.unpacking import open_seekable, too_large
from .cell_values import cell_text
from .table_start import HeaderTest, Row, Table, from_grid

SUFFIXES = (".xlsx", ".xlsm")
MAX_WORKBOOK_BYTES = 1 << 30
_EXCEL_ROWS = 1 << 20


@contextmanager
def open_workbook(path: Path, test: HeaderTest) -> Iterator[list[Table]]:
    with open_seekable(path, MAX_WORKBOOK_BYTES) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and other parts that it skips.
        with _refusing_damage(path):
            # zipfile never reads past the size that a member declares.
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
                raise too_large(path, MAX_WORKBOOK_BYTES)
            sheets = _load(file, data_only=False).worksheets
        results = cache(lambda: _load(file, data_only=True))
        tables = [Table(path, sheet.title, "row") for sheet in sheets]
        yield [
            from_grid(table, _rows(table, sheet, results), test)
            for table, sheet in zip(tables, sheets, strict=True)
        ]


def _load(file: IO[bytes], data_only: bool) -> Any:
    import openpyxl  # Takes a tenth of a second, and few graphs need it.

    return openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except GraphError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part happens to raise.
        reason = error.__cause__ or error
        if type(reason).__module__.startswith("defusedxml"):
            raise GraphError(f"{path} declares XML entities, which no spreadsheet needs.") from error
        raise GraphError(f"Cannot read {path} as an xlsx workbook: {reason}.") from error


def _rows(table: Table, sheet: Any, results: Callable[[], Any]) -> Iterator[Row]:
    """A formula gives its saved result. Those take a second reading, which starts at the first formula."""
    result_rows = None
    doubts: dict[str, str] = {}
    with _refusing_damage(table.path):
        for number, cells in enumerate(_all_rows(sheet), 1):
            if number > _EXCEL_ROWS:
                raise table.error(number, f"over the limit of {_EXCEL_ROWS:,} rows a sheet.")
            if result_rows is None and any(cell.data_type == "f" for cell in cells):
                result_rows = islice(_all_rows(results()[sheet.title]), number - 1, None)
            shown = cells if result_rows is None else next(result_rows)
            yield number, [_text(cell, result, doubts) for cell, result in zip(cells, shown, strict=True)]
    table.notes.extend(
        f"{table.title} has {what}, read as text, such as {cell}." for what, cell in doubts.items()
    )


def _all_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs declare too small a sheet, which would cut it off.
    return iter(sheet.iter_rows())


def _text(cell: Any, result: Any, doubts: dict[str, str]) -> str:
    value = result.value
    if cell.data_type == "f" and value is None and result.data_type != "str":
        # Libraries store the label "=SUM(A1)" so, where a spreadsheet would also store a result.
        value = getattr(cell.value, "text", cell.value)
        doubts.setdefault("formulas without a saved result", f"{excerpt(str(value))} in {cell.coordinate}")
    elif result.data_type == "e":
        doubts.setdefault("error values", f"{value} in {cell.coordinate}")
    elif result.data_type == "n" and value is not None and value == int(value):
        if abs(value) >= 10**15:
            doubts.setdefault("numbers over the 15 digits that Excel keeps", f"{value} in {cell.coordinate}")
        if set(result.number_format) == {"0"}:  # 7 in the format 000 shows as 007.
            return cell_text(value).zfill(len(result.number_format))
    return cell_text(value).replace("_x000D_\n", "\n")  # Excel's escape for the CR of a pasted CRLF.
