"""Whether a model beats the baselines, overall and by relation."""

from typing import Any

import numpy as np

from ..models.edges import Queries
from ..models.link_predictor import LinkPredictor
from .baselines import BASELINES
from .ranking import ModelScorer, Scorer, filtered_ranks, rank_metrics

LEAST_TRIPLES_TO_TELL = 5


def compare_with_baselines(model: LinkPredictor, triples: np.ndarray) -> dict[str, Any]:
    """Ranks both ends of each triple among all entities, filtered by every edge that the model holds."""
    graph = model.graph

    def ranks_by(scorer: Scorer) -> np.ndarray:
        found = filtered_ranks(scorer, Queries.from_triples(triples), (graph.edges, graph.held_out))
        return found.reshape(2, -1)

    ours, theirs = (
        ranks_by(ModelScorer(model)),
        {name: ranks_by(make(graph)) for name, make in BASELINES.items()},
    )

    def figures(chosen: np.ndarray) -> dict[str, Any]:
        baselines = {name: float((1 / ranks[:, chosen]).mean()) for name, ranks in theirs.items()}
        best = theirs[max(baselines, key=baselines.__getitem__)]
        leads = (1 / ours[:, chosen] - 1 / best[:, chosen]).mean(0)
        return rank_metrics(ours[:, chosen].ravel()) | {"baselines": baselines, "verdict": verdict(leads)}

    by_relation = [
        {"id": graph.relations.ids[r], "name": graph.relations.names[r], **figures(triples[:, 1] == r)}
        for r in np.unique(triples[:, 1]).tolist()
    ]
    return {"overall": figures(np.arange(len(triples))), "by_relation": by_relation}


def verdict(leads: np.ndarray) -> str:
    """From each triple's lead over the baseline. Its two queries go together, so they count as one."""
    if leads.mean() <= 0:
        return "no_better"
    is_clear = (
        len(leads) >= LEAST_TRIPLES_TO_TELL and leads.mean() > 2 * leads.std(ddof=1) / len(leads) ** 0.5
    )
    return "better" if is_clear else "unclear"
