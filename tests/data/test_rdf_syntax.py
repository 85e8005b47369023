"""RDF files as they come, and files that must be refused."""

import bz2
import gzip
import json
import lzma
import random

import pytest
from ontology_files import NAMESPACES, PREFIXES, E, column, edges, read

from datasets_scripts import GraphError
from datasets_scripts.ontologies import rdf_json, rdf_syntax, rdf_xml
from datasets_scripts.ontologies.rdf import is_rdf

TURTLE = f'{PREFIXES}\n:a :p :b .\n:a rdfs:label "café <&>" .\n'
JSON_LD = json.dumps({"@context": {"@vocab": E}, "@id": E + "a", "p": {"@id": E + "b"}, "name": "café <&>"})


def xml(body, entities="", encoding="UTF-8"):
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE rdf:RDF [{entities}]>\n'
        f'<rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}" xmlns="{E}">\n{body}</rdf:RDF>'
    )


def labelled(label, entities="", encoding="UTF-8"):
    body = (
        f'<rdf:Description rdf:about="{E}a"><p rdf:resource="&b;"/>\n<name>{label}</name></rdf:Description>'
    )
    return xml(body, f"<!ENTITY e '{E}'><!ENTITY b \"&e;b\">{entities}", encoding)


XML = labelled("café <![CDATA[<&]]><!-- remark -->&gt;")
GOOD = {
    "windows.TTL": "\ufeff" + TURTLE.replace("\n", "\r\n"),
    "turtle.owl": TURTLE,
    "a.ttl.gz": gzip.compress(TURTLE.encode()),
    "a.owl.bz2": bz2.compress(XML.encode()),
    "a.jsonld.xz": lzma.compress(JSON_LD.encode()),
    "one-line.xml": "\ufeff" + XML.replace("\n", ""),
    "latin.rdf": XML.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "wide.rdf": XML.replace("UTF-8", "UTF-16").encode("utf-16"),
    "a.json": "\ufeff" + JSON_LD,
    "json.owl": JSON_LD,
}


@pytest.mark.parametrize("name", GOOD)
def test_forms_of_one_file(tmp_path, name):
    fragment = read(tmp_path, name, GOOD[name])
    assert is_rdf(tmp_path / name)
    assert (edges(fragment), column(fragment.entity_text, "name")) == ({"a p b"}, {"a": "café <&>"})


def test_other_json_is_not_rdf(tmp_path):
    (tmp_path / "edges.json").write_text('{"head": "a", "relation": "@id", "tail": "b"}')
    assert not any(is_rdf(tmp_path / name) for name in ("edges.json", "absent.json", "edges.csv.gz"))


@pytest.mark.parametrize(
    "iri", ["#b", "../b", E + "b c", E + "100%", E + "a|b^[1]", "http://a:b/", "http://[x/"]
)
def test_relative_and_slightly_invalid_iris_stay_as_written(tmp_path, iri):
    files = {
        "a.ttl": f'<{E}a> <{E}p> <{iri}>; <{E}name> "x"@zh-classical .',
        "a.nt": f"<{E}a> <{E}p> <{iri}> .",
        "a.rdf": xml(f'<rdf:Description rdf:about="{E}a"><p rdf:resource="{iri}"/></rdf:Description>'),
        "a.jsonld": json.dumps({"@id": E + "a", E + "p": {"@id": iri}}),
    }
    for name, content in files.items():
        assert set(read(tmp_path, name, content).entity_ids) == {E + "a", iri}


def test_schema_org_needs_no_fetching(tmp_path):
    book = {"@context": "https://schema.org", "id": E + "book", "type": "Book", "name": "Emma"}
    book |= {"author": {"@id": E + "jane"}, "publisher": {"@type": "Organization", "name": "Murray"}}
    fragment = read(tmp_path, "a.jsonld", json.dumps(book))
    assert edges(fragment) == {"book rdf:type schema:Book", "book schema:author jane"}
    assert "a name but no IRI (1)" in fragment.notes[0]


def bomb(first):
    return f'<!ENTITY e0 "{first}">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(20))


