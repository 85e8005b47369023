"""Files that could pass for another graph than they mean: each is read rightly, or refused with a flag."""

import json

import pytest
from layouts import labelled, texts, write
from user_tables import as_csv, as_jsonl, as_parquet, as_xlsx, edges, load, nodes

from datasets_scripts import GraphError, load_graph, read_additions

AB, BC = ("a", "r", "b"), ("b", "r", "c")
PLANTS = "oak elm ash yew fir box ivy rye pea fig".split()  # noqa: SIM905
MESH = [
    (PLANTS[n], ["shades", "feeds"][step - 1], PLANTS[(n + step) % 10]) for n in range(10) for step in (1, 2)
]
VISITS = [(PLANTS[n % 10], f"plot{n % 7}") for n in range(30)]


@pytest.mark.parametrize(
    ("column", "true", "false"),
    [
        *(
            ("label", *pair)
            for pair in [(1, 0), (1, -1), (1.0, 0.0), ("TRUE", "False"), ("pos", "neg"), ("", "no")]
        ),
        ("Is true?", "yes", "no"),
        ("decision", "Accepted", "reject"),
        ("decision", "accept", ""),
        ("status", "phase 2", "Retracted"),
        ("negated", "", "true"),
        ("is_negative", 0, 1),
        ("deleted", "", "x"),
        ("predicate_modifier", "", "Not"),
        ("weight", 1, 0),
        ("is_deleted", False, True),
        ("curation_status", "done", "declined"),
        ("reviewer_decision", "accept", "reject"),
        ("verified", "yes", "no"),
        ("Y", 1, 0),
        ("label", "WAHR", "FALSCH"),
        ("decision", "include", "reject "),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.xlsx"])
def test_rows_marked_false_are_no_edges(tmp_path, name, column, true, false):
    rows = [("head", "relation", "tail", column), (*AB, true), ("a", "s", "z", false), (*BC, true)]
    content = {"a.csv": as_csv, "a.jsonl": as_jsonl, "a.xlsx": lambda rows: as_xlsx(edges=rows)}[name](rows)
    graph = load(tmp_path, {name: content})
    assert (edges(graph), graph.num_entities, graph.num_relations) == ({AB, BC}, 3, 1)
    assert sum(graph.summary()["rows"][0]["dropped"].values()) == 1


@pytest.mark.parametrize(
    "content",
    [
        "head,relation,tail,label\na,r,b,is near\nb,r,c,touches",
        "head,relation,tail,weight\na,r,b,0\nb,r,c,2.5",
        "head,relation,tail,negative\na,r,b,c\nb,r,c,a",
        "head,relation,tail,status\na,r,b,draft\nb,r,c,",
        "a,r,b,0\nb,r,c,0",
        "head,relation,tail,qualifier,x,y,class\na,r,b,not specified,0,0,0\nb,r,c,,1,1,1",
        "head,relation,tail,set\na,r,b,core\nb,r,c,test",
        "head,relation,tail\na,r,b\nHead,Relation,Tail\nb,r,c",
        "0,1,2\na,r,b\nb,r,c",
        ",0,1,2\n0,a,r,b\n1,b,r,c",
        '"V1","V2","V3"\n"1","a","r","b"\n"2","b","r","c"',
        "subject_id,predicate_id,object_id\na,r,b\nb,r,c\nc,r,sssom:NoTermFound",
        "Column 1,Column 2,Column 3\na,r,b\nb,r,c",
        "a,r,b,2014-01-01,0.5\nb,r,c,2014-01-02,0.25",
        "a,r,b,1\nb,r,c,1\nc,r,a,-1",
        "head,relation,tail\na,r,b\n# Smith, Jones, 2020\n# c,r,a\nb,r,c",
        "head\trelation\ttail\tweight\na\tr\tb\t0.5\nb\tr\tc",
        "Source,Target,Type,Label\na,b,Directed,r\nb,c,Undirected,r",
    ],
)
def test_other_columns_and_rows_change_nothing(tmp_path, content):
    assert edges(load(tmp_path, {"a.csv": content})) == {AB, BC}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("head,relation,tail,label\na,r,b,1\nb,r,c,0\nc,r,d,perhaps", {}, "line 4: cannot tell if 'perhaps'"),
        ("head,relation,tail,label\na,r,b,1\nb,r,c,0\nc,r,d,", {}, "line 4: cannot tell if ''"),
        ("head,relation,tail,decision\na,r,b,fine\nb,r,c,fine\nc,r,d,reject", {}, "cannot tell if 'fine'"),
        ("rank,head,relation,tail,probability,score,decision\n1,a,r,b,1,1,meh", {}, "cannot tell if 'meh'"),
        ("person,relation,company,from,to\nann,works_at,acme,2001,2005", {}, "between other columns"),
        ("drug,relation,target,source\naspirin,inhibits,COX1,DrugBank", {}, "--head_column"),
        ("head,relation,tail\na,r,b\nsubject,object,predicate\nb,c,r", {}, "line 3: a second header"),
        ("product_id,product_category_id\n1,2\n2,1\nnew,2", {"relation": "r", "header": True}, "--id_spaces"),
        ("head,relation,tail,split\na,r,b,0", {}, "the split must be"),
        ("source,target,interaction\na,b,1\nb,c,0", {}, "--relation"),
        ("u1,i1,4.5\nu1,i2,NA\nu2,i1,3.0", {}, "weights or times"),
        ("oak,tree,is_a\nivy,vine,is_a\nelm,tree,is_a", {}, "--relation_column"),
        ("0,1,2\n" + "3,0,4\n" * 5, {}, "--header or --no-header"),
        ("head,relation,tail,decision\na,r,b,", {}, r"no edges.*not accepted: 1"),
        ("head,relation,tail,split\na,r,b,train\nb,r,c,spare", {}, "line 3: the split must be"),
        ("head\trelation\ttail\tweight\na\tr\tb\t0.5\nb\tc\t0.7", {}, "line 3: expected 4 cells"),
        ("source,target,label\na,b,1\nb,c,0", {}, "no column is known as the relation.*--relation"),
        ("source,target,type\na,b,cites", {"relation": "r"}, "may be its column 'type'.*--head_column"),
        ("head,relation,tail\na,r,#N/A", {}, "line 2: a spreadsheet has made the tail '#N/A'"),
        ("head,relation,tail\n1.23457E+11,r,b", {}, "line 2: a spreadsheet has made the head"),
        ("head,relation,tail\na,r,b\n#a,r,c", {}, "'#a' and 'a' are nearly alike.*comment"),
    ],
)
def test_doubtful_rows_are_refused(tmp_path, content, options, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, {"a.csv": content}, **options)


