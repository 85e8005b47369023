"""The judge's offers for one hierarchy: the parents that its terms most likely lack."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..hierarchy.judge import Judge
from ..hierarchy.judging import Judged, judge_links, judge_terms, missing
from ..hierarchy.reasons import Reasons
from ..hierarchy.survey import Survey
from ..hierarchy.terms import Terms
from ..models.model_graph import ModelGraph
from .answers import Progress
from .offers import Offers

# Each term is compared with every other. Past this many pairs, only an even sample is asked.
MOST_COMPARED, LEAST_ASKED = 1e10, 2_000
# However well they score. docs/hierarchies.md gives each in words.
NEVER_OFFERED = (
    "contrast.opposite",
    "contrast.as_siblings",
    "branch.otherwise_linked",
    "branch.new_pair_of_types",
)


class JudgeOffers:
    """A `Source`."""

    def __init__(self, graph: ModelGraph, terms: Terms, relation: int, judge: Judge) -> None:
        self.graph, self.terms, self.relation, self.judge = graph, terms, relation, judge
        self.relations: Sequence[int] = [relation]
        self.survey = Survey(terms.hierarchies[relation], terms.texts)
        self.notes: list[str] = []

    def ask(self, questions: int | None, size: int, on_progress: Progress | None) -> "JudgeOffers":
        everyone = np.flatnonzero(self.terms.texts.has_text)
        count = min(len(everyone), questions or max(LEAST_ASKED, int(MOST_COMPARED / len(self.terms.texts))))
        asked = everyone[np.linspace(0, len(everyone) - 1, count).astype(np.int64)]
        if count < len(everyone):
            self.notes.append(
                f"Of {len(everyone):,} terms, an even sample of {count:,} was checked for a missing "
                f"“{self.graph.relations.names[self.relation]}”. --max_questions checks more."
            )
        kept: list[Judged] = []
        self._odds_of_term = np.zeros(len(self.terms.texts))
        for judged in judge_terms(self.judge, self.survey, asked, on_progress=on_progress):
            np.add.at(self._odds_of_term, judged.links[:, 0], np.exp(missing(judged.logits)))
            kept = [_best(Judged.joined([*kept, _best(judged, size)]), size)]
        (self._judged,) = kept
        self.offers = self._offers(self._judged)
        return self

    def reconsider(self, triples: np.ndarray, accepted: np.ndarray) -> Offers:
        gained = self.terms.links(self.relation, accepted[accepted[:, 1] == self.relation])
        before = Survey(self.survey.hierarchy.changed(gained), self.terms.texts)
        links = self.terms.links(self.relation, triples)
        links = links[(links >= 0).all(1)]
        return self._offers(
            judge_links(self.judge, before, links) if len(links) else self._judged[links[:, 0]]
        )

    def details(self, rows: np.ndarray) -> list[dict[str, Any]]:
        judged = self._judged[rows]
        scores = missing(judged.logits)
        shares = np.exp(scores) / self._odds_of_term[judged.links[:, 0]]
        evidence = Reasons(self.graph, self.terms, self.relation, self.survey).evidence(
            self.judge, judged, missing
        )
        # If the term lacks a parent, that is this share of its candidates, or else it is none of them.
        if_missing = shares * self.judge.reach.item()
        return [
            {"answer_probability": float(chance), "score": float(score), **found}
            for chance, score, found in zip(if_missing, scores, evidence, strict=True)
        ]

    def _offers(self, judged: Judged) -> Offers:
        *weights, ceiling = self.judge.calibration.tolist()
        return Offers(
            self.terms.triples(self.relation, judged.links),
            calibrating_features(judged) @ weights,
            np.full(len(judged), ceiling),
            (judged.features - self.judge.centre.numpy()) / self.judge.spread.numpy(),
            self.terms.texts.edits(*judged.links.T),
        )


def calibrating_features(judged: Judged) -> np.ndarray:
    return np.column_stack([np.ones(len(judged)), missing(judged.logits)])


def _best(judged: Judged, size: int) -> Judged:
    rows = np.flatnonzero(sum(map(judged.feature, NEVER_OFFERED)) == 0)
    return judged[rows[np.argsort(-missing(judged.logits[rows]), kind="stable")[:size]]]
