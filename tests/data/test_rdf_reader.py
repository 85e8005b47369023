"""Which RDF statements become edges and text."""

import json
import random

import pytest
from ontology_files import (
    PREFIXES,
    E,
    dropped,
    edges,
    entities,
    entity_text,
    graph_of,
    notes,
    obsolete,
    read,
    read_together,
    relation_text,
    relations,
    rows,
)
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
    assert entity_text(fragment, "name") == {"optics": "Optics", "laser": "Laser"}
    assert entity_text(fragment, "description") == {"laser": "Coherent light."}
    assert entity_text(fragment, "type") == {"optics": "Facet"}
    assert obsolete(fragment) == {"ether"}
    assert entity_text(fragment, "synonyms") == {"optics": ["Light", "Photonics"], "laser": ["Maser"]}
    assert dropped(fragment)["about an obsolete term"] == 4


def test_instance_data(tmp_path):
    fragment = turtle(tmp_path, INSTANCES + ":ann :likes :bob ~ :remark {| :source :diary |} .")
    assert edges(fragment) == {
        *(f"{person} rdf:type Person" for person in ("ann", "eve", "sam")),
        *("ann knows bob", "ann likes bob", "ann title professor", "book dct:creator ann"),
    }
    assert entities(fragment) == {"ann", "bob", "eve", "sam", "book", "Person", "professor"}
    assert entity_text(fragment, "name") == {"ann": "Ann", "bob": "007"}
    assert entity_text(fragment, "description") == {"bob": "A spy."}
    assert relation_text(fragment, "name") == {"knows": "is friends with", "rdf:type": "instance of"}


def test_only_existential_restrictions_are_edges(tmp_path):
    fragment = turtle(tmp_path, CLASSES)
    assert edges(fragment) == {
        *("Dog is_a Animal", "Dog has Tail", "Dog owner ann", "Dog has Leg", "Dog has Nose"),
        *("Pup is_a Dog", "Pup stage Young"),
    }
    assert entities(fragment) == {"Dog", "Animal", "Tail", "ann", "Leg", "Nose", "Pup", "Young", "Cat"}
    assert "never fetched" in notes(fragment)


def test_wikidata_dump(tmp_path):
    fragment = turtle(tmp_path, WIKIDATA)
    paris, country = "http://www.wikidata.org/entity/Q1", "http://www.wikidata.org/prop/direct/P17"
    assert (len(entities(fragment)), relations(fragment)) == (2, {country})
    assert (entity_text(fragment, "name"), entity_text(fragment, "synonyms")) == ({paris: "Paris"}, {})
    assert relation_text(fragment, "name") == {country: "country"}
    assert relation_text(fragment, "iri") == {country: country}


@pytest.mark.parametrize(
    ("language", "name", "synonyms"),
    [("en", "dog", ["Canis", "cur", "hound", "pooch"]), ("de", "Hund", ["Canis", "Köter", "pooch"])],
)
def test_synonyms_are_in_the_language_of_the_name_or_in_none(tmp_path, language, name, synonyms):
    body = """:a skos:prefLabel "dog"@en, "Hund"@de, "chien"@fr; rdfs:label "hound"@en-GB, "dog"@en;
        skos:altLabel "Köter"@de, "cur"@en, " "; skos:hiddenLabel "cur"@en; schema:alternateName "Canis";
        oio:hasBroadSynonym "pooch" ."""
    fragment = turtle(tmp_path, body, language=language)
    assert entity_text(fragment, "name") == {"a": name}
    assert entity_text(fragment, "synonyms") == {"a": synonyms}
    assert rows(fragment) == 11


def test_a_file_for_each_language(tmp_path):
    files = {
        "de.ttl": PREFIXES
        + ':a :p :b; rdfs:label "Hund"@de; skos:altLabel "Köter"@de . :b :name "Tier"@de .',
        "en.ttl": PREFIXES + ':a rdfs:label "dog"@en; skos:altLabel "cur"@en .',
    }
    german, english = read_together(tmp_path, files)
    assert (entity_text(german, "name"), entity_text(german, "synonyms")) == ({"b": "Tier"}, {})
    assert (entity_text(english, "name"), entity_text(english, "synonyms")) == ({"a": "dog"}, {"a": ["cur"]})
    assert (rows(german), rows(english)) == (4, 2)


