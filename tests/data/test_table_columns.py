"""Which columns hold the edges and their text."""

import json

import pytest
from layouts import texts, write
from user_tables import as_parquet, as_xlsx, edges, load, nodes

from datasets_scripts import GraphError, load_graph, read_additions
from datasets_scripts.merging.readable_ids import readable

CHAIN = "".join(f"n{n},r,n{n + 1}\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Source,Target,Type,Weight\na,b,r,1", {}),
        ("id,subject,relation,object,predicate,source,category\n1,a,RO:1,b,r,PubMed,x", {}),
        ("tail_id,Head ID,relation_type,edge_id,p\nb,a,r,1,0.05", {}),
        ("head_name,tail_name,rel\na,b,r", {}),
        ("#from,label,to\na,r,b", {}),
        ("drug,effect,disease\na,r,b", {"head_column": "Drug", "relation_column": 2, "tail_column": "3"}),
        ("source,target,relation\nb,a,r", {"head_column": "target", "tail_column": "source"}),
        ("from,to,weight\na,b,1", {"relation": "r"}),
        ("a,b", {"relation": "r"}),
        ("b,0.5,a", {"relation": "r", "head_column": 3, "tail_column": 1}),
        ("a,b,r", {"relation_column": 3}),
    ],
)
def test_columns_are_found_by_name_or_by_flag(tmp_path, content, options):
    graph = load(tmp_path, {"a.csv": content}, **options)
    assert edges(graph) == {("a", "r", "b")} and graph.num_entities == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "head,subject,relation,tail,object\n",
            {},
            "head may be 'head' or 'subject'.* 5 'object'.*--head_column",
        ),
        ("subject,predicate,target,source\n", {}, "head may be 'subject' or 'source'"),
        ("id,name,type,parent,source\n1,ant,bug,2,web", {}, "no edges"),
        ("source,target,type,label\n", {}, "relation may be 'type' or 'label'.*--relation_column"),
        ("source,target,weight\na,b,1", {}, "no column is known as the relation.*3 'weight'.*--relation"),
        ("w,x,y,z\na,r,b,c", {}, "1 'w', 2 'x', 3 'y', 4 'z'.*--head_column"),
        ("drug,relation,disease\na,r,b", {}, "seems to have a header.*--head_column"),
        ("id,name,type,start,end\n1,BRCA1,gene,5,9", {}, "may hold nodes, or edges"),
        ("id,name\na,ant", {}, "no edges.*1 'id', 2 'name'.*--head_column"),
        ("a,b", {}, "two columns.*--relation"),
        ("a,b,c", {"relation": "r"}, "Cannot tell"),
        ("drug,effect,disease\n" + CHAIN, {}, "seems to have a header.*--header.*--no-header"),
        ("a;1,r,b;2", {}, "separated by ',' or by ';'"),
        ("a,r,b", {"head_column": "drug"}, "no column 'drug'"),
        ("head,relation,tail\na,r,b", {"head_column": "drug"}, "No table .* --head_column drug.*1 'head'"),
        ("a,r,b", {"head_column": 4}, "no column 4"),
        ("a,r,b", {"head_column": 0}, "number from 1"),
        ("a,r,b", {"head_column": 1, "tail_column": 1}, "different columns"),
        ("a,r,b", {"relation": "r", "relation_column": 2}, "not both"),
    ],
)
def test_doubtful_columns_are_listed_with_the_flag(tmp_path, content, options, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, {"a.csv": content}, **options)


NODE_LINK = {
    "nodes": [{"id": 1, "name": "Ann", "category": ["Person"]}, {"id": 2, "name": "Up", "category": "Film"}],
    "links": [{"source": 1, "target": 2, "type": "saw"}],
}
EXPORTS = {
    "neo4j": {
        "r.csv": ":START_ID(P),role,:END_ID(F),:TYPE\n1,x,2,saw",
        "p.csv": "personId:ID(P),name,:LABEL\n1,Ann,Person",
        "f.csv": ":ID(F),title:string,year:int,:LABEL\n2,Up,2009,Film",
    },
    "apoc": {"all.csv": "_id,_labels,name,_start,_end,_type\n1,:Person,Ann,,,\n2,:Film,Up,,,\n,,,1,2,saw"},
    "gremlin": {
        "e.csv": "~id,~from,~to,~label,weight:Double\ne1,1,2,saw,0.5",
        "v.csv": "~id,name:String,~label\n1,Ann,Person\n2,Up,Film",
    },
    "kgx": {
        "e.tsv": "subject\tpredicate\tobject\tnegated\n1\tsaw\t2\tFalse\n2\tsaw\t3\tTrue",
        "n.tsv": "id\tcategory\tname\ttaxon\n1\tPerson\tAnn\n2\tFilm\tUp\tx",
    },
    "beside": {
        "e.csv": "head_id,head,head_type,relation,tail,tail_label,tail_type\n1,Ann,Person,saw,2,Up,Film"
    },
    "node-link": {"g.json": json.dumps(NODE_LINK)},
    "sheets": {
        "g.xlsx": as_xlsx(
            nodes=[("ID", "Label", "Type"), (1, "Ann", "Person"), (2, "Up", "Film")], edges=[(1, "saw", 2)]
        )
    },
}


