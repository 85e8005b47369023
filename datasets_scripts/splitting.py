"""A seeded split for graphs that come without one."""

import numpy as np
from numpy.typing import NDArray

from .triples import Triples, in_fixed_order

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 5_000


def split_triples(triples: Triples, num_entities: int, seed: int) -> dict[str, Triples]:
    """Split distinct triples about 90/5/5. Their order does not matter.

    All triples between two entities move together, so no held-out triple can be read off its symmetric
    or inverse twin. Every relation keeps a training edge, and so does every entity, except the leaves of
    a tree-shaped graph.
    """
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

    wanted = min(round(HELD_OUT_SHARE * len(triples)), MAX_HELD_OUT)
    held_out = {1: 0, 2: 0}  # Triples so far in validation and in test; 0 stands for train.
    split_of = np.zeros(len(triples), np.int8)
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    random = np.random.RandomState(seed % 2**32)
    pairs = random.permutation(len(starts))
    for pair in pairs[((can_lose[first] > 0) & (can_lose[second] > 0))[pairs]]:
        smaller = min(held_out, key=held_out.__getitem__)
        if held_out[smaller] >= wanted:
            break
        entities, rows = [first[pair], second[pair]], slice(starts[pair], starts[pair] + sizes[pair])
        if not can_lose[entities].all():
            continue
        kinds, counts = np.unique(relations[rows], return_counts=True)
        if (in_training[kinds] > counts).all():
            can_lose[entities] -= 1
            in_training[kinds] -= counts
            split_of[by_pair[rows]] = smaller
            held_out[smaller] += sizes[pair]

    train, validation, test = (triples[split_of == split] for split in range(3))
    # Shuffled, so that the first rows of a held-out split are a fair sample of it.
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
