"""Building a run's model and stages so that they fit its steps and its minutes."""

import math
from dataclasses import replace

import numpy as np
import torch
from accelerate import Accelerator

from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .budget import Budget, measure_encoding
from .hardware import from_all_ranks
from .iht_stages import build_model, build_stages
from .recipe import Recipe
from .reporter import Reporter, clock_time
from .run_state import RunState
from .stage import Stage, share_steps

# Past this share of the budget for encoding the table, a shallower encoder leaves more for learning.
MAX_ENCODING_SHARE = 0.6


def plan(
    state: RunState,
    graph: ModelGraph,
    validation: np.ndarray,
    accelerator: Accelerator,
    budget: Budget,
    reporter: Reporter,
) -> tuple[LinkPredictor, list[Stage], Recipe]:
    """The model and its stages, made to fit the budget. Any change to the recipe goes into `state`."""
    options = state.options
    recipe = Recipe(**options["settings"])
    torch.manual_seed(options["seed"])
    model = build_model(recipe, graph).to(accelerator.device)
    stages = build_stages(recipe, model, validation, options["seed"], accelerator.num_processes)
    if options["max_steps"] is not None:
        stages = [stage for stage in share_steps(stages, options["max_steps"]) if stage.steps]
    elif options["max_minutes"]:
        stages = [replace(stage, steps=math.ceil(stage.steps * recipe.stretch)) for stage in stages]
    budget.seconds_per_text = measure_encoding(accelerator, model)
    if state.step or not options["max_minutes"]:
        return model, stages, recipe

    first_table = (
        len(graph.entities) / accelerator.num_processes if not stages or stages[0].reads_table else 0
    )
    needed = budget.encoding_seconds(first_table) + budget.closing_seconds(stages)
    needed += sum(map(budget.step_seconds, stages))
    left = from_all_ranks(accelerator, budget.left()).min()
    layers = model.config.encoder_config.num_hidden_layers
    fitting = max(1, int(layers * MAX_ENCODING_SHARE * left / needed))
    if fitting < layers and not recipe.entity_layers and needed / layers < left:
        reporter.say(
            f"Encoding this graph takes about {clock_time(needed)}. To fit --max_minutes, the encoder keeps "
            f"{fitting} of its {layers} layers. More time gives a better model."
        )
        options["settings"]["entity_layers"] = fitting
        return plan(state, graph, validation, accelerator, budget, reporter)
    if needed > left:
        least = from_all_ranks(
            accelerator, budget.seconds - left + needed / (1 if recipe.entity_layers else layers)
        )
        raise IHTError(
            f"--max_minutes {options['max_minutes']:g} is too little: starting, one step and encoding the "
            f"graph take about {math.ceil(least.max() / 6 * 1.1) / 10:g} minutes here. Give more time, or "
            "choose a smaller encoder or batch."
        )
    return model, stages, recipe
