"""The terms that iHT adds to the product of a query's and an entity's vector."""

from dataclasses import fields, make_dataclass
from typing import Any

from .count_term import CountTerm
from .edge_profile import EdgeProfile
from .path_bonus import PathBonus
from .score_term import ScoreTerm
from .word_bonus import WordBonus

# A new one goes last: a saved model's fingerprint depends on the order of its weights.
TERMS: tuple[type[ScoreTerm], ...] = (PathBonus, EdgeProfile, WordBonus, CountTerm)

# The terms' part of a recipe.
TermSettings: Any = make_dataclass(
    "TermSettings", [], bases=tuple(term.Settings for term in reversed(TERMS)), frozen=True
)
ALL_OFF: dict[str, Any] = {term.switch: False for term in TERMS}
# Their part of a config. There every term is off unless it is named, so older checkpoints gain none.
TermConfig: Any = make_dataclass(
    "TermConfig",
    [
        (entry.name, entry.type, ALL_OFF.get(entry.name, entry.default))
        for entry in fields(TermSettings)
        if not entry.name.endswith("learning_rate")
    ],
    repr=False,
    eq=False,
)
