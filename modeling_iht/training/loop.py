"""The one training loop, for every model, recipe and device."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from ..evaluation.validation import Validator
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .budget import ESTIMATE_MARGIN, VALIDATIONS_PER_STAGE, Budget, StageClock
from .hardware import fast_encoding
from .heap import keep_free_memory, release_free_memory
from .interrupts import deferred_interrupts
from .losses import Losses, require_finite
from .memory import OUTSIDE_A_STEP, advice_for, naming_what_to_lower
from .reporter import Reporter
from .run_state import RunState, StateFolder, load_model_tensors, model_tensors
from .shared_arrays import SharedArrays, table_name
from .stage_runner import StageRunner

# A state is saved as often as keeps saving under 1/50 of the time, but not more than every few seconds.
WORK_PER_SAVE, MIN_SECONDS_BETWEEN_SAVES = 50, 5.0
SECONDS_BETWEEN_RELEASES = 20
PROGRESS_TO_KNOW_A_PACE = 0.02  # the first steps compile loops and fill caches

OnValidation = Callable[[dict[str, Any]], Any]


@dataclass
class Loop:
    """Runs the stages from where `state` stands, and leaves the model with the weights to keep."""

    accelerator: Accelerator
    model: LinkPredictor
    stages: list[Stage]
    state: RunState
    folder: StateFolder
    arrays: SharedArrays
    budget: Budget
    reporter: Reporter
    validator: Validator | None
    workers: int | None
    on_validation: OnValidation | None
    ranks: Ranks = field(default_factory=Ranks.current)
    next_save: float = 0.0
    next_release: float = 0.0

    @property
    def recipe(self) -> Recipe:
        return self.state.plan.recipe

    def run(self, save_steps: int | None = None) -> None:
        keep_free_memory()
        self.next_save = time.time() + MIN_SECONDS_BETWEEN_SAVES
        if self.state.step:
            load_model_tensors(self.model, self.folder.read_tensors())
        elif self.model.reads_text and (not self.stages or self.stages[0].reads_encodings):
            self._encode_graph()
            self.model.initialize_tables()
        # The start is the one to beat, so that a run never ends worse than it began.
        if self.validator and self.state.plan.validates_start and not self.state.step:
            self._encode_graph()
            self._validate(None)
        self.run_stages(save_steps)

    def run_stages(self, save_steps: int | None = None) -> None:
        """From the weights as they are."""
        state = self.state
        while state.stage < len(self.stages):
            stage = self.stages[state.stage]
            if state.progress < 1:
                self._take_steps(stage, save_steps)
            if state.validated_step < state.step:
                self._validate(stage)
            # The next stage goes on from this one's best weights, not from ones that have overfitted.
            if state.best_step is not None and state.best_step > state.step - state.stage_step:
                self._restore(state.best_step)
            state.begin_next_stage()
            if state.stage < len(self.stages):
                self._save()
        self._restore(state.kept_step)
        self._encode_graph()
        self.model.requires_grad_(True).eval()

    def _take_steps(self, stage: Stage, save_steps: int | None) -> None:
        state, choices = self.state, self.state.plan.choices
        if not state.stage_step:
            if stage.blends and state.best_step is not None:
                self._restore(state.best_step)
            stage.begin()
        if stage.reads_encodings:
            self._encode_graph()
        if state.stage_length not in (0, stage.steps) and choices.max_steps is None:
            state.steps_credit = state.progress * stage.steps - state.stage_step
        state.stage_length = stage.steps
        with (
            naming_what_to_lower(f"training the {stage.name} stage", advice_for(stage)),
            self._runner(stage) as runner,
            deferred_interrupts() as interrupted,
        ):
            seconds = self.budget.stage_seconds(self.stages[state.stage :], state.progress)
            clock = StageClock(time.time(), seconds, state.progress, steps_lead=choices.max_steps is not None)
            losses = Losses(self.ranks)
            while state.progress < 1:
                self._step(runner, clock, losses)
                if time.time() > self.next_release:
                    release_free_memory()
                    self.next_release = time.time() + SECONDS_BETWEEN_RELEASES
                wishes = self.ranks.numbers(
                    interrupted.is_set(), time.time() > self.next_save, losses.is_due()
                )
                stop, save_due, read_due = wishes.max(axis=0)
                # At its end a stage is saved before the graph is encoded, since that can take long.
                saves = (
                    stop or save_due or state.progress >= 1 or (save_steps and state.step % save_steps == 0)
                )
                validates = self._validation_due(stage)
                if read_due or saves or validates:
                    self._report(stage, clock, losses)
                if validates:
                    runner.pause()
                    self._validate(stage)
                    self._end_if_no_longer_gaining(stage)
                if saves or state.progress >= 1:
                    self._save(runner)
                if stop:
                    self.reporter.say(f"Stopped and saved at step {state.step}. Continue with --resume.")
                    raise KeyboardInterrupt
        if self.ranks.numbers(interrupted.is_set()).any():
            raise KeyboardInterrupt

    def _runner(self, stage: Stage) -> StageRunner:
        state, scaler = self.state, self.accelerator.scaler
        saved = self.folder.read_tensors() if state.stage_step else None
        if scaler and state.scaler:
            scaler.load_state_dict(state.scaler)
        seed = state.plan.choices.seed
        return StageRunner(
            self.accelerator, self.model, stage, self.recipe, self.workers, seed, state.step, saved
        )

    def _step(self, runner: StageRunner, clock: StageClock, losses: Losses) -> None:
        """Takes one step, and moves the stage on by its steps or by the clock, whichever is further."""
        state, steps, started = self.state, runner.stage.steps, time.time()
        midway = max(state.progress, (state.stage_step + state.steps_credit + 0.5) / steps)
        loss, queries = runner.step(midway)
        seconds = max(time.time() - started, 1e-9)
        # The stage ends now if one more step like this one would not fit.
        by_clock = clock.progress(seconds / 2) if clock.progress(seconds) < 1 else 1.0
        counts, clocks = self.ranks.numbers(queries, by_clock).T
        state.step += 1
        state.stage_step += 1
        state.queries += int(counts.sum())
        state.spend(runner.stage.name, seconds)
        state.progress = max((state.stage_step + state.steps_credit) / steps, float(clocks.max()))
        losses.add(state.step, loss, int(counts.sum()), seconds)

    def _report(self, stage: Stage, clock: StageClock, losses: Losses) -> None:
        state, started = self.state, time.time()
        for step, loss in losses.read().items():
            self.reporter.track({"train/loss": loss, "train/stage": state.stage}, step)
        state.spend(stage.name, time.time() - started)  # the device was still at those steps
        details = f"step {state.step}, loss {losses.smooth:.2f}, {losses.queries_per_second:,.0f} queries/s"
        self.reporter.progress(self._label(), state.progress, self._seconds_left(clock), details)

    def _label(self) -> str:
        return f"[{self.state.stage + 1}/{len(self.stages)}] {self.stages[self.state.stage].name}"

    def _seconds_left(self, clock: StageClock) -> float:
        """For the whole run. This stage is judged by its pace once known, and the rest as at the start."""
        (stage, *later), progress = self.stages[self.state.stage :], self.state.progress
        if progress - clock.done < PROGRESS_TO_KNOW_A_PACE:
            of_stage = self.budget.expected_seconds(stage) * (1 - progress)
        else:
            pace = (time.time() - clock.started) / (progress - clock.done)
            of_stage = pace * (1 - progress) + self.budget.closing_seconds([stage])
        return min(self.budget.left(), of_stage + sum(map(self.budget.expected_seconds, later)))

    def _validation_due(self, stage: Stage) -> bool:
        state, gap = self.state, 1 / VALIDATIONS_PER_STAGE
        is_time = state.validated_progress + gap <= state.progress < 1 - gap / 2
        is_cheap = state.step - state.validated_step >= stage.steps_per_validation
        return self.validator is not None and is_time and is_cheap

    def _end_if_no_longer_gaining(self, stage: Stage) -> None:
        """A limit is the user's word on how long to train, and rates that fall with it may yet gain."""
        state = self.state
        may_end = stage.patience and self.recipe.keep == "best" and not state.plan.choices.has_limit
        if may_end and state.validations_without_gain() >= stage.patience:
            self.reporter.say(f"{self._label()} no longer gains, so it ends here.")
            state.progress = 1.0

    def _encode_graph(self) -> None:
        if self.model.reads_text and self.model.current_encodings() is None:
            self.model.set_encodings(self._encode(None))

    def _encode(self, rows: np.ndarray | None) -> torch.Tensor:
        started, total = time.time(), len(self.model.graph.entities if rows is None else rows)
        self.arrays.keep_tables(table_name(self.model, rows), self.state.best_table, self.state.start_table)
        with fast_encoding(self.accelerator, self.model, self.recipe):
            encodings = self.arrays.encode(self.model, rows, self.reporter.counter("encoding", total))
        self.state.spend("encoding", time.time() - started)
        return encodings

    def _validate(self, stage: Stage | None) -> None:
        """After some steps of `stage`, or with None before any."""
        state = self.state
        if self.validator is None or self.validator.rows is None or (stage and stage.reads_counts):
            self._encode_graph()
        if stage:
            stage.settle()
        if self.validator is None:
            return
        started = time.time()
        with naming_what_to_lower("validating", OUTSIDE_A_STEP):
            metrics = self.validator(self._encode)
        mrr = metrics["mrr"]
        seconds = ESTIMATE_MARGIN * (time.time() - started)
        uses_counts = stage.reads_counts if stage else self.recipe.counts_graph
        if uses_counts:
            self.budget.counting_seconds = seconds
        else:
            self.budget.ranking_seconds = seconds
        state.validated_step, state.validated_progress = state.step, state.progress
        entry = {
            "stage": stage.name if stage else "start",
            "step": state.step,
            "seconds": self.budget.elapsed(),
        }
        state.history.append(entry | metrics)
        self.reporter.track(
            {f"validation/{name}": float(value) for name, value in metrics.items()}, state.step
        )
        hits, when = metrics["hits_at_10"], self._label() if stage else "At the start"
        among = f" among {metrics['candidates']:,} sampled candidates" if metrics["sampled"] else ""
        alone = ", without the counts" if self.recipe.counts_graph and not uses_counts else ""
        self.reporter.say(
            f"{when}, step {state.step}: validation MRR {mrr:.4f}, Hits@10 {hits:.4f}{among}{alone}"
        )
        if self.recipe.keep == "best" and mrr >= state.best_mrr:
            self._remember(mrr)
        if on_validation := self.on_validation:
            self.ranks.on_first(lambda: _ignoring_result(on_validation, entry | metrics))

    def _remember(self, mrr: float) -> None:
        """Keeps the present weights and their table, as the start or as the best that has been trained."""
        state, table = self.state, table_name(self.model) if self.model.reads_text else None
        if state.step:
            state.best_mrr, state.best_step, state.best_table = mrr, state.step, table
        else:
            state.start_mrr, state.start_table = mrr, table
        self.ranks.on_first(lambda: self.folder.write_best(state.step, model_tensors(self.model)))

    def _restore(self, step: int) -> None:
        if step < self.state.step:
            load_model_tensors(self.model, self.folder.read_best(step))

    def _save(self, runner: StageRunner | None = None) -> None:
        started = time.time()
        if runner:  # the last update may have ruined the weights, which must then replace no good ones
            require_finite(self.ranks.numbers(runner.loss_after_update()).sum(), self.state.step)
        self.state.seconds = self.budget.elapsed()
        self.state.scaler = self.accelerator.scaler.state_dict() if self.accelerator.scaler else {}
        self.ranks.on_first(
            lambda: self.folder.write(
                self.state, model_tensors(self.model) | (runner.tensors() if runner else {})
            )
        )
        self.next_save = time.time() + max(MIN_SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (time.time() - started))


def _ignoring_result(callback: OnValidation, entry: dict[str, Any]) -> None:
    """What the first rank returns is sent to all, and this might be anything."""
    callback(entry)
