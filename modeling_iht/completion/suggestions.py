"""The best missing links of a whole graph, each with a probability and evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datasets_scripts.graph import MIN_TRIPLES_TO_JUDGE

from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.path_evidence import labelled
from .answers import Answerer, Progress
from .assessment import USUAL_RATE, assess, known_edges, usual_questions, worth_asking
from .calibration import Calibration
from .candidates import SHORTLIST, choose, shortlist
from .evidence import evidence
from .structure import Structure

MAX_ROWS = 100_000
SHORTLISTED_PER_ROW = 20


@dataclass(frozen=True)
class Suggestions:
    """`rows` are best first. `meaning` explains their two probabilities, and `notes` are caveats."""

    rows: list[dict[str, Any]]
    assessment: dict[str, Any]
    meaning: dict[str, str]
    notes: list[str]


def suggest(
    model: LinkPredictor,
    relation: str | None = None,
    top_k: int = 100,
    include_implied: bool = False,
    per_entity: int | None = None,
    max_questions: int | None = None,
    on_progress: Progress | None = None,
) -> Suggestions:
    """Ranks the links that no split has, of every relation or of one, by the chance that they are missing.

    Args:
        include_implied: also list links that restate known ones, or that close a cycle in a hierarchy.
        per_entity: the most rows that one entity may be in. By default 3, or 3% of them.
        max_questions: how many (entity, relation, ?) to ask at most. By default, by the graph and `top_k`.
        on_progress: is told how many questions have been answered, and of how many.
    """
    for name, value in {"top_k": top_k, "per_entity": per_entity, "max_questions": max_questions}.items():
        if not (value is None and name != "top_k") and (not isinstance(value, int | np.integer) or value < 1):
            raise IHTError(f"{name} must be a whole number of at least 1, not {value}.")
    if top_k > MAX_ROWS:
        raise IHTError(f"top_k is over the limit of {MAX_ROWS:,}.")
    graph, relations = model.graph, len(model.graph.relations)
    only = None if relation is None else graph.relations.find(relation)
    if (assessment := model.config.assessment) is None:
        assessment, answerer = assess(model, on_progress)
    else:
        answerer = Answerer(model, assessment["calibration"]["sharpness"])
    calibration, known = Calibration(**assessment["calibration"]), known_edges(graph)
    questions, asks_all = worth_asking(graph, max_questions or usual_questions(graph, top_k), only)
    answers = answerer.answers(questions, on_progress)

    structure = None if include_implied else Structure(known, graph.relations)
    links = shortlist(answers, known, structure, max(SHORTLIST, SHORTLISTED_PER_ROW * top_k))
    probabilities = calibration.link_probabilities(links, relations)
    chosen = choose(links.asked.triples(), probabilities, top_k, known, structure, per_entity)
    links, probabilities, table = links[chosen], probabilities[chosen], model.entity_table()
    # Knowing that an answer is missing cannot make a link less likely.
    if_missing = np.maximum(calibration.answer_probabilities(links, relations), probabilities)
    rows = [
        {
            "rank": row + 1,
            **triple,
            "probability": float(probabilities[row]),
            "answer_probability": float(if_missing[row]),
            "score": float(links.scores[row]),
            **evidence(model, table, known, links.asked[row : row + 1]),
        }
        for row, triple in enumerate(labelled(graph, links.asked.triples()))
    ]
    notes = _caveats(assessment)
    if not asks_all:
        notes.append(
            f"The list comes from the {len(answers.questions):,} questions (entity, relation, ?) that most "
            "likely lack an answer. --max_questions asks more."
        )
    if len(rows) < top_k:
        notes.append(f"Only {len(rows):,} links passed the filters. See --per_entity and --include_implied.")
    return Suggestions(rows, assessment, _meaning(assessment["splits"]), notes)


def _caveats(assessment: dict[str, Any]) -> list[str]:
    held_out, quality, notes = assessment["splits"]["validation"], assessment["quality"], []
    if not held_out:
        notes.append("The graph has no validation links, so the probabilities are not calibrated.")
    elif held_out < MIN_TRIPLES_TO_JUDGE:
        notes.append(f"The probabilities are rough: only {held_out} held-out links calibrated them.")
    if any((left_out := assessment.get("left_out", {})).values()):
        notes.append(
            "Held-out links that trained this model or an ancestor were left out of the calibration and the "
            "checks: "
            f"{left_out['validation']:,} of validation, and {left_out['test']:,} of test."
        )
    if quality and quality["overall"]["verdict"] != "better":
        notes.append("On its test links, the model is not clearly better than the best simple baseline.")
    return notes


def _meaning(splits: dict[str, int]) -> dict[str, str]:
    missing = splits["validation"] or max(1, round(USUAL_RATE * splits["train"]))
    return {
        "probability": (
            f"The chance that this link is true, if the graph lacks about {missing:,} links "
            f"({missing / sum(splits.values()):.1%} of those it has) and they are like the held-out ones. "
            "In a graph with more gaps it is too low, and in a nearly complete one too high."
        ),
        "answer_probability": (
            "The chance that this link is true, if you know that the entity it was found from lacks "
            "a link of this relation."
        ),
    }
