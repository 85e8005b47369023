"""An ontology's OBO, OWL and OBO Graphs files give one graph."""

import io
import json
import random

import fastobo
import pytest
from ontology_files import PREFIXES, edges, entity_text, graph_of, read, rows

from datasets_scripts import GraphError, load_graph
from datasets_scripts.ontologies.iris import OBO, obo_id, obo_iri

ZOO_OBO = """format-version: 1.2
idspace: EX http://example.org/
ontology: zoo

[Term]
id: Z:1
name: dog
alt_id: Z:13
synonym: "hound" EXACT []
synonym: "pet" BROAD []
namespace: pets
comment: Barks {loudly}! {source="x"}
is_a: EX:animal
relationship: member_of Z:2
relationship: BFO:0000051 Z:3 {cardinality="4"}
relationship: BFO:0000051 Z:4 {cardinality="0"}
relationship: eats Z:5 {all_only="true"}
relationship: eats Z:6 {gci_relation="member_of", gci_filler="Z:2"}
relationship: see_also Z:7
disjoint_from: Z:8

[Term]
id: Z:9
def: "A young dog." []
comment: Not the definition.
intersection_of: Z:1
intersection_of: eats Z:10

[Instance]
id: Z:11
instance_of: Z:13
relationship: RO:0002350 Z:12

[Typedef]
id: member_of
name: member of
xref: RO:0002350 ! member of
xref: a note, and no id

[Typedef]
id: see_also
is_metadata_tag: true
"""
# In the manner of the OWL API, which writes most published OWL files.
ZOO_OWL = """@prefix zoo: <http://purl.obolibrary.org/obo/zoo#> .
obo:zoo.owl a owl:Ontology .
obo:Z_1 a owl:Class; oio:id "Z:1"; rdfs:label "dog"; oio:hasOBONamespace "pets";
    oio:hasAlternativeId "Z:13"; oio:hasExactSynonym "hound"; oio:hasBroadSynonym "pet";
    rdfs:comment "Barks {loudly}!"; zoo:see_also obo:Z_7; owl:disjointWith obo:Z_8; rdfs:subClassOf :animal,
        [owl:onProperty obo:RO_0002350; owl:someValuesFrom obo:Z_2],
        [owl:onProperty obo:BFO_0000051; owl:qualifiedCardinality 4; owl:onClass obo:Z_3],
        [owl:onProperty obo:BFO_0000051; owl:allValuesFrom [owl:complementOf obo:Z_4]],
        [owl:onProperty zoo:eats; owl:allValuesFrom obo:Z_5] .
[owl:intersectionOf (obo:Z_1 [owl:onProperty obo:RO_0002350; owl:someValuesFrom obo:Z_2]);
    rdfs:subClassOf [owl:onProperty zoo:eats; owl:someValuesFrom obo:Z_6]] .
obo:Z_8 a owl:Class .
obo:Z_9 a owl:Class; oio:id "Z:1"; obo:IAO_0000115 "A young dog."; rdfs:comment "Not the definition."@en;
    owl:equivalentClass
        [owl:intersectionOf (obo:Z_1 [owl:onProperty zoo:eats; owl:someValuesFrom obo:Z_10])] .
obo:Z_11 a owl:NamedIndividual, obo:Z_13; obo:RO_0002350 obo:Z_12 .
obo:RO_0002350 a owl:ObjectProperty; oio:shorthand "member_of"; rdfs:label "member of" .
zoo:see_also a owl:AnnotationProperty . obo:IAO_0000115 a owl:AnnotationProperty; rdfs:label "definition" .
"""


def annotations(**values):
    namespace = "http://www.geneontology.org/formats/oboInOwl#"
    return [{"pred": namespace + key, "val": value} for key, value in values.items()]


def edge(*parts):
    return dict(zip(("sub", "pred", "obj"), parts, strict=True))


