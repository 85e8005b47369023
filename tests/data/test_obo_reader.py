"""OBO ontologies."""

import gzip
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ontology_files import edges as edges_of
from ontology_files import entity_text, notes, read, read_together, relation_text
from ontology_files import rows as rows_of

from datasets_scripts import GraphError, load_graph

ZOO = r"""format-version: 1.2
default-namespace: zoo
import: other.obo

[Term]
id: Z:001
name: animal
def: "A \"living\" thing!" [PMID:1]

[Term]
name: dog ! is_a animal
id: Z:002
! a comment line
namespace: pets
creation_date: last week
is_a: Z:001 {source="x"} ! animal
is_a: Z:009
relationship: part_of X:a:b ! pack

[Term]
id: Z:009
is_obsolete: true
is_a: Z:001

[Term]
id: 007
name:

[Typedef]
id: part_of
name: part of
def: "Is within." []
is_a: overlaps
"""


def load(folder, content, name="zoo.obo"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_graph(folder / name)


def edges(graph):
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return {(entities[h], relations[r], entities[t]) for split in graph.splits.values() for h, r, t in split}


def rows(table):
    return [tuple(row.values())[:-1] for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("zoo.obo", ZOO),
        ("zoo.OBO", "\ufeff" + ZOO.rstrip().replace("\n", "\t\r\n")),
        ("zoo.obo", ZOO.encode("utf-16")),
        ("zoo.owl", ZOO),
        ("zoo.obo.gz", gzip.compress(ZOO.encode())),
        ("zoo.obo.xz", lzma.compress(ZOO.encode())),
    ],
    ids=["plain", "windows", "utf-16", "misnamed", "gzip", "xz"],
)
def test_terms_edges_and_text(tmp_path, name, content):
    (tmp_path / "other.obo").write_text("[Term]\nid: O:1\n")  # An import that must not be followed.
    graph = load(tmp_path, content, name)
    assert edges(graph) == {("Z:002", "is_a", "Z:001"), ("Z:002", "part_of", "X:a:b")}
    assert rows(graph.entities) == [
        ("007", "007", "", "zoo"),
        ("X:a:b", "X:a:b", "", ""),
        ("Z:001", "animal", 'A "living" thing!', "zoo"),
        ("Z:002", "dog", "", "pets"),
    ]
    assert rows(graph.relations) == [("is_a", "is a", ""), ("part_of", "part of", "Is within.")]
    assert graph.name == "zoo"
    for expected in ("imports", "such as X:a:b", "too small"):
        assert expected in " ".join(graph.warnings())


def test_several_files_make_one_graph(tmp_path):
    (tmp_path / "zoo.obo").write_text(ZOO)
    more = "[Term]\nid: X:a:b\nname: pack\nis_a: Z:009\ncolour: brown\n"
    more += "[Term]\nid: Z:002\nname: hound\nis_a: Z:001\n"
    (tmp_path / "more.obo").write_text(more)
    graph = load_graph(tmp_path / "zoo.obo", tmp_path / "more.obo")
    assert graph.entities["name"].to_pylist() == ["007", "pack", "animal", "dog"]
    assert (len(edges(graph)), graph.duplicates_dropped, graph.name) == (2, 1, "zoo+more")
    assert "unknown tag 'colour'" in " ".join(graph.warnings())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("<html>\n", "line 1: expected"),
        ("id: A:1\nis_a: A:2\n", r"line 1: expected \[Term\]"),
        ('[Term]\nid: A:1\ncomment: 5" long\nis_a A:2\n', "line 4: expected"),
        ("[Term]\nid: A:1\n", "no edges"),
        ("\n[Trem]\nid: A:1\nname: x\n", r"line 2: expected \[Term\]"),
        ("[Term]\nid: A:1\nisa: B:2\n", "line 3: .*Did you mean is_a"),
        ("[Term]\nid: A:1\nis-a: B:2\n", "line 3: .*Did you mean is_a"),
        ("[Term]\nid: A:1\nrelation: near B:2\n", "line 3: .*Did you mean relationship"),
        ("[Term]\nid: A:1\nobsolete: true\n", "line 3: .*Did you mean is_obsolete"),
        ("[Term]\nid: A:1\npart_of: A:2 ! herb\n", "line 3: .*relationship: part_of"),
        ("[Term]\nid: A:1\nis_a A:2\n", "line 3: expected"),
        ("[Term]\nid: A:1\nis_a: A:2 A:3\n", "line 3: .*one id"),
        ("[Term]\nid: A:1\nis_obsolete: maybe\n", "line 3: .*true or false"),
        ("\n[Term]\nname: x\n", "line 2: .*one id"),
        ("[Term]\nid: A:1\nid: A:2\n", "line 1: .*one id"),
        ("[Term]\nid: A:1\n[Term]\nid: A:2\n\nxref: B:1\nrelationship: part_of\n", "line 7: .*not valid OBO"),
        ('[Term]\nid: A:1\ndef: "cut off\n', "line 3: .*not valid OBO"),
        (b"[Term]\nid: A:1\nname: caf\xe9\n", "line 3: .*UTF-8"),
    ],
)
def test_bad_files_name_the_line(tmp_path, content, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("lines", "column", "expected"),
    [
        ('def: "A herb."', "description", "A herb."),
        ('def: "A herb." [BOOK: 12, ZZ:field notes "a \\] b", http://a/{b}] {x=y}', "description", "A herb."),
        ('def: "A herb." [unclosed', "description", "A herb."),
        ('def: "A "true" herb." []', "description", 'A "true" herb.'),
        ('def: "A herb\nthat climbs." []', "description", "A herb that climbs."),
        ("def: A herb. ! no quotes", "description", "A herb."),
        ("namespace: made up herbs", "type", "made up herbs"),
        ("Name: a\\Wherb", "name", "a herb"),
        ('name: herb\nname: wort\nsynonym: "herb" EXACT []', "synonyms", ["wort"]),
        ('synonym: "b" NARROW lay [A:1 "c"]\nexact_synonym: "a" []\nsynonym: "b"', "synonyms", ["a", "b"]),
        ('synonym: "never closed\nxref: a b "\nproperty_value: ?\ncreation_date: May', "synonyms", None),
        ("[Annotation]\nsubject: A:1", "name", None),
    ],
)
def test_text_is_read_whatever_stands_around_it(tmp_path, lines, column, expected):
    content = f"remark: two\nlines\n[Term]\nid: A:1\nis_a: A:2\n{lines}\n"
    fragment = read(tmp_path, "a.obo", content)
    assert (edges_of(fragment), notes(fragment)) == ({"A:1 is_a A:2"}, "")
    assert entity_text(fragment, column).get("A:1") == expected
    assert rows_of(fragment) == sum(":" in line for line in content.splitlines())


