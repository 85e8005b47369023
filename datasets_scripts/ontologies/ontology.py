"""What the OBO and RDF readers share, so that both forms of an ontology give one graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..fragment import Fragment
from ..triples import number_triples
from .iris import RDF_TYPE

Edge = tuple[str, str, str]

# Reasons for dropping a row.
HEADER = "about the file itself"
OBSOLETE = "about an obsolete term"
PROPERTY = "declares a relation"
SYNONYM = "a synonym"
OTHER_TEXT = "a further name or description, or an empty one"
CROSS_REFERENCE = "a cross-reference or web link"
SUBSET = "a subset, collection or concept scheme"
PROVENANCE = "provenance or an editor's note"
ANNOTATION = "another annotation"
AXIOM = "a logical axiom that is no edge"
NO_ENTITY = "describes something that is no entity"

_BUILT_IN_NAMES = {"is_a": "is a", RDF_TYPE: "instance of"}


class Ontology:
    """A file's rows, by the file's own names for things. They wait here because a later row may make a
    term obsolete, give it better text, or say what its id is.

    Attributes:
        entities, relations: Those that count even without an edge.
        declarations: How many rows only say that a thing exists, or what its id is.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.edges: list[Edge] = []
        self.entities: set[str] = set()
        self.relations: set[str] = set()
        self.obsolete: set[str] = set()
        self.declarations: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        self.text: defaultdict[str, dict[str, tuple[Any, str]]] = defaultdict(dict)

    def offer_text(
        self, thing: str, column: str, text: str, rank: tuple[Any, ...] = (), distance: int = 0
    ) -> None:
        """The nearest language wins, then the lowest rank, then the alphabet. Row order has no say."""
        offer, best = ((distance, *rank), text.strip()), self.text[column].get(thing)
        if best or not offer[1]:
            self.dropped[OTHER_TEXT] += 1
        if offer[1]:
            self.text[column][thing] = min(offer, best or offer)

    def note_imports(self, imports: list[str]) -> None:
        if imports:
            self.notes.append(
                f"{self.path.name} has imports ({len(imports):,}), such as {min(imports)}, which are never "
                "fetched. To include one, download it and add it as a source."
            )

    def to_fragment(self, id_of: Callable[[str], str], default_types: dict[str, str]) -> Fragment:
        """`default_types` are for the entities that have no type in a row of their own."""
        obsolete = set(map(id_of, self.obsolete - self.relations))
        fragment = Fragment(self.path, obsolete=obsolete, dropped=self.dropped.copy(), notes=self.notes)
        entity_ids, relation_ids, arrays = number_triples(
            {"all": self._live_edges(id_of, fragment)}, set(map(id_of, self.entities)) - obsolete
        )
        fragment.entity_ids, fragment.relation_ids, fragment.triples = entity_ids, relation_ids, arrays["all"]
        entities, relations = set(entity_ids), {*relation_ids, *map(id_of, self.relations)}

        entity_text: defaultdict[str, dict[str, str]] = defaultdict(dict)
        relation_text: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for id_ in _BUILT_IN_NAMES.keys() & relation_ids:
            relation_text["name"][id_] = _BUILT_IN_NAMES[id_]
        for column, offers in self.text.items():
            for thing, ((distance, *_), text) in sorted(offers.items(), key=lambda offer: offer[1]):
                id_ = id_of(thing)
                if id_ in entities or (id_ in relations and column != "type"):
                    by_id = (entity_text if id_ in entities else relation_text)[column]
                    fragment.dropped[OTHER_TEXT] += id_ in by_id
                    fragment.text_rows += id_ not in by_id
                    by_id.setdefault(id_, text)
                    fragment.language_distances.setdefault((column, id_), distance)
                else:
                    fragment.dropped[_why_unused(id_, obsolete, relations)] += 1
        for thing, rows in self.declarations.items():
            if (id_ := id_of(thing)) in entities:
                fragment.text_rows += rows
            else:
                fragment.dropped[_why_unused(id_, obsolete, relations)] += rows
        for thing, type_ in default_types.items():
            if (id_ := id_of(thing)) in entities:
                entity_text["type"].setdefault(id_, type_)
        fragment.entity_text, fragment.relation_text = dict(entity_text), dict(relation_text)
        fragment.dropped = +fragment.dropped
        return fragment

    def _live_edges(self, id_of: Callable[[str], str], fragment: Fragment) -> Iterator[Edge]:
        for head, relation, tail in self.edges:
            head, tail = id_of(head), id_of(tail)
            if head in fragment.obsolete or tail in fragment.obsolete:
                fragment.dropped[OBSOLETE] += 1
            else:
                yield head, id_of(relation), tail


def _why_unused(id_: str, obsolete: set[str], relations: set[str]) -> str:
    return OBSOLETE if id_ in obsolete else PROPERTY if id_ in relations else NO_ENTITY