def test_a_file_of_synonyms_alone(tmp_path):
    assert entity_text(turtle(tmp_path, ':a skos:altLabel "cur" .'), "synonyms") == {"a": ["cur"]}


def test_named_things_without_an_iri_are_told_apart_by_what_they_say(tmp_path):
    def book(title, born):
        author = {"name": "John Smith", "birthDate": born}
        return {"name": title, "author": author, "publisher": {"name": "Murray"}, "offers": {"price": 3}}

    books = [book("Emma", "1900"), book("Ivanhoe", "1900"), book("Kim", "1950")]
    document = {"@context": "https://schema.org", "@graph": books}
    fragment = read(tmp_path, "a.jsonld", json.dumps(document))
    names = entity_text(fragment, "name")
    assert sorted(names.values()) == ["Emma", "Ivanhoe", "John Smith", "John Smith", "Kim", "Murray"]
    assert (entities(fragment), len(edges(fragment)), notes(fragment)) == (set(names), 6, "")
    books.reverse()
    assert graph_of(read(tmp_path, "a.jsonld", json.dumps(document))) == graph_of(fragment)


@pytest.mark.parametrize(
    "extra",
    [
        '[] a owl:Axiom; owl:annotatedSource :a; rdfs:label "a field guide"; :seenIn :book .',
        ':a rdfs:subClassOf [owl:onProperty :p; owl:allValuesFrom :c; rdfs:label "only c"] .',
        ':a owl:equivalentClass [a owl:Class; owl:unionOf (:c :d); rdfs:label "c or d"] .',
        ':a skos:editorialNote [dct:title "Source"; :seenIn :book] .',
        ':a a skos:Concept . [dct:title "A note left behind"; dct:creator :ann] .',
        ':zoo a owl:Ontology; dct:creator [a foaf:Person; foaf:name "Ann"; :worksAt :lab] .',
        ":a a rdfs:Class; schema:isPartOf :pending . schema:Monday schema:source :issue2 .",
        "[] a owl:NegativePropertyAssertion; owl:sourceIndividual :a; owl:assertionProperty :p; "
        'owl:targetIndividual :c; rdfs:label "not so" .',
        ":no owl:sourceIndividual :a; owl:assertionProperty :p; owl:targetIndividual :c .",
        ":a a [owl:complementOf [owl:onProperty :p; owl:hasValue :c]] .",
        "<< :a :p :c >> :deniedBy :ann .",
    ],
)
def test_bookkeeping_and_denials_add_nothing_and_give_no_warning(tmp_path, extra):
    fragment = turtle(tmp_path, ":a :p :b . " + extra)
    assert (edges(fragment), entities(fragment), notes(fragment)) == ({"a p b"}, {"a", "b"}, "")


def test_an_import_that_is_given_needs_no_warning(tmp_path):
    files = {"zoo.ttl": PREFIXES + ":zoo owl:imports :pets.owl .", "pets.ttl": PREFIXES + ":a :p :b ."}
    assert notes(read_together(tmp_path, files)[0]) == ""
    assert E + "pets.owl" in notes(read(tmp_path, "zoo.ttl", files["zoo.ttl"]))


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
    assert entity_text(fragment, "name") == {"a": name}


@pytest.mark.parametrize("seed", range(12))
def test_syntax_and_order_change_nothing_and_every_statement_is_counted(tmp_path, seed):
    rng = random.Random(seed)
    text = PREFIXES + THESAURUS + INSTANCES + CLASSES + WIKIDATA
    text += ':sam :knows [foaf:name "Kim"; :age 3; :knows [foaf:name "Lee"]] .'
    everything = list(parse(text, RdfFormat.TURTLE, base_iri="http://example.org/file"))
    statements = rng.sample(everything, len(everything) - 5 * seed)
    statements += rng.choices(statements, k=seed)
    results = []
    for ending in ("ttl", "nt", "nq", "trig", "rdf", "jsonld"):
        rng.shuffle(statements)
        content = serialize(statements, format=RdfFormat.from_extension(ending))
        fragment = read(tmp_path, f"graph.{ending}", content)
        assert rows(fragment) == len(statements)
        results.append((graph_of(fragment), dropped(fragment)))
    assert all(result == results[0] for result in results)
