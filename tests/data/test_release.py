import json

import pytest

from datasets_scripts import KnowledgeGraph, load_graph

TERMS = "\n[Term]\nid: Z:1\nis_a: Z:2\nrelationship: part_of Z:3\n"
PREFIXES = """
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix dct: <http://purl.org/dc/terms/> . @prefix : <http://example.org/> .
:a a skos:Concept ; skos:broader :b ; dct:modified "2022-01-01" ; owl:versionInfo "of a concept" .
"""
VERSION_IRI = "http://purl.obolibrary.org/obo/z/releases/2026-01-09/z.owl"
GRAPHS = {
    "graphs": [{"meta": {"version": VERSION_IRI}, "edges": [{"sub": "Z:1", "pred": "is_a", "obj": "Z:2"}]}]
}


@pytest.mark.parametrize(
    ("name", "text", "release", "date"),
    [
        ("z.obo", "data-version: 4.1\ndate: 17:11:2020 00:00\n" + TERMS, "4.1", "2020-11-17"),
        (
            "z.obo",
            "data-version: v/2018-12-17\ndate: 01:02:2017 08:44\n" + TERMS,
            "v/2018-12-17",
            "2018-12-17",
        ),
        ("z.obo", "date: 12:17:2018 08:44\n" + TERMS, "", ""),
        ("z.ttl", PREFIXES + f":o owl:versionIRI <{VERSION_IRI}> .", "releases/2026-01-09", "2026-01-09"),
        (
            "z.ttl",
            PREFIXES + ':o a owl:Ontology ; owl:versionInfo "2.0" ; dct:issued "2021-03-04" .',
            "2.0",
            "2021-03-04",
        ),
        (
            "z.ttl",
            PREFIXES + ':s a skos:ConceptScheme ; dct:modified "2022-06-24T17:47:42Z" .',
            "",
            "2022-06-24",
        ),
        ("z.ttl", PREFIXES + ':s a skos:ConceptScheme ; dct:modified "2016-09-06" .', "", "2022-01-01"),
        ("z.ttl", PREFIXES, "", ""),
        ("z.json", json.dumps(GRAPHS), "releases/2026-01-09", "2026-01-09"),
        ("z.csv", "head,relation,tail\na,r,b\n", "", ""),
    ],
    ids=[
        "obo",
        "date-in-version",
        "no-such-month",
        "iri",
        "info",
        "scheme",
        "stale",
        "concept",
        "graphs",
        "table",
    ],
)
def test_the_release_is_read_and_kept(tmp_path, name, text, release, date):
    (tmp_path / name).write_text(text)
    load_graph(tmp_path / name).save(tmp_path / "prepared")
    summary = load_graph(tmp_path / "prepared").summary()
    assert (summary["release"], summary["release_date"], summary["split_is_given"]) == (release, date, False)


def test_an_older_folder_opens_and_is_brought_up_to_date(tmp_path):
    (tmp_path / "z.obo").write_text("data-version: 4.1\n" + TERMS)
    graph, folder = load_graph(tmp_path / "z.obo"), tmp_path / "prepared"
    graph.save(folder)
    manifest = json.loads((folder / "iht_graph.json").read_text())
    for key in ("release", "release_date", "owl_forms", "edge_tables"):
        del manifest[key]
    (folder / "iht_graph.json").write_text(json.dumps(manifest))
    assert KnowledgeGraph.load(folder).release == ""
    graph.save(folder)
    assert KnowledgeGraph.load(folder).release == "4.1"
