from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from toy import random_graph

from datasets_scripts import KnowledgeGraph, load_graph
from datasets_scripts.splits import split_by_entities


def rows(*splits):
    return sorted(map(tuple, np.concatenate(splits).tolist()))


@given(st.integers(30, 80), st.integers(100, 300), st.integers(0, 99))
def test_a_tenth_of_the_entities_is_new_in_each_held_out_split(entities, triples, seed):
    graph = random_graph(entities, triples, held_out=5, seed=seed)
    made = split_by_entities(graph, seed)
    assert rows(*made.splits.values()) == rows(*graph.splits.values())
    train, validation = (set(split[:, ::2].ravel()) for split in (made.train, made.validation))
    assert len(train) == graph.num_entities - 2 * round(graph.num_entities / 10)  # so none was cut off
    assert set(made.train[:, 1]) == set(range(graph.num_relations))
    assert all({head, tail} - train for head, _, tail in made.validation)
    assert all({head, tail} - train - validation for head, _, tail in made.test)
    assert set(made.candidates("validation")) == train | validation and made.candidates("test") is None
    reordered = split_by_entities(replace(graph, train=graph.train[::-1].copy()), seed)
    assert all(np.array_equal(reordered.splits[name], made.splits[name]) for name in made.splits)


def test_prepare_makes_one_and_says_that_it_is_not_published(iht, tmp_path):
    random_graph(60, 300, held_out=5).save(tmp_path / "given")
    done = iht("prepare", tmp_path / "given", "--split", "inductive", "--output_dir", tmp_path / "made")
    made = load_graph(tmp_path / "made", split="inductive")
    assert "not a published one" in done.err and made.name == "graph-inductive-seed-0"


def test_a_graph_that_can_spare_no_entity_is_prepared_with_a_warning():
    made = split_by_entities(KnowledgeGraph.from_triples([("a", "r", "b")]), 0)
    assert (len(made.train), len(made.test)) == (1, 0) and "too small" in made.warnings()[-1]
