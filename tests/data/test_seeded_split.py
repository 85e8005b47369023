"""The split of a graph that comes without one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import labelled

from datasets_scripts import load_graph, splits
from datasets_scripts.arrays import strings
from datasets_scripts.splits import split_triples


def split(rows, seed=0):
    triples = np.array(rows, np.int32)
    return {
        name: list(map(tuple, part.tolist()))
        for name, part in split_triples(
            triples, strings(list(map(str, range(triples.max() + 1)))), seed
        ).items()
    }


def ends(rows):
    return {entity for head, _, tail in rows for entity in (head, tail)}


def pairs(rows):
    return {frozenset((head, tail)) for head, _, tail in rows}


def random_graph(entities, edges, seed=0):
    rows = np.random.default_rng(seed).integers(0, (entities, 3, entities), (edges, 3))
    return sorted(set(map(tuple, rows.tolist())))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 150), st.integers(1, 200), st.integers(-(2**40), 2**40), st.randoms(use_true_random=False)
)
def test_split_is_a_partition_that_keeps_twins_together_and_ignores_order(entities, edges, seed, random):
    rows = random_graph(entities, edges, abs(seed))
    rows += [(tail, 3, head) for head, relation, tail in rows if relation == 0]
    parts = split(rows, seed)
    assert sorted(parts["train"] + parts["validation"] + parts["test"]) == sorted(rows)
    assert sum(len(pairs(part)) for part in parts.values()) == len(pairs(rows))
    assert {row[1] for row in parts["train"]} == {row[1] for row in rows}
    for entity in ends(rows) - ends(parts["train"]):  # Only a leaf may lose its last edge.
        assert sum(entity in pair for pair in pairs(rows)) == 1
    assert split(sorted(rows, key=lambda _: random.random())[::-1], seed) == parts


def test_every_entity_of_a_mesh_keeps_a_training_edge():
    rows = random_graph(500, 1800) + [(leaf, 0, leaf % 50) for leaf in range(500, 600)]
    parts = split(rows)
    assert ends(parts["train"]) == ends(rows)
    for name in ("validation", "test"):
        assert 0.045 < len(parts[name]) / len(rows) < 0.055


def test_a_tree_holds_out_leaves_whichever_way_it_points():
    upward = [(child, 0, (child - 1) // 4) for child in range(1, 1001)]
    downward = [row[::-1] for row in upward]
    inverse = [(parent, 1, child) for parent, _, child in downward]
    for rows in (upward, downward, upward + inverse, upward + downward):
        parts = split(rows)
        unseen = ends(rows) - ends(parts["train"])
        assert len(parts["validation"]) == len(parts["test"]) == len(rows) / 20
        assert len(unseen) > 50
        assert min(unseen) >= 250  # Nodes 0 to 249 have children.


def test_a_relation_with_one_edge_stays_in_training():
    rows = [(a, a if b == 0 else 0, b) for a in range(40) for b in range(a)]
    assert {relation for _, relation, _ in split(rows)["train"]} == set(range(40))


def test_held_out_splits_are_capped(monkeypatch):
    monkeypatch.setattr(splits, "MAX_HELD_OUT", 20)
    parts = split([(a, 0, b) for a in range(50) for b in range(a)])
    assert len(parts["validation"]) == len(parts["test"]) == 20


def made_up_rows(shape, count):
    random = np.random.default_rng(0)
    if shape == "tree":
        return [(f"n{child}", "is_a", f"n{random.integers(child // 3 + 1)}") for child in range(1, count + 1)]
    entities = {"dense": 300, "sparse": 3000}[shape]
    return [
        (f"n{h}", f"r{r}", f"n{t}") for h, r, t in random.integers(0, (entities, 4, entities), (count, 3))
    ]


@pytest.mark.parametrize("shape", ["dense", "sparse", "tree"])
@pytest.mark.parametrize("setting", ["transductive", "inductive"])
def test_an_edit_moves_few_triples(shape, setting):
    rows = made_up_rows(shape, 5100)
    old, new = (load_graph(part, split=setting) for part in (rows[:5000], rows))
    for before, after in ((old, new), (new, old)):  # Rows are added, or deleted.
        place = {triple: name for name in before.splits for triple in labelled(before, name)}
        held_out = [(name, triple) for name in ("validation", "test") for triple in labelled(after, name)]
        assert len(held_out) >= 490
        assert sum(place.get(triple, name) != name for name, triple in held_out) < 0.05 * len(held_out)
