"""Naming the paths behind a candidate's bonus."""

from typing import Any

import numpy as np

from .edges import Queries
from .model_graph import ModelGraph
from .neighborhood import Walk
from .walks import ENTITY, FIRST_HOP, KIND, PAIR, PARENT


def raising_paths(
    graph: ModelGraph, walk: Walk, terms: np.ndarray, gain: float, entity: int, count: int
) -> list[dict[str, Any]]:
    """Up to `count` of one query's paths to `entity` that raise its score, from their `path_terms`.

    Each of the bonus's two logarithms is shared out in proportion, so all paths' weights add up to the bonus.
    """
    is_evidence = (walk.paths[:, PARENT] >= 0) & (walk.strengths > 0)
    paths = np.flatnonzero(is_evidence & (walk.pairs[walk.paths[:, PAIR], ENTITY] == entity))
    totals = terms[paths].sum(0, dtype=np.float64)
    weights = terms[paths] / totals * np.log1p(totals) @ (gain, -1.0)
    best = [place for place in np.argsort(-weights, kind="stable")[:count] if weights[place] > 0]
    return [
        {"weight": float(weights[place]), "triples": path_triples(graph, walk, paths[place])}
        for place in best
    ]


def path_triples(graph: ModelGraph, walk: Walk, path: int) -> list[dict[str, str]]:
    """The stored triples that a path goes along, from the source on."""
    relations, stops = walk.kinds[walk.paths[path, KIND], FIRST_HOP:], np.empty(0, dtype=np.int64)
    while path >= 0:
        stops, path = np.r_[walk.pairs[walk.paths[path, PAIR], ENTITY], stops], walk.paths[path, PARENT]
    return labelled(graph, Queries(stops[:-1], relations[relations >= 0], stops[1:]).triples())


def labelled(graph: ModelGraph, triples: np.ndarray) -> list[dict[str, str]]:
    """Each triple's `head`, `relation` and `tail` as ids, and their names."""
    parts = {"head": graph.entities, "relation": graph.relations, "tail": graph.entities}
    return [
        {
            key: strings[row]
            for (part, labels), row in zip(parts.items(), triple, strict=True)
            for key, strings in ((part, labels.ids), (f"{part}_name", labels.names))
        }
        for triple in triples
    ]