@pytest.mark.parametrize("export", EXPORTS)
def test_conventions_give_one_graph(tmp_path, export):
    graph = load_graph(write(tmp_path, EXPORTS[export]))
    assert edges(graph) == {("1", "saw", "2")}
    assert nodes(graph) == {"1": ("Ann", "", "Person"), "2": ("Up", "", "Film")}


def test_id_spaces_keep_equal_ids_apart(tmp_path):
    graph = load(tmp_path, {name: text.replace("2,", "1,") for name, text in EXPORTS["neo4j"].items()})
    assert edges(graph) == {("P:1", "saw", "F:1")} and nodes(graph)["F:1"] == ("Up", "", "Film")


def test_a_node_table_with_a_parent_column(tmp_path):
    options = {"head_column": "id", "tail_column": "parent", "relation": "in"}
    graph = load(tmp_path, {"a.csv": "id,name,parent\n1,root,\n2,leaf,1"}, **options)
    assert edges(graph) == {("2", "in", "1")} and texts(graph.entities) == {
        "1": ("root", ""),
        "2": ("leaf", ""),
    }


@pytest.mark.parametrize(
    ("id_", "name"),
    [
        ("http://example.org/a/b#hasDNAPart", "has DNA part"),
        ("https://dbpedia.org/resource/Caf%C3%A9_au_lait", "Café au lait"),
        ("biolink:has_phenotype", "has phenotype"),
        ("CellPart", "Cell part"),
        *(
            (id_, id_)
            for id_ in ("HP:0000118", "UniProtKB:P04637", "mRNA", "NaN", "007", "1_2", "a b_c", "_")
        ),
    ],
)
def test_ids_are_made_readable(id_, name):
    assert readable(id_) == name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "b\tbee, a buzzing insect\nz\tzebra, a striped horse\n"),
        ("t.csv", 'b,"bee, a buzzing insect"\nz,"zebra, a striped horse"\n'),
        ("t.tsv", "id\ttext\nb\tbee, a buzzing insect\nz\tzebra, a striped horse\n"),
        ("t.csv", "Definition;Name;ID\na buzzing insect;bee;b\na striped horse;zebra;z\n"),
        (
            "t.parquet",
            as_parquet(id=["b", "z"], name=["bee", "zebra"], description=["a buzzing insect", None]),
        ),
    ],
    ids=range(5),
)
def test_a_node_table_gives_text_or_new_entities(tmp_path, name, content):
    path = write(tmp_path, {name: content}) / name
    graph = load(tmp_path, {"e.csv": "red_ant,livesNear,b"}, entities=path)
    assert texts(graph.entities) == {"b": ("bee", "a buzzing insect"), "red_ant": ("red ant", "")}
    assert texts(graph.relations) == {"livesNear": ("lives near", "")}
    expected = {"file": name, "rows": 2, "kept": 1, "duplicate": 0, "dropped": {"id is not in the graph": 1}}
    assert graph.summary()["rows"][1] == expected
    assert read_additions(path)[0]["name"].to_pylist() == ["bee", "zebra"]


def test_additions_keep_their_order(tmp_path):
    write(
        tmp_path,
        {"n.csv": "name,description\nzebu,An ox\nant,\nzebu,An ox", "e.csv": "zebu,ox\nant,bug\nzebu,ox"},
    )
    table, triples, _ = read_additions(tmp_path / "n.csv", tmp_path / "e.csv", relation="is_a")
    assert [tuple(row.values())[:-1] for row in table.to_pylist()] == [
        ("zebu", "zebu", "An ox", ""),
        ("ant", "ant", "", ""),
    ]
    assert triples == [("zebu", "is_a", "ox"), ("ant", "is_a", "bug")]
    with pytest.raises(GraphError, match="but found edges"):
        read_additions(write(tmp_path, {"x.csv": "id,head,relation,tail\n1,a,r,b"}) / "x.csv")
