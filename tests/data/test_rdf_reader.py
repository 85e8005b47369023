"""Which RDF statements become edges and text."""

import random

import pytest
from ontology_files import PREFIXES, E, column, edges, entities, graph_of, read, rows
from pyoxigraph import RdfFormat, parse, serialize

THESAURUS = """
:scheme a skos:ConceptScheme, :Discipline; dct:title "Physics"; dct:publisher :society; :hasConcept :optics .
:society a foaf:Organization; foaf:name "The Society" .
:optics a skos:Concept, :Facet; skos:topConceptOf :scheme; :inDiscipline :scheme; skos:narrower :laser;
    skos:prefLabel "Optics"@en, "Optik"@de; rdfs:label "Light"@en; skos:altLabel "Photonics"@en .
:laser a skos:Concept; skos:broader :optics; :inFacet :optics; skos:exactMatch <http://other.org/1>;
    xl:prefLabel :label1; xl:altLabel :label2; skos:definition [rdf:value "Coherent light."@en];
    dct:creator :ann; skos:related :ether .
:label1 a xl:Label; xl:literalForm "Laser"@en; :translation :label2 . :label2 xl:literalForm "Maser" .
:ann a foaf:Person; foaf:name "Ann" .
:ether a skos:Concept; :deprecated true; skos:prefLabel "Ether" .
:alone a skos:Concept; :deprecated false .
:group a skos:Collection; skos:member :laser; skos:prefLabel "Group" .
skos:broader a owl:AnnotationProperty .
"""
INSTANCES = """
<> dct:creator :editor .
:ann a :Person, owl:NamedIndividual; :hasName "Ann"; foaf:title "Dr"; :age 30; :knows :bob, :bob;
    foaf:homepage <http://ann.example/>; :address [a :Address; :city :paris]; :title :professor .
:bob schema:name "007"; :description "A spy." . :eve a :Person; owl:differentFrom :sam . :sam a :Person .
:book dct:creator :ann; dct:license <http://licence.example/>; dct:description :bob .
:knows rdfs:label "is friends with"; rdfs:domain :Agent .
:claim a rdf:Statement; rdf:subject :eve; rdf:predicate :knows; rdf:object :ann; :source :gossip .
"""
CLASSES = """
:zoo a owl:Ontology; owl:imports :other; rdfs:label "Zoo" .
:Dog a owl:Class, <http://www.w3.org/ns/shacl#NodeShape>; owl:disjointWith :Cat; :seenIn :wiki;
    rdfs:subClassOf :Animal, owl:Thing,
        [a owl:Restriction; owl:onProperty :has; owl:someValuesFrom :Tail],
        [owl:onProperty :owner; owl:hasValue :ann],
        [owl:onProperty :has; owl:onClass :Leg; owl:qualifiedCardinality 4],
        [owl:onProperty :has; owl:onClass :Wing; owl:qualifiedCardinality 0],
        [owl:onProperty :eats; owl:allValuesFrom :Meat],
        [owl:onProperty :age; owl:someValuesFrom xsd:integer],
        [owl:onProperty [owl:inverseOf :has]; owl:someValuesFrom :Pack],
        [owl:onProperty :has; owl:someValuesFrom [owl:unionOf (:Fur :Hair)]],
        [owl:complementOf [owl:onProperty :has; owl:someValuesFrom :Gill]], :named, _:loop .
:named owl:onProperty :has; owl:someValuesFrom :Nose .
_:loop owl:intersectionOf _:list . _:list rdf:first _:loop; rdf:rest _:list .
:Pup owl:equivalentClass [owl:intersectionOf (:Dog [owl:onProperty :stage; owl:someValuesFrom :Young])] .
:Cat a owl:Class . :Dodo owl:deprecated "1"^^xsd:boolean; rdfs:subClassOf :Bird .
:seenIn a owl:AnnotationProperty .
[a owl:Axiom; owl:annotatedSource :Dog; owl:annotatedProperty rdfs:label; rdfs:label "Not the dog's"] .
"""
WIKIDATA = """
@prefix wd: <http://www.wikidata.org/entity/> . @prefix wb: <http://wikiba.se/ontology#> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> . @prefix p: <http://www.wikidata.org/prop/> .
wd:Q1 a wb:Item; rdfs:label "Paris"@mul, "Parigi"@it; wdt:P17 wd:Q2; wdt:P18 <http://images.example/1.jpg>;
    p:P17 <http://www.wikidata.org/entity/statement/Q1-a> .
<http://www.wikidata.org/entity/statement/Q1-a> <http://www.wikidata.org/prop/statement/P17> wd:Q2 .
<http://wiki.example/Paris> a schema:Article; schema:about wd:Q1; schema:name "Paris" .
wd:P17 rdfs:label "country"@en .
"""


