"""A table file of any format, with all its sheets, as `Fragment`s."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..errors import GraphError
from ..files.unpacking import unpacked_name
from ..fragment import Fragment
from . import delimited, json_tables, parquet_tables, workbooks
from .conventions import find_layout, header_fit
from .table_layout import FLAGS, ColumnChoice, Layout, UnknownColumns
from .table_rows import read_rows
from .table_start import Table

TABLE_SUFFIXES = (*delimited.SUFFIXES, *parquet_tables.SUFFIXES, *json_tables.SUFFIXES, *workbooks.SUFFIXES)
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def is_table(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in (*TABLE_SUFFIXES, *_OTHER_SPREADSHEETS)


class TableReader:
    """Reads the tables of one graph. `for_text` says that only their nodes are wanted."""

    def __init__(self, choice: ColumnChoice | None = None, for_text: bool = False) -> None:
        self.choice, self.for_text = choice or ColumnChoice(), for_text
        self.seen: list[Table] = []
        self._flags_were_used = False

    @contextmanager
    def open(self, path: Path) -> Iterator[list[Table]]:
        """The file's tables that are not empty."""
        test = partial(header_fit, choice=self.choice, for_text=self.for_text)
        suffix = unpacked_name(path).suffix.lower()
        if suffix in _OTHER_SPREADSHEETS:
            raise GraphError(f"iHT does not read {suffix} files. Save {path} as xlsx or CSV.")
        if suffix == ".zip":
            raise GraphError(f"A .zip is read only as a source. Unpack {path} first.")
        if suffix in workbooks.SUFFIXES:
            with workbooks.open_workbook(path, test) as sheets:
                yield _not_empty(path, sheets)
        elif suffix in parquet_tables.SUFFIXES:
            yield _not_empty(path, [parquet_tables.read_parquet(path)])
        elif suffix in json_tables.SUFFIXES:
            yield _not_empty(path, json_tables.read_json(path, test))
        else:
            yield _not_empty(path, [delimited.read_delimited(path, test)])

    def read(self, path: Path) -> list[Fragment]:
        """One for each sheet. Those that hold neither edges nor nodes are skipped, if another is of use."""
        with self.open(path) as tables:
            self.seen += tables
            layouts = self._layouts(tables)
            self._flags_were_used |= any(layout and layout.follows_flags for layout in layouts)
            fragments = [
                read_rows(table, layout) if layout else _skipped(table)
                for table, layout in zip(tables, layouts, strict=True)
            ]
        if not any(len(fragment.triples) or fragment.text_rows or fragment.dropped for fragment in fragments):
            raise GraphError(f"{path} has a header, but no rows.")
        return fragments

    def check_flags_were_used(self) -> None:
        if self.choice.columns and not self._flags_were_used:
            flags = ", ".join(f"{FLAGS[role]} {column}" for role, column in self.choice.columns.items())
            raise GraphError(f"No table of edges has the columns of {flags}.{self.describe_seen()}")

    def describe_seen(self) -> str:
        return "".join(f" {table.where}: {table.list_columns()}" for table in self.seen)

    def _layouts(self, tables: Sequence[Table]) -> list[Layout | None]:
        layouts: list[Layout | None] = []
        unknown = []
        for table in tables:
            try:
                layouts.append(find_layout(table, self.choice, self.for_text))
            except UnknownColumns as error:
                layouts.append(None)
                unknown.append((len(table.filled_columns), error))
        pairs = list(zip(tables, layouts, strict=True))
        wanted = [
            table for table, layout in pairs if layout and (layout.nodes if self.for_text else layout.edges)
        ]
        if unknown and not wanted:
            raise max(unknown, key=lambda item: item[0])[1]  # The widest is the likeliest to be the data.
        if any(table.has_header for table in wanted):  # Then a sheet without one is somebody's notes.
            return [layout if table.has_header else None for table, layout in pairs]
        return layouts


def _not_empty(path: Path, tables: Sequence[Table]) -> list[Table]:
    if not (filled := [table for table in tables if table.first_row]):
        raise GraphError(f"{path} is empty.")
    return filled


def _skipped(table: Table) -> Fragment:
    count = sum(1 for _ in table.read({}))
    return Fragment(
        table.path,
        dropped=+Counter({"in a sheet without known columns": count}),
        notes=[f"Skipped {table.title}, which has no known columns. {table.list_columns()}"],
        sheet=table.sheet,
    )
