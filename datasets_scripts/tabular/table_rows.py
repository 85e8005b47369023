"""A table's rows into a `Fragment`. Each is an edge, a node, dropped for a reason, or an error."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import excerpt
from ..fragment import Fragment
from ..schema import Text
from ..text_files import text_by_form
from ..triples import MIN_ROWS_TO_SUSPECT_HEADER, IdStream, first_row_is_foreign
from .conventions import has_column_name
from .id_spaces import in_space
from .table_layout import EdgeColumns, IdColumn, Layout, UnknownColumns
from .table_start import Table, filled_columns, is_comment

_NEGATED = dict.fromkeys(("true", "t", "yes", "y", "1", "not"), True)
_NEGATED |= dict.fromkeys(("", "false", "f", "no", "n", "0", "none", "null", "na", "nan"), False)
_MIN_RELATIONS_TO_SUSPECT_ORDER = 5


def read_rows(table: Table, layout: Layout) -> Fragment:
    reader = _Reader(table, layout)
    reader.read()
    fragment = reader.fragment()
    if layout.edges and not table.has_header:
        fragment.notes += _doubts_without_header(table, layout, fragment)
    return fragment


class _Texts:
    """Text by kind and id. Of two texts for one id the smaller wins, so the order of rows does not matter."""

    def __init__(self) -> None:
        self.by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.conflicts: set[str] = set()

    def add(self, id_: str, column: IdColumn, cells: Sequence[str]) -> None:
        if column.type:
            self.by_kind["type"][id_] = column.type
        for kind, index in column.text.items():
            text = cells[index].strip()
            if text and text != column.no_text and (old := self.by_kind[kind].setdefault(id_, text)) != text:
                self.by_kind[kind][id_] = min(old, text)
                self.conflicts.add(id_)

    def resolved(self) -> Text:
        text: dict[str, Mapping[str, str]] = dict(self.by_kind)
        if loose := dict(text.pop("text", {})):
            text = {**({"description": loose} if "name" in text else text_by_form(loose)), **text}
        if "type" in text:  # APOC writes its labels as ":Person:Actor".
            text["type"] = {id_: type_.removeprefix(":") for id_, type_ in text["type"].items()}
        return text


class _Reader:
    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.ends, self.relations = IdStream(), IdStream()
        self.nodes: Counter[str] = Counter()
        self.entity_text, self.relation_text = _Texts(), _Texts()
        self.dropped: Counter[str] = Counter()
        self.short_rows: list[int] = []
        self.like_a_comment: int | None = None
        filled = filled_columns(table.first_row) if table.has_header else table.filled_columns
        self.width = max(*filled, *layout.used) + 1
        self.header = [cell.strip() for cell in table.first_row[: self.width]] if table.has_header else []

    def read(self) -> None:
        edges, nodes = self.layout.edges, self.layout.nodes
        key = self.layout.id_columns[0].index
        # Files joined end to end repeat their header, perhaps with its byte-order mark.
        names = {mark + cell for cell in self.table.first_row for mark in ("", "\ufeff") if self.header}
        for number, cells in self.table.read(self.layout.used):
            if len(cells) != self.width or not cells[key].strip() or is_comment(cells):
                if self._is_no_data(cells):
                    continue
                cells = self._fitted(number, cells)
                if edges and self.table.separator and cells[0].startswith("# "):
                    self.like_a_comment = self.like_a_comment or number
            if cells[key] in names and self._repeats_header(number, cells):
                self.dropped["repeated header"] += 1
            elif nodes and (not edges or _is_node_row(edges, nodes, cells)):
                self._add_node(number, cells, nodes)
            elif edges:
                self._add_edge(number, cells, edges)

    def fragment(self) -> Fragment:
        """The ids of its node rows come first, in their order."""
        entity_ids, ends = self.ends.numbered(first=list(self.nodes))
        relation_ids, relations = self.relations.numbered()
        heads, tails = ends.reshape(-1, 2).T
        fragment = Fragment(
            self.table.path,
            entity_ids,
            relation_ids,
            np.column_stack([heads, relations, tails]),
            self.entity_text.resolved(),
            self.relation_text.resolved(),
            text_rows=len(self.nodes),
            dropped=self.dropped,
            notes=[*self.table.notes, *self.layout.notes, *self._notes()],
            repeated_text_rows=self.nodes.total() - len(self.nodes),
            sheet=self.table.sheet,
            conflicts=self.entity_text.conflicts,
        )
        if self.layout.describes_relations:
            fragment.entity_ids, fragment.entity_text, fragment.relation_text = (), {}, fragment.entity_text
        return fragment

    def _notes(self) -> list[str]:
        notes, table = [], self.table
        if conflicts := self.entity_text.conflicts | self.relation_text.conflicts:
            notes.append(
                f"{table.title} gives {len(conflicts):,} of its ids more than one text, such as "
                f"{excerpt(min(conflicts))}. The one that sorts first is used."
            )
        if self.short_rows:
            notes.append(
                f"{len(self.short_rows):,} rows of {table.title}, such as line {self.short_rows[0]}, have "
                "fewer cells than its columns. The last cells are taken to be the missing ones."
            )
        if self.like_a_comment:
            notes.append(
                f"Line {self.like_a_comment} of {table.title} begins with #, but has a cell for every "
                "column, so it is read as a row. If it is a comment, remove it."
            )
        return notes

    def _is_no_data(self, cells: list[str]) -> bool:
        """A blank row is no row at all, and a comment is a dropped one."""
        filled = filled_columns(cells)
        # In a node table, "#1" alone is an id.
        mark = "#" if self.layout.edges else "# "
        is_lone = filled == (0,) and cells[0].startswith(mark)
        # A comment's prose may hold the separator. Rows of a TSV may be short, and prose has no tabs.
        is_misfit = self.layout.edges and len(cells) != self.width and self.table.separator != "\t"
        is_prose = (is_misfit or self.table.separator == " ") and filled and cells[0].startswith("# ")
        if self.table.separator and (is_lone or is_prose):
            self.dropped["comment"] += 1
            return True
        if not filled and self.table.has_named_fields:  # Its other fields were not read, and may be filled.
            self.dropped["empty in every column that is read"] += 1
        return not filled

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        table = self.table
        is_long = any(cell.strip() for cell in cells[self.width :]) and (
            table.separator or not table.has_header
        )
        is_short = len(cells) < self.width and table.separator and self.layout.edges
        # Publishers of TSV leave out empty cells at a row's end. Writers of CSV do not.
        if is_long or (is_short and table.separator != "\t"):
            found = excerpt((table.separator or ", ").join(cells))
            raise table.error(number, f"expected {self.width} cells, but found {len(cells)} in {found}.")
        if is_short:
            self.short_rows.append(number)
        return cells[: self.width] + [""] * (self.width - len(cells))

    def _repeats_header(self, number: int, cells: list[str]) -> bool:
        names = [cell.removeprefix("\ufeff").strip() for cell in cells]
        if names != self.header and sorted(names) == sorted(self.header):
            raise self.table.error(
                number, "a second header has the columns in another order. Split the file here."
            )
        return names == self.header

    def _add_node(self, number: int, cells: list[str], column: IdColumn) -> None:
        id_ = self._id(number, cells, column, "id")
        self.nodes[id_] += 1
        self.entity_text.add(id_, column, cells)

    def _add_edge(self, number: int, cells: list[str], edges: EdgeColumns) -> None:
        head, tail = self._id(number, cells, edges.head, "head"), self._id(number, cells, edges.tail, "tail")
        relation = edges.relation
        relation_id = relation if isinstance(relation, str) else self._id(number, cells, relation, "relation")
        if edges.negation is not None and self._is_negated(number, cells[edges.negation]):
            self.dropped["negated"] += 1
            return
        self.ends.add(head, tail)
        self.relations.add(relation_id)
        if edges.head.text:
            self.entity_text.add(head, edges.head, cells)
        if edges.tail.text:
            self.entity_text.add(tail, edges.tail, cells)
        if not isinstance(relation, str) and relation.text:
            self.relation_text.add(relation_id, relation, cells)

    def _id(self, number: int, cells: list[str], column: IdColumn, role: str) -> str:
        id_ = cells[column.index]
        if not id_ or id_.isspace():
            raise self.table.error(number, f"the {role} (column {column.index + 1}) is empty.")
        if "\n" in id_ and self.table.separator and id_.count(self.table.separator) >= self.width - 1:
            raise self.table.error(number, f"a quote is not closed, so the {role} runs on: {excerpt(id_)}.")
        return in_space(column.space, id_) if column.space else id_

    def _is_negated(self, number: int, cell: str) -> bool:
        if (is_negated := _NEGATED.get(cell.strip().lower())) is None:
            raise self.table.error(
                number, f"cannot tell if {excerpt(cell)} negates the row. Write true or false."
            )
        return is_negated


def _is_node_row(edges: EdgeColumns, nodes: IdColumn, cells: list[str]) -> bool:
    has_head = edges.head is not nodes and cells[edges.head.index].strip()
    return not has_head and not cells[edges.tail.index].strip()


def _doubts_without_header(table: Table, layout: Layout, fragment: Fragment) -> list[str]:
    """The first row may be names that we do not know, and the columns may be in another order."""
    notes, triples = [], fragment.triples
    has_one_relation = len(layout.id_columns) == 2
    if len(triples) > 1 and first_row_is_foreign(triples, [triples[1:]], has_one_relation):
        if has_column_name(table.first_row) and not layout.follows_flags:
            raise UnknownColumns(
                f"{table.where} seems to have a header, but not all its names are known. "
                f"{table.list_columns()} Name them with --head_column, --relation_column and --tail_column. "
                "If that row is an edge, give the columns' numbers."
            )
        if len(triples) > MIN_ROWS_TO_SUSPECT_HEADER:
            notes.append(
                f"The first row of {table.title} is kept as an edge, but its labels occur in no later row. "
                "If it is a header, give its names to --head_column, --relation_column and --tail_column."
            )
    relations = pa.array(fragment.relation_ids)
    if len(relations) >= _MIN_RELATIONS_TO_SUSPECT_ORDER and not layout.follows_flags:
        heads = pa.array(fragment.entity_ids).take(np.unique(triples[:, 0]))
        if 2 * pc.sum(pc.is_in(relations, heads)).as_py() > len(relations):
            notes.append(
                f"{table.title} has no header, and is read as head, relation, tail. But most of its "
                "relations are also heads. If the order is another, give --head_column, --relation_column "
                "and --tail_column."
            )
    return notes