def test_formulas_that_were_never_run_are_refused(tmp_path):
    rows = [("head", "relation", "tail"), ("a", "r", "=D2"), ("b", "r", "=D3")]
    with pytest.raises(GraphError, match="row 3: the formula '=D3' has no saved result"):
        load(tmp_path, {"a.xlsx": as_xlsx(edges=rows)})


@pytest.mark.parametrize("rows", [MESH, [(head, f"r{n % 2}", tail) for n, (head, tail) in enumerate(VISITS)]])
@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (1, 2, 0)])
def test_columns_in_another_order_need_their_flags(tmp_path, rows, order):
    files = {"a.tsv": as_csv([[row[part] for part in order] for row in rows], delimiter="\t")}
    with pytest.raises(GraphError, match="--relation_column"):
        load(tmp_path, files)
    flags = {f"{part}_column": order.index(n) + 1 for n, part in enumerate(("head", "relation", "tail"))}
    assert edges(load(tmp_path, files, **flags)) == set(rows)


@pytest.mark.parametrize("form", ["{}", "0.{}", "2024-03-0{}", "170000000{}", "{}%"])
@pytest.mark.parametrize("header", ["", "plant,place,amount\n"])
@pytest.mark.parametrize("are_numbered", [False, True])
def test_weights_and_times_are_no_entities(tmp_path, form, header, are_numbered):
    pairs = [(str(n % 10), str(n % 7 + 10)) for n in range(30)] if are_numbered else VISITS
    files = {"a.csv": header + as_csv((*pair, form.format(n % 5 + 1)) for n, pair in enumerate(pairs))}
    with pytest.raises(GraphError, match="--relation"):
        load(tmp_path, files)
    assert edges(load(tmp_path, files, relation="r")) == {(head, "r", tail) for head, tail in pairs}


