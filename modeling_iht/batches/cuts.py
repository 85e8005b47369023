"""Cutting many different graphs out of a few, so that the counts' network meets more kinds than we have.

A cut is a whole graph or a connected piece of it, perhaps thinned, with its relations merged or mirrored, or
without its text. Some of its triples are held out, in one of the ways that benchmarks and users do.
"""

from dataclasses import dataclass

import numpy as np

from ..models.edges import EdgeIndex, places_in_runs, sorted_unique

# How often a cut is made in each way.
PIECE, MERGED, MIRRORED, WITHOUT_TEXT = 0.55, 0.06, 0.25, 0.12
NEW_ENTITIES, UNLINKED_PAIRS, NO_ORPHANS = 0.08, 0.3, 0.45
PIECE_ENTITIES, KEPT_SHARES, HELD_OUT_SHARES = (400, 8_000), (1.0, 1.0, 1.0, 0.7, 0.4), (0.04, 0.2)
MOST_ENTITIES, LEAST_TRIPLES = 50_000, 300


@dataclass(frozen=True)
class Cut:
    """The triples are numbered within the cut. `entities` are their rows in the graph that it is from."""

    entities: np.ndarray
    relations: int
    train: np.ndarray
    held_out: np.ndarray
    has_text: bool


def draw_cut(triples: np.ndarray, rng: np.random.Generator) -> Cut:
    """From at least two [n, 3] triples. A change that would leave too few of them is not made."""
    if rng.random() < PIECE or len(sorted_unique(triples[:, ::2])) > MOST_ENTITIES:
        triples = _enough(_piece(triples, rng), triples)
    triples = _enough(triples[rng.random(len(triples)) < rng.choice(KEPT_SHARES)], triples)
    entities, ends = np.unique(triples[:, ::2], return_inverse=True)
    relations = np.unique(triples[:, 1], return_inverse=True)[1]
    if rng.random() < MERGED and len(entities) > 2:  # or all triples might become one
        relations[:] = 0
    triples = np.column_stack([ends.reshape(-1, 2)[:, 0], relations, ends.reshape(-1, 2)[:, 1]])
    if rng.random() < MIRRORED and relations.any():
        triples = np.r_[triples, triples[relations == rng.choice(relations), ::-1]]
    sizes = len(entities), int(relations.max()) + 1
    train, held_out = _hold_out(rng.permutation(np.unique(triples, axis=0)), sizes, rng)
    return Cut(entities, sizes[1], train, held_out, rng.random() >= WITHOUT_TEXT)


def _enough(fewer: np.ndarray, triples: np.ndarray) -> np.ndarray:
    return fewer if len(fewer) >= LEAST_TRIPLES else triples


def _piece(triples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The triples among the entities that a few random steps from some random triples reach."""
    size, steps = np.exp(rng.uniform(*np.log(PIECE_ENTITIES))), rng.integers(2, 12)
    links = rng.permutation(np.r_[triples[:, ::2], triples[:, ::-2]])
    links = links[np.argsort(links[:, 0], kind="stable")]
    followed = links[places_in_runs(np.bincount(links[:, 0])) < steps]
    is_inside = np.zeros(links.max() + 1, dtype=bool)
    for _ in range(16):
        is_inside[triples[rng.integers(len(triples), size=int(size / 60)), ::2]] = True
        reached = followed[is_inside[followed[:, 0]] & ~is_inside[followed[:, 1]], 1]
        is_inside[rng.permutation(reached)[: max(0, int(size - is_inside.sum()))]] = True
        if is_inside.sum() >= size - 1:
            break
    return triples[is_inside[triples[:, ::2]].all(1)]


def _hold_out(
    triples: np.ndarray, sizes: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """From shuffled triples. At least one is held out, and one is not."""
    share = rng.uniform(*HELD_OUT_SHARES)
    is_held = np.arange(len(triples)) < max(1, share * len(triples))
    if rng.random() < NEW_ENTITIES:
        is_new = (rng.random(sizes[0]) < share / 2)[triples[:, ::2]].any(1)
        is_held = is_new if 0 < is_new.mean() < 0.5 else is_held
    train, held_out = triples[~is_held], triples[is_held]
    edges, is_fair = EdgeIndex.from_triples(train, *sizes), np.ones(len(held_out), dtype=bool)
    if rng.random() < UNLINKED_PAIRS:
        is_fair &= edges.links_between(held_out) == 0
    if rng.random() < NO_ORPHANS:
        is_fair &= (edges.degrees(held_out[:, ::2]) > 0).all(1)
    if is_fair.mean() < 0.2:
        return train, held_out
    return np.r_[train, held_out[~is_fair]], held_out[is_fair]
