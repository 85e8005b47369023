import csv
from dataclasses import replace

import fastobo
import openpyxl
import pyoxigraph
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datasets_scripts import load_graph
from modeling_iht import IHTError
from modeling_iht.changes.exporting import export_links
from modeling_iht.completion.turtle_export import is_as_written, write_turtle
from modeling_iht.models.model_graph import ModelGraph

OBO, EX = "http://purl.obolibrary.org/obo/", "http://example.org/"
SKOS, TYPE = "http://www.w3.org/2004/02/skos/core#", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
PREFIXES = {"": EX, "obo": OBO, "skos": SKOS, "owl": "http://www.w3.org/2002/07/owl#"}
PREFIXES["rdfs"] = "http://www.w3.org/2000/01/rdf-schema#"
TURTLE = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items())
SOURCES = {
    "zoo.obo": "ontology: zoo\n"
    + "".join(f"\n[Term]\nid: Z:{n}\nname: beast {n}\nis_a: Z:{n // 2}\n" for n in range(1, 6))
    + "relationship: part_of Z:1\nrelationship: near Z:3\nrelationship: eats Z:4\n"
    + "\n[Term]\nid: Z:0\nname: beast\n\n[Term]\nid: Z:big_cat\nname: big cat\n"
    + "\n[Typedef]\nid: part_of\nxref: BFO:0000050\n\n[Typedef]\nid: near\n"
    + "\n[Typedef]\nid: eats\nxref: RO:0002470\n",
    "town.ttl": TURTLE
    + """:in a owl:ObjectProperty . :owns a owl:ObjectProperty .
    :Street rdfs:subClassOf :Place, [ a owl:Restriction ; owl:onProperty :in ; owl:someValuesFrom :Town ] .
    :Park rdfs:subClassOf :Place ; :replaces :Street . :Town rdfs:subClassOf :Place .
    :paris a :Town . :rivoli a :Street ; :in :paris . :louvre a :Park . :paris :owns :rivoli .""",
    "physics.ttl": TURTLE + ":a a skos:Concept ; skos:broader :b . :c a skos:Concept ; skos:related :a .",
}
ZOO_LINKS = [
    ("Z:4", "is_a", "Z:3"),
    ("Z:4", "part_of", "Z:1"),
    ("Z:2", "near", "Z:3"),
    ("Z:big_cat", "eats", "Z:2"),
]
AWKWARD = '="a" \'b\' \\n ! {c="d"} <e> & é\n[Term]\ndelete Z:1'


@pytest.fixture
def source(tmp_path):
    def write(name, text=None):
        (tmp_path / name).write_text(text or SOURCES[name], "utf-8")
        return tmp_path / name

    return write


def accept(*links, **text):
    return [
        dict(zip(("head", "relation", "tail"), link, strict=True), decision="accept", **text)
        for link in links
    ]


def edges(graph):
    ids, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return {(ids[h], relations[r], ids[t]) for split in graph.splits.values() for h, r, t in split.tolist()}


def holds(path, pattern):
    """Whether an RDF file has this pattern of SPARQL."""
    store = pyoxigraph.Store()
    syntax = pyoxigraph.RdfFormat.TURTLE if path.suffix == ".ttl" else pyoxigraph.RdfFormat.RDF_XML
    store.load(path=path, format=syntax)
    return bool(store.query(f"ASK {{ {pattern} }}", prefixes=PREFIXES))


def restriction(head, relation, tail, filler="someValuesFrom"):
    return f"{head} rdfs:subClassOf [ a owl:Restriction ; owl:onProperty {relation} ; owl:{filler} {tail} ]"


@pytest.mark.parametrize("ending", [".obo", ".owl", ".ttl", ".csv", ".tsv", ".xlsx"])
def test_source_and_export_give_the_old_graph_and_the_accepted_links(source, tmp_path, ending):
    zoo, out = source("zoo.obo"), tmp_path / f"out{ending}"
    decisions = accept(*ZOO_LINKS, ZOO_LINKS[0], ("Z:5", "is_a", "Z:2"))
    decisions += [
        {**row, "decision": word}
        for row, word in zip(accept(*[("Z:1", "is_a", "Z:5")] * 2), ["no", ""], strict=True)
    ]
    result = export_links(decisions, zoo, out)
    assert (result["links"], result["already_there"]) == (4, 1)
    assert "beast 5 —is a→ beast 2" in result["notes"][0]
    old, both = load_graph(zoo), load_graph(zoo, out)
    assert edges(both) == edges(old) | set(ZOO_LINKS)
    assert both.entities.equals(old.entities)
    assert both.relations.equals(old.relations)


