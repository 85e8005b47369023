"""What the common RDF vocabularies mean for a graph: which words give text, and which only keep books."""

import re
from functools import lru_cache

from . import reasons
from .iris import OBO, RDF_TYPE, SUBCLASS_OF, local_name

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SKOS_XL = "http://www.w3.org/2008/05/skos-xl#"
OBO_IN_OWL = "http://www.geneontology.org/formats/oboInOwl#"
WIKIBASE = "http://wikiba.se/ontology#"
WIKIDATA = "http://www.wikidata.org/"
_FOAF = "http://xmlns.com/foaf/0.1/"
_PROV = "http://www.w3.org/ns/prov#"
SCHEMA = ("http://schema.org/", "https://schema.org/")
_DBPEDIA = ("http://dbpedia.org/ontology/", "http://dbpedia.org/property/")
_DC = ("http://purl.org/dc/terms/", "http://purl.org/dc/elements/1.1/")


def _words(namespaces: str | tuple[str, ...], names: str) -> list[str]:
    spaces = [namespaces] if isinstance(namespaces, str) else namespaces
    return [namespace + name for name in names.split() for namespace in spaces]


# Each list is best first. The words after it are what people call such a property in their own vocabulary.
_NAMES = [
    *_words((SKOS, SKOS_XL), "prefLabel"),
    RDFS + "label",
    *_words((*SCHEMA, _FOAF), "name"),
    *_words(_DC, "title"),
]
_OWN_NAMES = "preflabel preferredlabel preferredname label name fullname title headline"
_DESCRIPTIONS = [
    OBO + "IAO_0000115",
    SKOS + "definition",
    OBO_IN_OWL + "hasDefinition",
    *_words((*SCHEMA, *_DC), "description"),
    *_words(_DC, "abstract"),
    RDFS + "comment",
    SKOS + "scopeNote",
]
_OWN_DESCRIPTIONS = "definition description abstract"
_SYNONYMS = [
    *_words((SKOS, SKOS_XL), "altLabel hiddenLabel"),
    *_words(OBO_IN_OWL, "hasSynonym hasExactSynonym hasBroadSynonym hasNarrowSynonym hasRelatedSynonym"),
    *_words(SCHEMA, "alternateName"),
    *_words(_DC, "alternative"),
    OBO + "IAO_0000118",
]
_OWN_SYNONYMS = "synonym altlabel alias"
_TEXT_COLUMNS = {
    "name": (_NAMES, _OWN_NAMES.split()),
    "description": (_DESCRIPTIONS, _OWN_DESCRIPTIONS.split()),
    "synonyms": (_SYNONYMS, _OWN_SYNONYMS.split()),
    "type": ([OBO_IN_OWL + "hasOBONamespace"], []),
}
TEXT_PREDICATES = {*_NAMES, *_DESCRIPTIONS, *_SYNONYMS}
TEXT_HOLDERS = {SKOS_XL + "literalForm", RDF + "value"}  # Where a label or a note is a node of its own.

CLASS_TYPES = {OWL + "Class", RDFS + "Class", OWL + "DeprecatedClass"}
CONCEPT = SKOS + "Concept"
ENTITY_TYPES = {*CLASS_TYPES, CONCEPT, OWL + "NamedIndividual", OWL + "Thing", WIKIBASE + "Item"}
OBSOLETE_CLASSES = {OWL + "DeprecatedClass", OBO_IN_OWL + "ObsoleteClass"}
ID_PREDICATES = {OBO_IN_OWL + "id", OBO_IN_OWL + "shorthand"}
DEFAULT_NAMESPACE = set(_words(OBO_IN_OWL, "default-namespace hasDefaultNamespace"))
FORMER_ID = OBO_IN_OWL + "hasAlternativeId"
PRIMARY_TOPIC = _FOAF + "primaryTopic"
ABOUT = set(_words(SCHEMA, "about"))
SEMANTIC_RELATIONS = set(_words(SKOS, "broader narrower related broaderTransitive narrowerTransitive"))
# Bookkeeping on a class or a concept, but content on a book.
AUTHORSHIP = set(_words((*_DC, *SCHEMA), "creator contributor publisher") + _words(_FOAF, "maker"))
AUTHORSHIP.update(_words(SCHEMA, "source isPartOf"))  # schema.org's own terms cite its issues and sections.

# Why the members of these classes are no entities.
_BOOKKEEPING_TYPES = {
    **dict.fromkeys((OWL + "Ontology", "http://rdfs.org/ns/void#Dataset"), reasons.HEADER),
    **dict.fromkeys(_words(SKOS, "ConceptScheme Collection OrderedCollection"), reasons.SUBSET),
    **dict.fromkeys((RDF + "Statement", *_words(OWL, "Axiom Annotation")), reasons.REIFICATION),
    **dict.fromkeys(_words(WIKIBASE, "Statement BestRank Reference"), reasons.REIFICATION),
    _PROV + "Activity": reasons.PROVENANCE,
    SKOS_XL + "Label": reasons.NO_ENTITY,
    RDFS + "Datatype": reasons.NO_ENTITY,
}
# Why the subject of these is no entity, even if it has no type.
SUBJECT_ROLES = {
    **dict.fromkeys(_words(RDFS, "subPropertyOf domain range"), reasons.PROPERTY),
    **dict.fromkeys(_words(OWL, "inverseOf equivalentProperty propertyChainAxiom"), reasons.PROPERTY),
    **dict.fromkeys(_words(OWL, "imports versionIRI"), reasons.HEADER),
    **dict.fromkeys((*_words(RDF, "subject reifies"), OWL + "annotatedSource"), reasons.REIFICATION),
    SKOS + "hasTopConcept": reasons.SUBSET,
    **dict.fromkeys((OWL + "onProperty", RDF + "first"), reasons.BLANK),
    SKOS_XL + "literalForm": reasons.NO_ENTITY,
    WIKIBASE + "directClaim": reasons.PROPERTY,
    WIKIBASE + "wikiGroup": reasons.CROSS_REFERENCE,
}
OBJECT_ROLES = {
    **dict.fromkeys((RDFS + "subPropertyOf", *_words(OWL, "inverseOf onProperty")), reasons.PROPERTY),
    **dict.fromkeys((*_words(SKOS, "inScheme topConceptOf"), OBO_IN_OWL + "inSubset"), reasons.SUBSET),
}

