"""OBO Graphs JSON, which is made from OWL, turned back into RDF statements: one for each row."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyoxigraph import Literal

from ..errors import GraphError, excerpt
from ..files.json_values import parse_json
from ..files.text import read_document
from .iris import OBO, RDF_TYPE, SUBCLASS_OF, obo_iri
from .rdf_syntax import Statement
from .rdf_vocabulary import AUTHORSHIP, OBO_IN_OWL, OWL, RDFS

_PREDICATES = {
    **{"type": RDF_TYPE, "rdf:type": RDF_TYPE, "rdfs:subClassOf": SUBCLASS_OF},
    **dict.fromkeys(("subPropertyOf", "rdfs:subPropertyOf"), RDFS + "subPropertyOf"),
    **dict.fromkeys(("inverseOf", "owl:inverseOf"), OWL + "inverseOf"),
}
_NODE_TYPES = {"PROPERTY": OWL + "ObjectProperty", "INDIVIDUAL": OWL + "NamedIndividual"}
_UNUSED_AXIOMS = ("equivalentNodesSets", "domainRangeAxioms", "propertyChainAxioms")
_TERM = re.compile(rf"{re.escape(OBO)}([A-Za-z]\w*?)#?_((?<=#_)\w+|[A-Za-z0-9-]+)")
_UNUSED = Literal("")


def graph_statements(path: Path, encoding: str) -> Iterator[Statement]:
    document = parse_json(path, read_document(path, encoding), json.JSONDecoder(parse_int=str))
    try:
        for graph in document["graphs"]:
            yield from _graph(graph)
    except (AttributeError, TypeError, ValueError, KeyError) as error:
        raise GraphError(f"{path} is not valid OBO Graphs JSON: {error}.") from error


def _graph(graph: dict[str, Any]) -> Iterator[Statement]:
    header = str(graph.get("id") or "")
    yield header, RDF_TYPE, OWL + "Ontology"
    yield from _meta(header, graph.get("meta") or {})
    if version := (graph.get("meta") or {}).get("version"):
        yield header, OWL + "versionIRI", str(version)
    for node in _list(graph, "nodes"):
        iri, label, meta = _iri(node, "id"), node.get("lbl"), node.get("meta") or {}
        # The format leaves out the oboInOwl:id by which OWL marks the terms that have a frame in OBO.
        if (label or meta) and node.get("type") != "PROPERTY" and (term := _TERM.fullmatch(iri)):
            yield iri, OBO_IN_OWL + "id", Literal(f"{term[1]}:{term[2]}")
        else:
            yield iri, RDF_TYPE, _NODE_TYPES.get(node.get("type"), OWL + "Class")
        if label:
            yield iri, RDFS + "label", Literal(label)
        yield from _meta(iri, meta)
    for edge in _list(graph, "edges"):
        yield _iri(edge, "sub"), _iri(edge, "pred"), _iri(edge, "obj")
    for definition in _list(graph, "logicalDefinitionAxioms"):
        defined = _iri(definition, "definedClassId")
        for genus in _list(definition, "genusIds"):
            yield defined, SUBCLASS_OF, obo_iri(genus) or genus
        for restriction in filter(None, _list(definition, "restrictions")):  # null, if it was nested
            yield defined, _iri(restriction, "propertyId"), _iri(restriction, "fillerId")
    for key in _UNUSED_AXIOMS:
        yield from ((header, OWL + key, _UNUSED) for _ in _list(graph, key))


def _meta(iri: str, meta: dict[str, Any]) -> Iterator[Statement]:
    if definition := meta.get("definition"):
        yield iri, OBO + "IAO_0000115", Literal(definition.get("val") or "")
    if meta.get("deprecated"):
        yield iri, OWL + "deprecated", Literal(meta["deprecated"])
    for comment in _list(meta, "comments"):
        yield iri, RDFS + "comment", Literal(comment)
    for synonym in _list(meta, "synonyms"):
        yield iri, OBO_IN_OWL + "hasSynonym", Literal(synonym.get("val") or "")
    for subset in _list(meta, "subsets"):
        yield iri, OBO_IN_OWL + "inSubset", str(subset)
    for _ in _list(meta, "xrefs"):
        yield iri, OBO_IN_OWL + "hasDbXref", _UNUSED
    for pair in _list(meta, "basicPropertyValues"):
        predicate, value = str(pair.get("pred")), str(pair.get("val") or "")
        predicate = re.sub("^(oio|oboInOwl):", OBO_IN_OWL, obo_iri(predicate) or predicate)
        # As in OWL, a curator whom a term cites is then no entity.
        yield iri, predicate, value if predicate in AUTHORSHIP else Literal(value)


def _list(part: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(items := part.get(key) or [], list):
        raise ValueError(f'"{key}" must be a list')
    return items


def _iri(part: dict[str, Any], key: str) -> str:
    """Some tools write GO:0005634 in place of the IRI."""
    if not isinstance(part, dict) or not isinstance(id_ := part.get(key), str) or not id_.encode():
        raise ValueError(f'{excerpt(json.dumps(part))} has no "{key}"')
    return (key == "pred" and _PREDICATES.get(id_)) or obo_iri(id_) or id_
