"""From a table's header, and the user's flags, to its `Layout`. Where two readings fit, it asks."""

import re
from collections.abc import Collection, Sequence

from ..errors import GraphError, excerpt
from .column_names import (
    END_NAMES,
    ID_ENDINGS,
    NODE_ID_NAMES,
    RELATION_ID_NAMES,
    RELATION_LETTERS,
    RELATION_NAMES,
    TEXT_NAMES,
    VAGUE_RELATION_NAMES,
    columns_named,
    id_space,
    reserved_role,
    word,
)
from .table_layout import FLAGS, ColumnChoice, EdgeColumns, IdColumn, Layout, UnknownColumns
from .table_start import HeaderFit, Table

_NODE_TABLE = re.compile(r"(^|[\W_])(nodes|entities|vertices|entity2text(long)?)$", re.IGNORECASE)
_RELATION_TABLE = re.compile(r"(^|[\W_])(relations|predicates|relation_types|relation2text)$", re.IGNORECASE)
_HPO_HEADS = (
    ("ncbigeneid", "genesymbol", "gene"),
    ("databaseid", "diseasename", "disease"),
)
_PLAINEST_ENDS = (("head", "tail"), ("subject", "object"))
_ALL_FLAGS = "--head_column, --tail_column, and --relation_column or --relation"


def header_fit(cells: Sequence[str], choice: ColumnChoice, for_text: bool) -> HeaderFit:
    """How surely `cells` are column names. `for_text` says that a node table is expected."""
    header = _Header(cells)
    heads, tails = header.ends()
    names = [column for column in choice.columns.values() if isinstance(column, str)]
    if header.hpo_edges() or (names and all(map(header.columns_called, names))):
        return HeaderFit.CERTAIN
    if heads and tails:
        return HeaderFit.CERTAIN if header.relations(heads + tails) else HeaderFit.LIKELY
    if header.reserved("id") or ((nodes := header.nodes(for_text)) and nodes.text):
        return HeaderFit.LIKELY
    has_names = for_text and header.words[0] in ("name", "label")
    return HeaderFit.POSSIBLE if has_names or "id" in header.words else HeaderFit.NONE


def find_layout(table: Table, choice: ColumnChoice, for_text: bool) -> Layout:
    if not table.has_header:
        return _headerless(table, choice, for_text)
    header = _Header(table.first_row)
    named_for_relations = bool(_RELATION_TABLE.search(table.name))
    nodes = header.nodes(for_text or named_for_relations)
    heads, tails = header.ends()
    has_reserved_ends = bool(header.reserved("head"))
    if for_text and nodes and not has_reserved_ends:
        # Where a workbook holds both, its edges must not pass for nodes because they have an id.
        is_edge_table = heads and tails and header.relations(heads + tails) and "name" not in nodes.text
        if not is_edge_table:
            return Layout(nodes=nodes)
    has_names = any(isinstance(column, str) for column in choice.columns.values())
    is_node_table = nodes and (nodes.text or header.reserved("id") or len(header.words) == 1)
    chosen = _chosen(table, header, choice) if has_names or not is_node_table or (heads and tails) else {}
    if not chosen and (edges := header.hpo_edges()):
        return Layout(edges, notes=_hpo_notes(table, edges))
    if chosen or (heads and tails):
        return _edge_layout(table, header, choice, chosen)
    if nodes and is_node_table:
        return Layout(nodes=nodes, describes_relations=named_for_relations)
    if for_text:
        raise UnknownColumns(f"{table.where} has no id or name column. {table.list_columns()}")
    raise _unknown(table, choice)


def has_column_name(cells: Sequence[str]) -> bool:
    """Is any of the cells a whole word that usually names a column of edges?"""
    names = {*(name for ends in END_NAMES for name in ends), *RELATION_NAMES}
    return any(len(stem := _stem(word(cell))) > 2 and stem in names for cell in cells)


