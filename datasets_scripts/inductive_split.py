"""Holding out whole entities, as Daza et al. 2021 do."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .graph import KnowledgeGraph
from .triples import Triples, drop_duplicates, in_fixed_order, no_triples

HELD_OUT_SHARE = 0.1
TRAIN, VALIDATION, TEST = range(3)


def split_by_entities(graph: KnowledgeGraph, seed: int) -> KnowledgeGraph:
    """All of a graph's triples, split anew. A triple goes to the last split that one of its ends is in."""
    triples = drop_duplicates(
        np.concatenate([*graph.splits.values()]), graph.num_entities, graph.num_relations
    )
    triples = in_fixed_order(triples, graph.num_entities)
    random = np.random.RandomState(seed % 2**32)  # Its stream is the same in every version of NumPy.
    split_of = _choose_entities(triples, graph.num_entities, random)[triples[:, ::2]].max(axis=1)
    train, validation, test = (triples[split_of == split] for split in (TRAIN, VALIDATION, TEST))
    note = f"This inductive split of {graph.name} was made here, with seed {seed}. It is not a published one."
    return replace(
        graph,
        train=train,
        validation=random.permutation(validation),
        test=random.permutation(test),
        validation_negatives=no_triples(),
        test_negatives=no_triples(),
        name=f"{graph.name}-inductive-seed-{seed}",
        candidate_rule="seen_so_far",
        split_is_given=False,
        notes=(*graph.notes, note),
    )


def _choose_entities(triples: Triples, num_entities: int, random: np.random.RandomState) -> NDArray[np.int8]:
    """Each entity's split. One stays in training if another entity or a relation would lose its last edge."""
    ends = triples[:, ::2].ravel()
    by_entity = np.argsort(ends, kind="stable")
    degrees, sizes = np.bincount(ends, minlength=num_entities), np.bincount(triples[:, 1])
    starts, linked = np.r_[0, degrees.cumsum()], np.flatnonzero(degrees)
    split_of, count, wanted = np.zeros(num_entities, np.int8), 0, 2 * round(HELD_OUT_SHARE * len(linked))
    for entity in random.permutation(linked):
        if count == wanted:
            break
        edges = triples[np.unique(by_entity[starts[entity] : starts[entity + 1]] // 2)]
        edges = edges[~split_of[edges[:, ::2]].any(axis=1)]
        others, lost = np.unique(edges[:, ::2][edges[:, ::2] != entity], return_counts=True)
        relations, taken = np.unique(edges[:, 1], return_counts=True)
        if (degrees[others] > lost).all() and (sizes[relations] > taken).all():
            degrees[others] -= lost
            sizes[relations] -= taken
            split_of[entity] = VALIDATION if count % 2 else TEST
            count += 1
    return split_of
