"""Suggestions as RDF: each link is stated as the source would state it, and described by an rdf:Statement."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse, serialize

from datasets_scripts.ontologies.iris import RDF_TYPE
from datasets_scripts.ontologies.rdf_vocabulary import ID_PREDICATES, OWL, RDF
from datasets_scripts.source_form import OwlForm

from ..changes.rdf import declarations, link_triples
from ..changes.semantics import Link, Semantics
from ..models.model_graph import ModelGraph
from .suggestion_columns import FIGURES, IDS, Row, path_text, triple_text

TERMS = "urn:iht:term:"
PREFIXES = {"rdf": RDF, "xsd": "http://www.w3.org/2001/XMLSchema#", "iht": TERMS}
# All that we say of a node without an id: of a statement, or of a restriction.
BLANK_NODE_TERMS = {
    *(RDF + term for term in ("type", "subject", "predicate", "object")),
    *(TERMS + term for term in ("rank", *FIGURES, *(f"{part}_name" for part in IDS), "path", "similar")),
    *(OWL + term for term in ("onProperty", "someValuesFrom", "hasValue")),
}


def write_turtle(
    rows: Sequence[Row],
    path: Path,
    ids_are_iris: bool,
    graph: ModelGraph | None = None,
    owl_forms: Mapping[str, OwlForm] | None = None,
) -> None:
    """`graph` has the relations' IRIs. Without the source's `owl_forms`, restrictions are told by those."""
    links = [Link(*(row[part] for part in IDS)) for row in rows]
    if graph is None:
        semantics = Semantics(ids_are_iris).with_guessed_forms(link.relation for link in links)
    else:
        semantics = Semantics.of_model(graph, ids_are_iris, owl_forms)
    semantics = semantics.with_links(links)
    suggestions = (
        chain(_statement(row, link, semantics, number), link_triples(link, semantics, number))
        for number, (row, link) in enumerate(zip(rows, links, strict=True), 1)
    )
    with path.open("wb") as file:
        triples = chain(chain.from_iterable(suggestions), declarations(links, semantics))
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
    links = [triple for triple in found if isinstance(triple.subject, NamedNode) and not _declares(triple)]
    ranks = [int(value.value) for _, term, value in described if term == NamedNode(TERMS + "rank")]
    return (
        ranks == list(range(1, len(links) + 1))
        and all(triple.predicate.value in BLANK_NODE_TERMS for triple in described)
        and serialize(found, format=RdfFormat.TURTLE, prefixes=PREFIXES) == path.read_bytes()
    )


def _declares(triple: Triple) -> bool:
    _, predicate, value = triple
    return predicate.value in ID_PREDICATES or (predicate.value == RDF_TYPE and value.value.startswith(OWL))


def _statement(row: Row, link: Link, semantics: Semantics, number: int) -> Iterator[Triple]:
    statement = BlankNode(f"suggestion{number}")
    yield Triple(statement, NamedNode(RDF_TYPE), NamedNode(RDF + "Statement"))
    iris = semantics.iri(link.head), semantics.relation_iri(link.relation), semantics.iri(link.tail)
    for role, iri in zip(("subject", "predicate", "object"), iris, strict=True):
        yield Triple(statement, NamedNode(RDF + role), NamedNode(iri))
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