@pytest.mark.parametrize("ending", [".obo", ".owl", ".ttl", ".xlsx"])
def test_a_new_term_keeps_its_text(source, tmp_path, ending):
    zoo, out = source("zoo.obo"), tmp_path / f"out{ending}"
    links = [("NEW:x", "is_a", "Z:1"), ("NEW:x", "part_of", "Z:2")]
    result = export_links(accept(*links, head_name=AWKWARD, head_description=AWKWARD), zoo, out)
    assert "need real ids" in result["notes"][1]
    both = load_graph(zoo, out)
    assert edges(both) == edges(load_graph(zoo)) | set(links)
    new = both.entities.to_pylist()[0]
    assert (new["id"], new["name"], new["description"]) == ("NEW:x", AWKWARD, AWKWARD)


def test_another_obo_parser_reads_the_same(source, tmp_path):
    decisions = accept(*ZOO_LINKS) + accept(
        ("Z:9", "is_a", "Z:1"), head_name=AWKWARD, head_description=AWKWARD
    )
    export_links(decisions, source("zoo.obo"), tmp_path / "out.obo")
    frames = {str(frame.id): list(frame) for frame in fastobo.load(str(tmp_path / "out.obo"))}
    assert list(frames) == ["Z:4", "Z:2", "Z:big_cat", "Z:9", "part_of", "near", "eats"]
    assert [clause.raw_value() for clause in frames["Z:4"]] == ["Z:3", "part_of Z:1"]
    assert list(map(str, frames["eats"])) == ["xref: RO:0002470"]
    assert (frames["Z:9"][0].name, frames["Z:9"][1].definition) == (AWKWARD, AWKWARD)


@pytest.mark.parametrize("ending", [".owl", ".ttl"])
@pytest.mark.parametrize("is_older", [False, True])
def test_classes_get_restrictions_on_the_relations_own_iris(source, tmp_path, ending, is_older):
    graph, out = load_graph(source("zoo.obo")), tmp_path / f"out{ending}"
    export_links(accept(*ZOO_LINKS), replace(graph, owl_forms=None) if is_older else graph, out)
    assert holds(out, "obo:Z_4 a owl:Class ; rdfs:subClassOf obo:Z_3 . obo:BFO_0000050 a owl:ObjectProperty")
    assert holds(out, restriction("obo:Z_4", "obo:BFO_0000050", "obo:Z_1"))
    assert holds(out, restriction("obo:Z_2", f"<{OBO}zoo#near>", "obo:Z_3"))
    assert holds(out, restriction(f"<{OBO}Z#_big_cat>", "obo:RO_0002470", "obo:Z_2"))
    assert not holds(out, "?head obo:BFO_0000050 ?tail")


@pytest.mark.parametrize(
    ("name", "link", "pattern"),
    [
        ("town.ttl", "Park in Town", restriction(":Park", ":in", ":Town")),
        ("town.ttl", "Town owns Park", restriction(":Town", ":owns", ":Park")),
        ("town.ttl", "Park in paris", restriction(":Park", ":in", ":paris", "hasValue")),
        ("town.ttl", "louvre in paris", ":louvre :in :paris . :in a owl:ObjectProperty"),
        ("town.ttl", "Town replaces Park", ":Town :replaces :Park"),
        ("town.ttl", f"louvre {TYPE} Place", ":louvre a :Place"),
        ("physics.ttl", f"c {SKOS}broader b", ":c skos:broader :b FILTER NOT EXISTS { ?any a ?kind }"),
    ],
    ids=["some", "object-property", "value", "individuals", "plain", "type", "skos"],
)
def test_a_link_is_stated_as_the_source_would_state_it(source, tmp_path, name, link, pattern):
    link, out = tuple(part if ":" in part else EX + part for part in link.split()), tmp_path / "out.ttl"
    load_graph(source(name)).save(tmp_path / "prepared")
    export_links(accept(link), tmp_path / "prepared", out)
    assert holds(out, pattern)
    assert edges(load_graph(source(name), out)) == edges(load_graph(source(name))) | {link}


def test_a_new_concept_is_a_concept_and_obo_cannot_hold_it(source, tmp_path):
    decisions = accept(
        ("Dark matter", SKOS + "broader", EX + "b"), head_name="Dark matter", head_description="d"
    )
    export_links(decisions, source("physics.ttl"), tmp_path / "out.ttl")
    pattern = (
        '<urn:iht:id:NEW:dark_matter> a skos:Concept ; skos:prefLabel "Dark matter" ; skos:definition "d"'
    )
    assert holds(tmp_path / "out.ttl", pattern)
    with pytest.raises(IHTError, match="plain triple"):
        export_links(decisions, source("physics.ttl"), tmp_path / "out.obo")
    assert not (tmp_path / "out.obo").exists()


