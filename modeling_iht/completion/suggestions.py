"""The best missing links of a whole graph, each with a probability and evidence."""

from typing import Any

import numpy as np

from ..evaluation.matching import index_of
from ..hierarchy.judge import Judge, load_judge
from ..hierarchy.structure import Structure
from ..hierarchy.terms import Terms, judged_relations
from ..models.link_predictor import LinkPredictor
from .answers import Progress
from .assessment import answered_relations, assess, usual_questions
from .calibration import Calibration
from .candidates import SHORTLIST, choose
from .decisions import Decisions
from .judge_offers import JudgeOffers
from .model_offers import ModelOffers
from .offers import Offers, Source
from .rows import Suggestions, listed_rows, require_counts
from .verdict import Grounds

SHORTLISTED_PER_ROW = 20


def suggest(
    model: LinkPredictor,
    relation: str | None = None,
    top_k: int = 100,
    include_implied: bool = False,
    per_entity: int | None = None,
    max_questions: int | None = None,
    on_progress: Progress | None = None,
    *,
    decisions: Any = None,
    judge: Judge | None = None,
) -> Suggestions:
    """Ranks the links that the graph lacks, of every relation or of one, by the chance that they are true.

    Args:
        include_implied: also list links that restate known ones, or that close a cycle in a hierarchy.
        per_entity: the most rows that one entity may be in. By default 3, or 3% of them.
        max_questions: how many (entity, relation, ?) to ask at most. By default, by the graph and `top_k`.
        on_progress: is told how many questions have been answered, and of how many.
        decisions: a decisions file, a DataFrame, or rows with a `decision`. Decided links are left out,
            accepted ones count as edges, and both correct the order and the probabilities.
        judge: in place of the shipped judge of hierarchies.
    """
    require_counts(top_k, per_entity=per_entity, max_questions=max_questions)
    graph, judge = model.graph, judge or load_judge()
    only = None if relation is None else graph.relations.find(relation)
    structure = Structure(graph.known, graph.relations, only)
    decided = Decisions.read(decisions, graph, structure)
    structure = structure.with_known(graph.known.union(index_of(graph, decided.accepted)))
    wanted = [r for r, stated in enumerate(structure.stated) if only in (None, stated)]
    judged = [r for r in judged_relations(model, structure) if r in wanted]
    answered = [r for r in answered_relations(model, structure) if r in wanted]
    size = max(SHORTLIST, SHORTLISTED_PER_ROW * top_k) + len(decided.triples)

    sources: list[Source] = []
    assessment = model.config.assessment or assess(model, on_progress, is_needed=bool(answered))
    if answered or include_implied:
        calibration = Calibration.of(assessment)
        answers = ModelOffers(model, model.with_known_edges(decided.accepted), structure, calibration)
        implied_of = [r for r in wanted if r not in answered] if include_implied else None
        questions = max_questions or usual_questions(graph, top_k)
        sources.append(answers.ask(answered, questions, size, implied_of, on_progress))
    if judged:
        terms = Terms(structure, graph.entities, model.encodings())
        sources += [JudgeOffers(graph, terms, r, judge).ask(max_questions, size, on_progress) for r in judged]

    offers = Offers.joined([source.offers for source in sources])
    reconsidered = _reconsidered(sources, decided, offers)
    offers = decided.applied_to(offers, reconsidered)
    chosen = _best(offers, structure, decided, top_k, per_entity, include_implied)
    owners = np.repeat(np.arange(len(sources)), [len(source.offers) for source in sources])[chosen]
    rows = listed_rows(graph, structure, offers.triples[chosen], _details(sources, offers, chosen))
    is_judged = [isinstance(sources[owner], JudgeOffers) for owner in owners]
    grounds = Grounds(model, rows, judge, is_judged, assessment, decided.of(reconsidered))
    notes = [*decided.notes, *grounds.caveats(), *(note for source in sources for note in source.notes)]
    if len(rows) < top_k:
        notes.append(f"Only {len(rows):,} links passed the filters. See --per_entity and --include_implied.")
    return Suggestions(rows, assessment, grounds.meaning(), notes, grounds.verdict())


def _reconsidered(sources: list[Source], decided: Decisions, offers: Offers) -> Offers:
    """The decided links that are of the sources' relations."""
    parts = [offers[:0]]
    for source in sources:
        if len(triples := decided.triples[np.isin(decided.triples[:, 1], source.relations)]):
            parts.append(source.reconsider(triples, decided.accepted))
    return Offers.joined(parts)


def _best(
    offers: Offers,
    structure: Structure,
    decided: Decisions,
    top_k: int,
    per_entity: int | None,
    include_implied: bool,
) -> np.ndarray:
    probabilities = offers.probabilities()
    order = np.lexsort((-offers.logits, -probabilities))  # rows at the ceiling keep their order
    order = order[~decided.are_decided(structure.restated(offers.triples[order]))]
    rules = None if include_implied else structure.copy()
    return order[
        choose(offers.triples[order], probabilities[order], top_k, structure.known, rules, per_entity)
    ]


def _details(sources: list[Source], offers: Offers, chosen: np.ndarray) -> list[dict[str, Any]]:
    """`offers` are those of the `sources` in turn."""
    probabilities, first = offers.probabilities(), 0
    details: dict[int, dict[str, Any]] = {}
    for source in sources:
        own = chosen[(chosen >= first) & (chosen < first + len(source.offers))]
        for row, found in zip(own.tolist(), source.details(own - first), strict=True):
            # Knowing that an answer is missing cannot make a link less likely.
            if_missing = np.clip(found["answer_probability"], probabilities[row], offers.ceilings[row])
            details[row] = {
                "probability": float(probabilities[row]),
                **found,
                "answer_probability": float(if_missing),
            }
        first += len(source.offers)
    return [details[row] for row in chosen.tolist()]
