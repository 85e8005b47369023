"""Splits for graphs that come without one.

Ids decide what is held out: each has a hash, and the lowest go first. So the order of the rows has no say,
and an edit to the graph moves few triples from one split to another.
"""

import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrays import Strings, joined
from .graph import KnowledgeGraph
from .triples import Triples, drop_duplicates, in_fixed_order, no_triples

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 5_000
HELD_OUT_ENTITY_SHARE = 0.1
SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)


def split_triples(
    triples: Triples, entity_ids: Strings, seed: int, wanted: tuple[str, ...] = ("validation", "test")
) -> dict[str, Triples]:
    """Holds out about 5% of some distinct triples for each of the `wanted` splits.

    All triples between two entities move together, so no held-out triple can be read off its symmetric
    or inverse twin. Every relation keeps a training edge, and so does every entity, except the leaves of
    a tree-shaped graph.
    """
    num_entities = len(entity_ids)
    triples = in_fixed_order(triples, num_entities)
    heads, relations, tails = triples.T
    keys = np.minimum(heads, tails).astype(np.int64) * num_entities + np.maximum(heads, tails)
    by_pair = np.argsort(keys)
    keys, relations = keys[by_pair], relations[by_pair]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    sizes = np.diff(starts, append=len(keys))
    first, second = np.divmod(keys[starts], num_entities)
    neighbours = np.bincount(np.concatenate([first, second[first != second]]), minlength=num_entities)
    # Of twins such as broader and narrower, one says which way is up.
    one_way = triples[by_pair[relations == np.minimum.reduceat(relations, starts).repeat(sizes)]]
    can_lose = neighbours - 1 + _tree_leaves(one_way, neighbours)
    in_training = np.bincount(relations)

    hashes = _id_hashes(entity_ids, seed)
    lots = _mixed(hashes[first] + hashes[second])
    size = min(round(HELD_OUT_SHARE * len(triples)), MAX_HELD_OUT)
    lacking = {split: size * (SPLITS[split] in wanted) for split in (VALIDATION, TEST)}
    split_of = np.full(len(triples), TRAIN, np.int8)
    pairs = np.argsort(lots)
    for pair in pairs[((can_lose[first] > 0) & (can_lose[second] > 0))[pairs]]:
        if max(lacking.values()) <= 0:
            break
        split = _held_out_split(lots[pair])
        entities, rows = [first[pair], second[pair]], slice(starts[pair], starts[pair] + sizes[pair])
        if lacking[split] <= 0 or not can_lose[entities].all():
            continue
        kinds, counts = np.unique(relations[rows], return_counts=True)
        if (in_training[kinds] > counts).all():
            can_lose[entities] -= 1
            in_training[kinds] -= counts
            split_of[by_pair[rows]] = split
            lacking[split] -= sizes[pair]
    splits = _by_split(triples, split_of, seed)
    return {split: splits[split] for split in ("train", *wanted)}


def split_by_entities(graph: KnowledgeGraph, seed: int) -> KnowledgeGraph:
    """All of a graph's triples, split anew by holding out whole entities, as Daza et al. 2021 do."""
    triples = drop_duplicates(
        np.concatenate([*graph.splits.values()]), graph.num_entities, graph.num_relations
    )
    triples = in_fixed_order(triples, graph.num_entities)
    entity_splits = _choose_entities(triples, _id_hashes(graph.entities["id"], seed))
    # A triple goes to the last split that one of its ends is in.
    splits = _by_split(triples, entity_splits[triples[:, ::2]].max(axis=1), seed)
    note = f"This inductive split of {graph.name} was made here, with seed {seed}. It is not a published one."
    return replace(
        graph,
        train=splits["train"],
        validation=splits["validation"],
        test=splits["test"],
        validation_negatives=no_triples(),
        test_negatives=no_triples(),
        name=f"{graph.name}-inductive-seed-{seed}",
        candidate_rule="seen_so_far",
        split_is_given=False,
        notes=(*graph.notes, note),
    )


def _id_hashes(ids: Strings, seed: int) -> NDArray[np.uint64]:
    """The same on every machine and in every release."""
    utf8 = (id_ for chunk in joined([ids]).chunks for id_ in chunk.cast(pa.binary()).to_pylist())
    checksums = np.fromiter(map(zlib.crc32, utf8), np.uint64, len(ids))
    return _mixed(checksums ^ _mixed(np.array([seed % 2**64], np.uint64)))


def _mixed(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's step, after which every bit depends on all the others."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        numbers ^= numbers >> np.uint64(shift)
        numbers *= np.uint64(factor)
    return numbers


def _held_out_split(lot: np.uint64) -> int:
    return VALIDATION if lot % 2 else TEST


def _by_split(triples: Triples, split_of: NDArray[np.int8], seed: int) -> dict[str, Triples]:
    """The held-out splits are shuffled, so that their first rows are a fair sample."""
    random = np.random.RandomState(seed % 2**32)  # Its stream is the same in every version of NumPy.
    train, validation, test = (triples[split_of == split] for split in (TRAIN, VALIDATION, TEST))
    return {"train": train, "validation": random.permutation(validation), "test": random.permutation(test)}


def _tree_leaves(triples: Triples, neighbours: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Marks the leaves that hang by one edge, if they are typical of the graph; else marks nothing.

    Leaving them all in training would judge a hierarchy by its few entities with several parents.
    """
    is_head, is_tail = (np.bincount(triples[:, side], minlength=len(neighbours)) > 0 for side in (0, 2))
    # Edges may point up (is_a) or down (has_part): the leaves are the larger of the two fringes.
    leaves = max(is_head & ~is_tail, is_tail & ~is_head, key=np.count_nonzero)
    leaves |= is_head & is_tail & (neighbours == 1)  # A symmetric relation points both ways.
    leaves[triples[triples[:, 0] == triples[:, 2], 0]] = False
    hanging: NDArray[np.bool_] = leaves & (neighbours == 1)
    is_tree_shaped = hanging.sum() > max(leaves.sum() / 2, np.count_nonzero(neighbours) / 4)
    return hanging if is_tree_shaped else np.zeros_like(hanging)


def _choose_entities(triples: Triples, lots: NDArray[np.uint64]) -> NDArray[np.int8]:
    """Each entity's split. One stays in training if another entity or a relation would lose its last edge."""
    ends = triples[:, ::2].ravel()
    by_entity = np.argsort(ends, kind="stable")
    degrees, sizes = np.bincount(ends, minlength=len(lots)), np.bincount(triples[:, 1])
    starts, linked = np.r_[0, degrees.cumsum()], np.flatnonzero(degrees)
    split_of = np.full(len(lots), TRAIN, np.int8)
    lacking = dict.fromkeys((VALIDATION, TEST), round(HELD_OUT_ENTITY_SHARE * len(linked)))
    for entity in linked[np.argsort(lots[linked], kind="stable")]:
        if not lacking[split := _held_out_split(lots[entity])]:
            continue
        edges = triples[np.unique(by_entity[starts[entity] : starts[entity + 1]] // 2)]
        edges = edges[~split_of[edges[:, ::2]].any(axis=1)]
        others, lost = np.unique(edges[:, ::2][edges[:, ::2] != entity], return_counts=True)
        relations, taken = np.unique(edges[:, 1], return_counts=True)
        if (degrees[others] > lost).all() and (sizes[relations] > taken).all():
            degrees[others] -= lost
            sizes[relations] -= taken
            split_of[entity] = split
            lacking[split] -= 1
    return split_of
