"""Putting the clues for a candidate into words: the rule that each follows, and how often that has held."""

from typing import Any

import numpy as np

from .clue_loops import (
    END,
    FACT_OF_ANSWERS,
    FACT_OF_SOURCE,
    GRADE,
    HOP,
    LIKE_NAME,
    LIKE_TEXT,
    LIKE_TEXT_WITH_ANSWERS,
    NAMED_IN_OUR_DESCRIPTION,
    NAMED_IN_OUR_NAME,
    NAMES_US_IN_DESCRIPTION,
    NAMES_US_IN_NAME,
    ORIGIN,
    STONE_KINDS,
    VIA,
)
from .count_features import Inquiry
from .edges import Queries
from .model_graph import ModelGraph
from .path_evidence import labelled, path_triples
from .walks import FIRST_HOP, KIND

# `stone` is the candidate itself, or the entity that the clue goes by.
WORDING = {
    LIKE_TEXT: "{stone} reads much like {source}",
    LIKE_TEXT_WITH_ANSWERS: "{stone} reads much like {source}",
    LIKE_NAME: "{stone} is named much like {source}",
    NAMED_IN_OUR_NAME: "the name {source} has {words} {stone}",
    NAMED_IN_OUR_DESCRIPTION: "the description of {source} has {words} {stone}",
    NAMES_US_IN_NAME: "the name {stone} has {words} {source}",
    NAMES_US_IN_DESCRIPTION: "the description of {stone} has {words} {source}",
    FACT_OF_SOURCE: "others that share this fact with {source} have such a link with {end}",
    FACT_OF_ANSWERS: "others that share this fact with {end} have such a link with {source}",
}


def strongest_clues(
    graph: ModelGraph, inquiry: Inquiry, entity: int, lead: float, count: int
) -> list[dict[str, Any]]:
    """Up to `count` reasons for one query's candidate, each of another rule. They share out its `lead`."""
    clues, estimates = inquiry.clues, inquiry.estimates
    found = np.flatnonzero((clues.cells == entity) & (clues.strengths > 0))
    chances, kinds = inquiry.chances[found].astype(np.float64), clues.of_kind[found]
    weights = lead * np.bincount(kinds, chances) / max(chances.sum(), 1e-30)
    reasons: list[dict[str, Any]] = []
    said: set[str] = set()
    for kind in np.argsort(-weights, kind="stable"):
        if len(reasons) == count or weights[kind] <= 0:
            break
        held, tried = round(estimates.held[kind]), round(estimates.tried[kind])
        if not held:
            continue
        words, triples = _worded(graph, inquiry, found[np.argmax(chances * (kinds == kind))])
        if words not in said:  # two kinds of stone can be one entity, and then read alike
            said.add(words)
            rule = f"{words[0].upper()}{words[1:]}. Such a clue was right {held:,} of {tried:,} times."
            reasons.append({"weight": float(weights[kind]), "rule": rule, "triples": triples})
    return reasons


def _worded(graph: ModelGraph, inquiry: Inquiry, clue: int) -> tuple[str, list[dict[str, str]]]:
    walk, (source,) = inquiry.clues.walk, inquiry.lookout.queries.sources
    if clue < len(walk.paths):
        hops = [hop for hop in walk.kinds[walk.paths[clue, KIND], FIRST_HOP:] if hop >= 0]
        steps = (f"“{graph.relations.names[hop // 2]}”{' backwards' * (hop % 2)}" for hop in hops)
        return f"a path leads there by {', then '.join(steps)}", path_triples(graph, walk, clue)
    found = inquiry.clues.others[clue - len(walk.paths)]
    origin, grade, hop, via, end = (int(found[c]) for c in (ORIGIN, GRADE, HOP, VIA, END))
    names = {"source": source, "stone": via, "end": end}
    words = WORDING[origin].format(
        words="the words of" if grade < 2 else "some words of",
        **{key: f"“{graph.entities.names[row]}”" if row >= 0 else "the text" for key, row in names.items()},
    )
    if hop < 0:
        return words, []
    start, target = {FACT_OF_SOURCE: (source, via), FACT_OF_ANSWERS: (end, via)}.get(origin, (via, end))
    triple = Queries(*np.array([[start], [hop], [target]])).triples()
    if origin < STONE_KINDS:
        words += f", and “{graph.entities.names[via]}” is linked to “{graph.entities.names[end]}”"
    return words, labelled(graph, triple)
