"""Declaring a setting: its default, its help, its range, and when it has any effect."""

import math
from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np


class Need(NamedTuple):
    """What a setting has no effect without. `words` name it for the user, and `holds` asks a recipe."""

    words: str
    holds: Callable[[Any], Any]


def setting(
    default: Any,
    help: str,
    low: float = 0,
    high: float = math.inf,
    choices: tuple = (),
    needs: Need | None = None,
) -> Any:
    """A dataclass field that is also a flag of `iht train` and a key in a recipe file."""
    rules = {"help": help, "range": (low, high), "choices": choices, "needs": needs}
    return field(default=default, metadata=rules)


def plain(value: Any) -> Any:
    """A NumPy number as a Python one, which JSON can hold."""
    if isinstance(value, np.floating):
        return float(str(value))  # float32's 0.1 would otherwise become 0.10000000149
    return value.item() if isinstance(value, np.generic) else value
