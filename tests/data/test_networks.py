"""GraphML, GEXF, GML and edge lists as networkx writes them, and the formats of biology's tools."""

import networkx as nx
import pytest
from user_tables import edges, load, nodes

from datasets_scripts import GraphError, load_graph

TRIPLES = {("b", "shades", "a"), ("b", "feeds", "a"), ("a", "shades", "c")}


@pytest.mark.parametrize("form", ["graphml", "gexf", "gml", "edgelist", "graphml.gz"])
def test_what_networkx_writes(tmp_path, form):
    network = nx.MultiDiGraph()
    network.add_nodes_from("abc", type="tree")
    network.add_edges_from(
        (head, tail, {"relation": relation, "weight": 0.5}) for head, relation, tail in TRIPLES
    )
    getattr(nx, f"write_{form.removesuffix('.gz')}")(network, tmp_path / f"a.{form}")
    graph = load_graph(tmp_path / f"a.{form}")
    named = nodes(graph)  # GML numbers its nodes, and keeps ours as labels.
    assert {(named[head][0], relation, named[tail][0]) for head, relation, tail in edges(graph)} == TRIPLES
    assert form == "edgelist" or {type_ for _, _, type_ in named.values()} == {"tree"}


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="edge" attr.name="label" attr.type="string"><default>r</default></key>
<graph edgedefault="undirected"><node id="1"><graph><node id="3"/><edge source="3" target="1"/></graph></node>
<node id="2"/><edge id="e" source="2" target="1"/>
<edge id="e" source="2" target="1"><data key="k">s</data></edge>
</graph></graphml>"""
GEXF = """<gexf xmlns="http://www.gexf.net/1.2draft"><graph>
<nodes><node id="1"/><node id="2"/><node id="3"/></nodes>
<edges><edge source="2" target="1" label="r"/><edge source="2" target="1" label="s" type="directed"/>
<edge source="3" target="1" label="r"/></edges></graph></gexf>"""
GML = """Creator "a graph [ tool"\ngraph [ directed 0 node [ id 1 ] node [ id 2 ] node [ id 3 ]
edge [ source 2 target 1 label "r" ] edge [ source 2 target 1 label "s" ]
edge [ source 3 target 1 label "r" ] ]"""


@pytest.mark.parametrize("files", [{"a.graphml": GRAPHML}, {"a.gexf": GEXF}, {"a.gml": GML}])
def test_every_edge_is_kept_the_way_round_that_it_is_written(tmp_path, files):
    assert edges(load(tmp_path, files)) == {("2", "r", "1"), ("2", "s", "1"), ("3", "r", "1")}


@pytest.mark.parametrize(
    "files",
    [
        {"a.graphml": GRAPHML[:-20]},
        {"a.gexf": '<!DOCTYPE x [<!ENTITY a "b">]>' + GEXF},
        {"a.gml": "graph [" * 5000},
    ],
)
def test_damaged_networks_are_refused(tmp_path, files):
    with pytest.raises(GraphError, match=f"Cannot read .*{min(files)}"):
        load(tmp_path, files)


@pytest.mark.parametrize("separator", " \t")
def test_sif_may_list_several_tails_or_none(tmp_path, separator):
    graph = load(tmp_path, {"a.sif": "lone\na pp b c\nb pd c\n".replace(" ", separator)})
    assert edges(graph) == {("a", "pp", "b"), ("a", "pp", "c"), ("b", "pd", "c")} and "lone" in nodes(graph)


def test_gaf(tmp_path):
    row = "DB\t{}\tsym\t{}\tGO:1\tREF:1\tIDA\t\tF\tA protein\tone|two\tprotein\ttaxon:1\t20200101\tDB\t\t\n"
    content = (
        "!gaf-version: 2.2\n!made, today\n" + row.format("P1", "enables") + row.format("P2", "NOT|enables")
    )
    graph = load(tmp_path, {"a.gaf": content})
    assert edges(graph) == {("DB:P1", "enables", "GO:1")}
    assert tuple(graph.entities.to_pylist()[0].values()) == (
        "DB:P1",
        "sym",
        "A protein",
        "protein",
        ["one", "two"],
    )
    # Before version 2.2, most rows named no relation.
    assert edges(load(tmp_path, {"b.gaf": row.format("P1", "")}, relation="r")) == {("DB:P1", "r", "GO:1")}


def test_primekg_numbers_its_nodes_across_their_types(tmp_path):
    content = "relation,x_index,x_id,x_type,x_name,y_index,y_id,y_type,y_name\nr,0,9,gene,SHH,1,9,disease,Flu"
    assert nodes(load(tmp_path, {"a.csv": content})) == {
        "0": ("SHH", "", "gene"),
        "1": ("Flu", "", "disease"),
    }
    with pytest.raises(GraphError, match="--id_spaces"):
        load(tmp_path, {"a.csv": content}, head_column="x_id", tail_column="y_id")
