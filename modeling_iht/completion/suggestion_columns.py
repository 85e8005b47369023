"""A suggestion's fields in the order that files give them, and its evidence as text."""

from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]
Columns = dict[str, Sequence[Any]]  # each column's cells, with None for an empty one

IDS = ("head", "relation", "tail")
LABELS = tuple(column for part in IDS for column in (part, f"{part}_name"))
FIGURES = ("probability", "answer_probability", "score")
COLUMNS = ("rank", *LABELS, *FIGURES, "paths", "similar")


def triple_text(triple: Row) -> str:
    return f"{triple['head_name']} —{triple['relation_name']}→ {triple['tail_name']}"


def path_text(path: Row) -> str:
    """A reason has the triples of a path, a `rule` in words, or both."""
    steps, rule = "; ".join(map(triple_text, path["triples"])), path.get("rule")
    reason = f"{steps} [{rule}]" if steps and rule else steps or rule
    return f"{reason} (weight {path['weight']:.3g})"


def paths_text(paths: Sequence[Row]) -> str:
    return " | ".join(map(path_text, paths))


def flat_cells(row: Row) -> list[Any]:
    """One number or string for each of `COLUMNS`."""
    evidence = {
        "paths": paths_text(row["paths"]),
        "similar": " | ".join(map(triple_text, row["similar"])),
    }
    return [evidence.get(column, row[column]) for column in COLUMNS]
