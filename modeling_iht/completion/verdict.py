"""How many rows of a list to expect to be right, and on what grounds."""

from dataclasses import dataclass
from typing import Any

from datasets_scripts.graph import MIN_TRIPLES_TO_JUDGE

from ..hierarchy.judge import Judge
from ..hub.cards import is_only_pretrained
from ..models.link_predictor import LinkPredictor
from .calibration import USUAL_RATE
from .decisions import Decisions

MOST_RELATIONS_NAMED = 4
ENOUGH_DECISIONS = 20


def expectation(rows: list[dict[str, Any]], what: str) -> dict[str, Any]:
    """The part of a verdict that follows from the rows' probabilities. `what` they are is a plural."""
    expected = sum(row["probability"] for row in rows)
    number = "fewer than one" if expected < 0.5 else f"about {round(expected):,}"
    headline = f"Expect {number} of these {len(rows):,} {what} to be right"
    if len(rows) < 2:
        headline = (
            f"There is a chance of {expected:.0%} that this is right" if rows else "There is nothing to list"
        )
    return {"headline": headline, "listed": len(rows), "expected": expected}


@dataclass(frozen=True)
class Grounds:
    """`is_judged` says which rows come from the `judge`. The `decisions` have corrected the list."""

    model: LinkPredictor
    rows: list[dict[str, Any]]
    judge: Judge
    is_judged: list[bool]
    assessment: dict[str, Any]
    decisions: Decisions

    def verdict(self) -> dict[str, Any]:
        by_judge, by_model = self._rows_of(judge=True), self._rows_of(judge=False)
        grounds = self._of_decisions()
        if by_judge:
            grounds += self._of_judge(by_judge)
        if by_model:
            grounds += self._of_model(by_model)
        is_trusted = (
            len(self.decisions.triples) >= ENOUGH_DECISIONS
            or len(by_judge) > len(by_model)
            or self._beats_baselines
        )
        return expectation(self.rows, "links") | {"grounds": grounds, "is_trusted": is_trusted}

    def meaning(self) -> dict[str, str]:
        basis = (
            "your decisions so far" if len(self.decisions.triples) else "the grounds that the verdict gives"
        )
        return {
            "probability": f"The chance that this link is true. It is an estimate, and rests on {basis}.",
            "answer_probability": (
                "The chance that this link is true, if you know that the entity it was found from lacks "
                "a link of this relation."
            ),
        }

    def caveats(self) -> list[str]:
        if not self._rows_of(judge=False):
            return []
        held_out, notes = self._checked["validation"], []
        if not held_out:
            notes.append("No held-out link could check the model, so its probabilities are not calibrated.")
        elif held_out < MIN_TRIPLES_TO_JUDGE:
            notes.append(
                f"The model's probabilities are rough: only {held_out} held-out links calibrated them."
            )
        if any((left_out := self.assessment.get("left_out", {})).values()):
            notes.append(
                "Held-out links that trained this model or an ancestor were left out of the calibration and "
                f"the checks: {left_out['validation']:,} of validation, and {left_out['test']:,} of test."
            )
        if self.assessment["quality"] and not self._beats_baselines:
            notes.append("On its test links, the model is not clearly better than the best simple baseline.")
        return notes

    @property
    def _checked(self) -> dict[str, int]:
        """A checkpoint that release 0.1.0 refitted was checked on its whole splits."""
        return self.assessment.get("checked", self.assessment["splits"])

    @property
    def _beats_baselines(self) -> bool:
        quality = self.assessment["quality"]
        return bool(quality) and quality["overall"]["verdict"] == "better"

    def _rows_of(self, judge: bool) -> list[dict[str, Any]]:
        return [row for row, flag in zip(self.rows, self.is_judged, strict=True) if flag == judge]

    def _of_decisions(self) -> list[str]:
        accepted, decided = len(self.decisions.accepted), len(self.decisions.triples)
        if not decided:
            return []
        return [
            f"You have accepted {accepted:,} of {decided:,} links. The estimates below are corrected by "
            "that, and by which kinds of link you accepted."
        ]

    def _of_judge(self, rows: list[dict[str, Any]]) -> list[str]:
        ontologies, labelled, least, most = map(round, self.judge.history.tolist())
        return [
            f"{self._subject(rows)} from a judge of hierarchies that was pre-trained on other ontologies. "
            "Its figure is not measured on this graph. It is how often rows that scored alike were right, "
            f"among {labelled:,} model-labelled rows from {ontologies} ontologies that it had not seen.",
            f"Curators add far fewer unprompted: in those ontologies, a later release had {least} to {most} "
            "of the top 100.",
        ]

    def _of_model(self, rows: list[dict[str, Any]]) -> list[str]:
        record, backtest = self.model.training_record(), self.assessment["backtest"]
        is_untrained = record is not None and is_only_pretrained(self.model, record)
        which = "pre-trained model, which was not trained on this graph" if is_untrained else "trained model"
        lacking = self._checked["validation"] or max(
            1, round(USUAL_RATE * self.assessment["splits"]["train"])
        )
        grounds = [
            f"{self._subject(rows)} from the {which}. Its figure assumes that the graph lacks about "
            f"{lacking:,} such links, and is too high if it is more complete."
        ]
        if backtest and backtest["listed"]:
            when = "Before the refit, we" if self.model.config.assessment else "As a check, we"
            grounds.append(
                f"{when} hid {self._checked['test']:,} links and made a trial list. It claimed that "
                f"{backtest['claimed']:.0f} of its top {backtest['listed']:,} were those links, and "
                f"{backtest['found']:,} were. That tests the probabilities, and is not about this list."
            )
        if not self._beats_baselines:
            grounds.append(
                "The model has not been shown to beat simple guessing here, so treat its rows as guesses."
            )
        return grounds

    def _subject(self, rows: list[dict[str, Any]]) -> str:
        if len(rows) == len(self.rows):
            return "The list comes"
        names = list(dict.fromkeys(f"“{row['relation_name']}”" for row in rows))
        named = ", ".join(names[:MOST_RELATIONS_NAMED]) + " and others" * (len(names) > MOST_RELATIONS_NAMED)
        return f"The row of {named} comes" if len(rows) == 1 else f"The {len(rows):,} rows of {named} come"
