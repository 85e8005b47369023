"""The best parents for terms that the graph does not have yet."""

from itertools import batched
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from datasets_scripts import new_term_id, read_new_terms

from ..hierarchy.judge import PARENT, Judge, load_judge
from ..hierarchy.judging import Judged, judge_terms
from ..hierarchy.reasons import Reasons
from ..hierarchy.structure import Structure
from ..hierarchy.survey import Survey
from ..hierarchy.terms import Terms
from ..models.additions import TEXTS_PER_BLOCK, enlarged
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .answers import Progress
from .duplicates import Duplicates
from .rows import MAX_ROWS, Suggestions, listed_rows, require_counts
from .verdict import expectation

MEANING = "The chance that a curator would put the new term directly under this parent."


def place(
    model: LinkPredictor,
    entities: Any,
    relation: str | None = None,
    top_k: int = 5,
    on_progress: Progress | None = None,
    *,
    judge: Judge | None = None,
) -> Suggestions:
    """Gives each new term its `top_k` best parents among the graph's terms, and flags likely duplicates.

    Args:
        entities: a table, a DataFrame or mappings, of `name` and perhaps `description`, `synonyms` and `id`.
        relation: the hierarchy to place them in. By default the graph's largest hierarchy of kinds.
        judge: in place of the shipped judge of hierarchies.
    """
    require_counts(top_k)
    old, judge = len(model.graph.entities), judge or load_judge()
    graph, notes = _with_new_terms(model.graph, read_new_terms(entities))
    if (len(graph.entities) - old) * top_k > MAX_ROWS:
        raise IHTError(
            f"That would be over the limit of {MAX_ROWS:,} rows. Give fewer terms, or a lower top_k."
        )
    structure, hierarchy = _hierarchy(graph, relation)
    terms = Terms(structure, graph.entities, _vectors(model, graph))
    survey, is_old = Survey(terms.hierarchies[hierarchy], terms.texts), terms.entities < old
    if not terms.texts.has_text[is_old].any():
        raise IHTError(
            "The graph's terms have only codes, so no text can be compared with the new ones. Give a table "
            "of their ids and names as another --dataset."
        )
    reasons, duplicates = Reasons(graph, terms, hierarchy, survey), Duplicates(graph.entities, terms, old)

    links, firsts, asked = [], [], np.flatnonzero(~is_old)
    details: list[dict[str, Any]] = []
    for block in judge_terms(judge, survey, asked, is_old & terms.texts.has_text, on_progress=on_progress):
        for term, judged in block.by_term():
            flagged, best = (
                duplicates.of(term, judged),
                np.argsort(-_fit(judged.logits), kind="stable")[:top_k],
            )
            chances = parent_chances(judge, judged)[best].tolist()
            evidence = reasons.evidence(judge, judged[best], _fit)
            firsts.append(len(details))
            links += judged.links[best].tolist()
            details += [
                {"probability": chance, "answer_probability": chance, "score": score, "duplicate_of": flagged}
                | found
                for chance, score, found in zip(
                    chances, _fit(judged.logits[best]).tolist(), evidence, strict=True
                )
            ]
    triples = terms.triples(hierarchy, np.array(links, dtype=np.int64).reshape(-1, 2))
    rows = listed_rows(graph, structure, triples, details)
    if unplaced := sorted(set(asked.tolist()) - {term for term, _ in links}):
        name = graph.entities.names[terms.entities[unplaced[0]]]
        notes.append(f"New terms that are like no term of the graph: {len(unplaced):,}, such as {name!r}.")
    assessment = dict.fromkeys(("splits", "quality", "reliability", "backtest"))
    meaning = dict.fromkeys(("probability", "answer_probability"), MEANING)
    return Suggestions(
        rows, assessment, meaning, notes, _verdict([rows[row] for row in firsts], judge), "place"
    )