def turtle(folder, body, **options):
    return read(folder, "graph.ttl", PREFIXES + body, **options)


def test_thesaurus(tmp_path):
    fragment = turtle(tmp_path, THESAURUS)
    assert edges(fragment) == {
        "optics skos:narrower laser",
        "laser skos:broader optics",
        "laser inFacet optics",
    }
    assert entities(fragment) == {"optics", "laser", "alone"}
    assert column(fragment.entity_text, "name") == {"optics": "Optics", "laser": "Laser"}
    assert column(fragment.entity_text, "description") == {"laser": "Coherent light."}
    assert column(fragment.entity_text, "type") == {"optics": "Facet"}
    assert fragment.obsolete == {E + "ether"}
    assert fragment.dropped["about an obsolete term"] == 4


def test_instance_data(tmp_path):
    fragment = turtle(tmp_path, INSTANCES + ":ann :likes :bob ~ :remark {| :source :diary |} .")
    assert edges(fragment) == {
        *(f"{person} rdf:type Person" for person in ("ann", "eve", "sam")),
        *("ann knows bob", "ann likes bob", "ann title professor", "book dct:creator ann"),
    }
    assert entities(fragment) == {"ann", "bob", "eve", "sam", "book", "Person", "professor"}
    assert column(fragment.entity_text, "name") == {"ann": "Ann", "bob": "007"}
    assert column(fragment.entity_text, "description") == {"bob": "A spy."}
    assert column(fragment.relation_text, "name") == {"knows": "is friends with", "rdf:type": "instance of"}


def test_only_existential_restrictions_are_edges(tmp_path):
    fragment = turtle(tmp_path, CLASSES)
    assert edges(fragment) == {
        *("Dog is_a Animal", "Dog has Tail", "Dog owner ann", "Dog has Leg", "Dog has Nose"),
        *("Pup is_a Dog", "Pup stage Young"),
    }
    assert entities(fragment) == {"Dog", "Animal", "Tail", "ann", "Leg", "Nose", "Pup", "Young", "Cat"}
    assert "never fetched" in fragment.notes[0]


def test_wikidata_dump(tmp_path):
    fragment = turtle(tmp_path, WIKIDATA)
    paris, country = "http://www.wikidata.org/entity/Q1", "http://www.wikidata.org/prop/direct/P17"
    assert (len(fragment.entity_ids), fragment.relation_ids) == (2, [country])
    assert fragment.entity_text == {"name": {paris: "Paris"}}
    assert fragment.relation_text == {"name": {country: "country"}}


@pytest.mark.parametrize(
    ("labels", "language", "name"),
    [
        ('"Hund"@de, "dog"@en, "cur"@en-GB, "Canis"', "en", "dog"),
        ('"Hund"@de, "dog"@en, "cur"@en-GB', "en-GB", "cur"),
        ('"Hund"@de-AT, "dog"@en; skos:prefLabel "Canis"', "DE", "Hund"),
        ('"Hund"@de, "dog"@en', "fr", "dog"),
        ('"perro"@es, "Hund"@de, " "@en', "en", "Hund"),
        ('"dog"; :title "Best friend"@en', "en", "dog"),
        ('"hound", "dog"', "en", "dog"),
    ],
)
def test_choice_of_language(tmp_path, labels, language, name):
    fragment = turtle(tmp_path, f":a rdfs:label {labels} .", language=language)
    assert column(fragment.entity_text, "name") == {"a": name}


@pytest.mark.parametrize("seed", range(12))
def test_syntax_and_order_change_nothing_and_every_statement_is_counted(tmp_path, seed):
    rng = random.Random(seed)
    text = PREFIXES + THESAURUS + INSTANCES + CLASSES + WIKIDATA
    everything = list(parse(text, RdfFormat.TURTLE, base_iri="http://example.org/file"))
    statements = rng.sample(everything, len(everything) - 5 * seed)
    statements += rng.choices(statements, k=seed)
    results = []
    for ending in ("ttl", "nt", "nq", "trig", "rdf", "jsonld"):
        rng.shuffle(statements)
        content = serialize(statements, format=RdfFormat.from_extension(ending))
        fragment = read(tmp_path, f"graph.{ending}", content)
        assert rows(fragment) == len(statements)
        results.append((graph_of(fragment), fragment.text_rows, fragment.dropped))
    assert all(result == results[0] for result in results)
