"""The graph's own links, least likely first."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_expit

from ..evaluation.matching import index_of
from ..evaluation.splits import shuffled
from ..hierarchy.judge import HIDDEN, KEPT, PARENT, Judge, load_judge
from ..hierarchy.judging import judge_links
from ..hierarchy.made_up_gaps import FOLDS, folds
from ..hierarchy.structure import Structure
from ..hierarchy.survey import Survey
from ..hierarchy.terms import Terms, judged_relations
from ..models.link_predictor import LinkPredictor
from ..models.path_evidence import labelled
from .assessment import answered_relations

Progress = Callable[[int], Any]
# Nearly all links are kept, and few are plainly false. These put each doubt where it starts to count.
KEPT_OFFSET, TRUE_OFFSET, PARENT_WEIGHT = -4.0, 8.0, 0.35
ITS_OWN_PARENT = -100.0


def doubt_links(
    model: LinkPredictor,
    relation: str | None = None,
    on_progress: Progress | None = None,
    *,
    judge: Judge | None = None,
) -> list[dict[str, Any]]:
    """Scores each link as if the graph lacked it. The rows are like those of `model.score_triples`.

    A hierarchy's links go to the judge, and have no `tail_score` or `head_score`. Twins are one row.
    """
    graph = model.graph
    only = None if relation is None else graph.relations.find(relation)
    structure, rows = Structure(graph.known, graph.relations, only), []
    for answered in answered_relations(model, structure):
        if only not in (None, answered) or structure.stated[answered] != answered:
            continue
        if answered in structure.twins[answered] or structure.stated.count(answered) > 1:
            rows += _scored_with_twins_hidden(model, structure, answered, on_progress)
        else:
            rows += model.score_triples(relation=graph.relations.ids[answered], on_progress=on_progress)
    if judged := [r for r in judged_relations(model, structure) if only in (None, r)]:
        terms = Terms(structure, graph.entities, model.encodings())
        for hierarchy in judged:
            links, scores = _scored_links(judge or load_judge(), terms, hierarchy, on_progress)
            loops = _own_triples(structure, hierarchy)
            loops = loops[loops[:, 0] == loops[:, 2]]
            triples, scores = (
                np.r_[terms.triples(hierarchy, links), loops],
                scores + [ITS_OWN_PARENT] * len(loops),
            )
            rows += [
                labels | {"score": score, "tail_score": None, "head_score": None, "known": True}
                for labels, score in zip(labelled(graph, triples), scores, strict=True)
            ]
    return sorted(rows, key=lambda row: row["score"])


def _own_triples(structure: Structure, relation: int) -> np.ndarray:
    """Those of a relation and its twins, each once."""
    edges = structure.known[:]
    stated = np.array(structure.stated)[edges.relations // 2]
    return np.unique(
        structure.restated(edges[(edges.relations % 2 == 0) & (stated == relation)].triples()), axis=0
    )


def _scored_with_twins_hidden(
    model: LinkPredictor, structure: Structure, relation: int, on_progress: Progress | None
) -> list[dict[str, Any]]:
    """A link's twin would vouch for it. So both are removed, for a tenth of the links at a time."""
    graph, own, rows = model.graph, _own_triples(structure, relation), []
    for part in np.array_split(shuffled(own), min(FOLDS, max(1, len(own)))):
        twins = [
            np.c_[part[:, 2], np.full(len(part), twin), part[:, 0]] for twin in structure.twins[relation]
        ]
        hidden = index_of(graph, np.concatenate([part, *twins]))
        without = replace(graph, edges=graph.known.without(hidden), held_out=hidden)
        rows += model.reading(without, keeps_rules=True).score_numbered(part, on_progress=on_progress)
    return rows


def _scored_links(
    judge: Judge, terms: Terms, relation: int, on_progress: Progress | None
) -> tuple[np.ndarray, list[float]]:
    hierarchy = terms.hierarchies[relation]
    all_links, links, scores = hierarchy.links(), [np.empty((0, 2), np.int64)], []
    for without, places in folds(hierarchy, all_links):
        judged = judge_links(judge, Survey(without, terms.texts), all_links[places])
        links.append(judged.links)
        scores += soundness(judged.logits).tolist()
        if on_progress:
            on_progress(len(places))
    return np.concatenate(links), scores


def soundness(logits: np.ndarray) -> np.ndarray:
    """At most 0. A link loses if it seems false, and if it is of a kind that curators replace."""
    stays = logits[:, KEPT] + PARENT_WEIGHT * logits[:, PARENT]
    return log_expit(logits[:, HIDDEN] + TRUE_OFFSET) + log_expit(stays + KEPT_OFFSET)
