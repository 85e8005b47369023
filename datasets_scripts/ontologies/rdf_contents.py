"""One pass over an RDF file: literals are sorted out at once, and links kept until all is known."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from pyoxigraph import Literal

from ..errors import GraphError
from . import rdf_vocabulary as words
from . import reasons
from .iris import RDF_TYPE, obo_iri
from .ontology import ENGLISH, FOREIGN, PREFERRED, UNTAGGED, Edge, Ontology, Text
from .rdf_axioms import LEAST_COUNTS, PARTS, Expressions, is_blank
from .rdf_syntax import Statement
from .release import DATE_PREDICATES, VERSION_IRI, VERSION_PREDICATES

_RELEASE_PREDICATES = {*VERSION_PREDICATES, *DATE_PREDICATES}


class Contents:
    """What a file says, before it is known which of its nodes are entities.

    Attributes:
        links: The statements between two nodes.
        roles: Why a node is no entity, for those that the file's bookkeeping shows to be none.
        stated_ids: What oboInOwl:id and oboInOwl:shorthand call a node.
        versions: The statements that give anything a version or a date.
        blank_ids: Ids for the things that have a name but no IRI.
    """

    def __init__(self, path: Path, statements: Iterable[Statement], language: str) -> None:
        self.ontology = Ontology(path)
        self.language = language
        self.links: list[Edge] = []
        self.members: defaultdict[str, set[str]] = defaultdict(set)  # Of the built-in classes only.
        self.roles: dict[str, str] = {"": reasons.HEADER}  # <> is the file.
        self.stated_ids: defaultdict[str, set[str]] = defaultdict(set)
        self.default_namespaces: set[str] = set()
        self.versions: list[Edge] = []
        self.expressions = Expressions()
        self._held_text: defaultdict[str, list[Literal]] = defaultdict(list)
        self._values: Counter[tuple[str, str]] = Counter()
        self._blank_values: list[tuple[str, str, str]] = []

        predicates = set()
        for head, relation, tail in statements:
            predicates.add(relation)
            if role := words.SUBJECT_ROLES.get(relation):
                self._set_role(head, role)
            if isinstance(tail, str):
                self._add_link(head, relation, tail)
            elif tail is None:
                self.ontology.dropped[reasons.REIFICATION] += 1
            else:
                self._add_literal(head, relation, tail)
        if not predicates:
            raise GraphError(f"{path} is empty: it has no statements.")
        for relation in predicates:
            self._set_role(relation, reasons.PROPERTY)
        for type_ in (*words.CLASS_TYPES, words.CONCEPT):  # A class may double as a SHACL shape.
            for node in self.members[type_]:
                if self.roles.get(node) == reasons.NO_ENTITY:
                    del self.roles[node]
        self._resolve_held_text()
        self.blank_ids = self._identify_blanks()

    def why_no_entity(self, node: str) -> str | None:
        if node in self.roles:
            return self.roles[node]
        if is_blank(node) and node not in self.blank_ids:
            return reasons.BLANK
        if words.is_built_in(node):
            return reasons.BUILT_IN
        return reasons.REIFICATION if words.WIKIDATA_BOOKKEEPING.match(node) else None

    def drop_values(self) -> None:
        """Count the literals that are no text, once the roles of their subjects are final."""
        for (subject, reason), rows in self._values.items():
            self.ontology.dropped[self.why_no_entity(subject) or reason] += rows

    def _set_role(self, node: str, role: str) -> None:
        """Of several roles, a property's wins, and then the alphabet. Row order has no say."""
        if (old := self.roles.setdefault(node, role)) != role:
            self.roles[node] = reasons.PROPERTY if reasons.PROPERTY in (old, role) else min(old, role)

    def _add_link(self, head: str, relation: str, tail: str) -> None:
        self.links.append((head, relation, tail))
        if relation == RDF_TYPE:
            if words.is_built_in(tail):
                self.members[tail].add(head)
            if role := words.why_no_entity(tail):
                self._set_role(head, role)
        elif relation == VERSION_IRI:
            self.versions.append((head, relation, tail))
        elif relation in PARTS:
            self.expressions.add(head, relation, tail)
        if role := words.OBJECT_ROLES.get(relation):
            self._set_role(tail, role)

    def _add_literal(self, subject: str, predicate: str, literal: Literal) -> None:
        if subject not in self.roles and is_blank(subject):
            self._blank_values.append((subject, predicate, literal.value))
        if role := words.text_role(predicate):
            column, rank = role
            self.ontology.offer_text(subject, column, self._text(literal, rank))
            return
        value, reason = literal.value.strip(), words.why_no_edge(predicate) or reasons.VALUE
        if predicate in words.ID_PREDICATES and value:
            self.stated_ids[subject].add(value)
            self.ontology.declarations[subject] += 1
            return
        if predicate in words.TEXT_HOLDERS:
            self._held_text[subject].append(literal)
        elif predicate in _RELEASE_PREDICATES:
            self.versions.append((subject, predicate, value))
        elif predicate == words.FORMER_ID:
            self.ontology.former_ids.append((obo_iri(value) or value, subject))
        elif predicate in words.DEFAULT_NAMESPACE:
            self.default_namespaces.add(value)
        elif predicate in LEAST_COUNTS and value.strip("+0"):
            self.expressions.at_least_one.add(subject)
        elif words.marks_obsolete(predicate) and value.lower() in ("true", "1"):
            self.ontology.obsolete.add(subject)
            reason = reasons.OBSOLETE
        self._values[subject, reason] += 1

    def _text(self, literal: Literal, rank: int) -> Text:
        distance, tag_rank = _language_rank(literal.language or "", self.language)
        return Text(distance, (rank, tag_rank), literal.value.strip())

    def _resolve_held_text(self) -> None:
        """SKOS-XL puts a label on a node of its own, and some thesauri do so with definitions."""
        links = []
        for link in self.links:
            head, relation, tail = link
            literals = self._held_text.get(tail) if relation in words.TEXT_PREDICATES else None
            if literals and (role := words.text_role(relation)):
                self._set_role(tail, reasons.NO_ENTITY)
                column, rank = role
                self.ontology.offer_text(head, column, min(self._text(text, rank) for text in literals))
            else:
                links.append(link)
        self.links = links

    def _identify_blanks(self) -> dict[str, str]:
        """A parser makes up the labels of blank nodes. So the id is the name and a digest of all it says.

        A publisher that JSON-LD repeats in each book is then one entity, and two John Smiths are two.
        """
        names, classes = self.ontology.text["name"], self.members[words.OWL + "Class"]
        facts: dict[str, set[tuple[str, str]]] = {
            node: set() for node in names if is_blank(node) and node not in self.roles and node not in classes
        }
        for node, predicate, value in (*self.links, *self._blank_values) if facts else ():
            if node in facts:
                if is_blank(value):
                    value = names[value].value if value in names else ""
                facts[node].add((predicate, value))
        digests = {node: sha256(repr(sorted(said)).encode()).hexdigest() for node, said in facts.items()}
        return {node: f"_:{names[node].value}#{digest[:8]}" for node, digest in digests.items()}


@lru_cache(4096)
def _language_rank(tag: str, wanted: str) -> tuple[int, tuple[bool, bool, str]]:
    """How far a language is from the wanted one, and its rank among those as far: the very tag is first."""
    tag, wanted = (text.lower().replace("_", "-") for text in (tag, wanted))
    language, wanted_language = tag.partition("-")[0], wanted.partition("-")[0]
    rank = (tag != wanted, not tag, tag)
    if (language or "en") == wanted_language:  # Untagged text is mostly English.
        return PREFERRED, rank
    return {"": UNTAGGED, "mul": UNTAGGED, "en": ENGLISH}.get(language, FOREIGN), rank
