"""Naming the paths behind a candidate's bonus."""

from typing import Any

import numpy as np

from .edges import Queries
from .model_graph import ModelGraph
from .neighborhood import Neighborhood


def strongest_paths(
    graph: ModelGraph, seen: Neighborhood, terms: np.ndarray, gain: float, entity: int, count: int
) -> list[dict[str, Any]]:
    """Up to `count` of one query's paths to `entity` that raise its score, from their `path_terms`.

    Each of the bonus's two logarithms is shared out in proportion, so all paths' weights add up to the bonus.
    """
    is_evidence = (seen.paths[:, 2] >= 0) & (seen.strengths > 0)
    paths = np.flatnonzero(is_evidence & (seen.pairs[seen.paths[:, 1], 1] == entity))
    totals = terms[paths].sum(0, dtype=np.float64)
    weights = terms[paths] / totals * np.log1p(totals) @ (gain, -1.0)
    best = [place for place in np.argsort(-weights, kind="stable")[:count] if weights[place] > 0]
    return [
        {"weight": float(weights[place]), "triples": _triples(graph, seen, paths[place])} for place in best
    ]


def _triples(graph: ModelGraph, seen: Neighborhood, path: int) -> list[dict[str, str]]:
    """The stored triples that a path goes along, from the source on."""
    relations, stops = seen.kinds[seen.paths[path, 0], 2:], np.empty(0, dtype=np.int64)
    while path >= 0:
        stops, path = np.r_[seen.pairs[seen.paths[path, 1], 1], stops], seen.paths[path, 2]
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
