import csv
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from toy import PowerCut, cut_power, family_graph, random_graph, same_weights, train_kge, train_tiny
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, evaluate_model, suggest
from modeling_iht.completion.assessment import without_orphans, worth_asking
from modeling_iht.hierarchy.structure import Structure
from modeling_iht.models.model_graph import ModelGraph

PARTS = ("head", "relation", "tail")


def ids(graph, *splits):
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    rows = np.concatenate(splits or [*graph.splits.values()])
    return {(entities[head], relations[relation], entities[tail]) for head, relation, tail in rows}


def triple(row):
    return tuple(row[part] for part in PARTS)


def test_the_command_lists_new_links_with_true_evidence(iht, graph, checkpoint, tmp_path):
    table, report = tmp_path / "links.csv", tmp_path / "report.html"
    result = iht(
        "suggest", checkpoint, "--output_file", table, "--report", report, "--top_k", 20, "--json"
    ).json()
    rows, known = result["suggestions"], ids(graph)
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert list(map(triple, csv.DictReader(file))) == list(map(triple, rows))
    assert len(set(map(triple, rows)) - known) == 20
    assert not {(tail, relation, head) for head, relation, tail in map(triple, rows)} & known
    assert max(Counter(row[end] for row in rows for end in ("head", "tail")).values()) <= 3
    probabilities = [row["probability"] for row in rows]
    assert (
        probabilities == sorted(probabilities, reverse=True) and 0 < probabilities[-1] < probabilities[0] < 1
    )
    steps = {triple(step) for row in rows for path in row["paths"] for step in path["triples"]}
    assert steps and steps <= known
    similar = [(triple(row), triple(link)) for row in rows for link in row["similar"]]
    assert similar and all(b in known and (a[:2] == b[:2] or a[1:] == b[1:]) for a, b in similar)

    model = AutoModel.from_pretrained(checkpoint)
    checked = without_orphans(model.graph, Structure(model.graph.known, model.graph.relations), graph.test)
    assert 0 < result["checked"]["test"] == len(checked) < len(graph.test)
    tested = evaluate_model(
        model, replace(graph, validation=np.r_[graph.validation, graph.test], test=checked)
    )
    assert result["quality"]["overall"]["mrr"] == pytest.approx(tested["mrr"])
    assert result["quality"]["overall"]["baselines"] == pytest.approx(
        {k: v["mrr"] for k, v in tested["baselines"].items()}
    )
    assert rows[0]["head_name"] in report.read_text(encoding="utf-8")


def test_links_hidden_from_everything_come_first(encoder, tmp_path):
    whole = family_graph(40)
    names = dict(zip(*(whole.entities[column].to_pylist() for column in ("id", "name")), strict=True))
    children = sorted(link for link in ids(whole) if link[1] == "child_of")
    hidden, validation, test = (children[start::24] for start in (0, 9, 16))
    train = sorted(ids(whole) - {*hidden, *validation, *test})
    graph = KnowledgeGraph.from_triples(train, validation, test, names)
    train_tiny(graph, encoder, tmp_path, {"stages": "table"}, max_steps=150)
    found = suggest(AutoModel.from_pretrained(tmp_path), top_k=30)
    assert set(map(triple, found.rows[:10])) == set(hidden)
    assert found.rows[9]["probability"] > 5 * found.rows[10]["probability"]
    assert found.assessment["backtest"]["found"] == 10
    assert found.assessment["quality"]["overall"]["verdict"] == "better"


def test_one_relation_and_implied_links_on_request(graph, checkpoint):
    model = AutoModel.from_pretrained(checkpoint)
    assert {row["relation"] for row in suggest(model, "married to", top_k=5).rows} == {"married_to"}
    for include_implied in (False, True):
        rows = suggest(model, "married_to", 60, include_implied, per_entity=60).rows
        pairs = {frozenset((row["head"], row["tail"])) for row in rows}
        assert (len(pairs) < 60) == include_implied
    assert any("--max_questions" in note for note in suggest(model, top_k=1, max_questions=3).notes)


def test_a_longer_list_asks_more_questions(checkpoint, monkeypatch):
    monkeypatch.setattr("modeling_iht.completion.assessment.ENOUGH_QUESTIONS", (30, 30))
    model = AutoModel.from_pretrained(checkpoint)
    assert any("the 30 questions" in note for note in suggest(model, top_k=1).notes)
    assert not any("--max_questions" in note for note in suggest(model, top_k=20).notes)


def test_no_question_starts_from_a_term_that_is_only_referred_to(graph):
    for coded, is_asked in ((["000"], False), (graph.entities["id"].to_pylist()[:30], True)):
        texts = {"name": {id_: id_ for id_ in coded}}
        entities = graph.with_text(texts).entities.set_column(2, "description", [[""] * 60])
        questions, _ = worth_asking(
            ModelGraph.from_knowledge_graph(replace(graph, entities=entities)), 1000, [0, 1]
        )
        assert (0 in questions.sources) == is_asked and 1 in questions.sources


@pytest.mark.parametrize("held_out", [0, 20])
def test_a_model_that_has_learned_nothing_claims_little(tmp_path, held_out):
    train_kge(random_graph(50, 300, held_out), "none", tmp_path, max_steps=5)
    found = suggest(AutoModel.from_pretrained(tmp_path), top_k=10)
    if held_out:
        assert found.rows[0]["probability"] < 0.1
        assert found.assessment["quality"]["overall"]["verdict"] != "better"
    else:
        assert found.assessment["quality"] is None and "not calibrated" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--relation", "likes"], "Unknown relation"),
        (["--top_k", 0], "at least 1"),
        (["--report", "r.pdf"], "html"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_earlier_output(iht, checkpoint, tmp_path, options, cause):
    (tmp_path / "links.csv").write_text("earlier")
    done = iht("suggest", checkpoint, "--output_file", tmp_path / "links.csv", "--overwrite", *options)
    assert done.status == 2 and cause in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("train", [train_tiny, train_kge])
def test_a_refit_trains_on_every_edge_and_keeps_the_figures_from_before(
    graph, encoder, tmp_path, monkeypatch, train
):
    train(graph, encoder, tmp_path / "before", max_steps=18)
    assert train(graph, encoder, tmp_path / "after", max_steps=20, refit=True)["steps"] == 20
    before, after = (AutoModel.from_pretrained(tmp_path / name) for name in ("before", "after"))
    everything = ModelGraph.from_knowledge_graph(
        replace(graph, train=np.concatenate([*graph.splits.values()]))
    )
    assert np.array_equal(after.graph.edges.codes, everything.edges.codes)
    assert not same_weights(tmp_path / "before", tmp_path / "after")
    assert suggest(before, top_k=1).assessment.items() <= suggest(after, top_k=1).assessment.items()
    assert f"{evaluate_model(before, graph)['mrr']:.3f}" in (tmp_path / "after" / "README.md").read_text()
    with pytest.raises(IHTError, match="refitted on all edges"):
        evaluate_model(after, graph)

    with monkeypatch.context() as patch, pytest.raises(PowerCut):
        patch.setattr(type(after), "write_files", cut_power)
        train(graph, encoder, tmp_path / "cut", max_steps=20, refit=True)
    train(graph, encoder, tmp_path / "cut", resume=True)
    assert same_weights(tmp_path / "after", tmp_path / "cut")
