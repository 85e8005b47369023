"""Training triples that neither the encoder nor the counts see, so that their mix can be fitted on them.

A model scores the edges that it was trained on too well, and a mix that was fitted on those would trust it
too much. So held-back triples should be to the rest of the graph what validation triples are to all of it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..models.edges import EdgeIndex, Queries, mix_bits
from ..models.model_graph import ModelGraph

MOST_TRIPLES = 4000
# Of whole entities, none may bring more than this share of the triples. One hub would teach little.
MOST_OF_ONE_ENTITY = 0.1


@dataclass(frozen=True)
class HeldBack:
    """Some `edges`, and the graph of the `rest`."""

    edges: EdgeIndex
    rest: ModelGraph


def hold_back(graph: ModelGraph, share: float) -> HeldBack | None:
    """About that share of the training triples, or None if the graph can spare none.

    Hashes of the ids choose them, and no seed. So a run that goes on from a checkpoint, also on a graph that
    has grown, holds back what that checkpoint has not learned either.
    """
    count = min(math.ceil(share * len(graph.edges) / 2), MOST_TRIPLES)
    if not count:
        return None
    if not len(graph.validation):  # nothing says what missing links are like
        triples = _lowest_lots(graph, count)
    elif (orphan_share := _orphan_share(graph)) == 1:  # the graph is inductive
        triples = _of_whole_entities(graph, count)
    else:
        triples = _with_few_orphans(graph, _lowest_lots(graph, count), orphan_share)
    sizes = len(graph.entities), len(graph.relations)
    keeps_an_edge = np.bincount(triples[:, 1], minlength=sizes[1]) < graph.edges.relation_counts
    edges = EdgeIndex.from_triples(triples[keeps_an_edge[triples[:, 1]]], *sizes)
    return HeldBack(edges, replace(graph, edges=graph.edges.without(edges))) if len(edges) else None


def _orphan_share(graph: ModelGraph) -> float:
    """Of the validation triples, those with an entity that has no training edge."""
    return float((graph.edges.degrees(graph.validation[:, ::2]) == 0).any(axis=1).mean())


def _lowest_lots(graph: ModelGraph, count: int) -> np.ndarray:
    """[about count, 3], by ascending lot."""
    entity_hashes, relation_hashes = (
        vocabulary.ids.hashes(np.arange(len(vocabulary))) for vocabulary in (graph.entities, graph.relations)
    )
    triples, lots = np.empty((0, 3), np.int64), np.empty(0, np.uint64)
    for block in graph.edges.blocks():
        more = block[block.relations % 2 == 0].triples()
        heads, tails = entity_hashes[more[:, 0]], entity_hashes[more[:, 2]]
        of_pair = mix_bits(heads + tails)
        of_triple = mix_bits(mix_bits(heads ^ relation_hashes[more[:, 1]]) ^ tails)
        # A twin that stays, such as the reverse edge, gives a triple away. Twins share a lot, and so leave
        # together, except as often as validation triples have a twin in training.
        leaves_alone = mix_bits(of_pair) / 2.0**64 < graph.pair_keep_rate
        triples, lots = np.r_[triples, more], np.r_[lots, np.where(leaves_alone, of_triple, of_pair)]
        if len(lots) > count:
            is_low = lots <= np.partition(lots, count - 1)[count - 1]
            triples, lots = triples[is_low], lots[is_low]
    return triples[np.argsort(lots, kind="stable")]


def _with_few_orphans(graph: ModelGraph, triples: np.ndarray, orphan_share: float) -> np.ndarray:
    """Less those that take an entity's last edge, as far as they are more than that share."""
    ends = triples[:, ::2]
    lost = np.bincount(ends.ravel(), minlength=len(graph.entities))
    orphans = (lost[ends] == graph.edges.degrees(ends)).any(axis=1)
    return triples[~orphans | (orphans.cumsum() <= orphan_share * len(triples))]


def _of_whole_entities(graph: ModelGraph, count: int) -> np.ndarray:
    """All triples of the entities with the lowest hashes, until there are `count`."""
    entities = graph.trained_entities
    degrees = graph.edges.degrees(entities)
    entities = entities[degrees <= max(MOST_OF_ONE_ENTITY * count, np.median(degrees))]
    entities = entities[np.argsort(graph.entities.ids.hashes(entities))]
    entities = entities[: 1 + np.searchsorted(graph.edges.degrees(entities).cumsum(), count)]
    found = graph.edges.around(entities)
    asked = Queries(entities[found.rows], found.relations, found.targets)
    return np.unique(asked.triples(), axis=0)
