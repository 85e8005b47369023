"""A suggestion's fields in the order that files give them, and its evidence as text."""

from collections.abc import Sequence
from typing import Any

from .path_order import Step, steps_along

Row = dict[str, Any]
Columns = dict[str, Sequence[Any]]  # each column's cells, with None for an empty one

IDS = ("head", "relation", "tail")
LABELS = tuple(column for part in IDS for column in (part, f"{part}_name"))
FIGURES = ("probability", "answer_probability", "score")
DESCRIPTIONS = ("head_description", "tail_description")
LISTS_OF_TRIPLES = ("similar", "present", "makes_redundant")
DECISIONS = ("accept", "reject")
# Programs read these by their place, so new columns go after them.
COLUMNS_OF_0_1_0 = ("rank", *LABELS, *FIGURES, "paths", "similar")
COLUMNS = (*COLUMNS_OF_0_1_0, "decision", *DESCRIPTIONS, "present", "makes_redundant", "duplicate_of")


def triple_text(triple: Row) -> str:
    return f"{triple['head_name']} —{triple['relation_name']}→ {triple['tail_name']}"


def path_text(path: Row, link: Row | None = None) -> str:
    """A reason has the triples of a path, a `rule` in words, or both. They read along `link`, if given."""
    triples = path["triples"]
    texts = map(_step_text, steps_along(triples, link)) if link else map(triple_text, triples)
    steps, rule = "; ".join(texts), path.get("rule")
    reason = f"{steps} [{rule}]" if steps and rule else steps or rule
    return f"{reason} (weight {path['weight']:.3g})"


def paths_text(paths: Sequence[Row], link: Row | None = None) -> str:
    return " | ".join(path_text(path, link) for path in paths)


def flat_cells(row: Row) -> list[Any]:
    """One number or string for each of `COLUMNS`."""
    texts = {column: " | ".join(map(triple_text, row[column])) for column in LISTS_OF_TRIPLES}
    texts["paths"] = paths_text(row["paths"], row)
    texts["duplicate_of"] = " | ".join(map(_duplicate_text, row["duplicate_of"]))
    return [texts.get(column, row[column]) for column in COLUMNS]


def _step_text(step: Step) -> str:
    triple = step.triple
    if step.is_backwards:
        return f"{triple['tail_name']} ←{triple['relation_name']}— {triple['head_name']}"
    return triple_text(triple)


def _duplicate_text(term: Row) -> str:
    return f"{term['name']} ({term['id']}) [{term['reason']}]"
