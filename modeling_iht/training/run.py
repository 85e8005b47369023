"""One run of training, from a graph and arguments to a saved checkpoint."""

import math
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph, load_graph

from ..hub.publishing import check_destination, push
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from .arguments import TrainingArguments
from .budget import Budget
from .hardware import describe_hardware, make_accelerator, repeatable
from .loop import Loop
from .options import DEFAULTS, check_same_run, resolve_options
from .output import check_inputs, check_output, finished_record, save_model
from .plan import plan
from .refit import refit
from .reporter import Reporter, clock_time
from .run_state import RunState, StateFolder
from .shared_arrays import SharedArrays

Dataset = Any  # a KnowledgeGraph, whatever `load_graph` takes, or a function that gives either


def train(graph: Dataset, arguments: TrainingArguments, started: float | None = None) -> dict[str, Any]:
    """Trains a model into `arguments.output_dir`, and returns the run's record.

    `graph` may be a source for `load_graph`, or a function that reads it. Then only the first rank reads it,
    and lets go of it again.
    `started` is the `time.time()` from which `max_minutes` counts, by default now.
    """
    budget = Budget(started or time.time())
    directory, repository = Path(arguments.output_dir), arguments.push_to_hub
    accelerator = make_accelerator(arguments.mixed_precision, arguments.report_to, directory)
    ranks, reporter = Ranks.current(), Reporter(accelerator)
    if repository:
        ranks.on_first(lambda: check_destination(repository))
    record = ranks.on_first(lambda: finished_record(arguments))
    if record:
        ranks.on_first(lambda: check_same_run(arguments, _loaded(graph), record))
        reporter.say(f"The run in {directory} has finished already.")
    else:
        record = _run(graph, arguments, accelerator, budget, reporter)
    if repository:
        ranks.on_first(lambda: push(directory, repository, say=reporter.say))
    return record


def _loaded(graph: Dataset) -> KnowledgeGraph:
    source = graph() if callable(graph) else graph
    return source if isinstance(source, KnowledgeGraph) else load_graph(source)


def _run(
    graph: Dataset, arguments: TrainingArguments, accelerator: Accelerator, budget: Budget, reporter: Reporter
) -> dict[str, Any]:
    directory, ranks = Path(arguments.output_dir), Ranks.current()
    folder = StateFolder(directory)
    with ExitStack() as stack:
        ranks.on_first(lambda: stack.enter_context(folder.claimed()))
        record = _train_and_save(graph, arguments, accelerator, budget, reporter)
        accelerator.free_memory()  # first, since Windows cannot delete the arrays that the model has mapped
        ranks.on_first(folder.remove)
    result = ""
    if metrics := record["validation"]:
        result = f" Validation MRR {metrics['mrr']:.4f}{', among sampled candidates' * metrics['sampled']}."
    steps, duration = record["steps"], clock_time(budget.elapsed())
    reporter.say(f"Saved {directory} after {steps:,} steps in {duration}.{result}")
    return record


def _train_and_save(
    graph: Dataset, arguments: TrainingArguments, accelerator: Accelerator, budget: Budget, reporter: Reporter
) -> dict[str, Any]:
    directory, ranks = Path(arguments.output_dir), Ranks.current()
    folder = StateFolder(directory)
    arrays = SharedArrays(folder.path, ranks)

    def open_run() -> RunState:
        check_output(arguments)
        saved = folder.read_state() if arguments.resume and folder.exists() else None
        loaded = _loaded(graph)
        options, model_graph, validation = resolve_options(
            arguments, loaded, accelerator, saved.options if saved else None, reporter.say
        )
        models = options["init_from"], options["settings"]["text_encoder"]
        check_inputs(directory, [*models, arguments.recipe, *(count.path for count in loaded.rows)])
        options["source_files"] = loaded.source_files()
        state = replace(saved, options=options) if saved else RunState(options)
        if not saved or options["max_minutes"] != saved.options["max_minutes"]:
            options["seconds_before_limit"] = state.seconds  # a new limit counts from now
        for warning in loaded.warnings():
            reporter.say(f"warning: {warning}")
        if not saved:
            arrays.clear()
        arrays.write_data(model_graph, validation)
        return state

    with ExitStack() as stack:
        state = ranks.on_first(open_run)
        options, dataset = state.options, state.options["dataset"]
        budget.started -= state.seconds
        budget.seconds = options["seconds_before_limit"] + 60 * (options["max_minutes"] or math.inf)
        stack.enter_context(repeatable(options["max_steps"] is not None))
        model, stages, recipe, validator = plan(
            state, *arrays.open_data(), arrays, accelerator, budget, reporter
        )
        if not state.step:
            ranks.on_first(lambda: folder.write(state, {}))  # from here on, --resume means this run
        stack.enter_context(reporter.tracking(asdict(recipe)))
        origin = options["init_from"] or model.config.base_encoder
        reporter.say(
            f"{'Resuming' if state.step else 'Training'} {recipe.title} "
            f"{f'from {origin}' if model.reads_text else 'with no text'} on {dataset['name']} "
            f"({len(model.graph.edges) // 2:,} triples, {dataset['entities']:,} entities), "
            f"{describe_hardware(accelerator)}."
        )
        loop = Loop(accelerator, model, stages, recipe, state, folder, arrays, budget, reporter, validator)
        loop.run(arguments.save_steps)
        kept_step = state.step if state.best_step is None else state.best_step
        if options["refit"]:
            refit(loop)
        record = _record(state, recipe, accelerator, budget, kept_step)
        model.config.source_files = options["source_files"]
        ranks.on_first(lambda: save_model(model, record, directory))
    return record


def _record(
    state: RunState,
    recipe: Recipe,
    accelerator: Accelerator,
    budget: Budget,
    kept_step: int,
) -> dict[str, Any]:
    """What was run and how it went, with no local path."""
    return {
        "title": recipe.title,
        "dataset": state.options["dataset"],
        **{name: state.options[name] for name in DEFAULTS},
        "init_from": state.options["public_names"]["init_from"],
        "settings": asdict(recipe) | {"text_encoder": state.options["public_names"]["text_encoder"]},
        "hardware": describe_hardware(accelerator),
        "ranks": accelerator.num_processes,
        "steps": state.step,
        "queries": state.queries,
        "seconds": budget.elapsed(),
        "seconds_spent": state.seconds_spent,
        "validation": next((entry for entry in state.history if entry["step"] == kept_step), None),
        "history": state.history,
    }
