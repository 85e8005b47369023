"""Between IRIs and the ids that OBO files use for them."""

import re
from urllib.parse import unquote

OBO = "http://purl.obolibrary.org/obo/"
OWN_IDS = "urn:iht:id:"  # In the RDF that we write, it stands before an id that has no IRI.
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
SUBCLASS_OF = "http://www.w3.org/2000/01/rdf-schema#subClassOf"

# OBO files call these by a word, which an OWL file may not record.
_USUAL_WORDS = {
    SUBCLASS_OF: "is_a",
    OBO + "BFO_0000050": "part_of",
    OBO + "BFO_0000051": "has_part",
    OBO + "BFO_0000062": "preceded_by",
    OBO + "BFO_0000063": "precedes",
    OBO + "BFO_0000066": "occurs_in",
    OBO + "RO_0000056": "participates_in",
    OBO + "RO_0000057": "has_participant",
    OBO + "RO_0001025": "located_in",
    OBO + "RO_0002160": "only_in_taxon",
    OBO + "RO_0002202": "develops_from",
    OBO + "RO_0002211": "regulates",
    OBO + "RO_0002212": "negatively_regulates",
    OBO + "RO_0002213": "positively_regulates",
    OBO + "RO_0002220": "adjacent_to",
}
_USUAL_IRIS = {word: iri for iri, word in _USUAL_WORDS.items()}
# The digit tells PO:0009005 and NCIT:C12219 from biolink:related_to.
_PREFIX, _LOCAL = "([A-Za-z][A-Za-z0-9_]*)", "([A-Za-z]*[0-9][A-Za-z0-9-]*)"
_OBO_ID = re.compile(f"{_PREFIX}:{_LOCAL}")
_OBO_PURL = re.compile(f"{re.escape(OBO)}{_PREFIX}_{_LOCAL}")


def obo_iri(id_: str) -> str | None:
    """The IRI of an id such as PO:0009005, is_a or part_of. None if it is no OBO-style id."""
    if match := _OBO_ID.fullmatch(id_):
        return f"{OBO}{match[1]}_{match[2]}"
    return _USUAL_IRIS.get(id_)


def obo_id(iri: str) -> str:
    """The reverse of `obo_iri`. Any other IRI is its own id, unless we made it up for one."""
    if iri.startswith(OWN_IDS):
        return unquote(iri.removeprefix(OWN_IDS)) or iri
    return _USUAL_WORDS.get(iri) or obo_curie(iri) or iri


def obo_curie(iri: str) -> str | None:
    """BFO:0000050 for its IRI, where `obo_id` gives part_of. None for an IRI that is not OBO's."""
    match = _OBO_PURL.fullmatch(iri)
    return f"{match[1]}:{match[2]}" if match else None


def local_name(iri: str) -> str:
    """http://www.w3.org/2004/02/skos/core#broader -> broader"""
    return iri[max(map(iri.rfind, "#/:")) + 1 :]
