"""Building a run's model and stages so that they fit its steps and its minutes."""

import math
from dataclasses import replace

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
from ..recipes.families import family_of
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage, share_steps
from .budget import ESTIMATE_MARGIN, Budget, estimate_saving, measure_encoding, measure_ranking
from .hardware import suit_encoder
from .refit import refit_seconds, refit_steps
from .reporter import Reporter, clock_time
from .run_state import RunState
from .shared_arrays import SharedArrays

# A validation ranks as many triples as this share of the budget allows, within these bounds.
VALIDATION_SHARE, VALIDATION_TRIPLES = 0.02, (200, 5000)


def plan(
    state: RunState,
    graph: ModelGraph,
    validation: ValidationSet,
    arrays: SharedArrays,
    accelerator: Accelerator,
    budget: Budget,
    reporter: Reporter,
) -> tuple[LinkPredictor, list[Stage], Recipe, Validator | None]:
    """The model, its stages, their recipe, and what validates them, if anything can.

    Whatever is changed to fit the budget goes into `state`, so that a resumed run keeps to it.
    """
    options, ranks = state.options, Ranks.current()
    family = family_of(options["model"])
    recipe = family.recipe_class(**options["settings"])

    def build_model(_folder: str) -> LinkPredictor:
        torch.manual_seed(options["seed"])
        return family.build_model(recipe, graph, options["init_from"])

    # Built again if the checkpoint that it starts from is saved over meanwhile.
    model = read_current(options["init_from"] or recipe.text_encoder, build_model).to(accelerator.device)
    for module in model.modules():
        if isinstance(module, EntityTransformer):
            module.always_cache = recipe.gradient_checkpointing
            suit_encoder(accelerator, module.encoder)
    if model.reads_text:
        arrays.share_tokens(model, reporter.counter("tokenizing", len(graph.entities)))
    budget.saving_seconds = estimate_saving(model)
    budget.seconds_per_text = measure_encoding(accelerator, model, recipe)
    budget.seconds_per_query = measure_ranking(accelerator, model)
    budget.refit_seconds = refit_seconds(graph, budget) if options["refit"] else 0.0
    ranked_share = min(len(validation.candidates), recipe.validation_candidates) / len(graph.entities)
    seconds_per_triple = 2 * budget.seconds_per_query * ranked_share / ranks.count
    if "validation_triples" not in options:
        # A run with --max_steps is meant to repeat exactly, so it gives way to the clock only when it must.
        share = VALIDATION_SHARE * (1 if options["max_steps"] is None else 10)
        affordable = share * budget.seconds / max(seconds_per_triple, 1e-9)
        options["validation_triples"] = int(np.clip(affordable, *VALIDATION_TRIPLES))
    sample = validation.triples[: options["validation_triples"]]
    budget.ranking_seconds = len(sample) * seconds_per_triple

    stages = family.build_stages(recipe, model, sample, options["seed"], ranks)
    if options["max_steps"] is not None:
        stages = share_steps(stages, options["max_steps"] - refit_steps(options))
        stages = [stage for stage in stages if stage.steps]
    elif options["max_minutes"]:
        stages = [
            replace(stage, steps=math.ceil(stage.steps * recipe.stretch)) if stage.stretches else stage
            for stage in stages
        ]

    remaining = stages[state.stage :]
    needed = budget.closing_seconds(remaining) + sum(map(budget.step_seconds, remaining))
    if not state.step and (not stages or stages[0].reads_encodings):
        needed += budget.encoding_seconds(len(graph.entities) / ranks.count)
    left = ranks.numbers(budget.left()).min()
    layers = getattr(model.config.encoder_config, "num_hidden_layers", 1)
    may_cut = not recipe.entity_layers and not options["init_from"] and not state.step and layers > 1
    least = needed / layers if may_cut else needed
    # A run that resumes under the limit that it began with always gets to finish.
    if least > left and options["seconds_before_limit"] == state.seconds:
        minutes = (60 * options["max_minutes"] - left + least) * ESTIMATE_MARGIN / 60
        raise IHTError(
            f"--max_minutes {options['max_minutes']:g} is too little: starting, one step and encoding the "
            f"graph take about {math.ceil(10 * minutes) / 10:g} minutes here. Give more time, or choose a "
            "smaller encoder or batch."
        )
    if may_cut and needed > family.max_encoding_share * left:
        options["settings"]["entity_layers"] = fitting = max(
            1, int(layers * family.max_encoding_share * left / needed)
        )
        reporter.say(
            f"Encoding this graph takes about {clock_time(needed)}. To fit --max_minutes, the encoder keeps "
            f"{fitting} of its {layers} layers. More time gives a better model."
        )
        return plan(state, graph, validation, arrays, accelerator, budget, reporter)
    validator = (
        Validator(model, validation, len(sample), recipe.validation_candidates, ranks)
        if len(sample)
        else None
    )
    return model, stages, recipe, validator
