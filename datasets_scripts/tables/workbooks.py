"""The sheets of an xlsx workbook as `Table`s. openpyxl parses it, and defusedxml refuses entities."""

import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..errors import GraphError, excerpt
from ..files import limits
from ..files.unpacking import open_seekable
from .grids import Grid, Row
from .table import HeaderTest, Table, cell_text, no_id

ENDINGS = (".xlsx", ".xlsm")
_EXCEL_ROWS = 1 << 20


@contextmanager
def open_workbook(path: Path, test: HeaderTest) -> Iterator[list[Table]]:
    limit = limits.MAX_WORKBOOK_BYTES
    with open_seekable(path, limit) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and other parts that it skips.
        with _refusing_damage(path):
            # zipfile never reads past the size that a member declares.
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > limit:
                raise limits.too_large(path, limit)
            sheets = _load(file, data_only=False).worksheets
        results = cache(lambda: _load(file, data_only=True))
        grids = [Grid(path, sheet.title, "row", test=test) for sheet in sheets]
        yield [grid.take_rows(_rows(grid, sheet, results)) for grid, sheet in zip(grids, sheets, strict=True)]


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
    unworked: Counter[int] = Counter()
    with _refusing_damage(table.path):
        for number, cells in enumerate(_all_rows(sheet), 1):
            if number > _EXCEL_ROWS:
                raise table.error(number, f"over the limit of {_EXCEL_ROWS:,} rows a sheet.")
            if result_rows is None and any(cell.data_type == "f" for cell in cells):
                result_rows = islice(_all_rows(results()[sheet.title]), number - 1, None)
            shown = cells if result_rows is None else next(result_rows)
            yield number, [_text(cell, result, unworked) for cell, result in zip(cells, shown, strict=True)]


def _all_rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs declare too small a sheet, which would cut it off.
    return iter(sheet.iter_rows())


def _text(cell: Any, result: Any, unworked: Counter[int]) -> str:
    """`unworked` counts each column's formulas that have no saved result."""
    value = result.value
    if cell.data_type == "f" and value is None and result.data_type != "str":
        # Libraries store the label "=SUM(A1)" so. But several in a column are formulas that were never run.
        value = getattr(cell.value, "text", cell.value)
        unworked[cell.column] += 1
        if unworked[cell.column] > 1:
            return no_id(
                f"the formula {excerpt(str(value))} has no saved result. Open the workbook and save it."
            )
    elif result.data_type == "n" and value is not None and value == int(value):
        if abs(value) >= 10**15:
            return no_id(
                f"{value} has more than the 15 digits that Excel keeps. Store ids as text.", str(value)
            )
        if set(result.number_format) == {"0"}:  # 7 in the format 000 shows as 007.
            return cell_text(value).zfill(len(result.number_format))
    return cell_text(value).replace("_x000D_\n", "\n")  # Excel's escape for the CR of a pasted CRLF.
