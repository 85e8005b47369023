"""A stage: one stretch of training. A model family brings its stages, and the loop runs them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import torch

from ..batches.loader import Feed
from ..kernels.row_optimizer import RowOptimizer
from .recipe import Recipe

# Training on a text costs three times as much as encoding it, so validation takes under a tenth of the time.
TRAINED_PER_VALIDATED = 4
Rates = list[tuple[float, list[Any]]]  # weights, by their peak learning rate


@dataclass(frozen=True)
class Stage:
    """
    Attributes:
        steps: its usual length for this graph.
        time_share, step_share: its weight when `--max_minutes` or `--max_steps` is shared out.
        learning_rates: the weights that it trains, by peak learning rate. All others are frozen.
        feed: its batches, which go to the model's `forward`.
        size_flags: the flags that make a step smaller, for when memory runs out.
        reads_encodings: whether every entity's text must be encoded first.
        texts_per_step, queries_per_step: roughly what one rank does in a step, to plan the time by.
        table_texts: what one rank must encode before the stage's weights can be validated or saved.
        steps_per_validation: the fewest steps between validations, so that these stay a small cost.
        patience: in a run with no limit, it ends after this many validations without a gain. 0 is never.
        ranked_share: at most this share of the entities is scored for a query.
        stretches: whether it may take more than `steps` to fill `--max_minutes`.
        blends: it is a short last stage that weighs the best trained model against counts of the graph.
        reads_counts: whether the graph's counts have any weight in the scores that it is validated by.
        is_mostly_walking: making a batch costs a CPU as much as the step, so half of its cores do that.
        make_row_optimizer: if given, each weight is a table whose touched rows it updates. Else AdamW runs.
        begin: readies the model, once, before the stage's first step.
        settle: brings the weights that follow from the trained ones up to date. Training reads none of them.
    """

    name: str
    steps: int
    time_share: float
    step_share: float
    learning_rates: Rates
    feed: Feed
    size_flags: str
    reads_encodings: bool
    texts_per_step: int
    queries_per_step: int
    table_texts: int
    steps_per_validation: int
    patience: int = 0
    ranked_share: float = 1.0
    stretches: bool = True
    blends: bool = False
    reads_counts: bool = False
    is_mostly_walking: bool = False
    make_row_optimizer: Callable[[torch.Tensor], RowOptimizer] | None = None
    begin: Callable[[], None] = lambda: None
    settle: Callable[[], None] = lambda: None

    @property
    def weights(self) -> list[torch.nn.Parameter]:
        return [weight for _, weights in self.learning_rates for weight in weights]


def encoder_weights(encoder: Any, recipe: Recipe) -> list[torch.nn.Parameter]:
    """Those of a text encoder that the recipe trains."""
    is_frozen = recipe.freeze_word_embeddings and not recipe.random_init
    frozen = encoder.get_input_embeddings().weight if is_frozen else None
    return [weight for weight in encoder.parameters() if weight is not frozen]


def share_steps(stages: list[Stage], total: int) -> list[Stage]:
    """The stages with exactly `total` steps between them. Rounding favours the earlier ones."""
    *earlier, last = stages
    if last.blends:  # it is never left out, and gains nothing past its usual length
        steps = min(
            last.steps, math.ceil(total * last.step_share / sum(stage.step_share for stage in stages))
        )
        return [*share_steps(earlier, total - steps), replace(last, steps=steps)]
    shares = list(accumulate(stage.step_share for stage in stages))
    ends = [0, *(min(total, -int(-total * share // shares[-1])) for share in shares[:-1]), total]
    return [
        replace(stage, steps=end - start) for stage, (start, end) in zip(stages, pairwise(ends), strict=True)
    ]
