"""One run of training, from a graph and arguments to a saved checkpoint."""

import logging
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph, load_graph

from ..hub.publishing import check_destination, push
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from .arguments import TrainingArguments
from .budget import Budget
from .fitting import expected_seconds, fit_to_budget
from .hardware import describe_hardware, make_accelerator, repeatable
from .heap import release_free_memory
from .loop import Loop, OnValidation
from .memory import OUTSIDE_A_STEP, naming_what_to_lower
from .output import check_inputs, check_output, finished_record, save_model
from .planning import check_same_run, make_plan
from .refit import refit
from .reporter import Reporter, clock_time, rough_time
from .run_state import RunState, StateFolder
from .shared_arrays import SharedArrays

Dataset = Any  # a KnowledgeGraph, whatever `load_graph` takes, or a function that gives either

logger = logging.getLogger(__name__)


def train(
    graph: Dataset,
    arguments: TrainingArguments,
    started: float | None = None,
    *,
    on_validation: OnValidation | None = None,
) -> dict[str, Any]:
    """Trains a model into `arguments.output_dir`, and returns the run's record.

    `graph` may be a source for `load_graph`, or a function that reads it. Then only the first rank reads it,
    and lets go of it again.
    `started` is the `time.time()` from which `max_minutes` counts, by default now.
    `on_validation` is called on the first rank with each entry of the record's `history`. What it raises ends
    the run on every rank.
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
        record = _Run(graph, arguments, accelerator, ranks, budget, reporter, on_validation).run()
    if repository:
        ranks.on_first(lambda: push(directory, repository))
    return record


def _loaded(graph: Dataset) -> KnowledgeGraph:
    source = graph() if callable(graph) else graph
    return source if isinstance(source, KnowledgeGraph) else load_graph(source)


@dataclass(frozen=True)
class _Run:
    graph: Dataset
    arguments: TrainingArguments
    accelerator: Accelerator
    ranks: Ranks
    budget: Budget
    reporter: Reporter
    on_validation: OnValidation | None

    @property
    def directory(self) -> Path:
        return Path(self.arguments.output_dir)

    def run(self) -> dict[str, Any]:
        folder = StateFolder(self.directory)
        with ExitStack() as stack:
            self.ranks.on_first(lambda: stack.enter_context(folder.claimed()))
            with naming_what_to_lower("setting up or saving", OUTSIDE_A_STEP):
                record = self._train_and_save(folder, SharedArrays(folder.path, self.ranks))
            self.accelerator.free_memory()  # first, since Windows cannot delete arrays that are mapped
            self.ranks.on_first(folder.remove)
        result = ""
        if metrics := record["validation"]:
            result = (
                f" Validation MRR {metrics['mrr']:.4f}{', among sampled candidates' * metrics['sampled']}."
            )
        steps, duration = record["steps"], clock_time(self.budget.elapsed())
        self.reporter.say(f"Saved {self.directory} after {steps:,} steps in {duration}.{result}")
        return record

    def _train_and_save(self, folder: StateFolder, arrays: SharedArrays) -> dict[str, Any]:
        accelerator, budget, reporter, ranks = self.accelerator, self.budget, self.reporter, self.ranks
        state = ranks.on_first(lambda: self._open(folder, arrays))
        release_free_memory()
        budget.started, budget.seconds = budget.started - state.seconds, state.plan.seconds
        with repeatable(state.plan.choices.max_steps is not None):
            setup = fit_to_budget(state, *arrays.open_data(), arrays, accelerator, budget, reporter)
            model, state.plan = setup.model, setup.plan
            if not state.step:
                ranks.on_first(lambda: folder.write(state, {}))  # from here on, --resume means this run
            loop = Loop(
                accelerator,
                model,
                setup.stages,
                state,
                folder,
                arrays,
                budget,
                reporter,
                setup.validator,
                self.arguments.workers,
                self.on_validation,
            )
            with reporter.tracking(asdict(state.plan.recipe)):
                self._announce(state, model, trains=bool(setup.stages))
                if not state.plan.choices.has_limit:
                    reporter.say(
                        f"This should take {rough_time(expected_seconds(state, setup, budget))}. "
                        "--max_minutes sets another length."
                    )
                loop.run(self.arguments.save_steps)
                kept_step = state.kept_step
                if state.step and not kept_step:
                    reporter.say(
                        "No step validated better than the start, so the model is saved as it began."
                    )
                if state.plan.choices.refit:
                    refit(loop)
                record = self._record(state, kept_step)
                state.plan.mark(model.config)
                ranks.on_first(lambda: save_model(model, record, self.directory))
        return record

    def _open(self, folder: StateFolder, arrays: SharedArrays) -> RunState:
        """Reads the graph, and leaves what the ranks need of it in `arrays`."""
        arguments = self.arguments
        check_output(arguments)
        saved = folder.read_state() if arguments.resume and folder.exists() else None
        graph = _loaded(self.graph)
        plan, model_graph, validation = make_plan(
            arguments, graph, self.accelerator.device.type == "cuda", saved
        )
        models = plan.choices.init_from, plan.recipe.text_encoder
        check_inputs(self.directory, [*models, arguments.recipe, *(count.path for count in graph.rows)])
        for warning in graph.warnings():
            logger.warning(warning)
        if not saved:
            arrays.clear()
        arrays.write_data(model_graph, validation)
        return replace(saved, plan=plan) if saved else RunState(plan)

    def _announce(self, state: RunState, model: LinkPredictor, trains: bool) -> None:
        plan = state.plan
        doing = "Resuming" if state.step else "Training" if trains else "Building"
        origin = plan.choices.init_from or (model.config.base_encoder if model.reads_text else None)
        self.reporter.say(
            f"{doing} {plan.recipe.title} "
            f"{f'from {origin}' if origin else 'with no text'} on {plan.dataset['name']} "
            f"({len(model.graph.edges) // 2:,} triples, {plan.dataset['entities']:,} entities), "
            f"{describe_hardware(self.accelerator)}."
        )

    def _record(self, state: RunState, kept_step: int) -> dict[str, Any]:
        """What was run and how it went, with no local path."""
        return state.plan.public_record() | {
            "hardware": describe_hardware(self.accelerator),
            "ranks": self.ranks.count,
            "steps": state.step,
            "queries": state.queries,
            "seconds": self.budget.elapsed(),
            "seconds_spent": state.seconds_spent,
            "validation": next((entry for entry in state.history if entry["step"] == kept_step), None),
            "history": state.history,
        }