def test_an_unknown_header_needs_a_flag(tmp_path):
    files = {"a.csv": as_csv([("plant", "effect", "neighbour"), *MESH])}
    for options in ({}, {"head_column": 1, "tail_column": 3}):
        with pytest.raises(GraphError, match="--header"):
            load(tmp_path, files, **options)
        assert edges(load(tmp_path, files, header=True, **options)) == set(MESH)
    assert len(edges(load(tmp_path, files, header=False))) == len(MESH) + 1
    assert edges(load(tmp_path, {"b.csv": "child,is_a,parent"}, header=False)) == {
        ("child", "is_a", "parent")
    }


GROWERS = {"growers.csv": "id,name\n1,North\n2,South", "plots.csv": "id,name\n1,Bank\n2,Moor"}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"a.csv": "grower_id,plot_id\n1,2\n2,1"}, {"relation": "r"}),
        (
            {"a.csv": "GrowerId,PlotId,PlotName\n1,2,Moor\n2,1,Bank"},
            {"relation": "r", "header": True, "head_column": 1, "tail_column": 2},
        ),
        ({"a.csv": "grower_id,plot_id\n1,2\n2,1"} | GROWERS, {"relation": "r"}),
        ({"a.csv": "head,head_type,relation,tail,tail_type\n1,Grower,r,2,Plot\n2,Grower,r,1,Plot"}, {}),
    ],
)
def test_two_kinds_of_thing_that_share_ids(tmp_path, files, options):
    with pytest.raises(GraphError, match="--id_spaces separate"):
        load(tmp_path, files, **options)
    assert edges(load(tmp_path, files, id_spaces="shared", **options)) == {("1", "r", "2"), ("2", "r", "1")}
    graph = load(tmp_path, files, id_spaces="separate", **options)
    assert edges(graph) == {("grower:1", "r", "plot:2"), ("grower:2", "r", "plot:1")}
    assert graph.num_entities == 4
    if "plots.csv" in files:
        assert (texts(graph.entities)["grower:1"][0], texts(graph.entities)["plot:1"][0]) == ("North", "Bank")


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.csv": "source,relation,target\n1,r,2"} | GROWERS, {}, "'North' in .*growers.csv, and 'Bank'"),
        ({"a.csv": "source,relation,target\n1,r,2"} | GROWERS, {"id_spaces": "separate"}, "as in grower_id"),
        ({"a.csv": "head,head_name,relation,tail,tail_name\n1,North,r,1,Bank"}, {}, "--id_spaces"),
        ({"a.csv": "1,r,2", "n.csv": "id,name,type\n1,North,grower\n1,Bank,plot"}, {}, "two types"),
        ({"a.edges": "% bip unweighted\n1 2\n2 1"}, {"relation": "r"}, "--id_spaces"),
    ],
)
def test_other_signs_of_shared_ids(tmp_path, files, options, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, files, **options)


