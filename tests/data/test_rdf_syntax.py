"""RDF files as they come, and files that must be refused."""

import bz2
import gzip
import json
import lzma
import random

import pytest
from ontology_files import NAMESPACES, PREFIXES, E, edge_rows, edges, entities, entity_text, read

from datasets_scripts import GraphError
from datasets_scripts.files import limits, text
from datasets_scripts.ontologies import rdf_syntax, rdf_xml
from datasets_scripts.ontologies.reading import is_ontology

TURTLE = f'{PREFIXES}\n:a :p :b .\n:a rdfs:label "café <&>" .\n'
JSON_LD = json.dumps({"@context": {"@vocab": E}, "@id": E + "a", "p": {"@id": E + "b"}, "name": "café <&>"})


def xml(body, dtd="", encoding="UTF-8"):
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE rdf:RDF [{dtd}]>\n'
        f'<rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}" xmlns="{E}">\n{body}</rdf:RDF>'
    )


def labelled(label, dtd="", encoding="UTF-8"):
    body = (
        f'<rdf:Description rdf:about="{E}a"><p rdf:resource="&b;"/>\n<name>{label}</name></rdf:Description>'
    )
    return xml(body, f"<!ENTITY e '{E}'><!ENTITY b \"&e;b\">{dtd}", encoding)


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
    "wide.ttl": TURTLE.encode("utf-16"),
    "wide.json": json.dumps(json.loads(JSON_LD), ensure_ascii=False).encode("utf-16"),
    "resaved.xml": XML.encode("utf-16"),
    "latin.xml": XML.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "never-wide.rdf": XML.replace("UTF-8", "utf-16"),
    "a.json": "\ufeff" + JSON_LD,
    "json.owl": JSON_LD,
}


@pytest.mark.parametrize("name", GOOD)
def test_forms_of_one_file(tmp_path, name):
    fragment = read(tmp_path, name, GOOD[name])
    assert is_ontology(tmp_path / name, "UTF-8")
    assert (edges(fragment), entity_text(fragment, "name")) == ({"a p b"}, {"a": "café <&>"})


def test_the_given_encoding_yields_to_the_one_that_xml_declares(tmp_path):
    undeclared = XML.partition("\n")[2]
    files = {"a.ttl": TURTLE.encode("cp1252"), "a.rdf": undeclared.encode("cp1252"), "b.rdf": XML.encode()}
    for name, content in files.items():
        assert entity_text(read(tmp_path, name, content, encoding="cp1252"), "name") == {"a": "café <&>"}


OTHER_KINDS = {
    "edges.json": b'{"head": "a", "relation": "@id", "tail": "b"}',
    "nodes.json": b'[{"@id": "a", "name": "caf\xe9", "graphs": [1]}]',
    "node-link.json": b'{"directed": true, "graph": {}, "nodes": [{"@id": "a"}], "links": []}',
    "graphml.xml": f'<?xml version="1.0"?><graphml xmlns:rdf="{NAMESPACES["rdf"]}"/>'.encode(),
    "gexf.xml": b'<?xml version="1.0"?><gexf version="1.3"/>',
    "a.graphml": b"<graphml/>",
    "a.gexf": b"<gexf/>",
    "binary.xml": bytes(range(256)),
    "empty.json": b"",
    "damaged.json.gz": b"not gzip",
}


def test_other_kinds_of_file_are_no_ontologies(tmp_path):
    for name, content in OTHER_KINDS.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "folder.json").mkdir()
    names = [*OTHER_KINDS, "folder.json", "absent.json"]
    assert [name for name in names if is_ontology(tmp_path / name, "UTF-8")] == []


@pytest.mark.parametrize(("prologue", "start"), [("@prefix : <#> .", "#"), ("PREFIX : <terms/>", "terms/")])
def test_a_relative_prefix_stays_relative(tmp_path, prologue, start):
    fragment = read(tmp_path, "a.ttl", f"{prologue}\n:a :p <{start}b> .")
    assert edges(fragment) == {f"{start}a {start}p {start}b"}


@pytest.mark.parametrize(
    ("extra", "description"),
    [
        ('<size rdf:nodeID="4f0c"/>', None),
        ('<size rdf:nodeID="a:b c"/>', None),
        ('<size rdf:parseType="Literal"/>', None),
        ('<size rdf:parseType="Resource"><width>3</width></size>', None),
        ('<description rdf:parseType="Literal"><p>A <b>big</b> dog.</p></description>', "A big dog."),
        ("<description>A <b>big</b><br/> dog.</description>", "A big dog."),
    ],
)
def test_slips_in_xml_that_leave_no_doubt(tmp_path, extra, description):
    body = f'<rdf:Description rdf:ID="1a">{extra}<p><rdf:Description rdf:ID="2"/></p></rdf:Description>'
    fragment = read(tmp_path, "a.rdf", xml(body))
    assert (edges(fragment), entity_text(fragment, "description").get("#1a")) == ({"#1a p #2"}, description)


def test_a_character_escaped_as_two_halves(tmp_path):
    fragment = read(tmp_path, "a.nt", f'<{E}a> <{E}name> "\\ud83d\\udc15" .\n<{E}a> <{E}p> <{E}b> .')
    assert (edges(fragment), entity_text(fragment, "name")) == ({"a p b"}, {"a": "\N{DOG}"})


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
        assert entities(read(tmp_path, name, content)) == {"a", iri.removeprefix(E)}


def test_schema_org_needs_no_fetching(tmp_path):
    book = {"@context": "https://schema.org", "id": E + "book", "type": "Book", "name": "Emma"}
    book |= {"author": {"@id": E + "jane"}, "numberOfPages": 10**30}
    fragment = read(tmp_path, "a.jsonld", json.dumps(book))
    assert edges(fragment) == {"book rdf:type schema:Book", "book schema:author jane"}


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
    ("a.ttl", TURTLE.encode("utf-16-le"), "Save the file as UTF-8"),
    ("a.ttl", TURTLE + ":a :p " + "<<( :a :p " * 50_000 + ":b" + " )>>" * 50_000 + ".", "line 4: nested"),
    ("a.ttl.gz", gzip.compress(TURTLE.encode())[:-20], "Cannot read"),
    ("a.ttl", "<!DOCTYPE html>\n<html lang='en'></html>", "not RDF/XML: it begins with <html>"),
    ("a.owl", f'<Ontology xmlns="{NAMESPACES["owl"]}" xmlns:rdf="{NAMESPACES["rdf"]}"/>', "OWL/XML.*Save"),
    ("a.owl", "# zoo\nPrefix(:=<a:>)\nOntology()", "functional syntax.*Save"),
    ("a.owl", "Prefix: : <a:>\n", "Manchester"),
    ("a.rdf", XML.removesuffix("</rdf:RDF>"), "line 5: .*cut off"),
    ("a.rdf", xml("<A>\n<p></A>"), "line 5: .*mismatched"),
    ("a.rdf", xml("<A>\n<other:p/>\n\n</A>"), "line 5: .*other"),
    ("a.rdf", xml("", encoding="no-such-encoding"), "as UTF-8"),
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
    monkeypatch.setattr(text, "CHUNK_LENGTH", 64)
    many = {
        "a.ttl": TURTLE + ":a :q <<( :a :p :b )>>; :p :b . " * 200,
        "a.rdf": xml(f'<rdf:Description rdf:about="{E}a"><p rdf:resource="{E}b"/></rdf:Description>' * 201),
    }
    for name, content in many.items():
        assert edge_rows(read(tmp_path, name, content)) == 201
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
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 2 << 20)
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
