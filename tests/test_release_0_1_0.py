"""What release 0.1.0 saved still opens, and gives the answers that it gave then.

`release_0_1_0/make.py`, run with the code of commit 7960c7a, wrote the files beside it. Never make them
again with later code. All the data is made up, and the encoder is a tiny one with random weights.

    links.csv       a table with no split
    saved.zip       iht/        iHT with paths, profiles and shared words, trained straight from links.csv
                    families/   a prepared graph with a split of its own
                    rotate/     Pretrain-RotatE, trained on families/
    answers.json    what 0.1.0 predicted, measured and read from those

The code that a checkpoint carries is left out, since the installed classes do not read it.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import TrainingArguments, classify_triples, evaluate_model, suggest, train

RELEASE = Path(__file__).with_name("release_0_1_0")
ANSWERS = json.loads((RELEASE / "answers.json").read_bytes())
both_families = pytest.mark.parametrize("name", ["iht", "rotate"])


@pytest.fixture
def saved(tmp_path):
    shutil.unpack_archive(RELEASE / "saved.zip", tmp_path / "saved")
    return tmp_path / "saved"


def source_of(name, saved):
    return RELEASE / "links.csv" if name == "iht" else saved / "families"


def assert_still(now, then):
    """Equal but for rounding. A mapping may have gained keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_still(now[key], value)
    elif isinstance(then, list):
        for new, old in zip(now, then, strict=True):
            assert_still(new, old)
    else:
        assert now == (pytest.approx(then, rel=1e-4, abs=1e-4) if isinstance(then, float) else then)


def assert_predicts_as_then(model, name):
    for case in ANSWERS[name]["predict"]:
        assert_still(model.predict(**case["question"]), case["rows"])


def test_the_prepared_graph_has_the_same_tables_also_when_saved_again(saved, tmp_path):
    load_graph(saved / "families").save(tmp_path / "again")
    for folder in (saved / "families", tmp_path / "again"):
        graph = load_graph(folder)
        tables = {"entities": graph.entities.to_pydict(), "relations": graph.relations.to_pydict()}
        triples = {split: rows.tolist() for split, rows in graph.splits.items()}
        assert_still(tables | triples, ANSWERS["families"])


@both_families
def test_a_checkpoint_predicts_the_same_also_when_saved_again(saved, tmp_path, name):
    AutoModel.from_pretrained(saved / name).save_pretrained(tmp_path / "again")
    for folder in (saved / name, tmp_path / "again"):
        model = AutoModel.from_pretrained(folder)
        assert_predicts_as_then(model, name)
        assert_still(model.entity_table()[::10].tolist(), ANSWERS[name]["table"])
        # The card and the record of the run belong to a model by these.
        assert model.graph.fingerprint == ANSWERS[name]["graph_fingerprint"]
        assert model.model_fingerprint() == ANSWERS[name]["model_fingerprint"]


@pytest.mark.parametrize("settings", [{}, {"graph_counts": True}])
def test_a_checkpoint_gains_counts_only_on_request_and_starts_as_it_ended(saved, tmp_path, settings):
    old = AutoModel.from_pretrained(saved / "iht")
    assert old.counts is None
    triples = np.unique(old.graph.edges[:].triples(), axis=0).astype(np.int32)
    splits = {"train": triples, "validation": old.graph.validation, "test": old.graph.test}
    graph = replace(load_graph(RELEASE / "links.csv"), **splits, split_is_given=True)
    options = {"init_from": saved / "iht", "settings": settings, "max_steps": 0, "mixed_precision": "no"}
    train(graph, TrainingArguments(tmp_path / "next", **options))
    model = AutoModel.from_pretrained(tmp_path / "next")
    assert (model.counts is not None) == bool(settings)
    assert_predicts_as_then(model, "iht")


@both_families
def test_a_checkpoint_is_judged_the_same(saved, name):
    model, graph = AutoModel.from_pretrained(saved / name), load_graph(source_of(name, saved))
    for split, figures in ANSWERS[name]["evaluate"].items():
        assert_still(evaluate_model(model, graph, split), figures)
    assert_still(classify_triples(model, graph), ANSWERS[name]["classify"])


def test_a_checkpoint_keeps_its_split_where_the_file_is_now_split_otherwise(saved):
    model, graph = AutoModel.from_pretrained(saved / "iht"), load_graph(RELEASE / "links.csv", seed=7)
    assert len(model.graph.not_in_training(graph.test)) < len(graph.test)
    assert_still(evaluate_model(model, graph), ANSWERS["iht"]["evaluate"]["test"])


@both_families
def test_a_finished_run_resumes_on_its_own_data_alone(saved, tmp_path, iht, name):
    resume = ["train", "--output_dir", saved / name, "--resume", "--dataset"]
    done = iht(*resume, source_of(name, saved))
    assert done.status == 0 and "finished already" in done.err
    graph = load_graph(source_of(name, saved))
    replace(graph, train=graph.train[:, ::-1].copy()).save(tmp_path / "reversed")
    done = iht(*resume, tmp_path / "reversed")
    assert done.status == 2 and "another graph" in done.err


@both_families
def test_a_checkpoint_suggests_links_that_its_graph_lacks(saved, name):
    model, graph = AutoModel.from_pretrained(saved / name), load_graph(source_of(name, saved))
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    triples = np.concatenate([*graph.splits.values()])
    known = {(entities[head], relations[relation], entities[tail]) for head, relation, tail in triples}
    found = suggest(model, top_k=5)
    assert len(found.rows) == 5
    assert not known & {(row["head"], row["relation"], row["tail"]) for row in found.rows}
    assert found.assessment["splits"]["test"] == ANSWERS[name]["evaluate"]["test"]["queries"] // 2


@both_families
def test_a_checkpoint_takes_new_entities_in_place(saved, tmp_path, iht, name):
    (tmp_path / "new.csv").write_text("id,name\nnewcomer,w298 w3\n")
    added = iht(
        "add", saved / name, "--entities", tmp_path / "new.csv", "--output_dir", saved / name, "--overwrite"
    )
    assert added.status == 0, added.err
    assert "Entities added: 1" in (saved / name / "README.md").read_text(encoding="utf-8")
    case = ANSWERS[name]["predict"][0]
    rows = AutoModel.from_pretrained(saved / name).predict(**case["question"], top_k=1000)
    old_rows = [row for row in rows if row["id"] != "newcomer"]
    assert len(old_rows) == len(rows) - 1
    assert_still(old_rows[:10], case["rows"])
