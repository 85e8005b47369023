"""What every reader fills in, so that all forms of an ontology give one graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..fragment import Fragment
from ..source_form import OwlForm, Release
from ..triples import number_triples
from . import reasons
from .iris import RDF_TYPE

Edge = tuple[str, str, str]
# How far a text is from the language that the user prefers.
PREFERRED, UNTAGGED, ENGLISH, FOREIGN = range(4)
_BUILT_IN_NAMES = {"is_a": "is a", RDF_TYPE: "instance of"}


class Text(NamedTuple):
    """The least is the best: by language, by the property's rank, then by alphabet. Row order has no say."""

    distance: int
    rank: tuple[Any, ...]
    value: str


BestText = Mapping[str, Mapping[str, Text]]  # column -> thing -> text


class Ontology:
    """A file's rows. They wait here, as a later row may make a term obsolete or say what its id is.

    Attributes:
        entities, relations: Those that count even without an edge.
        declarations: How many rows only say that a thing exists, or what its id is.
        former_ids: (id that was merged into a term, that term), from alt_id.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.edges: list[Edge] = []
        self.entities: set[str] = set()
        self.relations: set[str] = set()
        self.obsolete: set[str] = set()
        self.declarations: Counter[str] = Counter()
        self.former_ids: list[tuple[str, str]] = []
        self.text: defaultdict[str, dict[str, Text]] = defaultdict(dict)
        self.synonyms: list[tuple[str, Text]] = []
        self.default_types: dict[str, str] = {}
        self.relation_iris: dict[str, str] = {}
        self.owl_forms: dict[str, OwlForm] = {}
        self.release = Release()
        self.imports: list[str] = []
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []

    def offer_text(self, thing: str, column: str, text: Text) -> None:
        """Keep the best text of each column. A name that loses becomes a synonym."""
        if not text.value or (column == "synonyms" and _is_foreign(text, self.text["name"].get(thing))):
            self.dropped[reasons.OTHER_TEXT] += 1
        elif column == "synonyms":
            self.synonyms.append((thing, text))
        elif (rival := self.text[column].get(thing)) is None:
            self.text[column][thing] = text
        else:
            self.text[column][thing], loser = sorted((text, rival))
            if column == "name":
                self.offer_text(thing, "synonyms", loser)
            else:
                self.dropped[reasons.OTHER_TEXT] += 1

    def rename(self, graph_id: Callable[[str], str], iri_of: Callable[[str], str]) -> None:
        """Go from what the file calls things to their ids in the graph. Both functions take the former."""
        id_of = cache(graph_id)
        for relation in sorted({relation for _, relation, _ in self.edges}):
            if iri := iri_of(relation):
                self.relation_iris.setdefault(id_of(relation), iri)
        self.edges = [(id_of(head), id_of(relation), id_of(tail)) for head, relation, tail in self.edges]
        self.owl_forms = dict(sorted((id_of(relation), form) for relation, form in self.owl_forms.items()))
        self.obsolete = set(map(id_of, self.obsolete - self.relations))
        self.entities = set(map(id_of, self.entities)) - self.obsolete
        self.relations = set(map(id_of, self.relations))
        self.declarations = Counter(map(id_of, self.declarations.elements()))
        self.former_ids = [(id_of(former), id_of(term)) for former, term in self.former_ids]
        self.default_types = {id_of(thing): type_ for thing, type_ in self.default_types.items()}
        self.synonyms = [(id_of(thing), text) for thing, text in self.synonyms]
        old_text, self.text = self.text, defaultdict(dict)
        for column, by_thing in old_text.items():
            for thing, text in by_thing.items():
                self.offer_text(id_of(thing), column, text)

    def to_fragment(self, merged_into: Mapping[str, str], nearest: BestText) -> Fragment:
        """Both arguments cover all the files of the graph: former ids, and text in the nearest language."""
        entity_ids, relation_ids, arrays = number_triples({"all": self._live(merged_into)}, self.entities)
        self.entities.update(entity_ids)
        self.relations.update(relation_ids)
        entity_text: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        relation_text: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        rows = sum(count for id_, count in self.declarations.items() if self._is_entity_or_drop(id_, count))
        for column, by_id in self.text.items():
            for id_, text in by_id.items():
                if text.distance > nearest[column][id_].distance:
                    self.dropped[reasons.OTHER_TEXT] += 1
                elif (id_ in self.relations and column != "type") or self._is_entity_or_drop(id_):
                    (entity_text if id_ in self.entities else relation_text)[column][id_] = text.value
                    rows += 1
        if synonyms := self._synonyms_by_id(nearest["name"]):
            entity_text["synonyms"] = synonyms
            rows += sum(map(len, synonyms.values()))
        for id_ in self.default_types.keys() & self.entities:
            entity_text["type"].setdefault(id_, self.default_types[id_])
        for id_ in _BUILT_IN_NAMES.keys() & relation_ids:
            relation_text["name"][id_] = _BUILT_IN_NAMES[id_]
        for id_ in self.relation_iris.keys() & relation_ids:
            relation_text["iri"][id_] = self.relation_iris[id_]
        fragment = Fragment(self.path, entity_ids, relation_ids, arrays["all"], obsolete=self.obsolete)
        fragment.entity_text, fragment.relation_text = dict(entity_text), dict(relation_text)
        fragment.text_rows, fragment.dropped, fragment.notes = rows, +self.dropped, self.notes
        fragment.release = self.release
        fragment.owl_forms = {id_: self.owl_forms[id_] for id_ in self.owl_forms.keys() & relation_ids}
        return fragment

    def _live(self, merged_into: Mapping[str, str]) -> Iterator[Edge]:
        for head, relation, tail in self.edges:
            tail = merged_into.get(tail, tail)
            if head in self.obsolete or tail in self.obsolete:
                self.dropped[reasons.OBSOLETE] += 1
            else:
                yield merged_into.get(head, head), relation, tail

    def _synonyms_by_id(self, names: Mapping[str, Text]) -> dict[str, list[str]]:
        kept: defaultdict[str, set[str]] = defaultdict(set)
        for id_, text in self.synonyms:
            if not self._is_entity_or_drop(id_):
                continue
            name = names.get(id_)
            if _is_foreign(text, name) or text.value in kept[id_] or (name and text.value == name.value):
                self.dropped[reasons.OTHER_TEXT] += 1
            else:
                kept[id_].add(text.value)
        return {id_: sorted(values) for id_, values in kept.items() if values}

    def _is_entity_or_drop(self, id_: str, rows: int = 1) -> bool:
        """If it is none, the rows that describe it are counted as dropped."""
        if id_ in self.entities:
            return True
        reason = reasons.PROPERTY if id_ in self.relations else reasons.NO_ENTITY
        self.dropped[reasons.OBSOLETE if id_ in self.obsolete else reason] += rows
        return False


def _is_foreign(synonym: Text, name: Text | None) -> bool:
    """A word of another language would find the wrong entity: "Gift" is German for poison."""
    return name is not None and synonym.distance > max(name.distance, UNTAGGED)