def test_kgcl_has_one_command_a_line(source, tmp_path):
    decisions = accept(*ZOO_LINKS) + accept(
        ("Z:9", "is_a", "Z:1"), head_name="5' end", head_description="a\nb"
    )
    result = export_links(decisions, source("zoo.obo"), tmp_path / "out.kgcl")
    assert (tmp_path / "out.kgcl").read_text("utf-8").splitlines() == [
        "create node Z:9 '5\u2019 end'",
        "add definition 'a b' to Z:9",
        "create edge Z:4 rdfs:subClassOf Z:3",
        "create edge Z:4 BFO:0000050 Z:1",
        "create edge Z:2 near Z:3",
        "create edge Z:big_cat RO:0002470 Z:2",
        "create edge Z:9 rdfs:subClassOf Z:1",
    ]
    assert "apostrophe" in result["notes"][-1]


@pytest.mark.parametrize(("name", "format"), [("out.robot.tsv", None), ("out.tsv", "robot")])
def test_a_robot_template_has_a_column_for_each_relation(source, tmp_path, name, format):
    new = accept(("Z:9", "is_a", "Z:1"), head_name='a "b"', head_description="c\td")
    export_links(accept(*ZOO_LINKS[:3]) + new, source("zoo.obo"), tmp_path / name, format)
    with (tmp_path / name).open(encoding="utf-8", newline="") as file:
        _, templates, *rows = csv.reader(file, "excel-tab")
    found = [{key: cell for key, cell in zip(templates, row, strict=True) if key and cell} for row in rows]
    assert {row.pop("TYPE") for row in found} == {"owl:Class"}
    assert found == [
        {"ID": "Z:4", "SC %": "Z:3"},
        {"ID": "Z:4", "SC BFO:0000050 some %": "Z:1"},
        {"ID": "Z:2", "SC near some %": "Z:3"},
        {"ID": "Z:9", "SC %": "Z:1", "LABEL": 'a "b"', "A IAO:0000115": "c\td"},
    ]


@pytest.mark.parametrize(
    ("name", "text", "options", "link", "expected"),
    [
        (
            "g.tsv",
            "object\tsubject\tnote\tpredicate\nb\ta\tx\tr\n",
            {},
            "b r a",
            "object\tsubject\tnote\tpredicate\na\tb\t\tr\n",
        ),
        ("g.tsv", 'a\tr\tb\nb\tr\t5"\n', {}, 'a r 5"', 'a\tr\t5"\n'),
        ("g.csv", "from;to;ok\na;b;yes\nb;c;no\n", {"relation": "r"}, "b r a", "from;to;ok\nb;a;yes\n"),
        (
            "g.csv",
            "id,name,parent\na,Ash,\nb,Box,a\nc,Cob,a\n",
            {"relation": "r", "head_column": "id", "tail_column": "parent"},
            "c r b",
            "id,name,parent\nc,Cob,b\n",
        ),
        ("g.csv", "h,r,t,split\na,r,b,train\nb,r,c,test\n", {}, "a r c", "h,r,t,split\na,r,c,train\n"),
        ("g.csv", "head,relation,tail\n-5,r,b\nb,r,c\n", {}, "-5 r c", "head,relation,tail\n'-5,r,c\n"),
        (
            "g.csv",
            "grower,plot\n1,1\n2,2\n",
            {"relation": "r", "head_column": "grower", "tail_column": "plot", "id_spaces": "separate"},
            "grower:1 r plot:2",
            "grower,plot\n1,2\n",
        ),
    ],
    ids=["order", "no-header", "mark", "parents", "split", "formula", "id-spaces"],
)
def test_a_table_gets_rows_in_its_own_columns(source, tmp_path, name, text, options, link, expected):
    path, link = source(name, text), tuple(link.split())
    out, old = tmp_path / f"out{path.suffix}", load_graph(path, **options)
    old.save(tmp_path / "prepared")
    export_links(accept(link), tmp_path / "prepared", out)
    assert out.read_text("utf-8") == expected
    assert edges(load_graph(path, out, **options)) == edges(old) | {link}


def test_a_table_gains_columns_for_a_new_term_and_a_workbook_no_formula(source, tmp_path):
    path = source("g.csv", "child_id,rel,parent_id\na,r,b\n")
    export_links(accept(("c", "r", "b"), head_name="=1+1", head_description="d"), path, tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in header] == [
        "child_id",
        "rel",
        "parent_id",
        "child_name",
        "child_description",
    ]
    assert [(cell.value, cell.data_type) for cell in row] == [
        (text, "s") for text in ("c", "r", "b", "=1+1", "d")
    ]
    assert load_graph(path, tmp_path / "out.xlsx").entities["name"].to_pylist() == ["a", "b", "=1+1"]


LABELS = st.text("ab1 -='\",;!{\\é%<:", max_size=4).map(lambda text: f"{text}x".strip())


