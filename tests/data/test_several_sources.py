"""Several files as one graph, with every row accounted for."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import KG_BERT, labelled, texts, write
from user_tables import as_csv, as_jsonl, as_xlsx, edges, load, nodes

from datasets_scripts import GraphError, load_graph

HEADER = ("subject", "predicate", "object", "negated")
HPO = {
    "genes_to_phenotype.txt": "ncbi_gene_id\tgene_symbol\thpo_id\thpo_name\tdisease_id\n"
    "10\tNAT2\tHP:2\tOld name\tOMIM:1\n10\tNAT2\tHP:2\tOld name\tOMIM:2\n10\tNAT2\tHP:3\tGone\tOMIM:1\n",
    "phenotype_to_genes.txt": "hpo_id\thpo_name\tncbi_gene_id\tgene_symbol\nHP:1\tAll\t11\t-\n",
    "phenotype.hpoa": '#description: "HPO annotations"\ndatabase_id\tdisease_name\tqualifier\thpo_id\n'
    "OMIM:1\tFlu\t\tHP:2\nOMIM:1\tFlu\tNOT\tHP:1\n",
    "hp.obo": "[Term]\nid: HP:1\nname: All\n[Term]\nid: HP:2\nname: Seizure\nis_a: HP:1\n"
    "[Term]\nid: HP:3\nis_obsolete: true\n",
}


def test_an_ontology_and_its_annotations(tmp_path):
    graph = load(tmp_path, HPO)
    annotations = [("10", "HP:2"), ("11", "HP:1"), ("OMIM:1", "HP:2")]
    assert edges(graph) == {("HP:2", "is_a", "HP:1"), *((a, "has_phenotype", b) for a, b in annotations)}
    assert nodes(graph) == {
        **{"10": ("NAT2", "", "gene"), "11": ("11", "", "gene"), "OMIM:1": ("Flu", "", "disease")},
        **{"HP:1": ("All", "", ""), "HP:2": ("Seizure", "", "")},
    }
    counts = {file.pop("file"): tuple(file.values()) for file in graph.summary()["rows"]}
    assert counts["genes_to_phenotype.txt"] == (3, 1, 1, {"names an obsolete entity": 1})
    assert counts["phenotype.hpoa"] == (2, 1, 0, {"negated": 1})
    assert "ancestors" in " ".join(graph.warnings())
    assert str(tmp_path) not in json.dumps([graph.summary(), graph.warnings()])


ids = st.integers(0, 11).map(str)
rows = st.lists(st.tuples(ids, st.sampled_from("qr"), ids, st.sampled_from(["", "", "true"])), max_size=40)


@settings(max_examples=25)
@given(rows, rows, st.lists(st.tuples(ids, st.sampled_from("xyz")), min_size=1), st.integers(0, 9))
def test_rows_add_up_and_their_order_changes_nothing(first, second, names, seed):
    first, second = [("0", "q", "1", ""), *first], [("1", "q", "0", ""), *second]

    def read(step):
        files = {
            "a.csv": as_csv([HEADER, *first[::step]]),
            "b.jsonl": as_jsonl([HEADER, *second[::step]]),
            "n.csv": as_csv([("id", "name"), *names[::step]]),
        }
        with tempfile.TemporaryDirectory() as folder:
            return load(Path(folder), dict([*files.items()][::step]), seed=seed)

    graph, reordered = read(1), read(-1)
    assert (graph.entities, graph.relations) == (reordered.entities, reordered.relations)
    assert all(labelled(graph, split) == labelled(reordered, split) for split in graph.splits)
    counts, seen = {file.pop("file"): tuple(file.values()) for file in graph.summary()["rows"]}, set()
    for name, written in (("a.csv", first), ("b.jsonl", second)):
        true = [row[:3] for row in written if not row[3]]
        new, negated = len(set(true) - seen), len(written) - len(true)
        assert counts[name] == (len(written), new, len(true) - new, {"negated": negated} if negated else {})
        seen.update(true)
    assert edges(graph) == seen
    assert counts["n.csv"] == (len(names), len(dict(names)), len(names) - len(dict(names)), {})


def test_a_folder_with_text_files_and_other_things(tmp_path):
    files = {
        **{"links.csv": "a,P1,b", "entity2text.txt": "a\tant", "relations.csv": "id,name\nP1,eats"},
        **{"README.txt": "Hello", "plot.png": "", ".hidden.csv": "x,y,z"},
    }
    graph = load_graph(write(tmp_path / "zoo", files))
    assert texts(graph.entities) == {"a": ("ant", ""), "b": ("b", "")}
    assert (graph.name, texts(graph.relations)) == ("zoo", {"P1": ("eats", "")})
    assert "plot.png" in graph.warnings()[0] and "such as b, have no text" in graph.warnings()[1]


def test_kgx_edges_bring_their_nodes(tmp_path):
    write(tmp_path, {"zoo_nodes.tsv": "id\tname\na\tant\nc\tcat"})
    graph = load(tmp_path, {"zoo_edges.tsv": "a\tr\tb"})
    assert graph.entities["name"].to_pylist() == ["ant", "b", "cat"]
    assert "Also read zoo_nodes.tsv" in graph.warnings()[0]


SPLIT = {"train": ("a", "r", "b"), "validation": ("b", "r", "c"), "test": ("a", "r", "c")}


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": "a,r,b", "dev.csv": "b,r,c", "test.csv": "a,r,c", "nodes.csv": "id,name\na,ant"},
        {"kg_train.txt": "a r b", "kg_val.txt": "b r c", "kgTest-0001.jsonl": '["a", "r", "c"]'},
        {"kg.xlsx": as_xlsx(**{split: [row] for split, row in SPLIT.items()})},
    ],
)
def test_a_named_split_is_kept(tmp_path, files):
    for graph in (load(tmp_path, files), load_graph(tmp_path)):
        assert {split: labelled(graph, split) for split in SPLIT} == {s: [row] for s, row in SPLIT.items()}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("valid.csv test.csv", "no train split"),
        ("edges.csv test.csv", "edges.csv is not plainly"),
        ("train.csv valid.csv test.csv more.csv", "more.csv is not plainly"),
        ("train2id.txt", "OpenKE"),
    ],
)
def test_a_partial_split_is_refused(tmp_path, names, message):
    with pytest.raises(GraphError, match=message):
        load(tmp_path, dict.fromkeys(names.split(), "a,r,b"))


def test_flags_are_never_ignored(tmp_path):
    write(tmp_path / "raw", {name: KG_BERT[name] for name in ("train.tsv", "dev.tsv", "test.tsv")})
    graph = load_graph(tmp_path / "raw", head_column=3, tail_column=1)
    assert labelled(graph, "test") == [("a", "r", "d")]
    graph.save(tmp_path / "prepared")
    with pytest.raises(GraphError, match="do not apply"):
        load_graph(tmp_path / "prepared", relation="r")
