"""One run of training, from a graph and arguments to a saved checkpoint."""

import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph

from ..evaluation.link_prediction import Validator
from ..hub.publishing import check_destination, push
from ..models.link_predictor import LinkPredictor
from .arguments import TrainingArguments
from .budget import Budget
from .hardware import describe_hardware, make_accelerator, repeatable
from .loop import Loop
from .options import DEFAULTS, check_same_run, resolve_options
from .output import check_output, finished_record, save_model
from .plan import plan
from .recipe import Recipe
from .reporter import Reporter, clock_time
from .run_state import RunState, StateFolder


def train(
    graph: KnowledgeGraph, arguments: TrainingArguments, started: float | None = None
) -> dict[str, Any]:
    """Trains a model into `arguments.output_dir`, and returns the run's record.

    `started` is the `time.time()` from which `max_minutes` counts, by default now.
    """
    budget = Budget(started or time.time())
    directory = Path(arguments.output_dir)
    accelerator = make_accelerator(arguments.mixed_precision, arguments.report_to, directory)
    reporter, folder = Reporter(accelerator), StateFolder(directory)
    if arguments.push_to_hub:
        check_destination(arguments.push_to_hub)
    if record := finished_record(arguments):
        check_same_run(arguments, graph, record)
        reporter.say(f"The run in {directory} has finished already.")
        if arguments.push_to_hub:
            push(directory, arguments.push_to_hub, say=reporter.say)
        return record
    check_output(arguments)
    saved = folder.read_state() if arguments.resume and folder.exists() else None
    options, model_graph = resolve_options(
        arguments, graph, accelerator, saved.options if saved else None, reporter.say
    )
    state = replace(saved, options=options) if saved else RunState(options)
    budget.started -= state.seconds
    if not saved or options["max_minutes"] != saved.options["max_minutes"]:
        options["seconds_before_limit"] = state.seconds  # a new limit counts from now
    budget.seconds = options["seconds_before_limit"] + 60 * (options["max_minutes"] or math.inf)
    for warning in graph.warnings():
        reporter.say(f"warning: {warning}")

    with ExitStack() as stack:
        stack.enter_context(repeatable(options["max_steps"] is not None))
        model, stages, recipe, sample = plan(
            state, model_graph, graph.validation, accelerator, budget, reporter
        )
        accelerator.wait_for_everyone()  # every rank has looked at the folder before any changes it
        if accelerator.is_main_process:
            stack.enter_context(folder.claimed(state))
        stack.enter_context(reporter.tracking(asdict(recipe)))
        reporter.say(
            f"{'Resuming' if saved else 'Training'} {recipe.title} "
            f"{f'from {model.config.base_encoder}' if model.reads_text else 'with no text'} on {graph.name} "
            f"({len(model_graph.edges) // 2:,} triples, {graph.num_entities:,} entities), "
            f"{describe_hardware(accelerator)}."
        )
        validate = Validator(model, sample, graph) if len(sample) else None
        Loop(accelerator, model, stages, recipe, state, folder, budget, reporter, validate).run(
            arguments.save_steps
        )
        record = _record(state, recipe, graph, model, accelerator, budget)
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            save_model(model, record, directory)
            folder.remove()
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    result = f" Validation MRR {record['validation']['mrr']:.4f}." if record["validation"] else ""
    reporter.say(f"Saved {directory} after {state.step:,} steps in {clock_time(budget.elapsed())}.{result}")
    if arguments.push_to_hub and accelerator.is_main_process:
        push(directory, arguments.push_to_hub, say=reporter.say)
    return record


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
        "title": recipe.title,
        "dataset": graph.summary(),
        **{name: state.options[name] for name in DEFAULTS},
        "settings": asdict(recipe) | {"text_encoder": model.config.base_encoder},
        "hardware": describe_hardware(accelerator),
        "ranks": accelerator.num_processes,
        "steps": state.step,
        "queries": state.queries,
        "seconds": budget.elapsed(),
        "validation": next((entry for entry in state.history if entry["step"] == kept_step), None),
        "history": state.history,
    }