@pytest.mark.parametrize(
    "header", ["user1,user2", "from_user,to_user", "paper_id,cited_paper_id", "FromNodeId,ToNodeId"]
)
def test_one_kind_of_thing_in_two_columns_needs_no_flag(tmp_path, header):
    assert load(tmp_path, {"a.csv": f"{header}\n1,2\n2,1"}, relation="r").num_entities == 2


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "child,parent\n1,\n2,1.0\n3,2.0"},
        {"a.csv": "id,name,parent\n1,root,NA\n2,stem,1.0\n3,leaf,2.0"},
        {"a.csv": "child,parent\n2.0,1.0\n3.0,2.0", "nodes.csv": "id,name\n1,root\n2,stem\n3,leaf"},
        {"e.csv": ":START_ID(P),:END_ID(P)\n2,1.0\n3,2.0"},
        {"a.jsonl": '{"child": 2, "parent": 1.0}\n{"child": 3, "parent": 2.0}'},
        {"a.parquet": as_parquet(child=[1, 2, 3], parent=[None, 1.0, 2.0])},
    ],
)
def test_ids_that_became_floats(tmp_path, files):
    flags = {"head_column": "id", "tail_column": "parent"} if "id," in str(files.get("a.csv")) else {}
    graph = load(tmp_path, files, relation="r", **flags)
    assert (edges(graph), graph.num_entities) == ({("2", "r", "1"), ("3", "r", "2")}, 3)


def test_decimals_that_are_ids_stay(tmp_path):
    graph = load(tmp_path, {"a.csv": "from,to\n1.0,1.5\n1.5,2.0", "b.csv": "from,to\n1.0,2.0"}, relation="r")
    assert set(nodes(graph)) == {"1.0", "1.5", "2.0"}


def test_stray_spaces_accents_and_spellings_of_a_relation(tmp_path):
    rows = "leaf rot,part of,caf\u00e9\n leaf  rot ,Part_of,b\nb\u00a0,part of ,cafe\u0301\n"
    rows += "leaf rot,PART OF,\u200bc\nc,part of,caf\u00e9"
    graph = load(tmp_path, {"a.csv": rows})
    assert (set(nodes(graph)), set(texts(graph.relations))) == (
        {"leaf rot", "caf\u00e9", "b", "c"},
        {"part of"},
    )
    kept = load(tmp_path, {"a.csv": rows}, spellings="keep", head_column=1, tail_column=3)
    assert edges(kept) == {tuple(row.split(",")) for row in rows.split("\n")}


@pytest.mark.parametrize(
    ("usual", "stray"), [("leaf rot", "Leaf Rot"), ("willow", "WILLOW"), ("HP:1", "hp:1")]
)
def test_entities_that_differ_by_capitals(tmp_path, usual, stray):
    files = {"a.csv": f"{usual},r,b\n{usual},r,c\n{stray},r,d"}
    with pytest.raises(GraphError, match="--spellings merge"):
        load(tmp_path, files)
    assert set(nodes(load(tmp_path, files, spellings="merge"))) == {usual, *"bcd"}
    assert set(nodes(load(tmp_path, files, spellings="keep"))) == {usual, stray, *"bcd"}
    # A node table settles it.
    assert set(nodes(load(tmp_path, files | {"n.csv": f"id,name\n{stray},x"}))) == {stray, *"bcd"}
    assert load(tmp_path, files | {"n.csv": f"id,name\n{stray},x\n{usual},y"}).num_entities == 5


def test_gene_symbols_and_signed_relations_stay_apart(tmp_path):
    relations = ["acts+", "acts-", "-acts", "power_mW", "power_MW", "T", "t", "CbG", "CBG"]
    rows = [("SHH", relation, "Shh") for relation in relations] + [("C", "t", "C#"), ("12", "t", '12"')]
    assert edges(load(tmp_path, {"a.csv": as_csv([("head", "relation", "tail"), *rows])})) == set(rows)


@pytest.mark.parametrize("separator", ["|", "; ", ", "])
def test_several_parents_in_one_cell(tmp_path, separator):
    rows = [("Class ID", "Preferred Label", "Synonyms", "Obsolete", "Parents")]
    rows += [
        ("a", "plant", "", "FALSE", "http://www.w3.org/2002/07/owl#Thing"),
        ("b", "tree", "", "FALSE", "a"),
    ]
    rows += [("c", "oak", "Quercus|acorn tree", "FALSE", f"a{separator}b"), ("d", "old", "", "TRUE", "a")]
    graph = load(tmp_path, {"a.csv": as_csv(rows)})
    assert edges(graph) == {("b", "is_a", "a"), ("c", "is_a", "a"), ("c", "is_a", "b")}
    assert graph.entities.select(["name", "synonyms"]).to_pydict() == {
        "name": ["plant", "tree", "oak"],
        "synonyms": [[], [], ["Quercus", "acorn tree"]],
    }


