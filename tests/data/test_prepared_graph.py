"""`KnowledgeGraph`, and its saved folder."""

import errno
import json
import os
from dataclasses import replace

import numpy as np
import pytest

from datasets_scripts import GraphError, KnowledgeGraph, load_graph
from datasets_scripts.accounting import RowCount

TRAIN = [("007", "r", "NaN"), ("NaN", "s", "None"), ("007", "r", "NaN")]


@pytest.fixture
def graph():
    made = KnowledgeGraph.from_triples(
        TRAIN, [("NaN", "s", "None")], [("None", "r", "007")], {"007": "Bond"}, {"NaN": "---\n<script>"}
    )
    return replace(made, name="x\n---\nconfigs: <script>", test_negatives=np.array([[1, 1, 1]], np.int32))


@pytest.fixture
def other():
    return KnowledgeGraph.from_triples([("a", "r", "b")])


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_summary_and_warnings(graph):
    assert json.loads(json.dumps(graph.summary())) == {
        "name": graph.name,
        **{"entities": 3, "relations": 2, "triples": 4, "train": 2, "validation": 1, "test": 1},
        "duplicates_dropped": 1,
        "held_out_in_training": {"validation": 1, "test": 0},
        "false_triples": {"validation": 0, "test": 1},
        **{"candidate_rule": "all", "ids_are_iris": False, "license": "", "credit": "", "rows": []},
        **{"split_is_given": True, "release": "", "release_date": "", "owl_forms": None},
    }
    leak, duplicates, small = graph.warnings()
    assert "1 of the validation triples also occur in training, such as (NaN, s, None)" in leak
    assert "duplicate" in duplicates
    assert "too small" in small


@pytest.mark.parametrize("train", [[], ["abc"], [("a", "r")], [("a", "r", 7)], [("a", "", "b")]])
def test_from_triples_refuses_what_is_no_graph(train):
    with pytest.raises(GraphError, match="train"):
        KnowledgeGraph.from_triples(train)


def test_row_numbers_must_be_in_range(graph):
    with pytest.raises(GraphError, match="out of range"):
        replace(graph, test=np.array([[0, 2, 0]], np.int32))


def test_round_trip(graph, tmp_path):
    graph.save(tmp_path / "new" / "out")
    loaded = load_graph(tmp_path / "new" / "out")
    assert (loaded.entities, loaded.relations) == (graph.entities, graph.relations)
    assert loaded.summary() == graph.summary()
    assert loaded.train.tolist() == [[0, 0, 1], [1, 1, 2]]
    assert loaded.test_negatives.tolist() == [[1, 1, 1]]
    files = snapshot(tmp_path / "new" / "out")
    assert b"<script>" not in files["README.md"]
    assert not any(os.fsencode(tmp_path) in content for content in files.values())


def test_license_and_credit_are_saved_and_never_become_markup(graph, tmp_path):
    terms = {"license": "MIT (see notes)", "credit": "Zoë\n---\n<b>[x](y)"}
    replace(graph, **terms).save(tmp_path)
    assert terms.items() <= load_graph(tmp_path).summary().items()
    readme = (tmp_path / "README.md").read_text("utf-8")
    assert readme.endswith("License: MIT (see notes)\n\nCredit: Zoë --- &#60;b&#62;&#91;x&#93;(y)\n")
    with pytest.raises(GraphError, match="--overwrite"):
        graph.save(tmp_path)


@pytest.mark.parametrize(
    ("rule", "validation", "test"),
    [("all", None, None), ("seen_so_far", [0, 2, 3, 5], None), ("own_split", [2, 5], [1, 4])],
)
def test_candidates_follow_the_saved_rule(tmp_path, rule, validation, test):
    made = KnowledgeGraph.from_triples([("d", "r", "a")], [("f", "r", "c")], [("e", "r", "b")])
    replace(made, candidate_rule=rule).save(tmp_path)
    found = map(load_graph(tmp_path).candidates, ["validation", "test"])
    assert [rows if rows is None else rows.tolist() for rows in found] == [validation, test]
    with pytest.raises(GraphError, match="not 'train'"):
        made.candidates("train")
    with pytest.raises(GraphError, match="candidate_rule must be"):
        replace(made, candidate_rule="some")