_CROSS_REFERENCES = [
    *_words(RDFS, "seeAlso isDefinedBy"),
    OWL + "sameAs",
    *_words(SKOS, "exactMatch closeMatch broadMatch narrowMatch relatedMatch mappingRelation notation"),
    *_words(OBO_IN_OWL, "hasDbXref hasAlternativeId consider"),
    OBO + "IAO_0100001",
    *_words(SCHEMA, "sameAs url image logo thumbnailUrl mainEntityOfPage identifier email"),
    *_words(_FOAF, "homepage page weblog depiction img logo thumbnail mbox phone isPrimaryTopicOf"),
    *_words(_DC, "identifier"),
    *_words(_DBPEDIA, "thumbnail wikiPageExternalLink wikiPageRedirects wikiPageDisambiguates"),
    *_words(_DBPEDIA, "wikiPageUsesTemplate wikiPageInterLanguageLink wikiPageEditLink wikiPageHistoryLink"),
    *_words(_DBPEDIA, "wikiPageRevisionLink"),
]
_PROVENANCE = [
    *_words(_DC, "source license rights rightsHolder provenance conformsTo created modified issued"),
    *_words(SCHEMA, "license"),
    *_words(SKOS, "note changeNote editorialNote historyNote example"),
    *_words(OBO_IN_OWL, "created_by creation_date"),
    *_words(OBO, "IAO_0000114 IAO_0000116 IAO_0000117 IAO_0000119 IAO_0000231 IAO_0000233 IAO_0000412"),
    "http://rdfs.org/ns/void#inDataset",
]
_BOOKKEEPING = {
    **dict.fromkeys(_CROSS_REFERENCES, reasons.CROSS_REFERENCE),
    **dict.fromkeys(_PROVENANCE, reasons.PROVENANCE),
    **dict.fromkeys(_words(SKOS, "inScheme topConceptOf member memberList"), reasons.SUBSET),
    OBO_IN_OWL + "inSubset": reasons.SUBSET,
}
_PROVENANCE_NAMESPACES = (_PROV, "http://purl.org/pav/", "http://creativecommons.org/ns#")
# Vocabularies for saying things, whose own words are never entities.
_BUILT_IN = (
    *(RDF, RDFS, OWL, SKOS, SKOS_XL, OBO_IN_OWL, WIKIBASE, _PROV),
    "http://www.w3.org/2001/XMLSchema#",
    "http://www.w3.org/2003/11/swrl",
    "http://www.w3.org/ns/shacl#",
)
# Extracts of Wikidata often leave out the types that would tell.
WIKIDATA_BOOKKEEPING = re.compile(
    r"https?://www\.wikidata\.org/(entity/(statement/|P\d)|reference/|value/|prop/|wiki/Special:EntityData/)"
)


def is_built_in(iri: str) -> bool:
    return iri.startswith(_BUILT_IN)


@lru_cache(4096)
def text_role(predicate: str) -> tuple[str, int] | None:
    """The column that a literal of this predicate can fill, and its rank there."""
    own_word = re.sub("^has|[_-]", "", local_name(predicate).lower())
    for column, (known, own) in _TEXT_COLUMNS.items():
        if predicate in known:
            return column, known.index(predicate)
        if own_word in own and predicate != _FOAF + "title":  # That one is "Dr".
            return column, len(known) + own.index(own_word)
    return None


@lru_cache(4096)
def marks_obsolete(predicate: str) -> bool:
    return re.sub("^is|[_-]", "", local_name(predicate).lower()) in ("deprecated", "obsolete")


@lru_cache(4096)
def why_no_edge(predicate: str) -> str | None:
    """The reason to drop a predicate's statements, or None if they can be edges."""
    if predicate in (RDF_TYPE, SUBCLASS_OF) or predicate in SEMANTIC_RELATIONS:
        return None
    if predicate in _BOOKKEEPING:
        return _BOOKKEEPING[predicate]
    if predicate.startswith(_PROVENANCE_NAMESPACES):
        return reasons.PROVENANCE
    if predicate.startswith(OWL):
        return reasons.AXIOM
    return reasons.ANNOTATION if is_built_in(predicate) or predicate in TEXT_PREDICATES else None


@lru_cache(4096)
def why_no_entity(type_: str) -> str | None:
    """The reason why the members of a class are no entities, or None if they can be."""
    if type_ in _BOOKKEEPING_TYPES:
        return _BOOKKEEPING_TYPES[type_]
    if not is_built_in(type_) or type_ in ENTITY_TYPES or type_.startswith((RDFS + "Resource", _PROV)):
        return None
    return reasons.PROPERTY if type_.endswith("Property") else reasons.NO_ENTITY