# In the manner of ROBOT, but for the short ids in the second graph, which other tools write.
DOG = {
    "comments": ["Barks {loudly}!"],
    "subsets": [OBO + "zoo#slim"],
    "xrefs": [{"val": "BOOK: 12"}],
    "synonyms": [{"pred": "hasExactSynonym", "val": "hound"}, {"pred": "hasBroadSynonym", "val": "pet"}],
    "basicPropertyValues": [
        *annotations(hasOBONamespace="pets", hasAlternativeId="Z:13"),
        {"pred": OBO + "zoo#see_also", "val": OBO + "Z_7"},
        {"pred": "http://purl.org/dc/terms/contributor", "val": "https://orcid.org/1"},
    ],
}
PUP = {"definition": {"val": "A young dog.", "xrefs": ["A:1"]}, "comments": ["Not the definition."]}
MEMBER_OF = {"basicPropertyValues": annotations(shorthand="member_of")}
EATS = {"propertyId": OBO + "zoo#eats", "fillerId": OBO + "Z_10"}
ZOO_GRAPHS = [
    {
        "id": OBO + "zoo.json",
        "nodes": [
            {"id": OBO + "Z_1", "lbl": "dog", "type": "CLASS", "meta": DOG},
            {"id": OBO + "Z_8", "type": "CLASS"},
            {"id": OBO + "Z_9", "type": "CLASS", "meta": PUP},
            {"id": OBO + "RO_0002350", "lbl": "member of", "type": "PROPERTY", "meta": MEMBER_OF},
            {"id": OBO + "zoo#slim", "meta": {"comments": ["A subset."]}},
            {"id": "https://orcid.org/1", "lbl": "A Curator", "type": "INDIVIDUAL"},
        ],
        "edges": [
            edge(OBO + "Z_1", "is_a", "http://example.org/animal"),
            edge(OBO + "Z_1", OBO + "RO_0002350", OBO + "Z_2"),
            edge(OBO + "Z_1", OBO + "BFO_0000051", OBO + "Z_3"),
            edge(OBO + "RO_0002350", "subPropertyOf", OBO + "BFO_0000050"),
            edge(OBO + "RO_0002350", "inverseOf", OBO + "RO_0002351"),
        ],
        "logicalDefinitionAxioms": [
            {"definedClassId": OBO + "Z_9", "genusIds": [OBO + "Z_1"], "restrictions": [EATS, None]}
        ],
        "domainRangeAxioms": [{"allValuesFromEdges": [edge(OBO + "Z_1", OBO + "zoo#eats", OBO + "Z_5")]}],
    },
    {"edges": [edge("Z:11", "type", "Z:13"), edge("Z:11", "RO:0002350", "Z:12")]},
]


def clause_count(obo):
    return sum(":" in line for line in obo.splitlines())


def test_all_forms_of_an_ontology(tmp_path):
    obo, owl = read(tmp_path, "zoo.obo", ZOO_OBO), read(tmp_path, "zoo.owl", PREFIXES + ZOO_OWL)
    graphs = read(tmp_path, "zoo.json", json.dumps({"graphs": ZOO_GRAPHS}))
    assert graph_of(obo) == graph_of(owl) == graph_of(graphs)
    assert entity_text(obo, "synonyms") == {"Z:1": ["hound", "pet"]}
    assert rows(graphs) == 2 + 6 + 3 + 13 + 7 + 2 + 1  # graphs, nodes, labels, meta, edges, definition, axiom
    assert edges(obo) == {
        *("Z:1 is_a animal", "Z:1 member_of Z:2", "Z:1 has_part Z:3", "Z:9 is_a Z:1", "Z:9 eats Z:10"),
        *("Z:11 rdf:type Z:1", "Z:11 member_of Z:12"),
    }
    assert entity_text(obo, "description") == {"Z:1": "Barks {loudly}!", "Z:9": "A young dog."}
    assert rows(obo) == clause_count(ZOO_OBO)


def test_deprecated_nodes_go_with_their_edges(tmp_path):
    nodes = [{"id": OBO + f"Z_{n}", "lbl": "term", "meta": {"deprecated": n == 3}} for n in (1, 2, 3)]
    graphs = [{"nodes": nodes, "edges": [edge("Z:1", "is_a", "Z:2"), edge("Z:1", "is_a", "Z:3")]}]
    (tmp_path / "zoo.json").write_text(json.dumps({"graphs": graphs}), "utf-16")
    graph = load_graph(tmp_path / "zoo.json")
    assert (graph.entities["id"].to_pylist(), len(graph.train)) == (["Z:1", "Z:2"], 1)


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        ([], "is empty"),
        ([{"edges": [{"source": "a", "target": "b"}]}], 'source.* has no "sub"'),
        ([{"nodes": [{"lbl": "dog"}]}], 'dog.* has no "id"'),
        ([{"nodes": [{"id": "Z:1", "meta": {"synonyms": [["hound"]]}}]}], "not valid OBO Graphs"),
        ([{"nodes": [{"id": "Z:1", "meta": {"comments": "Barks."}}]}], '"comments" must be a list'),
        ([{"nodes": [{"id": "Z:1\ud800"}]}], "not valid OBO Graphs"),
        ([{"id": [1], "nodes": 5}], "not valid OBO Graphs"),
    ],
)
def test_bad_obo_graphs_name_the_cause(tmp_path, graphs, message):
    with pytest.raises(GraphError, match=f"zoo.json.*{message}"):
        read(tmp_path, "zoo.json", json.dumps({"graphs": graphs}))