def test_plain_load_dataset_reads_it_and_is_never_stale(graph, other, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def rows(splits):
        return {split: dataset.to_list() for split, dataset in splits.items()}

    def load(*config):
        return datasets.load_dataset(str(tmp_path / "out"), *config, cache_dir=str(tmp_path / "cache"))

    graph.save(tmp_path / "out")
    assert load()["test"].to_list() == [{"head": 2, "relation": 0, "tail": 0}]
    assert load()["test"].features["head"].dtype == "int32"
    assert list(graph.to_datasets()) == ["triples", "entities", "relations", "negatives"]
    for config, splits in graph.to_datasets().items():
        assert rows(load(config)) == rows(splits)

    # The same files and counts, with other contents.
    graph.with_text(entities={"name": {"007": "James"}}).save(tmp_path / "out", overwrite=True)
    assert load("entities")["train"][0]["name"] == "James"
    other.save(tmp_path / "out", overwrite=True)
    assert rows(load()) == {"train": [{"head": 0, "relation": 0, "tail": 1}]}


def test_only_our_files_are_replaced_and_only_when_asked(graph, other, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    graph.save(tmp_path)
    before = snapshot(tmp_path)
    graph.save(tmp_path)
    with pytest.raises(GraphError, match="--overwrite"):
        other.save(tmp_path)
    assert snapshot(tmp_path) == before
    other.save(tmp_path, overwrite=True)
    assert load_graph(tmp_path).num_entities == 2
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "test.parquet").exists()


@pytest.mark.parametrize("name", ["README.md", "train.parquet"])
def test_a_strangers_file_is_never_clobbered(graph, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(GraphError, match="in the way"):
        graph.save(tmp_path, overwrite=True)
    with pytest.raises(GraphError, match="Cannot write"):
        graph.save(tmp_path / name)
    assert snapshot(tmp_path) == {name: b"mine"}


def test_an_edited_readme_and_an_input_are_never_replaced(graph, other, tmp_path):
    graph.save(tmp_path)
    before = snapshot(tmp_path)
    read_from_it = replace(other, rows=(RowCount(tmp_path / "test.parquet"),))
    with pytest.raises(GraphError, match=r"test\.parquet, an input"):
        read_from_it.save(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before

    for edited in (
        before["README.md"] + b"Mine",
        before["README.md"].replace(b"tags:", b"license: mit\ntags:"),
    ):
        (tmp_path / "README.md").write_bytes(edited)
        with pytest.raises(GraphError, match=r"README\.md is in the way"):
            other.save(tmp_path, overwrite=True)
        assert snapshot(tmp_path) == before | {"README.md": edited}


def test_a_full_disk_leaves_the_old_graph_as_it_was(graph, other, tmp_path, monkeypatch):
    def disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    graph.save(tmp_path)
    before = snapshot(tmp_path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(GraphError, match="No space"):
        other.save(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.parquet", "PAR1", "train.parquet has been cut off"),
        ("test.parquet", None, "cannot read test.parquet"),
        ("iht_graph.json", '{"format_v', "damaged"),
        ("iht_graph.json", "[]", "damaged"),
        (
            "iht_graph.json",
            '{"format_version": 1, "sha256": {"entities": "", "relations": "", "train": ""}}',
            "is incomplete",
        ),
        ("iht_graph.json", '{"format_version": 3}', "newer format"),
    ],
)
def test_a_damaged_folder_is_refused_and_can_be_replaced(graph, tmp_path, name, content, message):
    graph.save(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(GraphError, match=message):
        load_graph(tmp_path)
    with pytest.raises(GraphError, match="--overwrite"):
        graph.save(tmp_path)
    graph.save(tmp_path, overwrite=True)
    assert load_graph(tmp_path).summary() == graph.summary()