@pytest.mark.parametrize(
    ("line", "is_edge"),
    [
        ("relationship: has B:1 {cardinality=0}", False),
        ('relationship: has B:1 {note="a, b!", maxCardinality="0"}', False),
        ('relationship: has B:1 {note="not {cardinality=0}"}', True),
        ("relationship: has B:1 {a note}! remark", True),
        ("is_a: owl:Thing", False),
    ],
)
def test_links_that_hold_and_links_that_do_not(tmp_path, line, is_edge):
    fragment = read(tmp_path, "a.obo", f"[Term]\nid: A:1\n{line}\n")
    assert edges_of(fragment) == ({"A:1 has B:1"} if is_edge else set())


def test_a_link_to_a_former_id_reaches_its_term(tmp_path):
    terms = "[Term]\nid: A:1\nalt_id: A:7\nalt_id: A:8\nalt_id: A:2\nalt_id: A:9\n"
    terms += "[Term]\nid: A:2\nalt_id: A:9\n[Term]\nid: A:8\nis_obsolete: true\nis_a: A:2\n"
    links = "[Term]\nid: B:1\n" + "".join(f"relationship: r{n} A:{n}\n" for n in (2, 7, 8, 9))
    expected = {"B:1 r7 A:1", "B:1 r8 A:1", "B:1 r2 A:2", "B:1 r9 A:9"}  # A:2 lives, and two terms claim A:9.
    assert edges_of(read(tmp_path, "a.obo", terms + links)) == expected
    assert edges_of(read_together(tmp_path, {"b.obo": links, "a.obo": terms})[0]) == expected


@pytest.mark.parametrize(
    ("header", "relation", "xrefs", "iri"),
    [
        ("ontology: zoo", "is_a", [], "http://www.w3.org/2000/01/rdf-schema#subClassOf"),
        ("ontology: zoo", "near", [], "http://purl.obolibrary.org/obo/zoo#near"),
        ("", "near", [], None),
        ("", "part_of", [], "http://purl.obolibrary.org/obo/BFO_0000050"),
        ("", "near", ["X:1", 'RO:2 "near"', "Y:3"], "http://purl.obolibrary.org/obo/RO_2"),
        ("", "RO:1", ["X:1"], "http://purl.obolibrary.org/obo/RO_1"),
        ("idspace: EX http://other.org/", "near", ["EX:1"], "http://other.org/1"),
        ("", "http://other.org/#!near", [], "http://other.org/#!near"),
    ],
)
def test_iris_of_relations(tmp_path, header, relation, xrefs, iri):
    content = f"{header}\n[Term]\nid: A:1\nrelationship: {relation} A:2\n[Typedef]\nid: {relation}\n"
    fragment = read(tmp_path, "a.obo", content + "".join(f"xref: {xref}\n" for xref in xrefs))
    assert relation_text(fragment, "iri").get(relation) == iri


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\r\n\0"), min_size=1).filter(
        lambda s: s == s.strip()
    )
)
@example('a\\"b\\')
def test_any_escaped_text_survives(text):
    escaped = "".join("\\" + char if char in '\\"!{}' else char for char in text)
    with tempfile.TemporaryDirectory() as folder:
        graph = load(Path(folder), f'[Term]\nid: A:1\nname: {escaped}\ndef: "{escaped}" []\nis_a: A:2\n')
    assert rows(graph.entities)[0] == ("A:1", text, text, "")


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(ZOO)), st.integers(0, 5), st.text('\\"![]{}: \n%a', max_size=3))
def test_damage_raises_nothing_but_graph_errors(position, cut, junk):
    with tempfile.TemporaryDirectory() as folder:
        try:
            load(Path(folder), ZOO[:position] + junk + ZOO[position + cut :])
        except GraphError as error:
            assert "zoo.obo" in str(error)


def test_split_ignores_frame_order_and_hash_seed_and_needs_no_heavy_import(tmp_path):
    frames = [
        f"[Term]\nid: A:{n}\nis_a: A:{n // 2}\nrelationship: near A:{n * 7 % 90}\n" for n in range(1, 90)
    ]
    graph = load(tmp_path, "".join(frames))
    (tmp_path / "reversed.obo").write_text("".join(reversed(frames)))
    script = (
        "import sys, datasets_scripts as d; print(d.load_graph(sys.argv[1]).test.tolist());"
        "assert not {'torch', 'datasets', 'modeling_iht'} & set(sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "reversed.obo"],
        env=os.environ | {"PYTHONHASHSEED": "123"},
        cwd=Path(__file__).parents[2],
        text=True,
    )
    assert output.strip() == str(graph.test.tolist()) != "[]"
    assert load_graph(tmp_path / "zoo.obo", seed=1).test.tolist() != graph.test.tolist()
