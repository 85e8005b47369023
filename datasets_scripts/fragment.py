"""What a file, or one part of a file, adds to a graph."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from .arrays import Ids, Strings, strings
from .errors import place
from .source_form import EdgeTable, OwlForm, Release
from .triples import Triples, no_triples

SPACE_MARK = "\0"  # Stands between a Neo4j id space and an id, until all files are read. No label holds it.


class ColumnIds(NamedTuple):
    """The distinct ids in one column of a table."""

    ids: Strings
    names: Mapping[str, str]  # In a node table without names, the types stand in.
    kind: str  # "grower" for grower_id


@dataclass
class Fragment:
    """Each row of the file is one of `triples`, or counts in `text_rows`, `repeated_rows` or `dropped`."""

    path: Path
    entity_ids: Ids = ()  # An id may be listed twice, and need not have an edge.
    relation_ids: Ids = ()
    triples: Triples = field(default_factory=no_triples)  # Positions in those, with duplicates still in.
    entity_text: dict[str, dict[str, Any]] = field(default_factory=dict)  # column -> id -> text
    relation_text: dict[str, dict[str, Any]] = field(default_factory=dict)
    obsolete: set[str] = field(default_factory=set)  # They leave the graph, whichever file has their edges.
    text_rows: int = 0  # Kept for an entity or its text.
    repeated_rows: int = 0  # They repeat an id of a node table.
    dropped: Counter[str] = field(default_factory=Counter)  # By reason.
    notes: list[str] = field(default_factory=list)
    sheet: str = ""
    split: str = ""  # Where the source gives one.
    why_false: str = ""  # Says that the triples are not true.
    id_columns: list[ColumnIds] = field(default_factory=list)
    conflicts: dict[str, set[str]] = field(default_factory=dict)  # column -> the ids with two texts there
    release: Release = field(default_factory=Release)
    owl_forms: dict[str, OwlForm] = field(default_factory=dict)  # By relation.
    edge_table: EdgeTable | None = None
    is_ontology: bool = False
    is_suggested: bool = False  # Its triples are guesses of `iht suggest`, with nobody's decision.
    is_dictionary: bool = False  # It names numbers, which the triples may or may not use.
    only_text: bool = False  # It describes the graph's entities, and adds none.
    is_extra: bool = False  # It lies beside a benchmark's files, and has no known part in it.

    @property
    def where(self) -> str:
        return place(self.path, self.sheet)

    @property
    def is_node_table(self) -> bool:
        return len(self.id_columns) == 1 and not self.is_dictionary

    def dropped_note(self, count: int, reason: str) -> str:
        return f"Dropped {count:,} of the rows of {self.path.name}: {reason}."

    def ids(self, kind: str) -> Strings:
        """`kind` is "entity" or "relation", here and below."""
        return strings(self.entity_ids if kind == "entity" else self.relation_ids)

    def text(self, kind: str) -> dict[str, dict[str, Any]]:
        return self.entity_text if kind == "entity" else self.relation_text

    def rename(self, kind: str, new_ids: Mapping[str, str]) -> None:
        if not new_ids:
            return
        old, new = strings(list(new_ids)), strings(list(new_ids.values()))

        def renamed(ids: Strings) -> Strings:
            return pc.coalesce(new.take(pc.index_in(ids, old)), ids)

        setattr(self, f"{kind}_ids", renamed(self.ids(kind)))
        for column, by_id in self.text(kind).items():
            self.text(kind)[column] = {new_ids.get(id_, id_): text for id_, text in by_id.items()}
        if kind == "entity":
            self.obsolete = {new_ids.get(id_, id_) for id_ in self.obsolete}
            self.id_columns = [column._replace(ids=renamed(column.ids)) for column in self.id_columns]

    def without_edges(self, reason: str) -> "Fragment":
        """With its edges counted as dropped, and the entities that only they brought gone."""
        if not len(self.triples):
            return self
        dropped = self.dropped + Counter({reason: len(self.triples)})
        return Fragment(self.path, obsolete=self.obsolete, dropped=dropped, notes=self.notes)
