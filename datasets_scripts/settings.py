"""A benchmark's two settings: held-out links among known entities, or held-out entities."""

from collections.abc import Sequence
from typing import Literal

from .errors import GraphError

Setting = Literal["transductive", "inductive"]


def choose_setting(source: object, held: Sequence[Setting], wanted: Setting | None) -> Setting:
    """The one to read. Never guesses between two, since their figures are not comparable."""
    if wanted is None and len(held) > 1:
        raise GraphError(
            f"{source} holds both a transductive and an inductive split. Choose one with "
            "`iht prepare --split transductive|inductive`, or with `split=` in Python."
        )
    if not held:
        raise GraphError(f"{source} holds no train, validation or test triples.")
    if wanted == "transductive" and wanted not in held:
        raise GraphError(f"{source} has no transductive split, only the inductive one.")
    # `load_graph` makes an inductive split where there is none.
    return wanted if wanted and wanted in held else held[0]
