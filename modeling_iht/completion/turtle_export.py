"""Suggestions as RDF: each link is asserted, and described by an rdf:Statement."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse, serialize

from datasets_scripts.ontologies.iris import obo_iri

from .suggestion_columns import COLUMNS, FIGURES, IDS, Row, path_text, triple_text

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
TERMS = "urn:iht:term:"
ID_NAMESPACE = "urn:iht:id:"
PREFIXES = {"rdf": RDF, "xsd": "http://www.w3.org/2001/XMLSchema#", "iht": TERMS}
STATEMENT_TERMS = {
    *(RDF + term for term in ("type", "subject", "predicate", "object")),
    *(TERMS + term for term in (*COLUMNS, "path")),
}
ABSOLUTE_IRI = re.compile(r"https?://|urn:", re.IGNORECASE)


def write_turtle(rows: Sequence[Row], path: Path, ids_are_iris: bool) -> None:
    triples = (triple for number, row in enumerate(rows, 1) for triple in _triples(row, number, ids_are_iris))
    with path.open("wb") as file:
        serialize(triples, file, RdfFormat.TURTLE, prefixes=PREFIXES)


def is_as_written(path: Path) -> bool:
    """Whether the file holds our statements in their order, each with its link, and nothing else."""
    with path.open("rb") as file:
        triples = (quad.triple for quad in parse(file, RdfFormat.TURTLE))
        found = list(islice(triples, 2))
        if found and found[-1].subject != BlankNode("suggestion1"):  # spares us reading a whole ontology
            return False
        found += triples
    described = [triple for triple in found if isinstance(triple.subject, BlankNode)]
    ranks = [int(value.value) for _, term, value in described if term == NamedNode(TERMS + "rank")]
    return (
        ranks == list(range(1, len(found) - len(described) + 1))
        and all(triple.predicate.value in STATEMENT_TERMS for triple in described)
        and serialize(found, format=RdfFormat.TURTLE, prefixes=PREFIXES) == path.read_bytes()
    )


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
