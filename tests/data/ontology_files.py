"""Writing small ontologies, and looking at what is read from them."""

from datasets_scripts.ontologies.obo import is_obo, read_obo
from datasets_scripts.ontologies.rdf import read_rdf

E = "http://example.org/"
NAMESPACES = {
    "": E,
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "xl": "http://www.w3.org/2008/05/skos-xl#",
    "dct": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "schema": "http://schema.org/",
    "obo": "http://purl.obolibrary.org/obo/",
    "oio": "http://www.geneontology.org/formats/oboInOwl#",
}
PREFIXES = "".join(f"@prefix {prefix}: <{iri}> . " for prefix, iri in NAMESPACES.items())


def read(folder, name, content, **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_obo(path) if is_obo(path) else read_rdf(path, **options)


def short(id_):
    for prefix, iri in NAMESPACES.items():
        if id_.startswith(iri):
            return f"{prefix}:{id_.removeprefix(iri)}".lstrip(":")
    return id_


def edges(fragment):
    """Each as "head relation tail", with prefixes for the namespaces above."""
    entities, relations = fragment.entity_ids, fragment.relation_ids
    return {" ".join(map(short, (entities[h], relations[r], entities[t]))) for h, r, t in fragment.triples}


def entities(fragment):
    return set(map(short, fragment.entity_ids))


def column(text, name):
    return {short(id_): value for id_, value in text.get(name, {}).items()}


def rows(fragment):
    return len(fragment.triples) + fragment.text_rows + fragment.dropped.total()


def graph_of(fragment):
    text = fragment.entity_text, fragment.relation_text
    return list(fragment.entity_ids), list(fragment.relation_ids), edges(fragment), text, fragment.obsolete