class _Header:
    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells
        self.roles = [reserved_role(cell) for cell in cells]
        self.words = ["" if role else word(cell) for cell, role in zip(cells, self.roles, strict=True)]

    def reserved(self, role: str) -> list[int]:
        return [column for column, found in enumerate(self.roles) if found == role]

    def columns_called(self, name: str) -> list[int]:
        exact = [column for column, cell in enumerate(self.cells) if cell.strip() == name.strip()]
        return exact or [column for column, cell in enumerate(self.cells) if word(cell) == word(name) != ""]

    def ends(self) -> tuple[list[int], list[int]]:
        """The candidates for head and tail. Names that belong together beat a stray "source"."""
        if self.reserved("head") or self.reserved("tail"):
            return self.reserved("head"), self.reserved("tail")
        # Single letters are ordinary labels too, so they take a third.
        has_letters = bool(columns_named(self.words, RELATION_LETTERS))
        found = {
            (head, tail): (self._ids(head), self._ids(tail))
            for head, tail in END_NAMES
            if len(head) > 1 or has_letters
        }
        paired = {name for name, ends in found.items() if all(ends)}
        if paired and paired.isdisjoint(_PLAINEST_ENDS):
            paired.update(_PLAINEST_ENDS)  # Beside "subject", "source" and "target" are not sure to be ends.
        elif not paired and not {"id", "name"} <= set(self.words):  # A node may have a source and a parent.
            paired = {name for name in found if len(name[0]) > 1}
        heads, tails = (sorted({column for name in paired for column in found[name][end]}) for end in (0, 1))
        return heads, tails

    def relations(self, ends: Collection[int]) -> list[int]:
        named = [column for name in RELATION_NAMES for column in self._relation_ids(name)]
        is_kgx = {"subject", "predicate", "object"} <= set(self.words)  # Its "relation" is the source's own.
        has_short_names = all(len(self.words[end]) <= 2 for end in ends) or len(self.cells) == 3
        for columns in (
            self.reserved("relation") or self.reserved("label"),
            self._relation_ids("predicate") if is_kgx else named,
            columns_named(self.words, VAGUE_RELATION_NAMES + RELATION_LETTERS * has_short_names),
        ):
            if free := [column for column in columns if column not in ends]:
                return free
        return []

    def nodes(self, for_text: bool, taken: Collection[int] = ()) -> IdColumn | None:
        words = ["" if column in taken else found for column, found in enumerate(self.words)]
        ids = self.reserved("id") or columns_named(words, NODE_ID_NAMES)
        if for_text and not ids:
            ids = columns_named(words, (*RELATION_ID_NAMES, "name", "label"))
        if not ids:
            return None
        words[ids[0]] = ""
        text = _text_columns(words, ("", "node", "entity", "relation"))
        if labels := [column for column in self.reserved("label") if column not in taken]:
            text["type"] = labels[0]
        if self.words[ids[0]] in ("name", "label") and text:
            text["name"] = ids[0]
        return IdColumn(ids[0], text, id_space(self.cells[ids[0]]))

    def id_column(self, index: int, taken: Collection[int]) -> IdColumn:
        """With its text: "drug_name" or plain "drug" names "drug_id"."""
        words = ["" if column in taken else found for column, found in enumerate(self.words)]
        stem = _stem(self.words[index])
        text = _text_columns(words, (stem,)) if stem else {}
        if stem and "name" not in text and stem in words:
            text["name"] = words.index(stem)
        return IdColumn(index, text, id_space(self.cells[index]))

    def negation(self) -> int | None:
        names = ("negated", "qualifier") if "hpoid" in self.words else ("negated",)
        return next(iter(columns_named(self.words, names)), None)

    def hpo_edges(self) -> EdgeColumns | None:
        """The annotation tables of the Human Phenotype Ontology."""
        place = self.words.index
        for id_, name, type_ in _HPO_HEADS:
            if {id_, name, "hpoid"} <= set(self.words):
                head = IdColumn(place(id_), {"name": place(name)}, type=type_, no_text="-")
                return EdgeColumns(head, "has_phenotype", self.id_column(place("hpoid"), ()), self.negation())
        return None

    def _ids(self, stem: str) -> list[int]:
        for endings in (ID_ENDINGS, ("", "entity", "node"), ("name", "label")):
            # Else "sid" and "tname" would count.
            if columns := columns_named(self.words, [stem + e for e in endings if len(stem) > 1 or not e]):
                return columns
        return []

    def _relation_ids(self, stem: str) -> list[int]:
        if stem in ("edge", "interaction"):  # Their ids number the rows.
            return columns_named(self.words, [stem + ending for ending in ("", "type", "label")])
        types = columns_named(self.words, [stem + "type"])
        ids = self._ids(stem)
        return types + [column for column in ids if not (types and self.words[column].endswith("name"))]


def _stem(name: str) -> str:
    return re.sub(f"({'|'.join(ID_ENDINGS)})$", "", name)


def _text_columns(words: Sequence[str], prefixes: Sequence[str]) -> dict[str, int]:
    found = {
        kind: columns_named(words, [prefix + name for name in names for prefix in prefixes])
        for kind, names in TEXT_NAMES.items()
    }
    return {kind: columns[0] for kind, columns in found.items() if columns}


def _chosen(table: Table, header: _Header, choice: ColumnChoice) -> dict[str, int]:
    """The flags' columns, or none if the table lacks a named one: they may be meant for another file."""
    chosen = {}
    for role, column in choice.columns.items():
        found = header.columns_called(column) if isinstance(column, str) else [column - 1]
        if not found:
            return {}
        chosen[role] = _only(table, role, found)
    return chosen


