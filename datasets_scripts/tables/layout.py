"""What each column of a table is for, by its header and the user's flags. Where two readings fit, it asks."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from ..arrays import matches
from ..errors import GraphError, excerpt
from ..options import COLUMN_FLAGS, ReadOptions
from . import conventions as names
from .conventions import MARKS, Convention, Mark, Purpose
from .header import Columns, Header, by_ending, is_numbering
from .table import Table, filled_columns, usual_columns

ALL_FLAGS = "--head_column, --tail_column, and --relation_column or --relation"
_NO_CONVENTION = Convention({})


class UnknownColumns(GraphError):
    """Nothing in a table says that it holds edges or nodes."""


@dataclass(frozen=True)
class Layout:
    """With both a "head" and an "id", a row is a node if it names no other end."""

    columns: Columns  # Besides ids and their text, there may be a "split", an "obsolete" and the marks.
    marks: dict[str, Mark] = field(default_factory=dict)
    convention: Convention = _NO_CONVENTION
    last_takes_rest: bool = False
    follows_flags: bool = False
    is_dictionary: bool = False  # It names numbers, which the triples may or may not use.
    is_guessed: bool = False  # Nothing but the order of the columns says which is which.


def find_layout(table: Table, options: ReadOptions, purpose: Purpose) -> Layout:
    if table.has_header and (layout := _by_names(table, options, purpose)):
        return layout
    if not table.has_header and (known := by_ending(table.path)):
        header = Header(known.header.split())
        chosen = flagged_columns(table, header, options)
        layout = _edge_layout(header, chosen | {"rest": len(header.cells) - 1}, known)
        return replace(layout, last_takes_rest=True, follows_flags=bool(chosen))
    # A table named "relations" may well hold edges.
    has_room_for_edges = len(usual_columns(table.preview)) > 2 or options.relation
    may_be_edges = purpose.describes == "relation" and has_room_for_edges
    if purpose.only_text or (purpose.describes and not may_be_edges):
        return _text_by_position(table, purpose)
    return _edges_by_position(table, options)


def _by_names(table: Table, options: ReadOptions, purpose: Purpose) -> Layout | None:
    header = Header(table.first_row)
    nodes, (heads, tails) = header.nodes(bool(purpose.describes)), header.ends()
    node_layout = Layout(nodes | header.first("obsolete", names.OBSOLETE_COLUMNS))
    # Where a workbook holds both, its edges must not pass for nodes because they have an id.
    is_edge_table = heads and tails and header.relations(heads + tails) and "id.name" not in nodes
    expects_nodes = purpose.only_text or (purpose.describes == "entity" and not options.columns)
    if expects_nodes and nodes and not (is_edge_table or ":head" in header.words):
        return node_layout
    is_node_table = len(nodes) > 1 or (nodes and (":id" in header.words or len(header.words) == 1))
    # Numbers apply to every table of edges, and names to any table that has them all.
    has_names = any(isinstance(column, str) for column in options.columns.values())
    chosen = (
        flagged_columns(table, header, options) if has_names or (heads and tails) or not is_node_table else {}
    )
    if not (chosen or (heads and tails)):
        return node_layout if is_node_table else None
    if (options.header or is_numbering(header.cells)) and not (
        has_names or heads or tails
    ):  # Its names mean nothing to us.
        return None

    columns = dict(chosen)
    for role, found in (("head", heads), ("tail", tails)):
        if role not in columns:
            columns[role] = only_column(
                table, role, [column for column in found if column not in chosen.values()]
            )
    has_usual_ends = ([columns["head"]], [columns["tail"]]) == (heads, tails)
    known = (header.convention if has_usual_ends else None) or _NO_CONVENTION
    if "relation" not in columns and not known.relation:
        columns |= _relation_column(table, header, columns, options, {"head", "tail"} <= chosen.keys())
    layout = _edge_layout(header, columns, known)
    if not chosen and known is _NO_CONVENTION and _has_doubtful_ends(table, header, layout.columns):
        raise GraphError(
            f"{table.where} may hold nodes, or edges between other columns. {table.list_columns()} For "
            "nodes, give it with --entities. For edges, name --head_column and --tail_column."
        )
    return replace(layout, follows_flags=bool(chosen))


def _relation_column(
    table: Table, header: Header, ends: Columns, options: ReadOptions, are_flagged: bool
) -> Columns:
    found = relation_candidates(table, header, ends.values(), options, are_flagged)
    return (
        {"relation": only_column(table, "relation", found)} if len(found) == 1 or not options.relation else {}
    )


def relation_candidates(
    table: Table, header: Header, ends: Collection[int], options: ReadOptions, are_flagged: bool
) -> list[int]:
    """A column called "type" or "label" yields to flags that name all else, and its cells have a say."""
    found = header.relations(ends)
    for column in (
        set(found).intersection(header.named((*names.VAGUE_RELATION_NAMES, "interaction")))
        if table.preview
        else ()
    ):
        # With --relation, an empty column does no harm, and its later rows may be filled.
        is_needed = options.relation and len(found) == 1 and cells_are(table, column, "")
        if (options.relation and are_flagged) or (
            cells_are(table, column, f"|{names.NO_RELATION}") and not is_needed
        ):
            found.remove(column)
    return found


def _has_doubtful_ends(table: Table, header: Header, columns: Columns) -> bool:
    """As in "person, relation, company, from, to", or in a table of genes with their start and end."""
    ends = header.words[columns["head"]], header.words[columns["tail"]]
    if ends in (("start", "end"), ("from", "to")) and "id" in columns:
        return True
    before = columns.get("relation", 0) - 1  # A head would stand there.
    if not 0 <= before < min(columns["head"], columns["tail"]) or before in columns.values():
        return False
    is_a_key = header.stem(before) != header.words[before] or header.words[before] in ("", "key", "name")
    return ends not in names.PLAINEST_END_NAMES and not (
        is_a_key or cells_are(table, before, f"|{names.MEASURE}")
    )


def flagged_columns(table: Table, header: Header, options: ReadOptions) -> Columns:
    """The flags' columns, or none if the table lacks a named one: they may be meant for another file."""
    chosen = {}
    for role, column in options.columns.items():
        if not (found := header.columns_called(column) if isinstance(column, str) else [column - 1]):
            return {}
        if found[0] >= len(header.cells):
            raise UnknownColumns(f"{table.where} has no column {column}. {table.list_columns()}")
        chosen[role] = only_column(table, role, found)
    if len(set(chosen.values())) < len(chosen):
        raise GraphError("The column flags must name different columns.")
    return chosen


