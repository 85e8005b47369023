"""Which training triples are held back, to fit the mix on."""

from dataclasses import replace

import numpy as np
import pytest
from toy import directed, grown_graph, random_graph

from datasets_scripts import KnowledgeGraph
from datasets_scripts.splits import split_by_entities
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.recipes.held_back import hold_back


def held_and_rest(graph, share=0.1):
    """As sets of (head, relation, tail) ids."""
    held = hold_back(ModelGraph.from_knowledge_graph(graph), share)
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    return (
        {(entities[h], relations[r], entities[t]) for h, r, t in edges[:].triples()}
        for edges in (held.edges, held.rest.edges)
    )


def entities_of(triples):
    return {entity for head, _, tail in triples for entity in (head, tail)}


def test_the_share_and_the_rest_are_the_training_triples_and_at_most_4000_leave():
    graph = random_graph(entities=300, triples=9000, held_out=100)
    for share, count in ((0.1, len(graph.train) / 10), (0.5, 4000)):
        held = hold_back(ModelGraph.from_knowledge_graph(graph), share)
        gone, rest = (directed(edges[:].triples()) for edges in (held.edges, held.rest.edges))
        assert gone | rest == directed(graph.train) and not gone & rest
        assert len(gone) / 2 == pytest.approx(count, abs=3)


def test_a_graph_that_has_grown_holds_back_nearly_the_same():
    graph = random_graph(entities=200, triples=3000, held_out=0)
    grown = grown_graph(graph, [("!new", "!other", f"e{number}") for number in range(100)])
    (before, _), (after, _) = held_and_rest(graph), held_and_rest(grown)
    assert len(before & after) > 0.9 * len(before)


@pytest.mark.parametrize("validation_has_twins", [True, False])
def test_a_triple_leaves_its_twin_behind_only_if_validation_triples_do(validation_has_twins):
    pairs = [(f"e{a}", f"e{b}") for a in range(60) for b in range(a) if (a + b) % 3 == 0]
    pairs = [pairs[row] for row in np.random.default_rng(0).permutation(len(pairs))]
    forth, back = [(a, "near", b) for a, b in pairs], [(b, "near", a) for a, b in pairs]
    train = forth[50:] + (back if validation_has_twins else back[50:])
    held, rest = held_and_rest(KnowledgeGraph.from_triples(train, forth[:50]))
    left_behind = np.mean([(tail, relation, head) in rest for head, relation, tail in held])
    assert left_behind > 0.7 if validation_has_twins else left_behind == 0


def test_entities_lose_their_last_edge_only_as_often_as_in_validation():
    core = [(f"e{a}", "r", f"e{b}") for a in range(40) for b in range(a)]
    leaves = [(f"leaf{number}", "r", f"e{number % 40}") for number in range(800)]
    for edgeless in (0, 10):
        graph = KnowledgeGraph.from_triples(core[40:] + leaves[10:], core[:40] + leaves[:edgeless])
        held, rest = held_and_rest(graph)
        orphans = entities_of(held) - entities_of(rest)
        assert len(held) > 50
        assert len(orphans) == pytest.approx(edgeless / (40 + edgeless) * len(graph.train) / 10, abs=1)


def test_with_no_validation_a_hierarchy_of_leaves_still_spares_some():
    leaves = [(f"leaf{number}", "is a", f"e{number % 20}") for number in range(240)]
    held, _ = held_and_rest(KnowledgeGraph.from_triples(leaves))
    assert len(held) == 24


def test_an_inductive_graph_holds_back_whole_entities():
    graph = split_by_entities(random_graph(entities=300, triples=2000, held_out=0), seed=0)
    held, rest = held_and_rest(graph)
    assert all({head, tail} - entities_of(rest) for head, _, tail in held)
    assert len(held) == pytest.approx(len(graph.train) / 10, rel=0.15)


def test_every_relation_keeps_an_edge_so_a_tiny_graph_may_spare_none():
    rows = [(f"e{a}", f"r{a}-{b}", f"e{b}") for a in range(10) for b in range(a)]
    graph = KnowledgeGraph.from_triples(rows)
    assert hold_back(ModelGraph.from_knowledge_graph(graph), 0.5) is None
    assert hold_back(ModelGraph.from_knowledge_graph(replace(graph, train=graph.train[:1])), 0.5) is None