def test_a_label_with_a_separator_is_one_id(tmp_path):
    rows = [("Paris", "r", "Texas"), ("Texas", "r", "Paris, Texas"), ("Paris", "r", "this|that")]
    assert edges(load(tmp_path, {"a.csv": as_csv(rows)})) == set(rows)


def test_excel_quotes_a_comma_between_tabs(tmp_path):
    assert edges(load(tmp_path, {"a.txt": 'a\tr\t"Paris, Texas"'})) == {("a", "r", "Paris, Texas")}


@pytest.mark.parametrize("form", ["{name}", "{number}"])
def test_edges_may_use_a_node_tables_names_or_lose_its_zeros(tmp_path, form):
    ends = {name: form.format(name=name, number=n + 1) for n, name in enumerate(PLANTS)}
    files = {
        "a.csv": as_csv([("head", "relation", "tail"), *((ends[h], r, ends[t]) for h, r, t in MESH)]),
        "n.csv": as_csv([("id", "name"), *((f"{n + 1:03}", name) for n, name in enumerate(PLANTS))]),
    }
    graph = load(tmp_path, files)
    names = {id_: name for id_, (name, _) in texts(graph.entities).items()}
    assert {(names[h], r, names[t]) for h, r, t in edges(graph)} == set(MESH) and names["001"] == "oak"


def test_a_node_table_that_fits_no_edge_is_refused(tmp_path):
    files = {"a.csv": as_csv(MESH), "n.csv": as_csv([("id", "name"), *((f"ex:{p}", p * 2) for p in PLANTS)])}
    with pytest.raises(GraphError, match=r"No edge has an id of .*n\.csv, such as 'ex:oak'"):
        load(tmp_path, files)


@pytest.mark.parametrize("ids", [[{}, {}, {}], [{"id": "x"}, {"id": "y"}, {"id": "z"}]])
def test_links_by_position(tmp_path, ids):
    graph = {
        "nodes": [id_ | {"name": name} for id_, name in zip(ids, ["oak", "elm", "oak"], strict=True)],
        "links": [{"source": 2, "target": 1, "type": "r"}],
    }
    read = load(tmp_path, {"a.json": json.dumps(graph)})
    assert (read.entities["name"].to_pylist(), read.train.tolist()) == (["oak", "elm", "oak"], [[2, 0, 1]])


def test_a_sheet_that_links_the_same_entities_is_never_skipped(tmp_path):
    first = [("head", "relation", "tail"), *MESH[:15]]
    graph = load(tmp_path, {"a.xlsx": as_xlsx(one=first, two=MESH[15:], counts=[(p, 4) for p in PLANTS])})
    assert edges(graph) == set(MESH) and "Skipped 'counts'" in graph.warnings()[0]
    with pytest.raises(GraphError, match=r"\('two'\)"):
        load(tmp_path, {"a.xlsx": as_xlsx(one=first, two=[(*row, "seen") for row in MESH[15:]])})


def test_an_encoding_is_named_and_never_guessed(tmp_path):
    files = {"a.csv": "caf\u00e9,r,b".encode("cp1252"), "b.csv": "b,r,\u732b".encode("utf-16")}
    with pytest.raises(GraphError, match=r"a\.csv, line 1: .*--encoding"):
        load(tmp_path, files)
    assert edges(load(tmp_path, files, encoding="cp1252")) == {("caf\u00e9", "r", "b"), ("b", "r", "\u732b")}
    for wrong in ("no such", "hex", "utf-16"):
        with pytest.raises(GraphError, match=r"--encoding|a\.csv"):
            load(tmp_path, files, encoding=wrong)


