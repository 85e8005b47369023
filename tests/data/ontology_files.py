"""Writing small ontologies, and looking at what is read from them."""

from datasets_scripts.ontologies.reading import read_ontologies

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


def read(folder, name, content, language="en", encoding="UTF-8"):
    return read_together(folder, {name: content}, language, encoding)[0]


def read_together(folder, files, language="en", encoding="UTF-8"):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_ontologies([folder / name for name in files], language, encoding)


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


def relations(fragment):
    return set(map(short, fragment.relation_ids))


def edge_rows(fragment):
    """With repeats."""
    return len(fragment.triples)


def entity_text(fragment, column):
    return {short(id_): value for id_, value in fragment.entity_text.get(column, {}).items()}


def relation_text(fragment, column):
    return {short(id_): value for id_, value in fragment.relation_text.get(column, {}).items()}


def obsolete(fragment):
    return set(map(short, fragment.obsolete))


def dropped(fragment):
    return dict(fragment.dropped)


def notes(fragment):
    return " ".join(fragment.notes)


def rows(fragment):
    return len(fragment.triples) + fragment.text_rows + fragment.dropped.total()


def graph_of(fragment):
    """All that a file adds to a graph."""
    return {
        "entities": entities(fragment),
        "edges": edges(fragment),
        "obsolete": obsolete(fragment),
        **{column: entity_text(fragment, column) for column in ("name", "description", "type", "synonyms")},
        **{
            f"relation {column}": relation_text(fragment, column) for column in ("name", "description", "iri")
        },
    }
