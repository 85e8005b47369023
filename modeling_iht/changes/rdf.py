"""Links as RDF statements, and changes as OWL in Turtle or RDF/XML."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from defusedxml import ElementTree
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, serialize

from datasets_scripts.ontologies.iris import OBO, OWN_IDS, RDF_TYPE, SUBCLASS_OF, obo_id
from datasets_scripts.ontologies.rdf_vocabulary import CONCEPT, OBO_IN_OWL, OWL, RDF, RDFS, SKOS

from ..models.errors import IHTError
from .accepted import Changes
from .semantics import OF_A_CLASS, Form, Link, Semantics

PREFIXES = {"rdf": RDF, "rdfs": RDFS, "owl": OWL, "skos": SKOS, "obo": OBO, "oboInOwl": OBO_IN_OWL}
CLASS, INDIVIDUAL, OBJECT_PROPERTY = OWL + "Class", OWL + "NamedIndividual", OWL + "ObjectProperty"
ONTOLOGY = "urn:iht:changes"


def write_turtle_changes(changes: Changes, path: Path) -> list[str]:
    path.write_bytes(_serialized(changes, RdfFormat.TURTLE))
    return notes_on_iris(changes)


def write_rdf_xml(changes: Changes, path: Path) -> list[str]:
    # An XML parser would read a bare carriage return as a line feed.
    document = _serialized(changes, RdfFormat.RDF_XML).replace(b"\r", b"&#13;")
    try:
        ElementTree.fromstring(document)
    except ElementTree.ParseError as error:
        raise IHTError(
            "RDF/XML cannot hold a control character in a name or definition, nor a relation whose id is a "
            "number or ends in a sign. Write .ttl instead."
        ) from error
    path.write_bytes(document)
    return notes_on_iris(changes)


def _serialized(changes: Changes, syntax: RdfFormat) -> bytes:
    semantics = changes.semantics
    triples = [*declarations(changes.links, semantics), *_new_terms(changes)]
    if any(triple.object in (NamedNode(CLASS), NamedNode(OBJECT_PROPERTY)) for triple in triples):
        triples.append(_triple(ONTOLOGY, RDF_TYPE, OWL + "Ontology"))
    for number, link in enumerate(changes.links, 1):
        triples += link_triples(link, semantics, number)
    # All that is said of one term stands together, and the restrictions come last.
    ordered = sorted(dict.fromkeys(triples), key=lambda triple: isinstance(triple.subject, BlankNode))
    subjects = {subject: place for place, subject in enumerate(dict.fromkeys(t.subject for t in ordered))}
    ordered.sort(key=lambda triple: subjects[triple.subject])
    used = {name: iri for name, iri in PREFIXES.items() if any(iri in str(triple) for triple in ordered)}
    return serialize(ordered, format=syntax, prefixes=used) or b""


def link_triples(link: Link, semantics: Semantics, number: int) -> Iterator[Triple]:
    """`number` tells this link's restriction from the others in a file."""
    head, tail = semantics.iri(link.head), semantics.iri(link.tail)
    relation, form = semantics.relation_iri(link.relation), semantics.form(link)
    if form not in (Form.SOME, Form.VALUE):
        yield _triple(head, relation, tail)
        return
    restriction = BlankNode(f"restriction{number}")
    filler = "someValuesFrom" if form is Form.SOME else "hasValue"
    yield Triple(NamedNode(head), NamedNode(SUBCLASS_OF), restriction)
    for predicate, value in (
        (RDF_TYPE, OWL + "Restriction"),
        (OWL + "onProperty", relation),
        (OWL + filler, tail),
    ):
        yield Triple(restriction, NamedNode(predicate), NamedNode(value))


def declarations(links: Iterable[Link], semantics: Semantics) -> Iterator[Triple]:
    """Without them, an OWL parser that has only this file would take the links for annotations."""
    kinds: dict[tuple[str, str], str] = {}  # (id, IRI) -> what it is
    for link in links:
        form = semantics.form(link)
        head, tail = ((id_, semantics.iri(id_)) for id_ in (link.head, link.tail))
        if form in (Form.SOME, Form.VALUE, Form.ASSERTION):
            kinds[link.relation, semantics.relation_iri(link.relation)] = OBJECT_PROPERTY
        if form in OF_A_CLASS:
            kinds[head] = CLASS
            kinds[tail] = INDIVIDUAL if form is Form.VALUE else CLASS
        elif form is Form.ASSERTION:
            kinds.setdefault(head, INDIVIDUAL)
            kinds.setdefault(tail, INDIVIDUAL)
    for (id_, iri), kind in kinds.items():
        yield _triple(iri, RDF_TYPE, kind)
        if obo_id(iri) != id_ and id_ != iri:  # OBO's tools record such an id beside its IRI, and so do we.
            is_shorthand = kind == OBJECT_PROPERTY and not iri.endswith(f"#{id_}")
            yield _text(iri, OBO_IN_OWL + ("shorthand" if is_shorthand else "id"), id_)


def _new_terms(changes: Changes) -> Iterator[Triple]:
    links_by_head = changes.links_by_head()
    for id_, term in changes.new_terms.items():
        iri = changes.semantics.iri(id_)
        name, definition = text_properties(links_by_head[id_], changes.semantics)
        if name.startswith(SKOS):
            yield _triple(iri, RDF_TYPE, CONCEPT)
        yield _text(iri, name, term.name)
        if term.definition:
            yield _text(iri, definition, term.definition)


def text_properties(links: Sequence[Link], semantics: Semantics) -> tuple[str, str]:
    """The IRIs for the name and the definition of a new term with these links."""
    if any(semantics.relation_iri(link.relation).startswith(SKOS) for link in links):
        return SKOS + "prefLabel", SKOS + "definition"
    is_obo = any(semantics.iri(link.tail).startswith(OBO) for link in links)
    return RDFS + "label", OBO + "IAO_0000115" if is_obo else RDFS + "comment"


def notes_on_iris(changes: Changes) -> list[str]:
    semantics = changes.semantics
    iris = {link.relation: semantics.relation_iri(link.relation) for link in changes.links}
    iris |= {id_: semantics.iri(id_) for head, _, tail in changes.links for id_ in (head, tail)}
    made_up = [id_ for id_, iri in iris.items() if iri.startswith(OWN_IDS) and id_ not in changes.new_terms]
    if not made_up:
        return []
    return [
        f"Ids that stand for no IRI ({len(made_up):,}) are given one: {made_up[0]!r} is {iris[made_up[0]]}."
    ]


def _triple(subject: str, predicate: str, value: str) -> Triple:
    return Triple(NamedNode(subject), NamedNode(predicate), NamedNode(value))


def _text(subject: str, predicate: str, text: str) -> Triple:
    return Triple(NamedNode(subject), NamedNode(predicate), Literal(text))
