import numpy as np
import pytest
from hypothesis import given
from toy import directed, index_of, small_graphs

from modeling_iht import IHTError
from modeling_iht.models.edges import EdgeIndex, Queries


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
        found = index.answers_among(queries, among)
        every = set(zip(answers.rows, answers.targets, strict=True))
        assert (
            {pair for pair in every if pair[1] in among}
            <= set(zip(found.rows, found.targets, strict=True))
            <= every
        )
        assert np.bincount(found.rows).max(initial=0) <= len(among)

    expected = [sum({h, t} == {head, tail} for h, _, t in triples) for head, _, tail in triples]
    assert index.links_between(triples).tolist() == expected


def test_a_hub_gives_a_bounded_even_share_of_its_edges():
    index = EdgeIndex.from_triples(np.array([[0, 0, tail] for tail in range(1, 101)]), 101, 1)
    edges = index.around(np.array([0, 5]), limit=10)
    assert edges.targets.tolist() == [*range(1, 101, 10), 0]


def test_wikidata_sized_numbers_do_not_overflow():
    triples = np.array([[4_594_484, 821, 4_594_483]], dtype=np.int32)
    assert EdgeIndex.from_triples(triples, 4_594_485, 822)[:].triples().tolist() == 2 * triples.tolist()
    with pytest.raises(IHTError, match="past the limit"):
        EdgeIndex.from_triples(triples, 10**9, 822)
