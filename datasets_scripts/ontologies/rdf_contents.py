"""One pass over an RDF file: literals are sorted out at once, and links kept until all is known."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from sys import intern
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from ..errors import GraphError, excerpt
from . import ontology as reasons
from . import rdf_vocabulary as words
from .iris import RDF_TYPE
from .ontology import Edge, Ontology
from .rdf_axioms import LEAST_COUNTS, PARTS, Expressions, is_blank
from .rdf_syntax import read_statements

_RUNAWAY_IRI = re.compile("[<\n\r\0]")


class Contents:
    """Nodes are IRIs, or "_:" and a blank node's label.

    Attributes:
        links: The statements between two nodes.
        roles: Why a node is no entity, for those that the file's bookkeeping shows to be none.
        stated_ids: What oboInOwl:id and oboInOwl:shorthand call a node.
    """

    def __init__(self, path: Path, language: str) -> None:
        self.ontology = Ontology(path)
        self.language = _tidy(language)
        self.links: list[Edge] = []
        self.members: defaultdict[str, set[str]] = defaultdict(set)  # Of the built-in classes only.
        self.roles: dict[str, str] = {"": reasons.HEADER}  # <> is the file.
        self.stated_ids: defaultdict[str, set[str]] = defaultdict(set)
        self.default_namespaces: set[str] = set()
        self.expressions = Expressions()
        self._held_text: defaultdict[str, list[Literal]] = defaultdict(list)
        self._values: Counter[tuple[str, str]] = Counter()

        predicates = set()
        for subject, predicate, object_, _ in read_statements(path):
            head, relation = self._node(subject), self._node(predicate)
            predicates.add(relation)
            if role := words.SUBJECT_ROLES.get(relation):
                self._set_role(head, role)
            if isinstance(object_, Literal):
                self._add_literal(head, relation, object_)
            elif isinstance(object_, NamedNode | BlankNode):
                self._add_link(head, relation, self._node(object_))
            else:
                self.ontology.dropped[words.REIFICATION] += 1
        if not predicates:
            raise GraphError(f"{path} is empty: it has no statements.")
        for relation in predicates:
            self._set_role(relation, reasons.PROPERTY)
        for type_ in (*words.CLASS_TYPES, words.CONCEPT):  # A class may double as a SHACL shape.
            for node in self.members[type_]:
                if self.roles.get(node) == reasons.NO_ENTITY:
                    del self.roles[node]
        self._resolve_held_text()

    def why_no_entity(self, node: str) -> str | None:
        if node in self.roles:
            return self.roles[node]
        if is_blank(node):
            return words.BLANK
        if words.is_built_in(node):
            return "about a built-in class, such as owl:Thing"
        return words.REIFICATION if words.is_wikidata_bookkeeping(node) else None

    def drop_values(self) -> None:
        """Count the literals that are no text, once the roles of their subjects are final."""
        for (subject, reason), rows in self._values.items():
            self.ontology.dropped[self.why_no_entity(subject) or reason] += rows

    def _node(self, term: Any) -> str:
        if isinstance(term, BlankNode):
            return intern(f"_:{term.value}")
        if _RUNAWAY_IRI.search(iri := term.value):
            raise GraphError(
                f"{self.ontology.path} has the IRI {excerpt(iri)}, which is not closed or not valid."
            )
        return intern(iri)

    def _set_role(self, node: str, role: str) -> None:
        self.roles[node] = min(role, self.roles.get(node, role), key=lambda r: (r != reasons.PROPERTY, r))

    def _add_link(self, head: str, relation: str, tail: str) -> None:
        self.links.append((head, relation, tail))
        if relation == RDF_TYPE:
            if words.is_built_in(tail):
                self.members[tail].add(head)
            if role := words.why_no_entity(tail):
                self._set_role(head, role)
        elif relation in PARTS:
            self.expressions.add(head, relation, tail)
        if role := words.OBJECT_ROLES.get(relation):
            self._set_role(tail, role)

    def _add_literal(self, subject: str, predicate: str, literal: Literal) -> None:
        if role := words.text_role(predicate):
            self._offer_text(subject, role, literal)
            return
        value, reason = literal.value.strip(), words.why_no_edge(predicate) or words.VALUE
        if predicate in words.ID_PREDICATES and value:
            self.stated_ids[subject].add(value)
            self.ontology.declarations[subject] += 1
            return
        if predicate in words.TEXT_HOLDERS:
            self._held_text[subject].append(literal)
        elif predicate in words.DEFAULT_NAMESPACE:
            self.default_namespaces.add(value)
        elif predicate in LEAST_COUNTS and value.strip("+0"):
            self.expressions.at_least_one.add(subject)
        elif words.marks_obsolete(predicate) and value.lower() in ("true", "1"):
            self.ontology.obsolete.add(subject)
            reason = reasons.OBSOLETE
        self._values[subject, reason] += 1

    def _offer_text(self, subject: str, role: tuple[str, int], literal: Literal) -> None:
        column, rank = role
        tag = _tidy(literal.language or "")
        distance = self._distance(literal)
        self.ontology.offer_text(
            subject, column, literal.value, (rank, tag != self.language, not tag, tag), distance
        )

    def _resolve_held_text(self) -> None:
        """SKOS-XL puts a label on a node of its own, and some thesauri do so with definitions."""
        links = []
        for link in self.links:
            head, relation, tail = link
            literals = self._held_text.get(tail) if relation in words.TEXT_PREDICATES else None
            if literals and (role := words.text_role(relation)):
                self._set_role(tail, reasons.NO_ENTITY)
                self._offer_text(
                    head, role, min(literals, key=lambda text: (self._distance(text), str(text)))
                )
            else:
                links.append(link)
        self.links = links

    def _distance(self, literal: Literal) -> int:
        return _language_distance(_tidy(literal.language or ""), self.language)


def _tidy(tag: str) -> str:
    return tag.lower().replace("_", "-")


def _language_distance(tag: str, wanted: str) -> int:
    """0 for the wanted language, 1 for no language, 2 for English, 3 for the rest."""
    language, wanted = tag.partition("-")[0], wanted.partition("-")[0]
    if language == wanted or (not language and wanted == "en"):  # Untagged text is mostly English.
        return 0
    return 1 if language in ("", "mul") else 2 if language == "en" else 3
