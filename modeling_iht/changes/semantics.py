"""What a link means in RDF and OWL: the IRIs of its parts, and which kind of statement it is."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, Self
from urllib.parse import quote

import numpy as np
from pyoxigraph import NamedNode

from datasets_scripts import KnowledgeGraph
from datasets_scripts.ontologies.iris import OBO, OWN_IDS, RDF_TYPE, SUBCLASS_OF, obo_iri
from datasets_scripts.ontologies.rdf_vocabulary import SCHEMA, is_built_in
from datasets_scripts.source_form import OwlForm
from datasets_scripts.sources.decisions import NEW_PREFIX

from ..models.model_graph import ModelGraph
from ..models.strings import Strings

ABSOLUTE_IRI = re.compile(r"https?://|urn:", re.IGNORECASE)
PREFIXED_ID = re.compile(r"([A-Za-z]\w*):([\w.-]+)")


class Link(NamedTuple):
    head: str
    relation: str
    tail: str


class Form(Enum):
    SUBCLASS = auto()  # leaf subClassOf organ
    SOME = auto()  # leaf subClassOf (part_of some shoot)
    VALUE = auto()  # Parisian subClassOf (lives_in value Paris), where the tail is an individual
    INSTANCE = auto()  # Paris type city
    ASSERTION = auto()  # Paris part_of France, by an object property
    PLAIN = auto()  # any other triple, such as skos:broader


OF_A_CLASS = (Form.SUBCLASS, Form.SOME, Form.VALUE)


@dataclass(frozen=True)
class Semantics:
    """All is by id. `classes` stand in the hierarchy or have instances, and `instances` have a class."""

    ids_are_iris: bool
    relation_iris: Mapping[str, str] = field(default_factory=dict)
    owl_forms: Mapping[str, OwlForm] = field(default_factory=dict)
    classes: frozenset[str] = frozenset()
    instances: frozenset[str] = frozenset()

    @classmethod
    def of_graph(cls, graph: KnowledgeGraph) -> Self:
        relations = graph.relations.to_pydict()
        iris = dict(zip(relations["id"], relations["iri"], strict=True))
        triples = np.concatenate(list(graph.splits.values()))
        entity_ids = Strings.from_arrow(graph.entities["id"])
        return cls(graph.ids_are_iris, iris)._knowing(entity_ids, triples, graph.owl_forms)

    @classmethod
    def of_model(cls, graph: ModelGraph, ids_are_iris: bool, owl_forms: Mapping[str, OwlForm] | None) -> Self:
        semantics = cls(ids_are_iris, dict(zip(graph.relations.ids, graph.relations.iris, strict=True)))
        if not ids_are_iris:  # It has no classes, and may be huge.
            return semantics
        forward = [block[block.relations % 2 == 0].triples() for block in graph.known.blocks()]
        return semantics._knowing(graph.entities.ids, np.concatenate(forward), owl_forms)

    def _knowing(self, ids: Strings, triples: np.ndarray, owl_forms: Mapping[str, OwlForm] | None) -> Self:
        """With the classes and instances of these [n, 3] rows. `relation_iris` is in the rows' order."""
        relations: Sequence[str] = list(self.relation_iris)
        is_sorting = np.array([self.relation_iri(id_) in (SUBCLASS_OF, RDF_TYPE) for id_ in relations])
        sorting = triples[is_sorting[triples[:, 1]]].tolist()
        known = self.with_links(Link(ids[head], relations[row], ids[tail]) for head, row, tail in sorting)
        return (
            known.with_guessed_forms(relations) if owl_forms is None else replace(known, owl_forms=owl_forms)
        )

    def with_links(self, links: Iterable[Link]) -> Self:
        """A new term is a class or an instance by the links that it gets."""
        classes, instances = set(self.classes), set(self.instances)
        for head, relation, tail in links:
            iri = self.relation_iri(relation)
            if iri == SUBCLASS_OF:
                classes.update((head, tail))
            elif iri == RDF_TYPE:
                instances.add(head)
                classes.add(tail)
        return replace(self, classes=frozenset(classes), instances=frozenset(instances))

    def with_guessed_forms(self, relations: Iterable[str]) -> Self:
        """For a model or an older prepared graph, which does not say how its source wrote its links."""
        forms: dict[str, OwlForm] = {}
        for relation in relations if self.ids_are_iris else ():
            iri = self.relation_iri(relation)
            is_plain = is_built_in(iri) or iri.startswith((*SCHEMA, OWN_IDS))
            if iri.startswith(OBO):
                forms[relation] = "restriction"
            elif self.classes and not is_plain:
                forms[relation] = "assertion"  # and so a restriction wherever it joins two classes
        return replace(self, owl_forms=forms)

    def form(self, link: Link) -> Form:
        iri, usual = self.relation_iri(link.relation), self.owl_forms.get(link.relation)
        if iri == SUBCLASS_OF:
            return Form.SUBCLASS
        if iri == RDF_TYPE:
            return Form.INSTANCE
        if usual is None:
            return Form.PLAIN
        if not self._is_class(link.head, usual):
            return Form.ASSERTION
        return Form.SOME if self._is_class(link.tail, usual) else Form.VALUE

    def _is_class(self, entity: str, usual: OwlForm) -> bool:
        """Something with neither a parent nor a class is taken for what the relation usually joins."""
        return entity in self.classes or (usual == "restriction" and entity not in self.instances)

    def relation_iri(self, relation: str) -> str:
        return _if_valid(self.relation_iris.get(relation, "")) or self.iri(relation)

    def iri(self, id_: str) -> str:
        """An id that stands for no IRI gets one of ours, from which `load_graph` gets the id back."""
        iri = ""
        if ABSOLUTE_IRI.match(id_):
            iri = id_
        elif self.ids_are_iris and not id_.startswith(NEW_PREFIX):
            iri = obo_iri(id_) or _unusual_obo_iri(id_) or id_
        return _if_valid(iri) or OWN_IDS + quote(id_, safe=":")


def _unusual_obo_iri(id_: str) -> str | None:
    """For an id without a number, such as ZOO:big_cat, by section 5.9 of OBO's specification."""
    if not (match := PREFIXED_ID.fullmatch(id_)):
        return None
    prefix, local = match.groups()
    return f"{OBO}{prefix}#_{local}" if "_" in local else f"{OBO}{prefix}_{local}"


def _if_valid(iri: str) -> str:
    with suppress(ValueError):  # it has a space, say
        return NamedNode(iri).value
    return ""
