"""Building a run's model and stages so that they fit its steps and its minutes."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from accelerate import Accelerator

from ..evaluation.validation import ValidationSet, Validator
from ..models.checkpoint import read_current
from ..models.entity_transformer import EntityTransformer
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..ranks import Ranks
from ..recipes.stage import Stage, share_steps
from .budget import (
    ESTIMATE_MARGIN,
    Budget,
    estimate_counting,
    estimate_saving,
    measure_encoding,
    measure_ranking,
)
from .hardware import suit_encoder
from .plan import RunPlan
from .refit import refit_seconds, refit_steps
from .reporter import Reporter, clock_time
from .run_state import RunState
from .shared_arrays import SharedArrays

# A validation ranks as many triples as this share of the budget allows, within these bounds.
VALIDATION_SHARE, VALIDATION_TRIPLES = 0.02, (200, 5000)
# Counts compare a query with every entity, also where candidates are sampled. So a huge graph gets fewer.
MOST_COUNTED_PAIRS = 4e9


@dataclass(frozen=True)
class Setup:
    """A plan as it fits this machine, and what has been built from it."""

    plan: RunPlan
    model: LinkPredictor
    stages: list[Stage]
    validator: Validator | None


def fit_to_budget(
    state: RunState,
    graph: ModelGraph,
    validation: ValidationSet,
    arrays: SharedArrays,
    accelerator: Accelerator,
    budget: Budget,
    reporter: Reporter,
) -> Setup:
    """Times the machine into `budget`, and shrinks the validation and the encoder where it must."""
    plan, ranks = state.plan, Ranks.current()
    model = _build_model(plan, graph, accelerator)
    if model.reads_text:
        arrays.share_tokens(model, reporter.counter("tokenizing", len(graph.entities)))
    budget.saving_seconds = estimate_saving(model)
    budget.seconds_per_text = measure_encoding(accelerator, model, plan.recipe)
    budget.seconds_per_reading, budget.seconds_per_query = measure_ranking(accelerator, model)
    if plan.recipe.counts_graph:
        budget.seconds_per_counted_query, budget.counting_seconds = estimate_counting(graph)
    ranked_share = min(len(validation.candidates), plan.recipe.validation_candidates) / len(graph.entities)
    seconds_per_triple = 2 * budget.seconds_per_query * ranked_share / ranks.count
    counted_per_triple = 2 * budget.seconds_per_counted_query / ranks.count
    if plan.validation_triples is None:
        # A run with --max_steps is meant to repeat exactly, so it gives way to the clock only when it must.
        share = VALIDATION_SHARE * (1 if plan.choices.max_steps is None else 10)
        affordable = share * budget.seconds / max(seconds_per_triple + counted_per_triple, 1e-9)
        if plan.recipe.counts_graph:
            affordable = min(affordable, MOST_COUNTED_PAIRS / 2 / len(graph.entities))
        plan = replace(plan, validation_triples=int(np.clip(affordable, *VALIDATION_TRIPLES)))
    sample = validation.triples[: plan.validation_triples]
    budget.ranking_seconds = len(sample) * seconds_per_triple
    if plan.recipe.counts_graph:
        budget.counting_seconds += budget.ranking_seconds + len(sample) * counted_per_triple
    budget.refit_seconds = refit_seconds(graph, budget) if plan.choices.refit else 0.0

    stages = _build_stages(plan, model, sample, budget)
    if _has_time_for_its_start_alone(state, model, stages, budget):
        least = budget.seconds - budget.left() + _least_seconds(state, model, stages, budget)
        reporter.say(
            f"A run that trains on this graph takes at least {clock_time(least)}. "
            "To fit --max_minutes, the model is saved with no training."
        )
        stages = []
    if layers := _fewer_layers(state, model, stages, budget, reporter):
        state = replace(state, plan=replace(plan, recipe=replace(plan.recipe, entity_layers=layers)))
        return fit_to_budget(state, graph, validation, arrays, accelerator, budget, reporter)
    most = plan.recipe.validation_candidates
    return Setup(
        plan, model, stages, Validator(model, validation, len(sample), most, ranks) if len(sample) else None
    )


def _build_model(plan: RunPlan, graph: ModelGraph, accelerator: Accelerator) -> LinkPredictor:
    def build(_folder: str) -> LinkPredictor:
        torch.manual_seed(plan.choices.seed)
        return plan.family.build_model(plan.recipe, graph, plan.choices.init_from)

    # Built again if the checkpoint that it starts from is saved over meanwhile.
    model = read_current(plan.choices.init_from or plan.recipe.text_encoder, build).to(accelerator.device)
    for module in model.modules():
        if isinstance(module, EntityTransformer):
            module.always_cache = plan.recipe.gradient_checkpointing
            suit_encoder(accelerator, module.encoder)
    return model


def _build_stages(plan: RunPlan, model: LinkPredictor, validation: np.ndarray, budget: Budget) -> list[Stage]:
    choices, stretch = plan.choices, plan.recipe.stretch
    stages = plan.family.build_stages(plan.recipe, model, validation, choices.seed, Ranks.current())
    if choices.max_steps is not None:
        return [
            stage for stage in share_steps(stages, choices.max_steps - refit_steps(choices)) if stage.steps
        ]
    if not choices.max_minutes:
        return stages
    return [_fitted_to_minutes(stage, stretch, budget) for stage in stages]


def _fitted_to_minutes(stage: Stage, stretch: float, budget: Budget) -> Stage:
    if stage.blends:  # what it cannot use of a long run goes to the other stages
        ample = 2 * stage.steps * budget.usual_step_seconds(stage)
        return replace(stage, time_share=min(stage.time_share, ample / budget.seconds))
    return replace(stage, steps=math.ceil(stage.steps * stretch)) if stage.stretches else stage


def expected_seconds(state: RunState, setup: Setup, budget: Budget) -> float:
    """Roughly how long the rest of a run takes, if it has no limit and every stage gains to its end."""
    stages = [budget.expected_seconds(stage) for stage in setup.stages[state.stage :]]
    done = state.progress * stages[0] if stages else 0.0
    opening = _opening_seconds(state, setup.model, setup.stages, budget)
    return opening + sum(stages) - done + budget.saving_seconds


def _opening_seconds(state: RunState, model: LinkPredictor, stages: list[Stage], budget: Budget) -> float:
    """What comes before the first step."""
    validates = state.plan.validates_start
    if state.step or (stages and not stages[0].reads_encodings and not validates):
        return 0.0
    encoding = budget.encoding_seconds(len(model.graph.entities) / Ranks.current().count)
    return encoding + max(budget.ranking_seconds * validates, budget.counting_seconds)


def _least_seconds(state: RunState, model: LinkPredictor, stages: list[Stage], budget: Budget) -> float:
    """What the rest of a run takes with one step in each stage."""
    remaining = stages[state.stage :]
    around = budget.opening_seconds(remaining) + budget.closing_seconds(remaining)
    return _opening_seconds(state, model, stages, budget) + around + sum(map(budget.step_seconds, remaining))


def _may_drop_training(state: RunState) -> bool:
    """Counts with the whole encoder answer better than a few steps on some of its layers would."""
    return state.plan.recipe.counts_graph and not state.plan.continues and not state.step


def _has_time_for_its_start_alone(
    state: RunState, model: LinkPredictor, stages: list[Stage], budget: Budget
) -> bool:
    left = Ranks.current().numbers(budget.left()).min()
    return _may_drop_training(state) and _least_seconds(state, model, [], budget) <= left < _least_seconds(
        state, model, stages, budget
    )


def _fewer_layers(
    state: RunState, model: LinkPredictor, stages: list[Stage], budget: Budget, reporter: Reporter
) -> int | None:
    """How many of its layers the encoder can keep, if not all. Refuses a budget that is too small even so."""
    plan, left = state.plan, Ranks.current().numbers(budget.left()).min()
    may_drop_training = _may_drop_training(state)
    needed = _least_seconds(state, model, [] if may_drop_training else stages, budget)
    if may_drop_training and needed <= left:
        return None
    layers = getattr(model.config.encoder_config, "num_hidden_layers", 1)
    may_cut = not plan.recipe.entity_layers and not plan.choices.init_from and not state.step and layers > 1
    fixed = budget.counting_seconds  # which no fewer layers shorten
    least = fixed + (needed - fixed) / layers if may_cut else needed
    # A run that resumes under the limit that it began with always gets to finish.
    if plan.choices.max_minutes and least > left and plan.seconds_before_limit == state.seconds:
        minutes = (60 * plan.choices.max_minutes - left + least) * ESTIMATE_MARGIN / 60
        raise IHTError(
            f"--max_minutes {plan.choices.max_minutes:g} is too little: starting, one step and encoding the "
            f"graph take about {math.ceil(10 * minutes) / 10:g} minutes here. Give more time, or choose a "
            "smaller encoder or batch."
        )
    if not may_cut or needed <= plan.family.max_encoding_share * left:
        return None
    fitting = max(1, int(layers * plan.family.max_encoding_share * (left - fixed) / (needed - fixed)))
    reporter.say(
        f"Encoding this graph takes about {clock_time(needed)}. To fit --max_minutes, the encoder keeps "
        f"{fitting} of its {layers} layers. More time gives a better model."
    )
    return fitting
