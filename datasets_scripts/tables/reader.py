"""The way in to this folder: a file or object of any format, with all its sheets, as `Fragment`s."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..arrays import is_among, joined, strings
from ..errors import GraphError, excerpt
from ..files.unpacking import ending, unpacked_name
from ..fragment import Fragment
from ..options import COLUMN_FLAGS, ReadOptions
from . import delimited, json_tables, networks, workbooks
from .conventions import PURPOSES, Purpose
from .frames import memory_tables
from .header import header_fit
from .layout import UnknownColumns, find_layout
from .records import read_parquet
from .rows import RowReader
from .table import HeaderTest, Request, Table, usual_columns

_PARQUET = (".parquet", ".pq")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
TABLE_ENDINGS = (*delimited.ENDINGS, *_PARQUET, *json_tables.ENDINGS, *workbooks.ENDINGS, *networks.ENDINGS)


def is_table(path: Path) -> bool:
    return ending(path) in (*TABLE_ENDINGS, *_OTHER_SPREADSHEETS)


def purpose_of(name: str) -> Purpose:
    name = unpacked_name(Path(name)).name.lower()
    fitting = (pattern for pattern in PURPOSES if re.fullmatch(rf"({pattern})(\.\w+)?", name))
    return PURPOSES.get(next(fitting, ""), Purpose())


class TableReader:
    """Reads the tables of one graph, and sees to it that no flag is ignored."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._read: list[RowReader] = []

    def read(self, path: Path, content: Any = None, text_for: str = "") -> list[Fragment]:
        """`content` is an object that goes by this path. `text_for` says whose text alone is wanted."""
        options, expects_text = self.options, bool(text_for or purpose_of(path.name).describes)
        if text_for:  # These flags are about edges.
            options = replace(
                options, head_column=None, relation_column=None, tail_column=None, relation=None
            )
        with ExitStack() as stack:
            test = partial(header_fit, options=options, expects_text=expects_text)
            tables = open_tables(path, content, test, options, stack)
            fragments = self._read_sheets(tables, options, text_for)
        if not any(len(fragment.triples) or fragment.text_rows or fragment.dropped for fragment in fragments):
            raise GraphError(f"{path} has a header, but no rows.")
        if not text_for:
            return fragments
        if not any(fragment.text_rows for fragment in fragments):
            raise GraphError(f"Expected ids and text in {path}, but found edges. {tables[0].list_columns()}")
        unwanted = "an edge, in a file given for its text"
        return [replace(fragment.without_edges(unwanted), only_text=True) for fragment in fragments]

    def _read_sheets(self, tables: Sequence[Table], options: ReadOptions, text_for: str) -> list[Fragment]:
        """A sheet without known columns is somebody's notes, unless it names the entities of the others."""
        readers: dict[int, RowReader] = {}
        errors: dict[int, UnknownColumns] = {}
        for index, table in enumerate(tables):
            purpose = purpose_of(table.sheet or table.path.name)
            purpose = Purpose(text_for, purpose.text, only_text=True) if text_for else purpose
            try:
                readers[index] = RowReader(table, find_layout(table, options, purpose), options, purpose)
            except UnknownColumns as error:
                errors[index] = error
        wanted = [reader for reader in readers.values() if ("id" if text_for else "head") in reader.columns]
        if errors and not wanted:  # The widest is the likeliest to be the data.
            raise errors[max(errors, key=lambda index: len(usual_columns(tables[index].preview)))]
        sure = [i for i, one in readers.items() if one.table.has_header or one.purpose.describes]
        sure = sure if any(reader.table.has_header for reader in wanted) else list(readers)
        fragments: list[Fragment] = []
        for index in sorted(range(len(tables)), key=lambda index: index not in sure):
            if index not in sure and not _links_entities(tables[index], fragments):
                fragments.append(_skipped(tables[index]))
            elif index in errors:
                raise errors[index]
            else:
                self._read.append(readers[index])
                fragments += readers[index].read()
        return fragments

    def check_flags_were_used(self) -> None:
        """Refuses flags that changed nothing, where the graph is then not what they say."""
        options, edge_tables = self.options, [reader for reader in self._read if "head" in reader.columns]
        if options.columns and not any(reader.layout.follows_flags for reader in edge_tables):
            flags = ", ".join(f"{COLUMN_FLAGS[role]} {column}" for role, column in options.columns.items())
            raise GraphError(f"No table of edges has the columns of {flags}.{self.describe_tables()}")
        if options.relation and not any(reader.uses_relation_flag for reader in edge_tables):
            for reader in edge_tables:
                reader.refuse_vague_relation("--head_column and --tail_column")

    def describe_tables(self) -> str:
        return "".join(f" {reader.table.where}: {reader.table.list_columns()}" for reader in self._read[:5])


def open_tables(
    path: Path, content: Any, test: HeaderTest, options: ReadOptions, stack: ExitStack
) -> list[Table]:
    """The sheets that are not empty. They can be read until `stack` is closed."""
    tables = [table for table in _tables(path, content, test, options, stack) if table.first_row]
    if not tables:
        raise UnknownColumns(f"{path} is empty.")
    return tables


def _tables(
    path: Path, content: Any, test: HeaderTest, options: ReadOptions, stack: ExitStack
) -> list[Table]:
    if content is not None:
        return memory_tables(content, path, test)
    if ending(path) in _OTHER_SPREADSHEETS:
        raise GraphError(f"iHT does not read {ending(path)} files. Save {path} as xlsx or CSV.")
    if ending(path) in workbooks.ENDINGS:
        return stack.enter_context(workbooks.open_workbook(path, test))
    if ending(path) in _PARQUET:
        return [read_parquet(path)]
    if ending(path) in json_tables.ENDINGS:
        return json_tables.read_json(path, test, options)
    if ending(path) in networks.ENDINGS:
        return networks.read_network(path, options.encoding)
    if networks.is_edge_list([line for _, line in delimited.first_lines(path, options.encoding)]):
        return [networks.read_edge_list(path, options.encoding)]
    return [delimited.read_delimited(path, test, options.encoding)]


def _links_entities(table: Table, fragments: Sequence[Fragment]) -> bool:
    """Do most of its first rows name two entities of the other sheets, or one and a relation?"""
    known = joined(ids for fragment in fragments for ids in (fragment.entity_ids, fragment.relation_ids))
    cells = strings([cell for row in table.preview for cell in row])
    found = set(cells.filter(is_among(cells, known)).to_pylist())
    return 2 * sum(len(found.intersection(row)) > 1 for row in table.preview) > len(table.preview)


def _skipped(table: Table) -> Fragment:
    count = len(table.read(Request({"first": 0}, last_takes_rest=True)))
    note = f"Skipped {excerpt(table.sheet)} in {table.path.name}, which has no known columns."
    dropped = table.dropped + Counter({"in a sheet without known columns": count})
    return Fragment(table.path, dropped=dropped, notes=[note])
