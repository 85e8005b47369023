"""A stage: one stretch of training. A model family brings its stages, and the loop runs them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import torch

from .samplers import Sampler


@dataclass(frozen=True)
class Stage:
    """
    Attributes:
        steps: its usual length for this graph.
        time_share, step_share: its weight when `--max_minutes` or `--max_steps` is shared out.
        learning_rates: the weights that it trains, by peak learning rate. All others are frozen.
        make_collator: called when the stage begins. Its batches go to the model's `forward`.
        reads_table: whether the table must be encoded first.
        texts_per_step, queries_per_step: roughly what one rank does in a step, to plan the time by.
        table_texts: what one rank must encode before the stage's weights can be validated or saved.
        steps_per_validation: the fewest steps between validations, so that these stay a small cost.
        accumulation: batches per step on each rank.
    """

    name: str
    steps: int
    time_share: float
    step_share: float
    learning_rates: list[tuple[float, list[torch.nn.Parameter]]]
    make_sampler: Callable[[], Sampler]
    make_collator: Callable[[], Callable[[Any], dict[str, torch.Tensor]]]
    reads_table: bool
    texts_per_step: int
    queries_per_step: int
    table_texts: int
    steps_per_validation: int
    accumulation: int = 1


def share_steps(stages: list[Stage], total: int) -> list[Stage]:
    """The stages with exactly `total` steps between them. Rounding favours the earlier ones."""
    shares = list(accumulate(stage.step_share for stage in stages))
    ends = [0, *(min(total, -int(-total * share // shares[-1])) for share in shares[:-1]), total]
    return [
        replace(stage, steps=end - start) for stage, (start, end) in zip(stages, pairwise(ends), strict=True)
    ]


def rate_factor(progress: float, warmup: float) -> float:
    """Rises linearly from 0 to 1 over the first `warmup` of a stage, then falls linearly to 0."""
    return progress / warmup if progress < warmup else max(0.0, 1 - progress) / max(1 - warmup, 1e-9)
