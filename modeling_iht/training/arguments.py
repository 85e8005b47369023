"""What one run of training is asked to do."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..models.errors import IHTError
from ..models.scorers import SCORERS
from ..models.settings import plain

PRECISIONS = ("no", "bf16", "fp16")


def model_names() -> list[str]:
    return ["iht", *SCORERS]


@dataclass(frozen=True)
class TrainingArguments:
    """The options of `iht train`. `settings` override the recipe's, by name.

    An option left at None takes its default or, on `resume`, the value that the run began with.
    """

    output_dir: str | Path
    model: str | None = None
    recipe: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    init_from: str | Path | None = None
    seed: int | None = None
    train_fraction: float | None = None
    max_steps: int | None = None
    max_minutes: float | None = None
    refit: bool | None = None
    resume: bool = False
    overwrite: bool = False
    mixed_precision: str | None = None
    report_to: tuple[str, ...] = ()
    save_steps: int | None = None
    push_to_hub: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, plain(value))
        rules = {
            "seed": ("from 0 to 2^32 - 1", lambda value: 0 <= value < 2**32),
            "train_fraction": ("above 0 and at most 1", lambda value: 0 < value <= 1),
            "max_steps": ("at least 0", lambda value: value >= 0),
            "max_minutes": ("above 0", lambda value: 0 < value < math.inf),
            "save_steps": ("at least 1", lambda value: value >= 1),
            "workers": ("from 0 to 64", lambda value: 0 <= value <= 64),
        }
        for name, (rule, holds) in rules.items():
            if (value := getattr(self, name)) is not None and not holds(value):
                raise IHTError(f"--{name} must be {rule}, not {value}.")
        if self.model not in (None, *model_names()):
            raise IHTError(f"--model must be one of {', '.join(model_names())}, not {self.model!r}.")
        if self.mixed_precision not in (None, *PRECISIONS):
            raise IHTError(f"--mixed_precision must be one of {', '.join(PRECISIONS)}.")
        if isinstance(self.report_to, str):
            object.__setattr__(self, "report_to", (self.report_to,))
        if self.resume and self.overwrite:
            raise IHTError("--resume continues a run and --overwrite starts anew. Give only one.")
