from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import index_of, kge_model, small_graphs
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, classify_triples
from modeling_iht.evaluation.classification import best_threshold, corrupt, triple_scores


@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), min_size=1, max_size=20))
def test_no_threshold_does_better(examples):
    scores, is_true = map(np.array, zip(*examples, strict=True))
    best = max(((scores > cut) == is_true).sum() for cut in np.arange(-4.5, 5))
    assert ((scores > best_threshold(scores.astype(float), is_true)) == is_true).sum() == best


@given(small_graphs(), st.integers(0, 9))
def test_a_corruption_changes_one_end_and_is_in_no_split(small_graph, seed):
    triples = small_graph[0]
    train = triples[: len(triples) // 2 + 1]
    true, false = corrupt(triples, train, index_of(small_graph), np.random.default_rng(seed))
    assert not set(map(tuple, false)) & set(map(tuple, triples))
    assert (true[:, 1] == false[:, 1]).all() and ((true != false).sum(1) == 1).all()
    assert np.array_equal(
        false, corrupt(triples, train, index_of(small_graph), np.random.default_rng(seed))[1]
    )


def test_a_corruption_keeps_the_type_of_the_end_it_replaces():
    people_and_cities = np.array([[person, 0, 20 + person % 5] for person in range(20)])
    true, false = corrupt(
        people_and_cities, people_and_cities, index_of((people_and_cities, 40, 1)), np.random.default_rng(0)
    )
    assert len(true) == 20 and (false[:, 0] < 20).all() and set(false[:, 2]) <= set(range(20, 25))


def test_thresholds_are_per_relation_and_come_from_validation_alone():
    """On a line, `near` is true up to a distance of 2 in validation, and `far` up to 6."""
    points = [str(point) for point in range(10)]
    train = [(point, relation, point) for point in points for relation in ("near", "far", "new")]
    validation = [("0", "near", "2"), ("0", "far", "6"), ("1", "far", "7")]
    test = [("1", "near", "2"), ("1", "near", "5"), ("1", "far", "6"), ("2", "new", "7")]
    graph = KnowledgeGraph.from_triples(train, validation, test)
    model = kge_model(graph, dimension=1).requires_grad_(False)
    row, relation_row = (
        {id_: row for row, id_ in enumerate(v.ids)} for v in (model.graph.entities, model.graph.relations)
    )
    for point in points:
        model.entities.weight[row[point]] = int(point)
    model.relations.weight.zero_()

    def numbered(*triples):
        return np.array([[row[h], relation_row[r], row[t]] for h, r, t in triples], dtype=np.int32)

    graph = replace(
        graph,
        validation_negatives=numbered(("0", "near", "4"), ("0", "far", "8")),
        test_negatives=numbered(("1", "near", "6"), ("0", "new", "9")),
    )
    result = classify_triples(model, graph)
    assert (result["accuracy"], result["triples"], result["false_triples"]) == (5 / 6, 6, "given")
    assert {name: entry["threshold"] for name, entry in result["by_relation"].items()} == {
        "near": -3,
        "far": -7,
        "new": -7,
    }


def test_an_iht_triple_scores_the_mean_of_its_two_predictions(checkpoint, graph):
    model = AutoModel.from_pretrained(checkpoint)
    ids, relations = model.graph.entities.ids, model.graph.relations.ids

    def score(wanted, **query):
        rows = model.predict(**query, top_k=len(ids), include_known=True)
        return next(row["score"] for row in rows if row["id"] == wanted)

    expected = [
        (
            score(ids[t], head=ids[h], relation=relations[r])
            + score(ids[h], tail=ids[t], relation=relations[r])
        )
        / 2
        for h, r, t in graph.test
    ]
    assert triple_scores(model, graph.test) == pytest.approx(expected, abs=1e-4)


def test_the_command_corrupts_where_a_data_set_has_no_false_triples(iht, checkpoint, dataset):
    command = ["evaluate", checkpoint, "--dataset", dataset, "--task", "classification"]
    result = iht(*command, "--json").json()
    assert (result["triples"], result["false_triples"]) == (20, "corrupted")
    assert result == iht(*command, "--json").json() != iht(*command, "--json", "--seed", 1).json()
    assert f"{result['accuracy']:.3f}" in iht(*command).out
    assert "flatters" in iht(*command, "--split", "validation").out


def test_what_cannot_be_classified_is_named(graph):
    with pytest.raises(IHTError, match="validation split of graph is empty"):
        classify_triples(kge_model(graph), replace(graph, validation=graph.validation[:0]))
    full = KnowledgeGraph.from_triples(
        [("a", "r", "a"), ("b", "r", "b")], [("a", "r", "b")], [("b", "r", "a")]
    )
    with pytest.raises(IHTError, match="No false triple"):
        classify_triples(kge_model(full), full)
