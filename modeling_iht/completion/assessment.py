"""How far a model can be trusted: calibrated on its validation links, and judged on its test links."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..evaluation.comparison import compare_with_baselines
from ..evaluation.matching import index_of
from ..evaluation.splits import shuffled
from ..hierarchy.structure import Structure
from ..hierarchy.terms import judged_relations
from ..models.edges import EdgeIndex, Queries
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.vocabulary import is_nameless
from .answers import Answerer, Answers, Progress, best_answers, distinct_questions
from .calibration import USUAL_RATE, Calibration, fit_sharpness, reliability
from .candidates import Candidates, choose, shortlist
from .gaps import Gaps

# Questions are bounded by the (question, entity) pairs that they score, within a least and a most.
SWEPT_PAIRS, SWEPT_QUESTIONS = 2e9, (2_000, 100_000)
# A few questions have most of the gaps, so past these, more hardly change the top of a list.
QUESTIONS_PER_ENTITY, ENOUGH_QUESTIONS, QUESTIONS_PER_ROW = 2, (5_000, 20_000), 20
HELD_OUT_SHARE_OF_QUESTIONS = 0.25
MOST_HELD_OUT_TRIPLES = 2_500
# The sharpness is one number, which a few hundred triples settle.
SHARPNESS_DEPTH, SHARPNESS_TRIPLES = 128, 250
BACKTEST_ROWS, RELIABILITY_ROWS = 100, 500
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


def worth_asking(graph: ModelGraph, count: int, relations: Sequence[int]) -> tuple[Queries, bool]:
    """`Gaps.widest`, less the few entities with no text: they stand for terms described elsewhere."""
    questions, asks_all = Gaps(graph.edges).widest(count, relations)
    sources, places = np.unique(questions.sources, return_inverse=True)
    entities = graph.entities
    is_outside = np.array(
        [is_nameless(entities.ids[row], entities.text(row, "full")) for row in sources], dtype=bool
    )
    return questions[~is_outside[places]] if is_outside.sum() < MOST_OUTSIDE * len(
        sources
    ) else questions, asks_all


def without_orphans(graph: ModelGraph, structure: Structure, triples: np.ndarray) -> np.ndarray:
    """The held-out triples that leave each end with an edge, and in a hierarchy the child with a parent.

    A real graph has few orphans. Those that a split makes are easy to spot, and would flatter any check.
    """
    is_fair = (graph.edges.degrees(triples[:, ::2]) > 0).all(1)
    for relation in structure.hierarchies:
        rows = np.flatnonzero(triples[:, 1] == relation)
        is_down = relation in structure.downward
        children = triples[rows, 2 * is_down].astype(np.int64)
        upwards = [2 * relation + is_down, *(2 * twin + (not is_down) for twin in structure.twins[relation])]
        parents = (graph.edges.count_answers(Queries(children, np.array(up), children)) for up in upwards)
        is_fair[rows] &= sum(parents) > 0
    return triples[is_fair]


def answered_relations(model: LinkPredictor, structure: Structure) -> list[int]:
    """Those that are left to the model, as they are not the judge's."""
    judged = judged_relations(model, structure)
    return [relation for relation, stated in enumerate(structure.stated) if stated not in judged]


def assess(
    model: LinkPredictor, on_progress: Progress | None = None, is_needed: bool = True
) -> dict[str, Any]:
    """Of the `answered_relations`, ready for JSON. Unless it `is_needed`, it only counts the held-out links.

    Each held-out split in turn plays the missing links, while the other counts as known. A held-out
    triple that is also in training was never missing, so it takes no part.
    """
    graph, structure = model.graph, Structure(model.graph.known, model.graph.relations)
    relations = answered_relations(model, structure)
    unseen = {name: graph.not_in_training(getattr(graph, name)) for name in ("validation", "test")}
    validation, test = (
        without_orphans(graph, structure, links[np.isin(links[:, 1], relations)]) for links in unseen.values()
    )
    result: dict[str, Any] = {
        "splits": {"train": len(graph.edges) // 2} | {name: len(links) for name, links in unseen.items()},
        "left_out": {name: len(getattr(graph, name)) - len(links) for name, links in unseen.items()},
        "checked": {"validation": len(validation), "test": len(test)},
        **dict.fromkeys(("calibration", "quality", "reliability", "backtest")),
    }
    if not (relations and is_needed):
        return result
    true, known = index_of(graph, validation), _known_but(graph, validation)
    sample = distinct_questions(shuffled(validation)[:SHARPNESS_TRIPLES])
    sharpness = fit_sharpness(best_answers(model, sample, depth=SHARPNESS_DEPTH), true)
    answerer = Answerer(model, sharpness)
    # With no held-out link, no label would say that any is missing.
    count = usual_questions(graph) if len(validation) + len(test) else 0
    swept = answerer.answers(worth_asking(graph, count, relations)[0], on_progress)
    links = shortlist(swept, known, Structure(known, graph.relations))
    asked = distinct_questions(shuffled(validation)[: _held_out_triples(graph)])
    calibration = Calibration.fit(
        sharpness,
        links[np.arange(len(links.asked) if len(true) else 0)],
        Candidates.each_of(answerer.answers(asked), known),
        true,
        len(validation) / max(1, graph.edges.relation_counts[relations].sum()) or USUAL_RATE,
    )
    result["calibration"] = asdict(calibration)
    if len(test):
        result |= {"quality": rank_held_out(model, test)} | _trial_list(graph, swept, calibration, test)
    return result


def rank_held_out(model: LinkPredictor, triples: np.ndarray) -> dict[str, Any]:
    return compare_with_baselines(model, shuffled(triples)[: _held_out_triples(model.graph)])


def _trial_list(graph: ModelGraph, swept: Answers, calibration: Calibration, test: np.ndarray) -> dict:
    """What a list claims that is made as if the `test` links were unknown, beside what it finds."""
    known = _known_but(graph, test)
    structure = Structure(known, graph.relations)
    links = shortlist(swept, known, structure)
    claimed = calibration.link_probabilities(links, len(graph.relations))
    rows = choose(links.asked.triples(), claimed, RELIABILITY_ROWS, known, structure)
    claimed = claimed[rows].clip(max=calibration.ceiling)
    is_right, top = index_of(graph, test).positions(links.asked[rows]) >= 0, slice(BACKTEST_ROWS)
    return {
        "reliability": reliability(claimed, is_right) if len(rows) else None,
        "backtest": {
            "listed": len(rows[top]),
            "found": int(is_right[top].sum()),
            "claimed": float(claimed[top].sum()),
        },
    }


def _known_but(graph: ModelGraph, held_out: np.ndarray) -> EdgeIndex:
    return graph.edges.union(graph.held_out.without(index_of(graph, held_out)))
