"""How far a model can be trusted: calibrated on its validation links, and judged on its test links."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..evaluation.comparison import compare_with_baselines
from ..evaluation.matching import index_of
from ..evaluation.splits import shuffled
from ..models.edges import EdgeIndex, Queries
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.vocabulary import is_nameless
from .answers import Answerer, Progress, best_answers, distinct_questions
from .calibration import Calibration, fit_sharpness, reliability
from .candidates import Candidates, choose, shortlist
from .gaps import Gaps
from .structure import Structure

# Questions are bounded by the (question, entity) pairs that they score, within a least and a most.
SWEPT_PAIRS, SWEPT_QUESTIONS = 2e9, (2_000, 100_000)
# A few questions have most of the gaps, so past these, more hardly change the top of a list.
QUESTIONS_PER_ENTITY, ENOUGH_QUESTIONS, QUESTIONS_PER_ROW = 2, (5_000, 20_000), 20
HELD_OUT_SHARE_OF_QUESTIONS = 0.25
MOST_HELD_OUT_TRIPLES = 2_500
# The sharpness is one number, which a few hundred triples settle.
SHARPNESS_DEPTH, SHARPNESS_TRIPLES = 128, 250
BACKTEST_ROWS = 100
USUAL_RATE = 0.05
MOST_OUTSIDE = 0.1


def usual_questions(graph: ModelGraph, rows: int = BACKTEST_ROWS) -> int:
    """For a list of that many rows."""
    enough = int(np.clip(QUESTIONS_PER_ENTITY * len(graph.entities), *ENOUGH_QUESTIONS))
    return min(max(enough, QUESTIONS_PER_ROW * rows), _affordable_questions(graph))


def _affordable_questions(graph: ModelGraph) -> int:
    return int(np.clip(SWEPT_PAIRS / len(graph.entities), *SWEPT_QUESTIONS))


def questions_to_assess(graph: ModelGraph) -> int:
    """At most. Each held-out triple is asked both ways, and some twice."""
    held_out = sum(min(len(split), _held_out_triples(graph)) for split in (graph.validation, graph.test))
    return min(usual_questions(graph), len(graph.entities) * 2 * len(graph.relations)) + 4 * held_out


def _held_out_triples(graph: ModelGraph) -> int:
    return min(MOST_HELD_OUT_TRIPLES, int(HELD_OUT_SHARE_OF_QUESTIONS * _affordable_questions(graph)))


def worth_asking(graph: ModelGraph, count: int, relation: int | None = None) -> tuple[Queries, bool]:
    """`Gaps.widest`, less the few entities with no text: they stand for terms described elsewhere."""
    questions, asks_all = Gaps(graph.edges).widest(count, relation)
    sources, places = np.unique(questions.sources, return_inverse=True)
    entities = graph.entities
    is_outside = np.array(
        [is_nameless(entities.ids[row], entities.text(row, "full")) for row in sources], dtype=bool
    )
    return questions[~is_outside[places]] if is_outside.sum() < MOST_OUTSIDE * len(
        sources
    ) else questions, asks_all


def known_edges(graph: ModelGraph, but: np.ndarray | None = None) -> EdgeIndex:
    """Those of every split, `but` for some held-out triples."""
    return graph.edges.union(graph.held_out if but is None else graph.held_out.without(index_of(graph, but)))


def assess(model: LinkPredictor, on_progress: Progress | None = None) -> tuple[dict[str, Any], Answerer]:
    """The assessment, ready for JSON, and what has the answers to the usual questions.

    Each held-out split in turn plays the missing links, while the other counts as known. A held-out
    triple that is also in training was never missing, so it takes no part.
    """
    graph, relations = model.graph, len(model.graph.relations)
    count = _held_out_triples(graph)
    validation_links, test_links = map(graph.not_in_training, (graph.validation, graph.test))
    validation, test = (
        distinct_questions(shuffled(links)[:count]) for links in (validation_links, test_links)
    )
    true, known = index_of(graph, validation_links), known_edges(graph, but=validation_links)
    sample = distinct_questions(shuffled(validation_links)[:SHARPNESS_TRIPLES])
    sharpness = fit_sharpness(best_answers(model, sample, depth=SHARPNESS_DEPTH), true)
    answerer = Answerer(model, sharpness)
    swept = answerer.answers(worth_asking(graph, usual_questions(graph))[0], on_progress)
    links = shortlist(swept, known, Structure(known, graph.relations))
    calibration = Calibration.fit(
        sharpness,
        links[np.arange(len(links.asked) if len(true) else 0)],  # no label says that none is missing
        Candidates.each_of(answerer.answers(validation), known),
        true,
        len(true) / len(graph.edges) or USUAL_RATE,
    )
    result: dict[str, Any] = {
        "calibration": asdict(calibration),
        "splits": {
            "train": len(graph.edges) // 2,
            "validation": len(validation_links),
            "test": len(test_links),
        },
        "left_out": {
            "validation": len(graph.validation) - len(validation_links),
            "test": len(graph.test) - len(test_links),
        },
        **dict.fromkeys(("quality", "reliability", "backtest")),
    }
    if len(test_links):
        true, known = index_of(graph, test_links), known_edges(graph, but=test_links)
        result["quality"] = compare_with_baselines(model, shuffled(test_links)[:count])
        tops = Candidates.each_of(answerer.answers(test), known)
        if len((tops := tops[tops.places == 0]).asked):
            claimed = calibration.answer_probabilities(tops, relations)
            result["reliability"] = reliability(claimed, true.positions(tops.asked) >= 0)
        structure = Structure(known, graph.relations)
        links = shortlist(swept, known, structure)
        claimed = calibration.link_probabilities(links, relations)
        rows = choose(links.asked.triples(), claimed, BACKTEST_ROWS, known, structure)
        found = int((true.positions(links.asked[rows]) >= 0).sum())
        result["backtest"] = {"listed": len(rows), "found": found, "claimed": float(claimed[rows].sum())}
    return result, answerer
