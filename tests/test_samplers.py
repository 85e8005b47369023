from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import directed, index_of, random_graph, small_graphs

from modeling_iht.batches.samplers import ClusterSampler, QuerySampler
from modeling_iht.models.model_graph import ModelGraph


def originals(subgraph, triples):
    return {(subgraph.entities[h], r, subgraph.entities[t]) for h, r, t in triples.tolist()}


@given(small_graphs(), st.integers(4, 10), st.integers(2, 6), st.integers(0, 9))
def test_every_edge_gets_its_turn_in_each_epoch_of_clusters(graph, batch_entities, cluster_size, seed):
    triples = set(map(tuple, graph[0].tolist()))
    sampler = ClusterSampler(index_of(graph), np.unique(graph[0][:, ::2]), batch_entities, cluster_size, seed)
    for epoch in range(2):
        asked = set()
        while sampler.epoch == epoch:
            subgraph, before = sampler.draw(), len(asked)
            assert len(subgraph.entities) <= batch_entities
            among = {triple for triple in triples if {triple[0], triple[2]} <= set(subgraph.entities)}
            assert originals(subgraph, subgraph.asked) <= originals(subgraph, subgraph.triples) == among
            asked |= originals(subgraph, subgraph.asked)
            assert len(asked) > before
        assert asked == triples


@given(small_graphs(), st.integers(1, 20))
def test_queries_come_equally_often(graph, batch_size):
    sampler, edges = QuerySampler(index_of(graph), batch_size, seed=0), directed(graph[0])
    batches = [sampler.draw() for _ in range(len(edges))]
    counts = Counter(query for b in batches for query in zip(b.sources, b.relations, b.answers, strict=True))
    assert counts == dict.fromkeys(edges, min(batch_size, len(edges)))


@pytest.mark.parametrize("stop", [1, 7, 40])
def test_a_restored_sampler_draws_what_the_first_would(stop):
    graph = ModelGraph.from_knowledge_graph(random_graph(entities=80, triples=150, held_out=0))
    for make in (
        lambda: QuerySampler(graph.edges, 32, seed=3),
        lambda: ClusterSampler(graph.edges, graph.trained_entities, 32, 6, seed=3),
    ):
        first, restored = make(), make()
        for _ in range(stop):
            first.draw()
        restored.load_state_dict(first.state_dict())
        for _ in range(20):
            np.testing.assert_equal(vars(restored.draw()), vars(first.draw()))
