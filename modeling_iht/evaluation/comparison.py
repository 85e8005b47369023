"""Whether a model beats the baselines and chance, overall and by relation."""

from typing import Any

import numpy as np

from ..models.edges import Queries
from ..models.link_predictor import LinkPredictor
from .baselines import BASELINES
from .chance import CHANCE, chance_reciprocal_ranks, count_choices
from .ranking import ModelScorer, Scorer, filtered_ranks, rank_metrics

LEAST_TRIPLES_TO_TELL = 5
VERDICTS = ("no_better", "unclear", "better")  # from worst to best


def compare_with_baselines(model: LinkPredictor, triples: np.ndarray) -> dict[str, Any]:
    """Ranks both ends of each triple among all entities, filtered by every edge that the model holds."""
    graph = model.graph
    queries, known = Queries.from_triples(triples), (graph.edges, graph.held_out)

    def ranks_by(scorer: Scorer) -> np.ndarray:
        """[2, triples]: the rank of each tail, and of each head."""
        return filtered_ranks(scorer, queries, known).reshape(2, -1)

    ranks = ranks_by(ModelScorer(model))
    # Each triple's mean reciprocal rank.
    ours = (1 / ranks).mean(0)
    theirs = {name: (1 / ranks_by(make(graph))).mean(0) for name, make in BASELINES.items()}
    theirs[CHANCE] = chance_reciprocal_ranks(count_choices(queries, known)).reshape(2, -1).mean(0)

    def figures(chosen: np.ndarray) -> dict[str, Any]:
        verdicts = [verdict(ours[chosen] - baseline[chosen]) for baseline in theirs.values()]
        return rank_metrics(ranks[:, chosen].ravel()) | {
            "baselines": {name: float(baseline[chosen].mean()) for name, baseline in theirs.items()},
            "verdict": min(verdicts, key=VERDICTS.index),
        }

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