CHAIN = {f"t{n}": f"t{n + 1}:x/" for n in range(17)}
BAD = [
    ("a.ttl", "# nothing\n", "is empty"),
    ("a.ttl", TURTLE + ":a :p\n:b :c .", "line 5: this is not valid Turtle"),
    ("a.ttl", TURTLE + ":a :p <a b> .\n:a :p other:b .", "line 5: .*other"),
    ("a.ttl", TURTLE + ':a :p "open .\n:a :p close" .', "line 4"),
    ("a.ttl", TURTLE + ":a :p <open .\n:a :p <b> .", "line 4"),
    ("a.ttl", TURTLE + ":a :p <open, <b> .", "'open, <b', which is not closed"),
    ("a.ttl", TURTLE.encode("latin-1"), "line 3: .*Save the file as UTF-8"),
    ("a.ttl", TURTLE.encode("utf-16"), "Save the file as UTF-8"),
    ("a.ttl", TURTLE + ":a :p " + "<<( :a :p " * 50_000 + ":b" + " )>>" * 50_000 + ".", "line 4: nested"),
    ("a.ttl.gz", gzip.compress(TURTLE.encode())[:-20], "Cannot read"),
    ("a.ttl", "<!DOCTYPE html>\n<html lang='en'></html>", "not RDF/XML: it begins with <html>"),
    ("a.owl", f'<Ontology xmlns="{NAMESPACES["owl"]}" xmlns:rdf="{NAMESPACES["rdf"]}"/>', "OWL/XML.*Save"),
    ("a.owl", "# zoo\nPrefix(:=<a:>)\nOntology()", "functional syntax.*Save"),
    ("a.owl", "Prefix: : <a:>\n", "Manchester"),
    ("a.owl", "format-version: 1.2\n", "ending .obo"),
    ("a.rdf", XML.removesuffix("</rdf:RDF>"), "line 5: .*cut off"),
    ("a.rdf", xml("<A>\n<p></A>"), "line 5: .*mismatched"),
    ("a.rdf", xml("<A>\n<other:p/>\n\n</A>"), "line 5: .*other"),
    ("a.rdf", xml("", encoding="Shift_JIS"), "as UTF-8"),
    ("a.rdf", xml("<A><p>" * 51 + "</p></A>" * 51), "nested"),
    ("a.rdf", labelled("&e20;", bomb("lol")), "expands over the limit"),
    ("a.rdf", labelled("&e20;", bomb("")), "expands over the limit"),
    ("a.rdf", xml("<A/>" * 9000, f'<!ATTLIST A name CDATA "{"x" * 100_000}">'), "20 times its size"),
    ("a.rdf", labelled("&x;", '<!ENTITY x "&y;"><!ENTITY y "&x;">'), "declared before"),
    ("a.rdf", labelled("&x;", '<!ENTITY x SYSTEM "secret.txt">'), "line 2: external"),
    ("a.rdf", XML.replace("rdf:RDF [", 'rdf:RDF SYSTEM "other.dtd" ['), "line 2: external"),
    ("a.jsonld", '{"@id": "a:a",\n"a:p": 1,,}', "line 2: .*not valid JSON"),
    ("a.jsonld", b'{"@id":\n"caf\xe9"}', "line 2: .*UTF-8"),
    ("a.jsonld", '{"@id": 5}', "not valid JSON-LD"),
    ("a.jsonld", '{"a:p": 1, "a:p": 2}', "'a:p' twice"),
    ("a.jsonld", '{"@context": [{}, "terms.jsonld"]}', "terms.jsonld', which is never fetched. Put"),
    ("a.jsonld", '{"a:p": {"@context": {"@import": "terms.jsonld"}}}', "never fetched"),
    ("a.jsonld", json.dumps({"@context": CHAIN, "t0": 1}), "chain of terms"),
    ("a.jsonld", '{"a:p":' * 101 + "1" + "}" * 101, "nested"),
    ("a.jsonld", "[" * 50_000 + "]" * 50_000, "nested"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=[message for *_, message in BAD])
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(GraphError, match=message) as caught:
        read(tmp_path, name, content)
    assert name in str(caught.value)


def test_the_limit_is_on_statements_and_not_on_lines(tmp_path, monkeypatch):
    for module in (rdf_syntax, rdf_xml):
        monkeypatch.setattr(module, "MAX_STATEMENT_BYTES", 1000)
        monkeypatch.setattr(module, "_BLOCK_BYTES", 64)
    many = {
        "a.ttl": TURTLE + ":a :q <<( :a :p :b )>>; :p :b . " * 200,
        "a.rdf": xml(f'<rdf:Description rdf:about="{E}a"><p rdf:resource="{E}b"/></rdf:Description>' * 201),
    }
    for name, content in many.items():
        assert len(read(tmp_path, name, content).triples) == 201
    long = "x" * 1200
    for name, content in [
        ("a.ttl", TURTLE.replace("café", long)),
        ("a.rdf", labelled("&x;&x;", f'<!ENTITY x "{long[:600]}">')),
        ("a.rdf", xml(f"<!--{long}-->")),
    ]:
        with pytest.raises(GraphError, match=r"line \d: over the limit .* a statement"):
            read(tmp_path, name, content)


@pytest.mark.parametrize(("name", "content"), [("a.ttl", TURTLE), ("a.rdf", XML), ("a.jsonld", JSON_LD)])
def test_the_limit_on_unpacked_size(tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(rdf_syntax, "MAX_FILE_BYTES", 2 << 20)
    monkeypatch.setattr(rdf_json, "MAX_JSON_LD_BYTES", 2 << 20)
    with pytest.raises(GraphError, match="once unpacked"):
        read(tmp_path, name + ".gz", gzip.compress(content.encode() + b" " * (3 << 20), 1))


@pytest.mark.parametrize(("name", "content"), [("a.ttl", TURTLE), ("a.rdf", XML), ("a.jsonld", JSON_LD)])
def test_damage_raises_nothing_but_graph_errors(tmp_path, name, content):
    rng = random.Random(0)
    for _ in range(80):
        at, junk = (
            rng.randrange(len(content)),
            "".join(rng.choices('\\"<>[]{}&;:@ \n%\0', k=rng.randrange(3))),
        )
        try:
            read(tmp_path, name, content[:at] + junk + content[at + rng.randrange(5) :])
        except GraphError as error:
            assert name in str(error)