def _edge_layout(header: Header, found: Columns, known: Convention) -> Layout:
    """Adds to the head, relation and tail all that stands beside them."""
    columns = {role: header.ids(name)[0] for role, name in known.columns.items()} | found
    ids = {role: columns[role] for role in COLUMN_FLAGS if role in columns}
    for role, index in ids.items():
        columns = header.text_beside(role, index, ids.values()) | columns
    nodes = header.nodes(False, [index for role, index in ids.items() if role != "head"])
    if nodes.get("id") == ids["head"]:  # As in id, name, parent.
        columns |= nodes | _as_role(nodes, "id", "head")
    elif header.stem(ids["tail"]) in names.PARENT_NAMES:
        columns |= _as_role(columns, "head", "id")
    elif "id.name" in nodes or (len(nodes) > 1 and ":id" in header.words):  # Else the id numbers the edges.
        columns |= nodes
    if "id" in columns:
        columns |= header.first("obsolete", names.OBSOLETE_COLUMNS)
    columns = ids | columns | header.first("split", names.SPLIT_COLUMNS, ids.values())
    # GAF writes NOT into the column of the relation.
    taken = [index for role, index in columns.items() if not (role == "relation" and known.ending)]
    taken += header.named(["y"]) if "x" in header.words else []  # Coordinates.
    free = [(index, word) for index, word in enumerate(header.words) if index not in taken]
    marks = {index: mark for mark in MARKS for index, word in free if re.fullmatch(mark.name, word)}
    if known is names.SUGGESTIONS:  # A suggestion is no edge until somebody says so.
        marks = {index: names.DECISION if mark is names.TRUTH else mark for index, mark in marks.items()}
    return _with_marks(Layout(columns, convention=known), marks)


def _as_role(columns: Columns, old: str, new: str) -> Columns:
    return {new + role.removeprefix(old): index for role, index in columns.items() if role.startswith(old)}


def _with_marks(layout: Layout, marks: dict[int, Mark]) -> Layout:
    columns = layout.columns | {f"mark {index}": index for index in marks}
    return replace(layout, columns=columns, marks={f"mark {index}": mark for index, mark in marks.items()})