@settings(max_examples=20)
@given(
    ids=st.lists(LABELS, min_size=3, max_size=3, unique_by=lambda id_: "".join(filter(str.isalnum, id_))),
    ending=st.sampled_from([".csv", ".obo", ".ttl"]),
)
def test_any_ids_come_back(tmp_path_factory, ids, ending):
    path, (a, b, c) = tmp_path_factory.mktemp("any") / "g.csv", ids
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("head", "relation", "tail"), (a, "has part", b), (b, "has part", c)])
    out, new = path.with_name(f"out{ending}"), {(c, "has part", a), (a, "has part", c)}
    export_links(accept(*sorted(new)), path, out)
    assert edges(load_graph(path, out)) == edges(load_graph(path)) | new


@pytest.mark.parametrize(
    ("decisions", "name", "message"),
    [
        (accept(("Z:77", "is_a", "Z:1")), "out.obo", "no entity with the id 'Z:77'"),
        (accept(("Z:1", "is_a", "Z:77"), head_name="x"), "out.obo", "no entity with the id 'Z:77'"),
        (accept(("Z:1", "likes", "Z:2")), "out.obo", "no relation with the id 'likes'"),
        (
            accept(("", "is_a", "Z:1"), head_name="C") + accept(("", "is_a", "Z:1"), head_name="C++"),
            "out.obo",
            "both have",
        ),
        (accept(("Z:9", "is_a", "Z:1"), head_name="a\x01"), "out.owl", "control character"),
        ([], "out.obo", "No link is accepted"),
        (accept(ZOO_LINKS[0]), "out.txt", "Cannot tell the format"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(source, tmp_path, decisions, name, message):
    with pytest.raises(IHTError, match=message):
        export_links(decisions, source("zoo.obo"), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["zoo.obo"]


def test_no_input_is_ever_replaced(source, tmp_path):
    zoo, decisions = source("zoo.obo"), source("d.csv", "head,relation,tail,decision\nZ:4,is_a,Z:3,yes\n")
    graph = load_graph(zoo)
    graph.save(tmp_path / "prepared")
    (tmp_path / "link.obo").symlink_to(zoo)
    for given_graph, out in [
        (zoo, zoo),
        (graph, tmp_path / "link.obo"),
        (tmp_path / "prepared", zoo),
        (zoo, decisions),
    ]:
        with pytest.raises(IHTError, match="Cannot write"):
            export_links(decisions, given_graph, out, overwrite=True)
    assert zoo.read_text() == SOURCES["zoo.obo"]
    with pytest.raises(IHTError, match="was read as part of the graph"):
        export_links(decisions, load_graph(zoo, decisions), tmp_path / "out.obo")
    other = source("other.kgcl", "mine")
    with pytest.raises(IHTError, match="--overwrite"):
        export_links(decisions, zoo, other)
    export_links(decisions, zoo, other, overwrite=True)
    assert other.read_text() == "create edge Z:4 rdfs:subClassOf Z:3\n"


def test_the_command(iht, source, tmp_path):
    decisions = source("d.csv", "head,relation,tail,decision\nZ:4,is_a,Z:3,yes\nZ:4,is_a,Z:2,yes\n")
    zoo, out = source("zoo.obo"), tmp_path / "out.kgcl"
    done = iht("export", decisions, "--dataset", zoo, "--output_file", out)
    assert (done.status, done.out) == (0, f"Wrote 1 link to {out}.\n")
    assert "already has" in done.err
    assert out.read_text() == "create edge Z:4 rdfs:subClassOf Z:3\n"
    assert iht("export", decisions, "--dataset", zoo, "--output_file", zoo, "--overwrite").status == 2


def suggestions(*links):
    rest = {"probability": 0.5, "answer_probability": 0.5, "score": 1.0, "paths": [], "similar": []}
    rest |= {"head_name": "h", "relation_name": "r", "tail_name": "t"}
    return [row | rest | {"rank": rank} for rank, row in enumerate(accept(*links), 1)]


def test_suggestions_in_turtle_follow_the_same_rules(source, tmp_path):
    zoo, out = load_graph(source("zoo.obo")), tmp_path / "out.ttl"
    write_turtle(suggestions(*ZOO_LINKS), out, True, ModelGraph.from_knowledge_graph(zoo))
    assert holds(out, restriction("obo:Z_4", "obo:BFO_0000050", "obo:Z_1"))
    assert holds(out, restriction("obo:Z_2", f"<{OBO}zoo#near>", "obo:Z_3"))
    assert edges(load_graph(out)) == set(ZOO_LINKS)
    assert is_as_written(out)
    out.write_text(out.read_text() + f"<{OBO}Z_1> <{EX}r> <{OBO}Z_2> .\n")
    assert not is_as_written(out)

    thesaurus = ModelGraph.from_knowledge_graph(load_graph(source("physics.ttl")))
    write_turtle(suggestions((EX + "c", SKOS + "broader", EX + "b")), out, True, thesaurus)
    assert holds(out, ":c skos:broader :b")
