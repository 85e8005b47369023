"""A seeded split for graphs that come without one."""

import numpy as np
from numpy.typing import NDArray

from .triples import Triples

HELD_OUT_SHARE = 0.05
MAX_HELD_OUT = 5_000


def split_triples(triples: Triples, num_entities: int, seed: int) -> dict[str, Triples]:
    """Split distinct triples about 90/5/5. Their order does not matter.

    All triples between two entities move together, so no held-out triple can be read off its symmetric
    or inverse twin. Every entity keeps a training edge, except the leaves of a tree-shaped graph.
    """
    triples = triples[np.lexsort(triples.T)]
    ends = np.sort(triples[:, [0, 2]], axis=1).astype(np.int64)
    pairs, pair_of, sizes = np.unique(
        ends[:, 0] * num_entities + ends[:, 1], return_inverse=True, return_counts=True
    )
    first, second = np.divmod(pairs, num_entities)
    neighbours = np.bincount(np.concatenate([first, second[first != second]]), minlength=num_entities)
    can_lose = neighbours - 1 + _tree_leaves(triples, neighbours)

    wanted = min(round(HELD_OUT_SHARE * len(triples)), MAX_HELD_OUT)
    held_out = {1: 0, 2: 0}  # Triples so far in validation and in test; 0 stands for train.
    split_of = np.zeros(len(pairs), np.int8)
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    random = np.random.RandomState(seed % 2**32)
    for pair in random.permutation(len(pairs)):
        smaller = min(held_out, key=held_out.__getitem__)
        if held_out[smaller] >= wanted:
            break
        entities = [first[pair], second[pair]]
        if can_lose[entities].all():
            can_lose[entities] -= 1
            split_of[pair] = smaller
            held_out[smaller] += sizes[pair]

    train, validation, test = (triples[split_of[pair_of] == split] for split in range(3))
    # Shuffled, so that the first rows of a held-out split are a fair sample of it.
    return {"train": train, "validation": random.permutation(validation), "test": random.permutation(test)}


def _tree_leaves(triples: Triples, neighbours: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Marks the leaves that hang by one edge, if they are typical of the graph; else marks nothing.

    Leaving them all in training would judge a hierarchy by its few entities with several parents.
    """
    is_head, is_tail = (np.bincount(triples[:, side], minlength=len(neighbours)) > 0 for side in (0, 2))
    # Edges may point up (is_a) or down (has_part): the leaves are the larger of the two fringes.
    leaves = max(is_head & ~is_tail, is_tail & ~is_head, key=np.count_nonzero)
    hanging: NDArray[np.bool_] = leaves & (neighbours == 1)
    is_tree_shaped = hanging.sum() > max(leaves.sum() / 2, np.count_nonzero(neighbours) / 4)
    return hanging if is_tree_shaped else np.zeros_like(hanging)
