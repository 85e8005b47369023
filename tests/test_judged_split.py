"""Which triples judge a model: those of the split that it was trained with, and none that it trained on."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from toy import kge_model, random_graph, train_kge
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, PretrainKGEForLinkPrediction, classify_triples, evaluate_model, suggest
from modeling_iht.models.model_graph import ModelGraph

GRAPH = random_graph(40, 300, 30)


def labelled(graph, triples):
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return [(entities[head], relations[relation], entities[tail]) for head, relation, tail in triples]


def rebuilt(graph, train, validation, test, **fields):
    """A graph of these triples and the same names, which numbers its entities in another order."""
    entities = graph.entities.to_pydict()
    names = dict(zip(entities["id"], entities["name"], strict=True))
    made = KnowledgeGraph.from_triples(*(labelled(graph, rows) for rows in (train, validation, test)), names)
    order = np.random.default_rng(0).permutation(made.num_entities)
    rows = np.argsort(order).astype(np.int32)
    splits = {key: np.c_[rows[t[:, 0]], t[:, 1], rows[t[:, 2]]] for key, t in made.splits.items()}
    return replace(made, entities=made.entities.take(order), **splits, **fields)


def split_anew(graph, **fields):
    triples = np.random.default_rng(1).permutation(np.concatenate([*graph.splits.values()]))
    held_out = len(graph.test)
    return rebuilt(
        graph, triples[2 * held_out :], triples[:held_out], triples[held_out : 2 * held_out], **fields
    )


def without(result, *keys):
    return {key: value for key, value in result.items() if key not in keys}


@pytest.mark.parametrize("train_rows", [None, np.arange(100)])
def test_a_drawn_split_gives_way_to_the_checkpoints(train_rows):
    model = kge_model(ModelGraph.from_knowledge_graph(GRAPH, train_rows))
    drawn = split_anew(GRAPH, split_is_given=False)
    for judge in (evaluate_model, classify_triples):
        for split in ("validation", "test"):
            expected = judge(model, GRAPH, split)
            assert expected["split_from"] == "dataset"
            assert judge(model, drawn, split) == expected | {"split_from": "checkpoint"}


def test_an_inductive_checkpoint_keeps_its_candidates():
    def holding_out(validation, test, **fields):
        triples = np.concatenate([*GRAPH.splits.values()])
        in_test = np.isin(triples[:, ::2], test).any(1)
        in_validation = np.isin(triples[:, ::2], validation).any(1) & ~in_test
        splits = triples[~in_test & ~in_validation], triples[in_validation], triples[in_test]
        return rebuilt(GRAPH, *splits, candidate_rule="seen_so_far", **fields)

    trained, drawn = holding_out([0, 1], [2, 3, 4]), holding_out([5], [6], split_is_given=False)
    model = kge_model(trained)
    result = evaluate_model(model, drawn, "validation")
    assert result == evaluate_model(model, trained, "validation") | {"split_from": "checkpoint"}
    assert result["candidates"] == 37
    with pytest.raises(IHTError, match="not in this training split"):
        evaluate_model(kge_model(GRAPH), drawn)


def test_another_given_split_or_other_triples_are_refused():
    drawn = split_anew(GRAPH, split_is_given=False)
    for other in (split_anew(GRAPH), replace(drawn, train=drawn.train[1:])):
        with pytest.raises(IHTError, match="not in this training split"):
            evaluate_model(kge_model(GRAPH), other)


@pytest.fixture(scope="module")
def overlapping():
    return replace(
        GRAPH, validation=np.r_[GRAPH.train[:7], GRAPH.validation], test=np.r_[GRAPH.train[7:18], GRAPH.test]
    )


def test_held_out_triples_in_training_change_no_figure(overlapping):
    model, clean = kge_model(overlapping), kge_model(GRAPH)
    for judge in (evaluate_model, classify_triples):
        assert judge(model, overlapping) == judge(clean, GRAPH) | {"left_out": 11}
    found, expected = suggest(model, top_k=5), suggest(clean, top_k=5)
    assert found.assessment == expected.assessment | {"left_out": {"validation": 7, "test": 11}}
    assert found.rows == expected.rows
    assert any("7 of validation, and 11 of test" in note for note in found.notes)
    with pytest.raises(IHTError, match="Every test triple of graph trained this model"):
        evaluate_model(model, replace(GRAPH, test=GRAPH.train[:5]))


def test_nor_do_they_validate_a_run_and_its_card_says_so(overlapping, tmp_path, iht):
    figures = train_kge(overlapping, "none", tmp_path / "model", max_steps=20)["validation"]
    clean = train_kge(GRAPH, "none", tmp_path / "clean", max_steps=20)["validation"]
    assert without(figures, "seconds") == without(clean, "seconds") | {"left_out": 7}
    assert "trained on them: 7." in (tmp_path / "model" / "README.md").read_text(encoding="utf-8")
    overlapping.save(tmp_path / "data")
    for task in ("ranking", "classification"):
        done = iht("evaluate", tmp_path / "model", "--dataset", tmp_path / "data", "--task", task)
        assert "trained on them: 11." in done.out


def test_a_run_whose_validation_is_all_in_training_has_no_figures(tmp_path):
    record = train_kge(replace(GRAPH, validation=GRAPH.train[:9]), "none", tmp_path, max_steps=5)
    assert record["validation"] is None
    assert "not calibrated" in suggest(AutoModel.from_pretrained(tmp_path), top_k=1).notes[0]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train_kge(GRAPH, "none", folder, max_steps=5)
    return folder


def with_a_new_edge(graph):
    known = {tuple(triple) for triples in graph.splits.values() for triple in triples.tolist()}
    new = next([0, 0, tail] for tail in range(40) if (0, 0, tail) not in known)
    return replace(graph, train=np.r_[graph.train[1:], [new]].astype(np.int32))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (with_a_new_edge(GRAPH), "lacks 1 of the triples"),
        (with_a_new_edge(replace(GRAPH, split_is_given=False)), "lacks 1 of the triples"),
        (replace(GRAPH, train=GRAPH.train[1:]), "triples, not"),
        (replace(GRAPH, train=np.r_[GRAPH.train[1:], GRAPH.test[:1]]), "split in another way"),
        (GRAPH.with_text(entities={"name": {"e3": "w1"}}), "entity 'e3' has another name"),
        (GRAPH.with_text(relations={"description": {"r1": "w1"}}), "relation 'r1' has another description"),
        (GRAPH.with_text(entities={"id": {"e3": "x"}}), "lacks the entity 'x'"),
        (split_anew(GRAPH), "validation split has other triples"),
        (replace(GRAPH, split_is_given=False, candidate_rule="seen_so_far"), "split in another way"),
    ],
)
def test_a_finished_run_does_not_resume_on_another_graph(finished, other, cause):
    with pytest.raises(IHTError, match=f"another graph.*{cause}"):
        train_kge(other, "none", finished, resume=True)


@pytest.mark.parametrize(
    "same",
    [
        rebuilt(GRAPH, *GRAPH.splits.values()),
        split_anew(GRAPH, split_is_given=False),
        GRAPH.with_text(entities={"synonyms": {"e3": ["three"]}}),
    ],
)
def test_a_finished_run_resumes_on_its_graph_in_another_form(finished, same):
    assert train_kge(same, "none", finished, resume=True)["steps"] == 5


def test_a_run_that_was_refitted_or_added_to_still_knows_its_graph(finished, tmp_path):
    train_kge(GRAPH, "none", tmp_path / "refitted", max_steps=5, refit=True)
    model = PretrainKGEForLinkPrediction.from_pretrained(finished)
    model.add_entities([], labelled(GRAPH, GRAPH.test[:1]))
    model.save_pretrained(tmp_path / "enlarged")
    shutil.copy(finished / "training_run.json", tmp_path / "enlarged")
    for folder in (tmp_path / "refitted", tmp_path / "enlarged"):
        assert train_kge(GRAPH, "none", folder, resume=True)["steps"] == 5
        with pytest.raises(IHTError, match="another graph"):
            train_kge(with_a_new_edge(GRAPH), "none", folder, resume=True)
