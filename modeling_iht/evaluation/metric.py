"""Link-prediction metrics as an `evaluate` metric. `evaluate.load` takes this file's path."""

from typing import Any

import datasets
import evaluate
import numpy as np

from modeling_iht.evaluation.ranking import rank_metrics
from modeling_iht.models.errors import IHTError
from modeling_iht.models.scoring import NAN_SCORE

INPUTS = """
Args:
    predictions: for each query, the score of every entity.
    references: for each query, the answer's row number.
    known: optional, for each query, the rows of its other true answers, which are filtered out.
Returns:
    mrr, mr, hits_at_1, hits_at_3, hits_at_10 and queries.
"""


class LinkPredictionMetric(evaluate.Metric):
    """Filtered MRR, MR and Hits@k, with ties ranked last.

    Scores become ranks as they are added, so only one number per query is kept.
    """

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Filtered ranking metrics for link prediction, with ties ranked last.",
            citation="",
            inputs_description=INPUTS,
            features=datasets.Features({"predictions": datasets.Value("int64")}),
        )

    def add_batch(self, *, predictions: Any, references: Any, known: Any = None) -> None:
        """Adds queries, to be counted by the next `compute`."""
        known = [()] * len(references) if known is None else known
        ranks = [_rank(*query) for query in zip(predictions, references, known, strict=True)]
        super().add_batch(predictions=ranks)

    def add(self, *, prediction: Any, reference: int, known: Any = ()) -> None:
        """Adds one query."""
        self.add_batch(predictions=[prediction], references=[reference], known=[known])

    def compute(self, *, predictions: Any = None, references: Any = None, known: Any = None) -> Any:
        """The metrics over these queries and all that were added."""
        if predictions is not None:
            self.add_batch(predictions=predictions, references=references, known=known)
        return super().compute()

    def _compute(self, predictions: Any) -> dict[str, Any]:
        return rank_metrics(np.array(list(predictions)))


def _rank(scores: Any, answer: int, known: Any) -> int:
    scores = np.asarray(scores.detach().cpu().double() if hasattr(scores, "detach") else scores)
    if np.isnan(scores).any():
        raise IHTError(NAN_SCORE)
    rows = [int(answer), *map(int, known)]
    if min(rows) < 0 or max(rows) >= len(scores):
        raise IHTError(f"An answer must be a row number from 0 to {len(scores) - 1}.")
    ahead = scores >= scores[rows[0]]
    ahead[rows] = False
    return 1 + int(ahead.sum())
