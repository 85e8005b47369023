"""Triple classification by the protocol of Socher et al. 2013: a threshold per relation, from validation."""

from typing import Any

import numpy as np
import torch

from datasets_scripts import KnowledgeGraph

from ..kernels.fast import FAST
from ..models.edges import EdgeIndex, Queries
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.scoring import Scoring
from .splits import splits_to_judge

# Tries with an entity that the relation has at that end, and then as many with any entity.
TRIES = 20
BATCH_SIZE = 256


def classify_triples(
    model: LinkPredictor, graph: KnowledgeGraph, split: str = "test", seed: int = 0
) -> dict[str, Any]:
    """The accuracy on `split`'s triples and as many false ones. `seed` makes those, if the graph has none.

    Triples that the model was trained on neither count nor choose a threshold. `left_out` counts `split`'s.
    """
    splits = splits_to_judge(model, graph)
    _, left_out = splits.to_judge(split)
    if seed < 0:
        raise IHTError(f"The seed must be at least 0, not {seed}.")
    # Thresholds that were chosen against one kind of false triple would not suit the other.
    has_own = all(len(splits.triples(f"{name}_negatives")) for name in (split, "validation"))
    known = splits.known()

    def examples(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        true, _ = splits.to_judge(name)
        false = splits.triples(f"{name}_negatives")
        if not has_own:
            rng = np.random.default_rng([seed, name == "test"])
            true, false = corrupt(true, splits.triples("train"), known, rng)
        if not len(false):
            raise IHTError(
                f"No false triple can be made for the {name} split: the graph has them all as true."
            )
        triples = np.concatenate([true, false])
        return triples[:, 1], triple_scores(model, triples), np.arange(len(triples)) < len(true)

    thresholds = choose_thresholds(*examples("validation"), len(model.graph.relations))
    relations, scores, is_true = examples(split)
    is_right = (scores > thresholds[relations]) == is_true
    vocabulary = model.graph.relations
    return {
        "accuracy": float(is_right.mean()),
        "triples": len(is_right),
        "false_triples": "given" if has_own else "corrupted",
        "dataset": graph.name,
        "split": split,
        "split_from": splits.origin,
        "left_out": left_out,
        "by_relation": {
            vocabulary.ids[relation]: {
                "name": vocabulary.names[relation],
                "accuracy": float(is_right[relations == relation].mean()),
                "triples": int((relations == relation).sum()),
                "threshold": float(thresholds[relation]),
            }
            for relation in np.unique(relations).tolist()
        },
    }


def triple_scores(model: LinkPredictor, triples: np.ndarray) -> np.ndarray:
    """The mean of the tail's score and the head's. They are equal unless relations are reciprocal."""
    queries, table = Queries.from_triples(triples), model.entity_table()
    with model.inference():
        parts = [
            Scoring.of(model, table, queries[start : start + BATCH_SIZE], FAST).answer_scores()
            for start in range(0, len(queries), BATCH_SIZE)
        ]
    return torch.cat(parts).cpu().numpy().astype(np.float64).reshape(2, -1).mean(0)


def choose_thresholds(
    relations: np.ndarray, scores: np.ndarray, is_true: np.ndarray, count: int
) -> np.ndarray:
    """[relations]. One that validation lacks takes the best threshold for all of them together."""
    thresholds = np.full(count, best_threshold(scores, is_true))
    for relation in np.unique(relations):
        thresholds[relation] = best_threshold(scores[relations == relation], is_true[relations == relation])
    return thresholds


def best_threshold(scores: np.ndarray, is_true: np.ndarray) -> float:
    """Midway between two scores, where calling those above it true is right most often."""
    values, places = np.unique(scores, return_inverse=True)
    cuts = np.r_[values[0] - 1, (values[:-1] + values[1:]) / 2, values[-1] + 1]
    gains = np.r_[0, np.bincount(places, np.where(is_true, -1, 1)).cumsum()]
    best = np.flatnonzero(gains == gains.max())
    return float(cuts[best[len(best) // 2]])


def corrupt(
    triples: np.ndarray, train: np.ndarray, known: EdgeIndex, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The triples for which a false one was found, and those: one end replaced, and in no split.

    The new end is one that the relation has there in training, so that its type does not give it away.
    """
    edges = Queries.from_triples(train)
    usual = np.unique(np.column_stack([edges.relations, edges.answers]), axis=0)
    starts = np.searchsorted(usual[:, 0], np.arange(2 * known.num_relations + 1))
    false, waiting = triples.copy(), np.arange(len(triples))
    for attempt in range(2 * TRIES):
        replaces_head = rng.integers(2, size=len(waiting))
        directed = 2 * triples[waiting, 1] + replaces_head
        ends = rng.integers(known.num_entities, size=len(waiting))
        if attempt < TRIES:
            seen = starts[directed] < starts[directed + 1]
            ends[seen] = usual[rng.integers(starts[directed[seen]], starts[directed[seen] + 1]), 1]
        false[waiting] = triples[waiting]
        false[waiting, 2 - 2 * replaces_head] = ends
        waiting = waiting[known.positions(Queries.from_triples(false[waiting]))[: len(waiting)] >= 0]
    return np.delete(triples, waiting, axis=0), np.delete(false, waiting, axis=0)
