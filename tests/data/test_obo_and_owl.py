"""An ontology's OBO and OWL files give one graph."""

import io
import random

import fastobo
import pytest
from ontology_files import PREFIXES, column, edges, graph_of, read, rows

from datasets_scripts import load_graph
from datasets_scripts.ontologies.iris import OBO, obo_id, obo_iri

ZOO_OBO = """format-version: 1.2
idspace: EX http://example.org/
ontology: zoo

[Term]
id: Z:1
name: dog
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
instance_of: Z:1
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
obo:Z_11 a owl:NamedIndividual, obo:Z_1; obo:RO_0002350 obo:Z_12 .
obo:RO_0002350 a owl:ObjectProperty; oio:shorthand "member_of"; rdfs:label "member of" .
zoo:see_also a owl:AnnotationProperty . obo:IAO_0000115 a owl:AnnotationProperty; rdfs:label "definition" .
"""


def clause_count(obo):
    return sum(":" in line for line in obo.splitlines())


def test_both_forms_of_an_ontology(tmp_path):
    obo, owl = read(tmp_path, "zoo.obo", ZOO_OBO), read(tmp_path, "zoo.owl", PREFIXES + ZOO_OWL)
    assert graph_of(obo) == graph_of(owl)
    assert edges(obo) == {
        *("Z:1 is_a animal", "Z:1 member_of Z:2", "Z:1 has_part Z:3", "Z:9 is_a Z:1", "Z:9 eats Z:10"),
        *("Z:11 rdf:type Z:1", "Z:11 member_of Z:12"),
    }
    assert column(obo.entity_text, "description") == {"Z:1": "Barks {loudly}!", "Z:9": "A young dog."}
    assert rows(obo) == clause_count(ZOO_OBO)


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
    assert graph_of(obo) == graph_of(read(tmp_path, "zoo.owl", owl.getvalue()))
    assert rows(obo) == clause_count(text)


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
