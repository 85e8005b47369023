"""Training on the held-out edges too, once they have judged and calibrated the model."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..completion.assessment import assess, questions_to_assess, rank_held_out
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .budget import Budget
from .loop import Loop
from .plan import Choices
from .run_state import RunState, StateFolder

# Of a run's steps or minutes. The rates are lower, since nothing is left to catch an overfit.
STEPS_PER_REFIT_STEP, RATE_FACTOR = 10, 0.3
REFIT_SHARE = 1 / STEPS_PER_REFIT_STEP
# Rough costs of an assessment beside its questions: gaps, rules and baselines.
SECONDS_TO_CALIBRATE, SECONDS_PER_EDGE = 5.0, 1e-5


def refit_steps(choices: Choices) -> int:
    """Those of `max_steps` that are kept for the refit."""
    return math.ceil((choices.max_steps or 0) / STEPS_PER_REFIT_STEP) if choices.refit else 0


def refit_seconds(graph: ModelGraph, budget: Budget) -> float:
    """What to keep of a budget: the assessment's time, and a share for the steps."""
    if budget.seconds == math.inf:
        return 0.0
    per_question = budget.seconds_per_query + budget.seconds_per_counted_query
    assessing = questions_to_assess(graph) * per_question + SECONDS_PER_EDGE * len(graph.edges)
    return assessing + SECONDS_TO_CALIBRATE + REFIT_SHARE * budget.seconds + budget.counting_seconds


def _figures_before(model: LinkPredictor) -> dict[str, Any]:
    """What `suggest` needs, and as "test" what `iht evaluate` can no longer give."""
    test = model.graph.not_in_training(model.graph.test)
    return assess(model) | {"test": rank_held_out(model, test)["overall"] if len(test) else None}


def refit(loop: Loop) -> None:
    """Goes on from a finished `loop` with a short stage like its last before any blend.

    If stopped, it is redone whole.
    """
    model, plan, graph = loop.model, loop.state.plan, loop.model.graph
    loop.reporter.say(
        "Judging and calibrating the model on its held-out links, before it is refitted on them."
    )
    model.config.assessment = loop.ranks.on_first(lambda: _figures_before(model))
    model.graph = graph.with_edges(graph.held_out[:].triples())
    recipe = plan.recipe.for_refit()
    stage = plan.family.build_stages(recipe, model, np.empty(0), plan.choices.seed, loop.ranks)[-1]
    stage = replace(
        stage,
        name="refit",
        steps=math.ceil(stage.steps / 3) if plan.choices.max_steps is None else refit_steps(plan.choices),
        learning_rates=[(RATE_FACTOR * rate, weights) for rate, weights in stage.learning_rates],
        begin=lambda: None,  # the mix stays as it was fitted
    )
    state, folder = RunState(plan), StateFolder(loop.folder.path)
    loop.budget.ranking_seconds = 0.0
    loop.budget.refit_seconds = loop.budget.counting_seconds  # saving counts the graph anew
    replace(loop, stages=[stage][: stage.steps], state=state, folder=folder, validator=None).run_stages()
    loop.state.step, loop.state.queries = loop.state.step + state.step, loop.state.queries + state.queries
    loop.reporter.say(f"Refitted on all {len(model.graph.edges) // 2:,} triples, for {state.step:,} steps.")
    loop.state.spend("refit", sum(state.seconds_spent.values()))
