"""One run of training, from a graph and arguments to a saved checkpoint."""

import json
import math
import platform
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph

from ..evaluation.link_prediction import Validator
from ..hub.cards import model_card
from ..models.checkpoint import staged
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from .arguments import TrainingArguments
from .budget import Budget, measure_encoding
from .hardware import from_all_ranks, make_accelerator, repeatable
from .iht_stages import build_model, build_stages
from .loop import Loop
from .options import resolve_options
from .output import CARD_FILE, RECORD_FILE, check_output, finished_record, remove_half_saved
from .recipe import Recipe
from .reporter import Reporter, clock_time
from .run_state import RunState, StateFolder
from .stage import Stage, share_steps

MAX_VALIDATION_TRIPLES = 5000
# Past this share of the budget for encoding the table, a shallower encoder leaves more for learning.
MAX_ENCODING_SHARE = 0.6


def train(graph: KnowledgeGraph, arguments: TrainingArguments, started: float | None = None) -> dict[str, Any]:
    """Trains a model into `arguments.output_dir`, and returns the run's record.

    `started` is the `time.time()` from which `max_minutes` counts, by default now.
    """
    budget = Budget(started or time.time())
    directory = Path(arguments.output_dir)
    accelerator = make_accelerator(arguments.mixed_precision, arguments.report_to, directory)
    reporter, folder = Reporter(accelerator), StateFolder(directory)
    if record := finished_record(arguments):
        reporter.say(f"The run in {directory} has finished already.")
        return record
    check_output(arguments)
    saved = folder.read_state() if arguments.resume and folder.exists() else None
    options, model_graph = resolve_options(arguments, graph, accelerator, saved.options if saved else None)
    state = replace(saved, options=options) if saved else RunState(options)
    budget.started -= state.seconds
    budget.seconds = 60 * (options["max_minutes"] or math.inf)
    for warning in graph.warnings():
        reporter.say(f"warning: {warning}")
    order = np.random.default_rng(0).permutation(len(graph.validation))
    validation = graph.validation[order[:MAX_VALIDATION_TRIPLES]]

    with repeatable(options["max_steps"] is not None):
        model, stages, recipe = _plan(state, model_graph, validation, accelerator, budget, reporter)
        reporter.say(
            f"{'Resuming' if saved else 'Training'} {model.config.base_encoder} on {graph.name} "
            f"({len(model_graph.edges) // 2:,} triples, {graph.num_entities:,} entities), "
            f"{_hardware(accelerator)}."
        )
        accelerator.wait_for_everyone()  # every rank has looked at the folder before any changes it
        if accelerator.is_main_process and not saved:
            folder.remove()
        accelerator.init_trackers("logs", config=asdict(recipe))
        validate = Validator(model, validation, graph) if len(validation) else None
        try:
            Loop(
                accelerator, model, stages, recipe, state, folder, budget, reporter, validate, arguments.save_steps
            ).run()
        finally:
            reporter.close()
            for tracker in accelerator.trackers:
                tracker.finish()

    record = _record(state, recipe, graph, model, accelerator, budget)
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        remove_half_saved(directory)
        with staged(directory) as staging:
            model.save_pretrained(staging)
            (staging / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="utf-8")
            (staging / CARD_FILE).write_text(model_card(model, record), encoding="utf-8")
        folder.remove()
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    result = f" Validation MRR {record['validation']['mrr']:.4f}." if record["validation"] else ""
    reporter.say(f"Saved {directory} after {state.step:,} steps in {clock_time(budget.elapsed())}.{result}")
    return record


def _plan(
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

    first_table = len(graph.entities) / accelerator.num_processes if not stages or stages[0].reads_table else 0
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
        return _plan(state, graph, validation, accelerator, budget, reporter)
    if needed > left:
        least = from_all_ranks(accelerator, budget.seconds - left + needed / (1 if recipe.entity_layers else layers))
        raise IHTError(
            f"--max_minutes {options['max_minutes']:g} is too little: starting, one step and encoding the "
            f"graph take about {math.ceil(least.max() / 6 * 1.1) / 10:g} minutes here. Give more time, or "
            "choose a smaller encoder or batch."
        )
    return model, stages, recipe


def _hardware(accelerator: Accelerator) -> str:
    if accelerator.device.type == "cuda":
        device = torch.cuda.get_device_name(accelerator.device)
    else:
        device = f"{platform.machine()} CPU with {torch.get_num_threads()} threads"
    precision = "fp32" if accelerator.mixed_precision == "no" else accelerator.mixed_precision
    return f"{accelerator.num_processes} x {device}, {precision}"


def _record(
    state: RunState,
    recipe: Recipe,
    graph: KnowledgeGraph,
    model: LinkPredictor,
    accelerator: Accelerator,
    budget: Budget,
) -> dict[str, Any]:
    """What was run and how it went, with no local path."""
    kept_step = state.step if state.best_step is None else state.best_step
    return {
        "dataset": graph.summary(),
        **{name: state.options[name] for name in ("recipe", "seed", "train_fraction", "max_steps", "max_minutes")},
        "settings": asdict(recipe) | {"text_encoder": model.config.base_encoder},
        "hardware": _hardware(accelerator),
        "ranks": accelerator.num_processes,
        "steps": state.step,
        "queries": state.queries,
        "seconds": budget.elapsed(),
        "validation": next((entry for entry in state.history if entry["step"] == kept_step), None),
        "history": state.history,
    }
