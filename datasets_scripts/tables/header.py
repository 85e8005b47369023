"""What the names in a header say about its columns."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path

from ..files.unpacking import ending
from ..options import ReadOptions
from . import conventions as names
from .conventions import CONVENTIONS, Convention
from .table import HeaderFit, filled_columns

_NEO4J = re.compile(r"[\w ]*(:\w+)(?:\((.*)\))?(?:\{.*\})?")
_VALUE_TYPE = re.compile(r":(string|int|long|float|double|bool|boolean|date)(\(\w+\))?(\[\])?$")
_ID_ENDING = re.compile(f"({'|'.join(names.ID_ENDINGS)}|index)$")


Columns = dict[str, int]  # by role: "head", "relation", "tail" or a node's "id", and such as "head.name"


def word(cell: str) -> str:
    """A column's name without case, spacing, punctuation or value type: "Name:String" -> "name"."""
    name = unicodedata.normalize("NFKC", cell).strip(' "').lower()
    if match := _NEO4J.fullmatch(name):
        # "rdf:type" is an ordinary label, where "kind:TYPE" and ":type" are not.
        is_reserved = name[0] == ":" or match[1].upper() in cell
        if is_reserved and match[1] in names.RESERVED:
            return names.RESERVED[match[1]]
    return names.RESERVED.get(name) or re.sub(r"[\W_]", "", _VALUE_TYPE.sub("", name))


def words_in(name: str) -> list[str]:
    """ "fromUser_id2" -> from, user, id"""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def kind_of(name: str) -> str:
    """The kind of thing that a column or table is named after: "paper" for cited_paper_id or papers."""
    singular = (re.sub(r"(?<=[^su])s$", "", re.sub("ies$", "y", part)) for part in words_in(name)[::-1])
    return next((part for part in singular if part not in names.ROLE_WORDS), "")


def id_space(cell: str) -> str:
    """ "Person" for Neo4j's ":START_ID(Person)"."""
    neo4j = word(cell).startswith(":") and _NEO4J.fullmatch(cell.strip())
    return (neo4j[2] or "") if neo4j else ""


def by_ending(path: Path) -> Convention | None:
    return next((known for known in CONVENTIONS.values() if known.ending == (ending(path) or None)), None)


def header_fit(cells: Sequence[str], options: ReadOptions, expects_text: bool) -> HeaderFit:
    """--header and --no-header are about tables of edges. A node table goes by its own words."""
    header = Header(cells)
    heads, tails = header.ends()
    flagged = [column for column in options.columns.values() if isinstance(column, str)]
    has_nodes = ":id" in header.words or len(header.nodes(expects_text)) > 1
    if options.header is False and not has_nodes:
        return HeaderFit.DENIED
    if header.convention or (flagged and all(map(header.columns_called, flagged))):
        return HeaderFit.CERTAIN
    if heads and tails:
        return HeaderFit.CERTAIN if header.relations(heads + tails) else HeaderFit.LIKELY
    if has_nodes:
        return HeaderFit.LIKELY
    is_named = (
        header.words[0] in ("name", "label")
        if expects_text
        else options.header and len(filled_columns(cells)) > 1
    )
    return HeaderFit.POSSIBLE if is_named or "id" in header.words else HeaderFit.NONE


def is_numbering(cells: Sequence[str]) -> bool:
    """pandas writes "0,1,2" above a frame without names, and R "V1,V2,V3"."""
    cells = [cell for cell in cells if cell]
    found = len(cells) > 1 and re.fullmatch(
        r"((?:|v|x|col|column|field)[ _]?)([01])", cells[0], re.IGNORECASE
    )
    return bool(found and cells == [f"{found[1]}{int(found[2]) + column}" for column in range(len(cells))])


def has_column_name(cells: Sequence[str]) -> bool:
    """Is any of the cells a whole word that usually names a column of edges?"""
    usual = {*(name for ends in names.END_NAMES for name in ends), *names.RELATION_NAMES, *names.EDGE_NAMES}
    return any(len(stem := _ID_ENDING.sub("", word(cell))) > 2 and stem in usual for cell in cells)


