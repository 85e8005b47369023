"""RDF and OWL files: which statements are edges, and which nodes entities."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ..source_form import Release
from . import rdf_vocabulary as words
from . import reasons
from .iris import OBO, RDF_TYPE, SUBCLASS_OF, local_name, obo_id
from .ontology import FOREIGN, Edge, Ontology, Text
from .rdf_axioms import INTERSECTION_OF, is_blank
from .rdf_contents import Contents
from .rdf_syntax import Statement
from .release import MODIFIED, rdf_release

_EQUIVALENT_CLASS, _IMPORTS = words.OWL + "equivalentClass", words.OWL + "imports"
_WIKIDATA_ENTITY, _WIKIDATA_CLAIM = words.WIKIDATA + "entity/", words.WIKIDATA + "prop/direct/"
_CITING_ROLES = (reasons.HEADER, reasons.SUBSET, reasons.PROVENANCE, reasons.PROPERTY, reasons.REIFICATION)


def read_rdf(
    path: Path, statements: Iterable[Statement], language: str, abbreviates_restrictions: bool = False
) -> Ontology:
    """A row is a statement. `language` is the tag of the text to prefer.

    With `abbreviates_restrictions`, a plain link from a class stands for a restriction, as in OBO Graphs.
    """
    return _Reader(Contents(path, statements, language), abbreviates_restrictions).read()


class _Reader:
    def __init__(self, contents: Contents, abbreviates_restrictions: bool) -> None:
        self.abbreviates_restrictions = abbreviates_restrictions
        self.contents, self.ontology = contents, contents.ontology
        members = contents.members
        self.concepts = members[words.CONCEPT]
        self.terms = {head for head, relation, _ in contents.links if relation == SUBCLASS_OF}
        self.terms.update(self.concepts, contents.stated_ids, *(members[kind] for kind in words.CLASS_TYPES))
        self.annotations = members[words.OWL + "AnnotationProperty"] - words.SEMANTIC_RELATIONS
        # The ontology obo/zoo.owl writes its OBO file's word "near" as obo/zoo#near or obo/zoo.owl#near.
        own = [iri for iri in members[words.OWL + "Ontology"] if iri.startswith(OBO)]
        self.own_prefixes = tuple(f"{start}#" for iri in own for start in (iri, re.sub(r"\.\w+$", "", iri)))
        self.cited: set[str] = set()  # What bookkeeping points at, such as a curator.
        self.restricted: set[str] = set()  # The relations of the edges that restrictions gave.
        self._mark_wiki_pages()
        self.why_no_entity = cache(contents.why_no_entity)  # The roles are final by now.

    def read(self) -> Ontology:
        contents, ontology = self.contents, self.ontology
        for link in contents.links:
            self._add_link(link)
        contents.drop_values()
        self._choose_entities()
        self._choose_relations()
        self._choose_owl_forms()
        ontology.release = self._release()
        ontology.imports = [tail for _, relation, tail in contents.links if relation == _IMPORTS]
        if len(contents.default_namespaces) == 1:
            ontology.default_types = dict.fromkeys(contents.stated_ids, contents.default_namespaces.pop())
        ontology.rename(self._graph_id, lambda iri: iri)
        return ontology

    def _mark_wiki_pages(self) -> None:
        items = self.contents.members[words.WIKIBASE + "Item"]
        for head, relation, tail in self.contents.links:
            is_article = relation == words.PRIMARY_TOPIC and ".wikipedia.org/" in head
            if is_article or (relation in words.ABOUT and tail in items):
                self.contents.roles[head] = reasons.CROSS_REFERENCE

    def _add_link(self, link: Edge) -> None:
        head, relation, tail = link
        ontology, is_expression = self.ontology, self.contents.expressions.is_expression
        if relation == _EQUIVALENT_CLASS and is_expression(head):
            head, tail = tail, head
        if relation in (RDF_TYPE, SUBCLASS_OF) and tail in words.OBSOLETE_CLASSES:
            ontology.obsolete.add(head)
        if reason := self.why_no_entity(head):
            ontology.dropped[reason] += 1
            if reason in _CITING_ROLES and not words.is_built_in(relation):
                self.cited.add(tail)
        elif relation in (SUBCLASS_OF, RDF_TYPE, _EQUIVALENT_CLASS, INTERSECTION_OF) and is_expression(tail):
            self._add_implied_edges(head, RDF_TYPE if relation == RDF_TYPE else SUBCLASS_OF, tail)
        elif relation == RDF_TYPE and words.is_built_in(tail):
            ontology.declarations[head] += 1
        elif relation == RDF_TYPE and head in self.concepts and tail not in self.terms:
            # A kind of concept that the file does not declare, such as Facet, is part of its format.
            ontology.offer_text(head, "type", Text(FOREIGN, (), local_name(tail)))
            self.cited.add(tail)
        elif reason := self._why_bookkeeping(head, relation, tail):
            ontology.dropped[reason] += 1
            if reason != reasons.AXIOM:
                self.cited.add(tail)
        elif reason := self.why_no_entity(tail):
            ontology.dropped[reason] += 1
        else:
            ontology.edges.append(link)

    def _why_bookkeeping(self, head: str, relation: str, tail: str) -> str | None:
        if reason := words.why_no_edge(relation):
            return reason
        if relation in words.AUTHORSHIP and tail not in self.terms:
            is_note = bool(self.concepts) and is_blank(head)  # Thesaurus editors leave such notes behind.
            if is_note or head in self.terms or head.startswith(words.SCHEMA):
                return reasons.PROVENANCE
        if relation in self.annotations and head in self.terms and not {head, tail} <= self.concepts:
            return reasons.ANNOTATION
        if relation.startswith(words.WIKIDATA) and not tail.startswith(_WIKIDATA_ENTITY):
            return reasons.CROSS_REFERENCE
        return None

    def _add_implied_edges(self, head: str, kind_of: str, expression: str) -> None:
        contents, ontology = self.contents, self.ontology
        edges = [
            (head, relation, tail)
            for relation, tail in contents.expressions.implied_links(expression, kind_of)
            if not (self.why_no_entity(tail) or contents.expressions.is_expression(relation))
        ]
        ontology.edges += edges
        self.restricted.update(relation for _, relation, _ in edges)
        if edges:
            # An intersection's further edges stand for rows of its list.
            ontology.dropped[reasons.BLANK] -= len(edges) - 1
        else:
            ontology.dropped[reasons.AXIOM] += 1

    def _choose_entities(self) -> None:
        contents, ontology = self.contents, self.ontology
        only_cited = self.cited - self.terms
        for head, relation, tail in ontology.edges if only_cited else ():
            only_cited.discard(tail)
            if relation != RDF_TYPE and not is_blank(head):
                only_cited.discard(head)
        edges = [edge for edge in ontology.edges if edge[0] not in only_cited]
        ontology.dropped[reasons.NO_ENTITY] += len(ontology.edges) - len(edges)
        ontology.edges = edges
        # OWL tools declare every OBO term that an axiom mentions, where the OBO file has no frame for it.
        declared = {node for node in ontology.declarations if not node.startswith(OBO)}
        described = declared.union(contents.stated_ids, *ontology.text.values())
        described.update(node for node, _ in ontology.synonyms)
        described -= only_cited.union(contents.blank_ids)  # A thing without an IRI needs an edge.
        ontology.entities = {node for node in described if not self.why_no_entity(node)}
        ontology.obsolete = {node for node in ontology.obsolete if not self.why_no_entity(node)}

    def _choose_relations(self) -> None:
        ontology = self.ontology
        properties = {node for node, role in self.contents.roles.items() if role == reasons.PROPERTY}
        ontology.relations = properties - self.annotations
        # Wikidata describes a relation under another IRI than the one that its edges use.
        for offers in ontology.text.values():
            for node in [node for node in offers if node.startswith(_WIKIDATA_ENTITY + "P")]:
                if (claim := _WIKIDATA_CLAIM + local_name(node)) not in offers:
                    offers[claim] = offers.pop(node)
                    ontology.relations.add(claim)

    def _choose_owl_forms(self) -> None:
        from_classes = {relation for head, relation, _ in self.ontology.edges if head in self.terms}
        restricted = self.restricted | from_classes if self.abbreviates_restrictions else self.restricted
        for relation in self.contents.members[words.OWL + "ObjectProperty"] - from_classes:
            self.ontology.owl_forms[relation] = "assertion"
        for relation in restricted - {SUBCLASS_OF, RDF_TYPE}:
            self.ontology.owl_forms[relation] = "restriction"

    def _release(self) -> Release:
        """Only the header or a concept scheme speaks for the whole file."""
        contents, values = self.contents, defaultdict(list)
        schemes = contents.members[words.SKOS + "ConceptScheme"]
        for subject, predicate, value in contents.versions:
            if contents.roles.get(subject) == reasons.HEADER or subject in schemes:
                values[predicate].append(value)
        # Editors leave a scheme's date alone when they change a concept, so it may be years behind.
        if MODIFIED in values:
            dated = (row for row in contents.versions if row[1] == MODIFIED)
            values[MODIFIED] += [date for subject, _, date in dated if subject in self.concepts]
        return rdf_release(values)

    def _graph_id(self, iri: str) -> str:
        """The id that the same thing has in the ontology's OBO file, or else its IRI."""
        if iri in self.contents.blank_ids:
            return self.contents.blank_ids[iri]
        for stated in sorted(self.contents.stated_ids.get(iri, ())):
            if ":" not in stated and iri in self.ontology.relations:
                return stated
            # An id that disagrees with the IRI is a slip, and would merge two terms.
            if iri in (OBO + stated.replace(":", "_", 1), OBO + stated.replace(":", "#_", 1)):
                return obo_id(iri) if iri in self.ontology.relations and obo_id(iri) != iri else stated
        return (iri.partition("#")[2] or iri) if iri.startswith(self.own_prefixes) else obo_id(iri)
