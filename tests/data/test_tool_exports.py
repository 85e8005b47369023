"""Files as particular tools and publishers write them."""

import json

import pytest
from layouts import write
from ontology_files import PREFIXES, E
from user_tables import as_xlsx, edges, load, nodes

from datasets_scripts import GraphError, load_graph

ONE_RELATION = {"relation": "r"}
PANDAS_SPLIT = {"columns": ["source", "target", "relation"], "data": [["a", "b", "r"], ["b", "c", "r"]]}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("r.txt", '"from" "to" "type"\n"a" "b" "r"\n"b" "c" "r"', {}),
        ("r.txt", '"from" "to" "type" "a note"\n"1" "a" "b" "r" "x y"\n"7" "b" "c" "r" NA', {}),
        ("r.tsv", '"from"\t"to"\t"type"\n"1"\t"a"\t"b"\t"r"\n"2"\t"b"\t"c"\t"r"', {}),
        ("networkx.edgelist", "a b {}\nb c {'weight': 1, 'year': 2}", ONE_RELATION),
        ("networkx.edgelist", "a b {'weight': 1, 'year': 2}\nb c {'weight': 1, 'year': 2}", ONE_RELATION),
        ("konect.edges", "% sym unweighted\n% 2\na b\nb c", ONE_RELATION),
        ("spaces.txt", "# my edges\na r b\n# more edges\nb r c", {}),
        ("spaces.txt", "# from to type\na b r\nb c r", {}),
        ("comment.csv", "head,relation,tail\na,r,b\n# Smith, 2020\nb,r,c", {}),
        ("pandas.json", json.dumps(PANDAS_SPLIT), {}),
    ],
)
def test_edge_lists(tmp_path, name, content, options):
    graph = load(tmp_path, {name: content}, **options)
    assert edges(graph) == {("a", "r", "b"), ("b", "r", "c")} and graph.num_entities == 3


def test_a_comma_in_a_label_between_spaces(tmp_path):
    graph = load(tmp_path, {"a.txt": "a r b\nb r Paris,_Texas\nb r c"})
    assert edges(graph) == {("a", "r", "b"), ("b", "r", "Paris,_Texas"), ("b", "r", "c")}


def test_an_extra_cell_is_no_row_name_without_quotes(tmp_path):
    with pytest.raises(GraphError, match="line 2: expected 3 cells"):
        load(tmp_path, {"a.csv": "head,relation,tail\n1,r,2,0.5"})


def test_a_bare_nan_in_json_is_missing(tmp_path):
    files = {"e.csv": "a,r,b", "n.jsonl": '{"id": "a", "name": NaN}\n{"id": "b", "name": "NaN"}'}
    assert nodes(load(tmp_path, files)) == {"a": ("a", "", ""), "b": ("NaN", "", "")}
    with pytest.raises(GraphError, match="line 1: the tail"):
        load(tmp_path, {"e.jsonl": '{"head": "a", "relation": "r", "tail": NaN}'})


def test_excels_line_breaks(tmp_path):
    book = as_xlsx(nodes=[("id", "description"), ("a", "One._x000D_\nTwo.")], edges=[("a", "r", "b")])
    assert nodes(load(tmp_path, {"a.xlsx": book}))["a"][1].split() == ["One.", "Two."]


@pytest.mark.parametrize(("language", "name"), [("en", "dog"), ("de", "Hund"), ("fr", "dog")])
def test_a_folder_with_a_file_for_each_language(tmp_path, language, name):
    files = {
        "catalog-v001.xml": '<?xml version="1.0"?><catalog/>',
        "de.ttl": PREFIXES + ':a rdfs:label "Hund"@de . :b rdfs:label "Tier"@de .',
        "en.ttl": PREFIXES + ':a rdfs:label "dog"@en .',
        "links.ttl": PREFIXES + ":a skos:broader :b .",
    }
    graph = load_graph(write(tmp_path, files), language=language)
    assert nodes(graph) == {E + "a": (name, "", ""), E + "b": ("Tier", "", "")}


def test_the_pages_of_dbpedia_and_wikidata_are_no_entities(tmp_path):
    dump = """
        :a :r :b ; <http://dbpedia.org/property/wikiPageUsesTemplate> :template .
        :old <http://dbpedia.org/ontology/wikiPageRedirects> :a .
        <http://en.wikipedia.org/wiki/A> a foaf:Document ; foaf:primaryTopic :a .
        <https://www.wikidata.org/wiki/Special:EntityData/P31> a schema:Dataset ;
            schema:about <http://www.wikidata.org/entity/P31> .
    """
    graph = load(tmp_path, {"dump.ttl": PREFIXES + dump})
    assert set(nodes(graph)) == {E + "a", E + "b"} and graph.summary()["rows"][0]["rows"] == 7
