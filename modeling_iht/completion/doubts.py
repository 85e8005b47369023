"""The graph's own links, least likely first."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import log_expit

from ..hierarchy.judge import KEPT, PARENT, Judge, load_judge
from ..hierarchy.judging import judge_links
from ..hierarchy.made_up_gaps import folds
from ..hierarchy.structure import Structure
from ..hierarchy.survey import Survey
from ..hierarchy.terms import Terms, judged_relations
from ..models.link_predictor import LinkPredictor
from ..models.path_evidence import labelled
from .assessment import answered_relations

Progress = Callable[[int], Any]
# Nearly all links are kept. Less this, the judge's scores span about what the model's log shares do.
SOUNDNESS_OFFSET = 4.0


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
        if only in (None, answered):
            rows += model.score_triples(relation=graph.relations.ids[answered], on_progress=on_progress)
    if judged := [r for r in judged_relations(model, structure) if only in (None, r)]:
        terms = Terms(structure, graph.entities, model.encodings())
        for hierarchy in judged:
            links, scores = _scored_links(judge or load_judge(), terms, hierarchy, on_progress)
            rows += [
                labels | {"score": score, "tail_score": None, "head_score": None, "known": True}
                for labels, score in zip(
                    labelled(graph, terms.triples(hierarchy, links)), scores, strict=True
                )
            ]
    return sorted(rows, key=lambda row: row["score"])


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
    """At most 0. A sound link is one that the judge would choose again, and of a kind that curators keep."""
    return log_expit(logits[:, PARENT] / 2 + logits[:, KEPT] - SOUNDNESS_OFFSET)