def _edge_layout(table: Table, header: _Header, choice: ColumnChoice, chosen: dict[str, int]) -> Layout:
    columns = dict(chosen)
    _check_places(table, columns)
    for role, found in zip(("head", "tail"), header.ends(), strict=True):
        if role not in columns:
            columns[role] = _only(table, role, [column for column in found if column not in chosen.values()])
    notes = []
    if "relation" not in columns:
        found = header.relations(columns.values())
        if choice.relation is None or len(found) == 1:
            columns["relation"] = _only(table, "relation", found)
        if choice.relation is not None and len(found) == 1:
            name = excerpt(table.first_row[found[0]])
            notes.append(f"--relation does not apply to {table.title}, which has the relation column {name}.")
    by_number = chosen and all(isinstance(column, int) for column in choice.columns.values())
    if by_number and not table.has_named_fields:
        notes.append(f"The first row of {table.title} is read as a header. {table.list_columns()}")
    if "split" in header.words:
        notes.append(
            f"The column 'split' of {table.title} is not used. To keep a split, give three files named "
            "train, valid and test."
        )
    ids = {role: header.id_column(index, columns.values()) for role, index in columns.items()}
    nodes = header.nodes(False, [index for role, index in columns.items() if role != "head"])
    if nodes and nodes.index == columns["head"] and not header.reserved("head"):  # As in id, name, parent.
        ids["head"] = nodes
    elif nodes and "name" not in nodes.text and not header.reserved("id"):
        nodes = None
    elif nodes and not chosen and header.words[columns["head"]] in ("start", "from"):
        raise GraphError(
            f"{table.where} may hold nodes or edges. {table.list_columns()} For nodes, give it with "
            "--entities. For edges, name the columns with --head_column and --tail_column."
        )
    edges = EdgeColumns(
        ids["head"], ids.get("relation") or str(choice.relation), ids["tail"], header.negation()
    )
    # Gremlin's ~id numbers the edges of an edge file, which has no label left for a node.
    nodes = nodes if nodes and (nodes.text or nodes is ids["head"]) else None
    if (
        not nodes
        and "relation" in columns
        and set(columns_named(header.words, ["label"])) - {*columns.values()}
    ):
        notes.append(f"The column 'label' of {table.title} is not used. If it marks false rows, remove them.")
    return Layout(edges, nodes, follows_flags=bool(chosen), notes=tuple(notes))


def _headerless(table: Table, choice: ColumnChoice, for_text: bool) -> Layout:
    filled = table.filled_columns
    describes_relations = bool(_RELATION_TABLE.search(table.name)) and len(filled) == 2
    if for_text or _NODE_TABLE.search(table.name) or (describes_relations and choice.relation is None):
        if len(filled) != 2:
            raise UnknownColumns(
                f"{table.where} has no id or name column. {table.list_columns()} Add a header such as "
                "id, name, description."
            )
        kind = "description" if table.name.lower().endswith("textlong") else "text"
        nodes = IdColumn(filled[0], {kind: filled[1]})
        return Layout(nodes=nodes, describes_relations=describes_relations and not for_text)
    columns = {role: column - 1 for role, column in choice.columns.items() if isinstance(column, int)}
    if len(columns) < len(choice.columns):
        raise _unknown(table, choice)
    _check_places(table, columns)
    roles = FLAGS if choice.relation is None else ("head", "tail")
    if open_roles := [role for role in roles if role not in columns]:
        free = [column for column in filled if column not in columns.values()]
        if len(free) != len(open_roles):
            raise _unknown(table, choice)
        columns |= dict(zip(open_roles, free, strict=True))
    relation = IdColumn(columns["relation"]) if choice.relation is None else choice.relation
    edges = EdgeColumns(IdColumn(columns["head"]), relation, IdColumn(columns["tail"]))
    return Layout(edges, follows_flags=bool(choice.columns))


def _check_places(table: Table, columns: dict[str, int]) -> None:
    for role, index in columns.items():
        if index >= len(table.first_row):
            problem = f"has no column {index + 1} for {FLAGS[role]}"
            raise UnknownColumns(f"{table.where} {problem}. {table.list_columns()}")
    if len(set(columns.values())) < len(columns):
        raise GraphError(f"{' and '.join(FLAGS[role] for role in columns)} must name different columns.")


def _only(table: Table, role: str, found: Sequence[int]) -> int:
    if len(found) == 1:
        return found[0]
    names = " or ".join(excerpt(table.first_row[column]) for column in found)
    problem = f"the {role} may be {names}" if found else f"no column is known as the {role}"
    other_way = ", or give every row one relation with --relation" * (role == "relation")
    raise GraphError(
        f"In {table.where}, {problem}. {table.list_columns()} Name it with {FLAGS[role]}{other_way}."
    )


def _unknown(table: Table, choice: ColumnChoice) -> UnknownColumns:
    header = _Header(table.first_row)
    if lacking := [c for c in choice.columns.values() if isinstance(c, str) and not header.columns_called(c)]:
        return UnknownColumns(f"{table.where} has no column {excerpt(lacking[0])}. {table.list_columns()}")
    if not table.has_header and len(table.filled_columns) == 2 and choice.relation is None:
        return UnknownColumns(
            f"{table.where} has two columns. {table.list_columns()} If they are head and tail, name their "
            "relation with --relation. If they are id and text, give the file with --entities."
        )
    return UnknownColumns(
        f"Cannot tell the head, relation and tail of {table.where}. {table.list_columns()} "
        f"Name them with {_ALL_FLAGS}."
    )


def _hpo_notes(table: Table, edges: EdgeColumns) -> tuple[str, ...]:
    if edges.tail.index > edges.head.index:
        return ()
    return (
        f"{table.title} also links each gene to the ancestors of its phenotypes, so many held-out links "
        "follow from the hierarchy. genes_to_phenotype.txt has only the direct links.",
    )