def _text_by_position(table: Table, purpose: Purpose) -> Layout:
    """An id and its text, or a name and its number in either order."""
    filled = usual_columns(table.preview)
    numbers = [column for column in filled if cells_are(table, column, r"\d+")]
    is_named_so = purpose.text == names.DICTIONARY
    if len(filled) == 2 and (is_named_so or (len(numbers) == 1 and table.name in ("entities", "relations"))):
        is_last = table.name.lower().endswith(("2id", "to_id")) or filled[0] not in numbers
        text = "id.name" if is_named_so else "id.text"
        return Layout({"id": filled[is_last], text: filled[not is_last]}, is_dictionary=purpose.only_text)
    is_tabbed = table.separator == "\t" and not table.has_header
    # A list of names may have spaces, and a few commas.
    is_a_list = table.separator == " " or 2 * len(table.sample(1)) < len(table.preview) + len(table.above)
    has_two_columns = len(filled) == 2 and (is_tabbed or not is_a_list)
    if has_two_columns or (len(filled) > 2 and is_tabbed and purpose.only_text):
        return Layout({"id": filled[0], f"id.{purpose.text}": filled[1]}, last_takes_rest=is_tabbed)
    advice = "Add a header such as id, name, description."
    raise UnknownColumns(f"{table.where} has no id or name column. {table.list_columns()} {advice}")


def _edges_by_position(table: Table, options: ReadOptions) -> Layout:
    """Head, relation and tail in this order, less what the flags give. Weights and times may follow."""
    width = max(map(len, [table.first_row, *table.preview]))
    header = Header(table.first_row if table.has_header else [""] * width)
    chosen = flagged_columns(table, header, options)
    roles = [role for role in (("head", "tail") if options.relation else COLUMN_FLAGS) if role not in chosen]
    filled = filled_columns(table.first_row) if table.has_header else usual_columns(table.preview)
    free = [column for column in filled if column not in chosen.values()]
    spare = free[len(roles) :]
    is_unclear = (
        len(chosen) < len(options.columns)
        or len(free) < len(roles)
        or (table.has_header and not (options.relation or options.header or is_numbering(table.first_row)))
        or (roles and not all(cells_are(table, column, f"|{names.MEASURE}") for column in spare))
        or (len(roles) == 2 and spare and _are_numbered_triples(table, free[:3]))
    )
    if is_unclear:
        raise _unknown(table, options)
    layout = _edge_layout(header, chosen | dict(zip(roles, free, strict=False)), _NO_CONVENTION)
    layout = replace(layout, follows_flags=bool(chosen), is_guessed=not chosen)
    if table.has_header:
        table.notes.append(f"The first row of {table.path.name} is read as a header. {table.list_columns()}")
        return layout
    # After a whole triple, -1 says that it is false. After a pair it is the edge's sign.
    return _with_marks(
        layout, dict.fromkeys(spare, names.WEIGHT if options.relation else names.UNNAMED_LABEL)
    )


def _are_numbered_triples(table: Table, columns: Sequence[int]) -> bool:
    """Then the second column, with its few values, is the relation and not the tail."""
    _, second, third = (len(table.sample(column).unique()) for column in columns)
    return 2 * second <= third and all(cells_are(table, column, names.INTEGER) for column in columns)


def cells_are(table: Table, column: int, pattern: str) -> bool:
    return bool(matches(table.sample(column), pattern).all())


def only_column(table: Table, role: str, found: Sequence[int]) -> int:
    if len(found) == 1:
        return found[0]
    choices = " or ".join(excerpt(table.first_row[column]) for column in found)
    problem = f"the {role} may be {choices}" if found else f"no column is known as the {role}"
    advice = COLUMN_FLAGS[role] + ", or give every row one relation with --relation" * (role == "relation")
    raise GraphError(f"In {table.where}, {problem}. {table.list_columns()} Name it with {advice}.")


def missing_column(table: Table, options: ReadOptions) -> UnknownColumns | None:
    """The error for a name that a flag gives and the table lacks."""
    header = Header(table.first_row)
    for column in options.columns.values():
        if isinstance(column, str) and not header.columns_called(column):
            return UnknownColumns(f"{table.where} has no column {excerpt(column)}. {table.list_columns()}")
    return None


def _unknown(table: Table, options: ReadOptions) -> UnknownColumns:
    if missing := missing_column(table, options):
        return missing
    listed = table.list_columns()
    if len(usual_columns(table.preview)) == 2 and options.relation is None:
        return UnknownColumns(
            f"{table.where} has two columns. {listed} If they are head and tail, name their "
            "relation with --relation. If they are id and text, give the file with --entities."
        )
    return UnknownColumns(f"Cannot tell the ends in {table.where}. {listed} Name them with {ALL_FLAGS}.")