def random_ontology(rng):
    terms = [*(f"Z:{n:03}" for n in range(8)), "Z_X:C1", "Z:word", "local", "EX:1", "http://example.org/2"]
    relations = ["part_of", "near", "RO:0002202", "Z:900"]
    text = "format-version: 1.2\nidspace: EX http://example.org/\ndefault-namespace: zoo\nontology: zoo\n"
    for term in terms[1:]:
        clauses = [
            *(f"name: term {rng.random()}", 'def: "A \\"b\\" & <c>." [PMID:1]', "comment: Édité."),
            *("namespace: pets", 'synonym: "other" EXACT []', "xref: X:1", "subset: slim"),
            *(f"{tag} {rng.choice(terms)}" for tag in ("is_a:", "is_a:", "disjoint_from:", "consider:")),
            *(f"relationship: {rng.choice(relations)} {rng.choice(terms)}" for _ in range(3)),
            f"intersection_of: {rng.choice(terms)}\nintersection_of: near {rng.choice(terms)}",
        ]
        chosen = rng.sample(clauses, rng.randrange(8)) + ["is_obsolete: true"] * (rng.random() < 0.15)
        text += "\n".join([f"\n[Term]\nid: {term}", *chosen, ""])
    return text + "\n[Typedef]\nid: part_of\nname: part of\nxref: BFO:0000050\n\n[Typedef]\nid: near\n"


@pytest.mark.parametrize("seed", range(15))
def test_against_fastobos_conversion(tmp_path, seed):
    text, owl = random_ontology(random.Random(seed)), io.BytesIO()
    fastobo.dump_owl(fastobo.loads(text, threads=1), owl, format="rdf")
    obo = read(tmp_path, "zoo.obo", text)
    ours, theirs = graph_of(obo), graph_of(read(tmp_path, "zoo.owl", owl.getvalue()))
    for graph in (ours, theirs):
        graph["relation iri"].pop("part_of", None)  # fastobo does not take the IRI from the xref.
    assert ours == theirs
    assert rows(obo) == clause_count(text)


@pytest.mark.parametrize("seed", range(15))
def test_against_fastobos_obo_graphs(tmp_path, seed):
    lines = random_ontology(random.Random(seed)).splitlines(keepends=True)
    # fastobo leaves the first two out of its JSON, and writes the relation RO:0002202 as obo/RO0002202.
    left_out = ("intersection_of", "is_obsolete", "relationship: RO:", "relationship: Z:")
    text = "".join(line for line in lines if not line.startswith(left_out))
    graphs = io.BytesIO()
    fastobo.dump_graph(fastobo.loads(text, threads=1), graphs)
    ours = graph_of(read(tmp_path, "zoo.obo", text))
    theirs = graph_of(read(tmp_path, "zoo.json", graphs.getvalue()))
    for part in ("edges", "name", "relation name"):
        assert ours[part] == theirs[part]


def test_both_forms_get_one_split_and_merge_without_new_edges(tmp_path):
    frames = (
        f"[Term]\nid: A:{n}\nis_a: A:{n // 2}\nrelationship: near A:{n * 7 % 90}\n" for n in range(1, 90)
    )
    obo, owl = tmp_path / "zoo.obo", tmp_path / "zoo.owl"
    obo.write_text("default-namespace: zoo\nontology: zoo\n" + "".join(frames))
    fastobo.dump_owl(fastobo.load(str(obo), threads=1), str(owl), format="rdf")
    first = load_graph(obo)
    for graph in (load_graph(owl), load_graph(owl, obo)):
        assert graph.entities.equals(first.entities) and graph.relations.equals(first.relations)
        assert graph.test.tolist() == first.test.tolist() != []
        assert graph.train.tolist() == first.train.tolist()


def test_ids_turn_back_into_iris():
    assert obo_iri("PO:0009005") == OBO + "PO_0009005"
    assert obo_iri("is_a") == "http://www.w3.org/2000/01/rdf-schema#subClassOf"
    for id_ in ("NCIT:C12", "APOLLO_SV:001", "part_of"):
        assert obo_id(obo_iri(id_)) == id_
    for id_ in ("dog", "biolink:related_to", "http://example.org/1", "urn:isbn:1", "A:1 b", "10:30"):
        assert obo_iri(id_) is None
