"""Why a link is suggested: the paths that raised its score, and known links like it."""

from typing import Any

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.edges import EdgeIndex, Queries
from ..models.link_predictor import LinkPredictor
from ..models.path_evidence import labelled

PATHS, SIMILAR_LINKS = 3, 3
MOST_COMPARED = 2_000


def evidence(model: LinkPredictor, table: torch.Tensor, known: EdgeIndex, asked: Queries) -> dict[str, Any]:
    """For one question with its answer."""
    question = Queries(asked.sources, asked.relations, np.array([-1]))
    with model.inference():
        (paths,) = model.explain(question, table, asked.answers, PATHS, FAST)
    return {"paths": paths, "similar": labelled(model.graph, similar_links(table, known, asked.triples()))}


def similar_links(table: torch.Tensor, known: EdgeIndex, triple: np.ndarray) -> np.ndarray:
    """The known triples that share the relation and one end, and whose other end is nearest by cosine."""
    ends = Queries.from_triples(triple)
    others = known.answers(ends)
    others = others[np.arange(0, len(others.rows), 1 + len(others.rows) // MOST_COMPARED)]
    closeness = torch.cosine_similarity(table[others.targets], table[ends.answers[others.rows]]).cpu().numpy()
    best = others[np.argsort(-closeness, kind="stable")[:SIMILAR_LINKS]]
    return Queries(ends.sources[best.rows], best.relations, best.targets).triples()
