"""Changes in KGCL, the Knowledge Graph Change Language: one command a line."""

import re
from pathlib import Path

from datasets_scripts.ontologies.iris import OBO, RDF_TYPE, SUBCLASS_OF, obo_curie
from datasets_scripts.ontologies.rdf_vocabulary import SKOS

from .accepted import Changes
from .rdf import notes_on_iris
from .semantics import PREFIXED_ID, Semantics

BUILT_IN = {SUBCLASS_OF: "rdfs:subClassOf", RDF_TYPE: "rdf:type"}


def write_kgcl(changes: Changes, path: Path) -> list[str]:
    semantics, lines, altered = changes.semantics, [], []
    for id_, term in changes.new_terms.items():
        node = _node(id_, semantics)
        lines.append(f"create node {node} '{_quotable(term.name)}'")
        if term.definition:
            lines.append(f"add definition '{_quotable(term.definition)}' to {node}")
        if any(_quotable(text) != text for text in (term.name, term.definition)):
            altered.append(id_)
    for head, relation, tail in changes.links:
        parts = _node(head, semantics), _predicate(relation, semantics), _node(tail, semantics)
        lines.append(f"create edge {' '.join(parts)}")
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
    notes = notes_on_iris(changes) if any("<urn:iht:" in line for line in lines) else []
    if altered:
        notes.append(
            "KGCL cannot hold a straight apostrophe or a line break. They are written as \u2019 and a space "
            f"in the text of some new terms ({len(altered):,}), such as {altered[0]}."
        )
    return notes


def _node(id_: str, semantics: Semantics) -> str:
    is_curie = PREFIXED_ID.fullmatch(id_) and id_.partition(":")[0].isascii() and not id_.startswith("urn:")
    return id_ if is_curie else f"<{semantics.iri(id_)}>"


def _predicate(relation: str, semantics: Semantics) -> str:
    iri = semantics.relation_iri(relation)
    if iri.startswith(SKOS):
        return "skos:" + iri.removeprefix(SKOS)
    # An ontology's own word has no CURIE. OAK finds it by the word, and would not by its IRI.
    if iri.startswith(OBO) and iri.endswith(f"#{relation}") and re.fullmatch(r"[\w-]+", relation):
        return relation
    is_its_own_iri = iri == semantics.iri(relation)
    return (
        BUILT_IN.get(iri) or obo_curie(iri) or (_node(relation, semantics) if is_its_own_iri else f"<{iri}>")
    )


def _quotable(text: str) -> str:
    """KGCL has no escapes: an apostrophe would end the text, and a line break start another command."""
    return " ".join(text.replace("'", "\u2019").splitlines())