def test_additions_are_read_like_any_table(tmp_path):
    files = {
        "n.csv": "id;name;synonyms\nc ;caf\u00e9;bar|bistro".encode("cp1252"),
        "e.csv": "from,to,decision\nc,a,accept\nc,b,reject",
    }
    write(tmp_path, files)
    table, triples, notes = read_additions(
        tmp_path / "n.csv", tmp_path / "e.csv", relation="r", encoding="cp1252"
    )
    assert table.to_pylist() == [
        {"id": "c", "name": "caf\u00e9", "description": "", "type": "", "synonyms": ["bar", "bistro"]}
    ]
    assert (triples, notes) == ([("c", "r", "a")], ["Dropped 1 of the rows of e.csv: not accepted."])


def test_a_split_column_is_kept_with_its_false_triples(tmp_path):
    rows = "head,relation,tail,Split,label\na,r,b,train,1\nb,r,c,Dev,1\na,r,c,test,1\n"
    rows += "c,r,a,test,0\nc,r,z,train,0"
    graph = load_graph(write(tmp_path, {"a.csv": rows}) / "a.csv")
    found = [labelled(graph, split) for split in (*graph.splits, "test_negatives")]
    assert found == [[AB], [BC], [("a", "r", "c")], [("c", "r", "a")]] and graph.split_is_given


@pytest.mark.parametrize(
    "content",
    [
        "app,1.0\nlib,2.0",
        "child,parent\nUS,NA\nFR,EU",
        "a,b,-1\nb,c,1",
        "ann,bob\ncy,5\ndi,6",
        "a,x:y;z:1\nb,c",
    ],
)
def test_pairs_that_only_resemble_a_fault_are_read_as_written(tmp_path, content):
    pairs = [line.split(",") for line in content.removeprefix("child,parent\n").split("\n")]
    assert edges(load(tmp_path, {"a.csv": content}, relation="r")) == {(a, "r", b) for a, b, *_ in pairs}


def test_the_header_flags_leave_other_files_alone(tmp_path):
    files = {"a.csv": as_csv([("plant", "effect", "neighbour"), *MESH[:10]]), "b.csv": as_csv(MESH[10:])}
    files |= {"nodes.tsv": "oak\tOak tree\nelm\tElm tree", "more.csv": "id,name\nash,Ash tree"}
    for header in (True, False):
        graph = load(tmp_path, files, header=header)
        assert edges(graph) >= set(MESH) and len(edges(graph)) == len(MESH) + (not header)
        assert [texts(graph.entities)[id_][0] for id_ in ("oak", "ash")] == ["Oak tree", "Ash tree"]


@pytest.mark.parametrize(
    "rows",
    [
        [
            ("Curie", relation, tail)
            for relation, tail in zip(["field", "won", "spouse", "home"], PLANTS, strict=False)
        ],
        [("e0", f"r{n % 8}", f"e{n}") for n in range(1, 41)],
        [(f"Q{n}", f"P{n % 8}", "Q0") for n in range(1, 41)],
        [(str(n), str(n % 30), str(n % 50)) for n in range(100, 600)],
    ],
)
def test_stars_and_numbered_graphs_need_no_flag(tmp_path, rows):
    assert edges(load(tmp_path, {"a.tsv": as_csv(rows, delimiter="\t")})) == set(rows)


def test_lists_as_pandas_writes_them(tmp_path):
    rows = [("child", "parent"), ("a", []), ("b", ["a"]), ("c", ["a", "b"])]
    assert edges(load(tmp_path, {"a.csv": as_csv(rows)}, relation="r")) == {
        tuple(row) for row in ("bra", "cra", "crb")
    }


def test_a_file_from_macos_or_a_shouted_relation_gives_the_clean_ids(tmp_path):
    graph = load(tmp_path, {"a.csv": "cafe\u0301,SHADES,b\nb,shades,c"})
    assert edges(graph) == {("caf\u00e9", "shades", "b"), ("b", "shades", "c")}
