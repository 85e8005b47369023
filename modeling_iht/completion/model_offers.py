"""The model's offers: its best answers to the questions that most likely lack one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..hierarchy.structure import Structure
from ..models.edges import EdgeIndex
from ..models.link_predictor import LinkPredictor
from .answers import Progress, best_answers, distinct_questions
from .assessment import worth_asking
from .calibration import Calibration
from .candidates import Candidates, shortlist
from .evidence import evidence
from .offers import Offers


class ModelOffers:
    """A `Source`. `model` is the one that was calibrated, and `informed` the same with every known edge."""

    def __init__(
        self, model: LinkPredictor, informed: LinkPredictor, structure: Structure, calibration: Calibration
    ) -> None:
        self.model, self.informed, self.structure, self.calibration = model, informed, structure, calibration
        self.notes: list[str] = []

    def ask(
        self,
        relations: Sequence[int],
        questions: int,
        size: int,
        implied_of: Sequence[int] | None,
        on_progress: Progress | None,
    ) -> "ModelOffers":
        """Given `implied_of`, implied links are offered too, and of those further relations only they are."""
        self.relations, graph = relations, self.informed.graph
        asked, asks_all = worth_asking(graph, questions, [*relations, *(implied_of or ())])
        answers = best_answers(self.informed, asked, self.calibration.sharpness, on_progress=on_progress)
        links = shortlist(answers, graph.edges, self.structure if implied_of is None else None, size)
        if implied_of is None:
            self._links, triples = links, self.structure.restated(links.asked.triples())
        else:
            is_wanted = [
                t[1] in relations or self.structure.rules_out(*t) for t in links.asked.triples().tolist()
            ]
            self._links = links[np.flatnonzero(is_wanted)]
            triples = self._links.asked.triples()
        self.offers = self._offers(triples, self._logits(self._links))
        if not asks_all:
            self.notes.append(
                f"The model answered the {len(asked):,} questions (entity, relation, ?) that most likely "
                "lack an answer. --max_questions asks more."
            )
        return self

    def reconsider(self, triples: np.ndarray, accepted: np.ndarray) -> Offers:
        known = self.structure.known
        before = known.without(EdgeIndex.from_triples(accepted, known.num_entities, known.num_relations))
        answers = best_answers(self.model, distinct_questions(triples), self.calibration.sharpness)
        links = shortlist(answers, before, None, answers.entities.size)
        restated = map(tuple, self.structure.restated(links.asked.triples()).tolist())
        logits = dict(
            sorted(zip(restated, self._logits(links).tolist(), strict=True), key=lambda pair: pair[1])
        )
        found = np.array([logits.get(triple, np.nan) for triple in map(tuple, triples.tolist())])
        # A link that the model was trained on, or that came from another list, counts as a usual one.
        usual = np.nanmedian(found) if np.isfinite(found).any() else 0.0
        return self._offers(triples, np.nan_to_num(found, nan=usual))

    def details(self, rows: np.ndarray) -> list[dict[str, Any]]:
        links, graph, table = self._links[rows], self.informed.graph, self.informed.entity_table()
        if_missing = self.calibration.answer_probabilities(links, len(graph.relations))
        return [
            {
                "answer_probability": float(if_missing[row]),
                "score": float(links.scores[row]),
                **evidence(self.informed, table, graph.edges, links.asked[row : row + 1]),
            }
            for row in range(len(rows))
        ]

    def _logits(self, links: Candidates) -> np.ndarray:
        return self.calibration.link_logits(links, len(self.structure.relations))

    def _offers(self, triples: np.ndarray, logits: np.ndarray) -> Offers:
        ceilings, nothing = (
            np.full(len(logits), self.calibration.ceiling),
            np.zeros((len(logits), 0), np.float32),
        )
        return Offers(triples, logits, ceilings, nothing, np.zeros(len(logits), np.int64))
