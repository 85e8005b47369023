"""Checking what `predict` is asked, and picking the rows of its answer."""

from typing import Any

import numpy as np

from .additions import require_text
from .errors import IHTError

TEXT_ADVICE = "For an entity that the graph lacks, give its text with --{0}_text ({0}_text in Python)."


def given_end(relation: str | None, **ends: Any) -> tuple[str, str]:
    """Of head, tail, head_text and tail_text, the name and the value of the one that is set."""
    given = [(name, value) for name, value in ends.items() if value is not None]
    if len(given) != 1 or relation is None:
        raise IHTError("Give a relation, and either a head or a tail, by id or name or else as text.")
    name, value = given[0]
    if name.endswith("_text"):
        require_text(value, name)
        if not value.strip():
            raise IHTError(f'{name} is empty. Give a text such as "axolotl, a Mexican salamander".')
    return name, value


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise IHTError(f"{name} must be a whole number of at least {least}, not {value}.")


def best_rows(scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Best first, and of equal scores the earlier row. Only the best are sorted."""
    rows = np.flatnonzero(allowed)
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]
