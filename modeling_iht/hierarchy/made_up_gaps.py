"""Hiding links in the ways that real hierarchies lack them."""

from collections.abc import Iterator

import numpy as np

from ..models.edges import places_in_runs
from .hierarchy import Hierarchy
from .matrices import members, sizes

# Of the terms with one parent and with several. Then of those with one: left an orphan, or moved up twice.
GAPPED_SHARE, SECOND_PARENT_SHARE = 0.07, 0.25
ORPHANED_SHARE, MOVED_FURTHER = 0.04, 0.25
FOLDS = 10


def with_gaps(hierarchy: Hierarchy, random: np.random.Generator) -> tuple[Hierarchy, np.ndarray]:
    """About a tenth of the terms lose a parent. Returns those terms too.

    A real term is seldom an orphan: it lacks a second parent, or sits too high. So one that loses its only
    parent moves up to its grandparents. A part that loses its whole just lacks it, as real ones do.
    """
    parents, is_part = hierarchy.parents, hierarchy.kinds.nnz > 0
    lost, gained = [], []
    chances = np.array([0, GAPPED_SHARE, SECOND_PARENT_SHARE])[sizes(parents).clip(max=2)]
    for term in np.flatnonzero(random.random(len(hierarchy)) < chances).tolist():
        own = members(parents, term)
        parent = random.choice(own)
        higher = members(parents, parent)
        if len(higher) and random.random() < MOVED_FURTHER:
            higher = members(parents, random.choice(higher))
        needs_lift = len(own) == 1 and not is_part and random.random() > ORPHANED_SHARE
        if needs_lift and not len(higher):
            continue
        lost.append((term, parent))
        if needs_lift:
            gained += [(term, ancestor) for ancestor in higher]
    lost_links, gained_links = (np.array(links, dtype=np.int64).reshape(-1, 2) for links in (lost, gained))
    return hierarchy.changed(lost_links, gained_links), lost_links[:, 0]


def folds(hierarchy: Hierarchy, links: np.ndarray) -> Iterator[tuple[Hierarchy, np.ndarray]]:
    """The hierarchy without a tenth of some [n, 2] `links`, and their places, for each tenth in turn.

    A term's links are in different tenths, up to ten of them.
    """
    order = np.argsort(links[:, 0], kind="stable")
    turns = np.random.default_rng(0).integers(FOLDS, size=len(hierarchy))[links[order, 0]]
    turns = (turns + places_in_runs(np.bincount(links[:, 0]))) % FOLDS
    for places in (order[turns == turn] for turn in np.unique(turns)):
        yield hierarchy.changed(links[places]), places