class Header:
    def __init__(self, cells: Sequence[str]) -> None:
        self.cells, self.words = cells, list(map(word, cells))
        self._columns: dict[str, list[int]] = {}
        for column, found in enumerate(self.words):
            self._columns.setdefault(found, []).append(column)
        self.convention = next(filter(self._follows, CONVENTIONS.values()), None)

    def _follows(self, known: Convention) -> bool:
        # Beside head and tail, subject and object are not sure to be the ends.
        has_other_ends = known.columns["head"] != "head" and self.ids("head") and self.ids("tail")
        return all(map(self.ids, (*known.columns.values(), *known.also))) and not (
            known.ending or has_other_ends
        )

    def named(self, wanted: Sequence[str], taken: Collection[int] = ()) -> list[int]:
        """The columns with these words, in the order of `wanted`, less those that are taken."""
        return [column for name in wanted for column in self._columns.get(name, ()) if column not in taken]

    def first(self, role: str, wanted: Sequence[str], taken: Collection[int] = ()) -> Columns:
        found = self.named(wanted, taken)
        return {role: found[0]} if found else {}

    def columns_called(self, name: str) -> list[int]:
        """By what the user typed."""
        exact = [column for column, cell in enumerate(self.cells) if cell.strip() == name.strip()]
        return exact or self.named([word(name)] if word(name) else [])

    def stem(self, column: int) -> str:
        return _ID_ENDING.sub("", self.words[column])

    def ids(self, stem: str) -> list[int]:
        """For "head": head_id, or else head, or else head_name."""
        for endings in (names.ID_ENDINGS, ("", "entity", "node"), ("name", "label")):
            # Else "sid" and "tname" would count.
            if columns := self.named([stem + end for end in endings if len(stem) > 1 or not end]):
                return columns
        return []

    def ends(self) -> tuple[list[int], list[int]]:
        """The candidates for head and tail. Names that belong together beat a stray "source"."""
        if self.convention:
            return self.ids(self.convention.columns["head"]), self.ids(self.convention.columns["tail"])
        if ":id" in self.words:
            return [], []
        # Single letters are ordinary labels too, so they take a third.
        has_letters = bool(self.named(names.RELATION_LETTERS))
        found = {
            (head, tail): (self.ids(head), self.ids(tail))
            for head, tail in names.END_NAMES
            if len(head) > 1 or has_letters
        }
        paired = {name for name, ends in found.items() if all(ends)}
        if paired and paired.isdisjoint(names.PLAINEST_END_NAMES):
            paired.update(names.PLAINEST_END_NAMES)  # Beside "subject", "source" is not sure to be an end.
        elif not paired and not {"id", "name"} <= set(self.words):  # A node may have a source and a parent.
            paired = {name for name in found if len(name[0]) > 1}
        heads, tails = (sorted({column for name in paired for column in found[name][end]}) for end in (0, 1))
        return heads, tails

    def relations(self, ends: Collection[int]) -> list[int]:
        """The candidates for the relation."""
        known = self.convention.columns.get("relation") if self.convention else None
        named = [column for name in names.RELATION_NAMES for column in self._relation_ids(name)]
        named += self.named([name + end for name in names.EDGE_NAMES for end in ("", "type", "label")])
        has_short_names = all(len(self.words[end]) <= 2 for end in ends) or len(self.cells) == 3
        for columns in (
            self.named([":relation"]) or self.named([":label"]),
            self.ids(known) if known else named,
            self.named(names.VAGUE_RELATION_NAMES + names.RELATION_LETTERS * has_short_names),
        ):
            if free := [column for column in columns if column not in ends]:
                return free
        return []

    def _relation_ids(self, stem: str) -> list[int]:
        """Beside relation_type, relation_name is only its name."""
        types = self.named([stem + "type"])
        return types + [i for i in self.ids(stem) if not (types and self.words[i].endswith("name"))]

    def nodes(self, expected: bool, taken: Collection[int] = ()) -> Columns:
        """The ids of a node table, with their text. Where one is `expected`, a name will do for an id."""
        ids = self.named((":id", *names.NODE_ID_NAMES), taken)
        keys = [column for column, found in enumerate(self.words) if self.stem(column) != found]
        if not ids and not taken and keys == [0]:  # As in grower_id, name.
            ids = keys
        if not ids and (expected or self.words[0] == "name"):
            ids = self.named((*names.RELATION_ID_NAMES, "name", "label"), taken)
        if not ids:
            return {}
        prefixes = "", "node", "entity", "relation", self.stem(ids[0]).strip(":")
        text = self._text("id", prefixes, [*taken, ids[0]])
        text |= self.first("id.type", [":label"], taken)
        if self.words[ids[0]] in ("name", "label") and text:
            text["id.name"] = ids[0]
        return {"id": ids[0]} | text

    def text_beside(self, role: str, index: int, taken: Collection[int]) -> Columns:
        """ "drug_name" or plain "drug" names "drug_id"."""
        if not (stem := self.stem(index)) or stem.startswith(":"):
            return {}
        return self.first(f"{role}.name", [stem], taken) | self._text(role, [stem], taken)

    def _text(self, role: str, prefixes: Sequence[str], taken: Collection[int]) -> Columns:
        text: Columns = {}
        for kind, usual in names.TEXT_NAMES.items():
            wanted = [prefix + name for name in usual for prefix in prefixes]
            text |= self.first(f"{role}.{kind}", wanted, taken)
        return text
