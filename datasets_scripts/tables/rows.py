"""A table's rows into `Fragment`s. Each row is an edge, a node, dropped for a reason, or an error."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Mask, Strings, is_among, is_blank, joined, matches, numbered
from ..errors import GraphError, excerpt
from ..fragment import SPACE_MARK, ColumnIds, Fragment
from ..options import ReadOptions
from . import conventions as names
from . import doubts
from .conventions import SUGGESTIONS, Purpose
from .edge_table import describe
from .header import id_space, kind_of, word
from .layout import Layout
from .marks import edge_groups
from .table import NO_ID, Request, Table, rows_where

_PYTHON_LIST = r"""\[['"].*['"]\]"""  # as pandas writes one
_QUALIFIED_ID = r"[a-z][\w.]*:\S+"


class RowReader:
    def __init__(self, table: Table, layout: Layout, options: ReadOptions, purpose: Purpose) -> None:
        self.table, self.layout, self.options, self.purpose = table, layout, options, purpose
        self.columns, self.convention = layout.columns, layout.convention
        self.is_ours = self.convention in names.OUR_TABLES
        self.is_exact = options.spellings == "keep" or self.is_ours
        self.uses_relation_flag = "relation" not in self.columns

    def read(self) -> list[Fragment]:
        """One fragment for the table's nodes, and one for each group of its edges."""
        table, cells = self.table, self.cells()
        is_node, fragments = self._are_nodes(cells), []
        if is_node.any():
            fragments.append(self._nodes(rows_where(cells, is_node)))
        if not is_node.all():
            groups = edge_groups(table, self.layout, rows_where(cells, ~is_node))
            fragments += [self._edges(*group) for group in groups]
        first = fragments[0] if fragments else Fragment(table.path, sheet=table.sheet)
        first.notes[:0], first.dropped = table.notes + names.NOTES.get(table.name, []), +table.dropped
        if "obsolete" in self.columns:
            obsolete = cells.filter(matches(cells["obsolete"], names.YES) & ~is_blank(cells["id"]))
            first.obsolete = set(self._ids(obsolete, "id")[0].to_pylist())
        return fragments or [first]

    def cells(self, keeps_rows: bool = False) -> pa.Table:
        """The "number" of each row, and a column for each role."""
        cells = self.table.read(Request(self.columns, self.is_exact, self.layout.last_takes_rest, keeps_rows))
        return without_formula_guards(cells) if self.is_ours and self.table.separator else cells

    def refuse_vague_relation(self, flags: str) -> None:
        """For a table in which --relation changed nothing. `flags` are those that name its ends."""
        if word(name := self.name_of("relation")) in names.VAGUE_RELATION_NAMES:
            raise GraphError(
                f"The relation in {self.table.where} may be its column {excerpt(name)}. To use it, "
                f"leave out --relation. To ignore it, also give {flags}."
            )

    def _are_nodes(self, cells: pa.Table) -> Mask:
        if not {"id", "head"} <= self.columns.keys():
            return np.full(len(cells), "id" in self.columns)
        if self.columns["id"] != self.columns["head"]:
            return is_blank(cells["head"]) & is_blank(cells["tail"])
        is_root = matches(cells["tail"], rf"|\[\]|{self.convention.blank}")
        # R and SQL write NA for a root's parent. But where other parents have no row, NA may be a place.
        is_missing = matches(cells["tail"], names.MISSING) & ~is_among(cells["tail"], cells["head"])
        if is_missing.any() and not self.is_exact:
            parents = pc.replace_substring_regex(cells["tail"].filter(~is_root & ~is_missing), r"\.0$", "")
            is_root |= is_missing & (is_among(parents, cells["head"]).sum() >= 0.9 * len(parents))
        return is_root

    def _nodes(self, cells: pa.Table) -> Fragment:
        fragment = Fragment(self.table.path, sheet=self.table.sheet, only_text=self.purpose.only_text)
        fragment.is_dictionary = self.purpose.text == names.DICTIONARY or self.layout.is_dictionary
        ids, places = self._ids(cells, "id")
        fragment.text_rows, fragment.repeated_rows = len(ids), len(cells) - len(ids)
        kind = self.purpose.describes or "entity"
        setattr(fragment, f"{kind}_ids", ids)
        fragment.only_text |= kind == "relation"
        self._add_text(fragment, kind, cells, "id", ids, places)
        return fragment

    def _edges(self, split: str, why_false: str, cells: pa.Table) -> Fragment:
        fragment = Fragment(self.table.path, sheet=self.table.sheet, split=split, why_false=why_false)
        (heads, head_places), (tails, tail_places) = self._ids(cells, "head"), self._ids(cells, "tail")
        if separator := self._list_separator(heads, tails):
            lists = pc.split_pattern_regex(cells["tail"], separator).combine_chunks()
            is_filled = ~is_blank(lists.flatten())
            rows = pc.list_parent_indices(lists).to_numpy()[is_filled]
            # One cell of text cannot describe several tails.
            cells = cells.drop_columns([role for role in self.columns if role.startswith("tail.")])
            cells = _replaced(cells.take(rows), "tail", lists.flatten().filter(is_filled))
            head_places, (tails, tail_places) = head_places[rows], self._ids(cells, "tail")
        fragment.relation_ids = [self.convention.relation or str(self.options.relation)]
        relation_places = np.zeros(len(cells), np.int32)
        if "relation" in self.columns:
            fragment.relation_ids, relation_places = self._ids(cells, "relation")
            self._add_text(fragment, "relation", cells, "relation", fragment.relation_ids, relation_places)
        fragment.entity_ids = joined([heads, tails])
        fragment.triples = np.column_stack([head_places, relation_places, tail_places + np.int32(len(heads))])
        self._add_text(fragment, "entity", cells, "head", heads, head_places)
        self._add_text(fragment, "entity", cells, "tail", tails, tail_places)
        if self.convention.head_type:
            fragment.entity_text["type"] = dict.fromkeys(heads.to_pylist(), self.convention.head_type)
        has_decisions = names.DECISION in self.layout.marks.values()
        fragment.is_suggested = self.convention is SUGGESTIONS and not has_decisions
        if not why_false:
            self._check(fragment, has_first_row=cells["number"][0].as_py() == self.table.start)
            relation = self.convention.relation or self.options.relation or ""
            fragment.edge_table = describe(self.table, self.layout, cells, relation, self._spaces())
        return fragment

    def _spaces(self) -> dict[str, str]:
        """What `_in_own_space` puts before the ids of each end."""
        if self.options.id_spaces != "separate":
            return {}
        named = {end: id_space(self.name_of(end)) or self._kind(end) for end in ("head", "tail")}
        return {end: space or ("*" if f"{end}.type" in self.columns else end) for end, space in named.items()}

    def _check(self, fragment: Fragment, has_first_row: bool) -> None:
        # A held-out split is too small to tell by. It is compared with its training split instead.
        if names.SPLIT_WORDS.get(self.table.name.lower().removeprefix("ind-"), "train") != "train":
            return
        if self.layout.is_guessed:
            doubts.check_order(self.table, self.columns, fragment)
        if has_first_row and not self.convention.header and self.options.header is None:
            doubts.check_first_row(self.table, fragment)

    def _ids(self, cells: pa.Table, role: str) -> tuple[pa.StringArray, np.ndarray]:
        """The column's distinct ids, and each row's place among them."""
        values = cells[role]
        if role == "relation" and self.options.relation:
            self.uses_relation_flag |= bool(is_blank(values).any())
            values = pc.if_else(is_blank(values), self.options.relation, values)
        ids, places = numbered(values)
        mangled = "" if self.is_exact else f"{names.EXCEL_ERROR}|{names.ROUNDED_NUMBER}"
        for place in np.flatnonzero(matches(ids, rf"\s*|{NO_ID}.*|.*\n.*|{mangled}")):
            if problem := self.problem(ids[place].as_py(), role):
                self.table.refuse(cells, places == place, problem)
        if role == "relation" or self.purpose.describes == "relation":
            return ids, places
        if (prefixed := self.prefixed(cells, role)) is not None:
            return numbered(prefixed)
        space = id_space(self.name_of(role))
        is_marked = space and self.options.id_spaces is None
        return pc.binary_join_element_wise(space, ids, SPACE_MARK) if is_marked else ids, places

    def prefixed(self, cells: pa.Table, role: str) -> Strings | None:
        """The entities' ids as in "grower:1", if the table or --id_spaces gives them a prefix."""
        if f"{role}.prefix" in self.columns:
            return pc.binary_join_element_wise(cells[f"{role}.prefix"], cells[role], ":")
        if self.options.id_spaces == "separate":
            return self._in_own_space(cells, role, id_space(self.name_of(role)) or self._kind(role))
        return None

    def problem(self, id_: str, role: str) -> str | None:
        if not id_.strip():
            return f"the {role} (column {self.columns[role] + 1}) is empty."
        if id_.startswith(NO_ID):
            return id_.split(NO_ID)[1]
        if "\n" not in id_:
            return f"a spreadsheet has made the {role} {excerpt(id_)}. To keep it, pass --spellings keep."
        runs_on = self.table.separator and id_.count(self.table.separator) >= len(self.table.first_row) - 1
        return f"a quote is not closed, so the {role} runs on: {excerpt(id_)}." if runs_on else None

    def name_of(self, role: str) -> str:
        return self.table.first_row[self.columns[role]] if self.table.has_header else ""

    def _kind(self, role: str) -> str:
        # KONECT says in its first line that each of the two columns has ids of its own.
        is_bipartite = any(line.startswith("# bip") for line in self.table.above)
        return role if is_bipartite else kind_of(self.name_of(role))

    def _in_own_space(self, cells: pa.Table, role: str, space: str) -> Strings:
        """Each id after its kind: that of the column's name, or else of the table's, or else its type."""
        is_node = self.columns[role] == self.columns.get("id")
        space = space or (kind_of(self.table.name) if is_node else "")
        kinds: Any = space or role
        if not space and f"{role}.type" in cells.column_names:
            self.table.refuse(cells, is_blank(cells[f"{role}.type"]), "--id_spaces separate needs its type.")
            kinds = pc.utf8_lower(cells[f"{role}.type"])
        elif not space and is_node:
            return cells[role]
        spaced = pc.binary_join_element_wise(kinds, cells[role], ":")
        return pc.if_else(pc.match_substring(cells[role], ":"), cells[role], spaced)  # HP:1 has its space.

    def _list_separator(self, heads: pa.StringArray, tails: pa.StringArray) -> str:
        """The pattern between several tails in one cell, as in "ex:1|ex:2". Being ids gives them away."""
        if self.convention.lists_tails:
            return " +" if self.table.separator == " " else r"\s*\t\s*"
        if self.is_exact:
            return ""
        if matches(tails[:1], _PYTHON_LIST).all() and matches(tails, _PYTHON_LIST).all():
            return r"""^\[['"]|['"], ['"]|['"]\]$"""
        for separator in "|;,":
            cells = tails.filter(pc.match_substring(tails, separator))
            # "Paris, Texas" is one id even beside Paris and Texas, so commas count only among parents.
            if not len(cells) or (separator == "," and "id" not in self.columns):
                continue
            lists = pc.split_pattern_regex(cells, pattern := rf"\s*[{separator}]\s*")
            is_id = is_among(lists.flatten(), joined([heads, tails]))
            is_id |= matches(lists.flatten(), _QUALIFIED_ID) & (separator == "|")
            has_only_ids = np.bincount(pc.list_parent_indices(lists).to_numpy(), ~is_id) == 0
            if (has_only_ids & ~is_among(cells, heads)).mean() > 0.5:
                example = excerpt(cells[0].as_py())
                self.table.notes.append(
                    f"In {self.table.path.name}, a cell such as {example} is several ids."
                )
                return pattern
        return ""

    def _add_text(
        self, fragment: Fragment, kind: str, cells: pa.Table, role: str, ids: Strings, places: np.ndarray
    ) -> None:
        labels: dict[str, dict[str, str]] = {}
        no_text = re.compile(f"|{names.EXCEL_ERROR}|{self.convention.blank}")
        for column in (column for column in names.TEXT_NAMES if f"{role}.{column}" in cells.column_names):
            rows = pa.table({"place": places, "text": cells[f"{role}.{column}"]})
            rows = rows.group_by(["place", "text"], use_threads=False).aggregate([])
            texts = (cell.rpartition(NO_ID)[2].strip() for cell in rows["text"].to_pylist())
            pairs = zip(ids.take(rows["place"]).to_pylist(), texts, strict=True)
            filled = [(id_, text) for id_, text in pairs if not no_text.fullmatch(text)]
            _add_pairs(fragment, kind, column, filled)
            labels[column] = dict(filled)
        if kind == "entity":
            known_by = labels.get("name") or (labels.get("type", {}) if role == "id" else {})
            fragment.id_columns.append(ColumnIds(ids, known_by, self._kind(role)))


def without_formula_guards(cells: pa.Table) -> pa.Table:
    """For the cells of a text file that we wrote."""
    for role in cells.drop_columns("number").column_names:
        cells = _replaced(cells, role, pc.replace_substring_regex(cells[role], names.GUARDED_FORMULA, r"\1"))
    return cells


def _add_pairs(fragment: Fragment, kind: str, column: str, pairs: list[tuple[str, str]]) -> None:
    """Of two texts for one id the smaller wins, so the order of the rows does not matter."""
    text = fragment.text(kind)
    by_id = text.setdefault(column, {}) if pairs else {}
    for id_, value in pairs:
        value = value.removeprefix(":") if column == "type" else value  # APOC writes ":Person:Actor".
        if column == "synonyms":
            by_id.setdefault(id_, []).extend(map(str.strip, value.split("|" if "|" in value else ";")))
        elif (old := by_id.setdefault(id_, value)) != value:
            by_id[id_] = min(old, value)
            fragment.conflicts.setdefault(column, set()).add(id_)
            if column == "name":
                text.setdefault("synonyms", {}).setdefault(id_, []).append(max(old, value))


def _replaced(cells: pa.Table, role: str, values: Strings) -> pa.Table:
    return cells.set_column(cells.column_names.index(role), role, values)
