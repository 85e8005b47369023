"""Suggestions as RDF: each link is asserted, and described by an rdf:Statement."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, serialize

from datasets_scripts.ontologies.iris import obo_iri

from .suggestion_columns import FIGURES, IDS, Row, path_text, triple_text

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
TERMS = "urn:iht:term:"
ID_NAMESPACE = "urn:iht:id:"
PREFIXES = {"rdf": RDF, "xsd": "http://www.w3.org/2001/XMLSchema#", "iht": TERMS}
ABSOLUTE_IRI = re.compile(r"https?://|urn:", re.IGNORECASE)


def write_turtle(rows: Sequence[Row], path: Path, ids_are_iris: bool) -> None:
    triples = (triple for number, row in enumerate(rows, 1) for triple in _triples(row, number, ids_are_iris))
    with path.open("wb") as file:
        serialize(triples, file, RdfFormat.TURTLE, prefixes=PREFIXES)


def _triples(row: Row, number: int, ids_are_iris: bool) -> Iterator[Triple]:
    link = [_node(row[part], ids_are_iris) for part in IDS]
    yield Triple(*link)
    statement = BlankNode(f"suggestion{number}")
    yield Triple(statement, NamedNode(RDF + "type"), NamedNode(RDF + "Statement"))
    for role, node in zip(("subject", "predicate", "object"), link, strict=True):
        yield Triple(statement, NamedNode(RDF + role), node)
    # Names go on the statement: as labels, they would add to the user's own once the files are merged.
    facts = [
        ("rank", int(row["rank"])),
        *((figure, float(row[figure])) for figure in FIGURES),
        *((f"{part}_name", row[f"{part}_name"]) for part in IDS),
        *(("path", path_text(path)) for path in row["paths"]),
        *(("similar", triple_text(triple)) for triple in row["similar"]),
    ]
    for term, value in facts:
        yield Triple(statement, NamedNode(TERMS + term), Literal(value))


def _node(identifier: str, ids_are_iris: bool) -> NamedNode:
    with suppress(ValueError):  # it is no IRI after all: it has a space, say
        if ABSOLUTE_IRI.match(identifier):
            return NamedNode(identifier)
        if ids_are_iris:
            return NamedNode(obo_iri(identifier) or identifier)
    return NamedNode(ID_NAMESPACE + quote(identifier, safe=":"))