def parent_chances(judge: Judge, judged: Judged) -> np.ndarray:
    """For the candidates of one term. Each stands by its own merit, and by its share among them."""
    *weights, ceiling = judge.placing.tolist()
    return expit(placing_features(judged.logits) @ weights).clip(max=ceiling)


def placing_features(logits: np.ndarray) -> np.ndarray:
    fits = _fit(logits).astype(np.float64)
    return np.column_stack([np.ones(len(fits)), fits, fits - np.logaddexp.reduce(fits)])


def _fit(logits: np.ndarray) -> np.ndarray:
    return logits[:, PARENT]


def _with_new_terms(graph: ModelGraph, rows: list[dict[str, Any]]) -> tuple[ModelGraph, list[str]]:
    """A term with no id gets one that shows it, unless the graph's own ids are names."""
    sample = range(0, len(graph.entities), 1 + len(graph.entities) // 100)
    has_codes = 2 * sum(graph.entities.ids[row] != graph.entities.names[row] for row in sample) > len(sample)
    notes: list[str] = []
    name_of_id: dict[str, str] = {}
    for row in (row for row in rows if not row["id"]):
        row["id"] = new_term_id(row["name"]) if has_codes else row["name"]
        while name_of_id.setdefault(row["id"], row["name"]) != row["name"]:  # as for "C" and "C++"
            row["id"] += "_"
    larger, _ = enlarged(graph, rows, ())
    if present := sorted(graph.entities.ids.rows_of_each({row["id"] for row in rows})):
        said = f"{len(present):,}, such as {present[0]!r}"
        if len(larger.entities) == len(graph.entities):
            raise IHTError(
                f"The graph has all of these terms already: {said}. `iht suggest` finds their gaps."
            )
        notes.append(f"Terms that were not placed, as the graph has their ids already: {said}.")
    return larger, notes


def _hierarchy(graph: ModelGraph, relation: str | None) -> tuple[Structure, int]:
    structure = Structure(graph.known, graph.relations)
    if relation is None:
        if not (kinds := [r for r in structure.judged if r not in structure.parts]):
            raise IHTError(f"The graph has no hierarchy such as “is a” or “broader”. {_choices(structure)}")
        return structure, max(kinds, key=lambda r: graph.known.relation_counts[r])
    hierarchy = structure.stated[graph.relations.find(relation)]
    if hierarchy not in structure.hierarchies:
        raise IHTError(f"{relation!r} is no hierarchy, so it gives a term no parent. {_choices(structure)}")
    structure.judged = sorted({*structure.judged, hierarchy})
    return structure, hierarchy


def _choices(structure: Structure) -> str:
    names = ", ".join(repr(structure.relations.names[r]) for r in sorted(structure.hierarchies)[:10])
    advice = "For any other relation, ask `iht predict` with --head_text."
    return f"Give --relation one of its hierarchies: {names}. {advice}" if names else advice


def _vectors(model: LinkPredictor, graph: ModelGraph) -> torch.Tensor:
    model.text_model()  # says why, if there is none
    parts = [model.encodings().cpu()]
    for block in batched(range(len(parts[0]), len(graph.entities)), TEXTS_PER_BLOCK):
        texts = [graph.entities.text(row, model.config.entity_text) for row in block]
        model.require_readable(texts)
        parts.append(model.encode_tokens(model.tokenize(texts)))
    return torch.cat(parts)


def _verdict(firsts: list[dict[str, Any]], judge: Judge) -> dict[str, Any]:
    grounds = [
        "The parents come from a judge of hierarchies that was pre-trained on other ontologies. Its figure "
        "is not measured on this graph: it is how often curators chose a parent that scored alike, for the "
        f"new terms of {round(judge.history[0].item())} ontologies that it had not seen.",
        "Only the graph's own terms are offered, so a term whose parent is new too gets the next best.",
    ]
    if flagged := sum(bool(row["duplicate_of"]) for row in firsts):
        grounds.append(f"New terms that may be in the graph already, under another name: {flagged:,}.")
    return expectation(firsts, "first choices") | {"grounds": grounds, "is_trusted": True}
