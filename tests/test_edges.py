import numpy as np
import pytest
from hypothesis import given
from toy import directed, index_of, small_graphs

from modeling_iht import IHTError
from modeling_iht.batches.lookups import answers_among, are_answers
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.model_graph import ModelGraph


@given(small_graphs())
def test_lookups_equal_brute_force(graph):
    triples, entities, _ = graph
    index, edges = index_of(graph), directed(triples)
    around = index.around(np.arange(entities))
    assert sorted(zip(around.rows, around.relations, around.targets, strict=True)) == sorted(edges)
    assert sorted(index[:].triples().tolist()) == sorted(2 * triples.tolist())

    queries = Queries.from_triples(triples)
    answers = index.answers(queries)
    for row, query in enumerate(zip(queries.sources, queries.relations, strict=True)):
        assert set(answers.targets[answers.rows == row]) == {edge[2] for edge in edges if edge[:2] == query}

    for among in (np.arange(entities)[::3], np.arange(entities)):
        rows, columns = answers_among(index, queries, among)
        every = zip(answers.rows, answers.targets, strict=True)
        assert list(zip(rows, among[columns], strict=True)) == [pair for pair in every if pair[1] in among]
        tried = np.tile(np.r_[among, -1], (len(queries), 1))
        np.testing.assert_equal(are_answers(index, queries, tried).nonzero(), (rows, columns))

    expected = [sum({h, t} == {head, tail} for h, _, t in triples) for head, _, tail in triples]
    assert index.links_between(triples).tolist() == expected


@pytest.mark.parametrize("count", [0, 3, 10])
def test_edges_that_join_training_are_no_longer_held_out(graph, count, tmp_path):
    added = np.concatenate([graph.train[:count], graph.validation[:count], graph.test[:count]])
    ModelGraph.from_knowledge_graph(graph).with_edges(added).save(tmp_path / "graph")
    after = ModelGraph.open(tmp_path / "graph")
    validation, test = graph.validation[count:], graph.test[count:]
    for index, triples in (
        (after.edges, np.r_[graph.train, added]),
        (after.held_out, np.r_[validation, test]),
    ):
        assert list(zip(*vars(index[:]).values(), strict=True)) == sorted(directed(triples))
    assert np.array_equal(after.validation, validation) and np.array_equal(after.test, test)


def test_wikidata_sized_numbers_do_not_overflow():
    triples = np.array([[4_594_484, 821, 4_594_483]], dtype=np.int32)
    assert EdgeIndex.from_triples(triples, 4_594_485, 822)[:].triples().tolist() == 2 * triples.tolist()
    with pytest.raises(IHTError, match="past the limit"):
        EdgeIndex.from_triples(triples, 10**9, 822)
