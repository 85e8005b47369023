"""The one training loop, for every model, recipe and device."""

import math
import time
from dataclasses import dataclass, field

import numpy as np
import torch
from accelerate import Accelerator

from ..evaluation.validation import Validator
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .budget import ESTIMATE_MARGIN, Budget, StageClock
from .hardware import fast_encoding
from .heap import keep_free_memory, release_free_memory
from .interrupts import deferred_interrupts
from .reporter import Reporter
from .run_state import RunState, StateFolder, load_model_tensors, model_tensors
from .shared_arrays import SharedArrays, table_name
from .stage_runner import StageRunner

VALIDATIONS_PER_STAGE = 6
# A state is saved as often as keeps saving under 1/50 of the time, but not more than every few seconds.
WORK_PER_SAVE, MIN_SECONDS_BETWEEN_SAVES = 50, 5.0
SECONDS_BETWEEN_RELEASES = 20


@dataclass
class Loop:
    """Runs the stages from where `state` stands, and leaves the model with the weights to keep."""

    accelerator: Accelerator
    model: LinkPredictor
    stages: list[Stage]
    recipe: Recipe
    state: RunState
    folder: StateFolder
    arrays: SharedArrays
    budget: Budget
    reporter: Reporter
    validator: Validator | None
    ranks: Ranks = field(default_factory=Ranks.current)
    next_save: float = 0.0
    next_release: float = 0.0
    smooth_loss: float = math.nan

    def run(self, save_steps: int | None = None) -> None:
        keep_free_memory()
        self.next_save = time.time() + MIN_SECONDS_BETWEEN_SAVES
        if self.state.step:
            load_model_tensors(self.model, self.folder.read_tensors())
        elif self.model.reads_text and (not self.stages or self.stages[0].reads_encodings):
            self._encode_graph()
            self.model.initialize_tables()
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
            self._restore_best(after_step=state.step - state.stage_step)
            state.begin_next_stage()
            if state.stage < len(self.stages):
                self._save()
        self._restore_best(after_step=0)
        self._encode_graph()
        self.model.requires_grad_(True).eval()

    def _take_steps(self, stage: Stage, save_steps: int | None) -> None:
        state, budget = self.state, self.budget
        if stage.reads_encodings:
            self._encode_graph()
        runner = StageRunner(self.accelerator, self.model, stage, self.recipe)
        if state.stage_step:
            runner.load(self.folder.read_tensors())
            if self.accelerator.scaler and state.scaler:
                self.accelerator.scaler.load_state_dict(state.scaler)
        if state.ranks != self.ranks.count and state.options["max_steps"] is None:
            state.steps_credit = state.progress * stage.steps - state.stage_step
        state.ranks = self.ranks.count
        seconds = budget.stage_seconds(self.stages[state.stage :], state.progress)
        steps_lead = state.options["max_steps"] is not None
        clock = StageClock(time.time(), seconds, state.progress, steps_lead)
        self.smooth_loss = math.nan
        with deferred_interrupts() as interrupted:
            while state.progress < 1:
                self._step(runner, clock)
                if time.time() > self.next_release:
                    release_free_memory()
                    self.next_release = time.time() + SECONDS_BETWEEN_RELEASES
                wishes = self.ranks.numbers(interrupted.is_set(), time.time() > self.next_save)
                stop, save_due = wishes.max(axis=0)
                if self._validation_due(stage):
                    self._validate(stage)
                # At its end a stage is saved before the graph is encoded, since that can take long.
                if stop or save_due or state.progress >= 1 or (save_steps and state.step % save_steps == 0):
                    self._save(runner)
                if stop:
                    self.reporter.say(f"Stopped and saved at step {state.step}. Continue with --resume.")
                    raise KeyboardInterrupt
        if self.ranks.numbers(interrupted.is_set()).any():
            raise KeyboardInterrupt

    def _step(self, runner: StageRunner, clock: StageClock) -> None:
        """Takes one step, and moves the stage on by its steps or by the clock, whichever is further."""
        state, steps, started = self.state, runner.stage.steps, time.time()
        midway = max(state.progress, (state.stage_step + state.steps_credit + 0.5) / steps)
        loss, queries = runner.step([state.options["seed"], state.step], midway)
        seconds = max(time.time() - started, 1e-9)
        # The stage ends now if one more step like this one would not fit.
        by_clock = clock.progress(seconds / 2) if clock.progress(seconds) < 1 else 1.0
        losses, counts, clocks = self.ranks.numbers(loss, queries, by_clock).T
        loss, queries = float(losses.mean()), int(counts.sum())
        _require_finite(loss, state.step + 1)
        state.step += 1
        state.stage_step += 1
        state.queries += queries
        state.spend(runner.stage.name, seconds)
        state.progress = max((state.stage_step + state.steps_credit) / steps, float(clocks.max()))

        self.smooth_loss = loss if math.isnan(self.smooth_loss) else 0.9 * self.smooth_loss + 0.1 * loss
        details = f"step {state.step}, loss {self.smooth_loss:.2f}, {queries / seconds:,.0f} queries/s"
        self.reporter.progress(self._label(), state.progress, self._seconds_left(clock), details)
        self.reporter.track({"train/loss": loss, "train/stage": state.stage}, state.step)

    def _label(self) -> str:
        return f"[{self.state.stage + 1}/{len(self.stages)}] {self.stages[self.state.stage].name}"

    def _seconds_left(self, clock: StageClock) -> float:
        """For the whole run. Later stages are judged by this one's pace and their share of the time."""
        stages, progress = self.stages[self.state.stage :], self.state.progress
        pace = (time.time() - clock.started) / max(progress - clock.done, 1e-9)
        later = sum(stage.time_share for stage in stages[1:]) / stages[0].time_share
        return min(self.budget.left(), pace * (1 - progress + later) + self.budget.closing_seconds(stages))

    def _validation_due(self, stage: Stage) -> bool:
        state, gap = self.state, 1 / VALIDATIONS_PER_STAGE
        is_time = state.validated_progress + gap <= state.progress < 1 - gap / 2
        is_cheap = state.step - state.validated_step >= stage.steps_per_validation
        return self.validator is not None and is_time and is_cheap

    def _encode_graph(self) -> None:
        if self.model.reads_text and self.model.current_encodings() is None:
            self.model.set_encodings(self._encode(None))

    def _encode(self, rows: np.ndarray | None) -> torch.Tensor:
        started, total = time.time(), len(self.model.graph.entities if rows is None else rows)
        self.arrays.keep_tables(table_name(self.model, rows), self.state.best_table)
        with fast_encoding(self.accelerator, self.model, self.recipe):
            encodings = self.arrays.encode(self.model, rows, self.reporter.counter("encoding", total))
        self.state.spend("encoding", time.time() - started)
        return encodings

    def _validate(self, stage: Stage) -> None:
        state = self.state
        if self.validator is None or self.validator.rows is None:
            self._encode_graph()
        stage.settle()
        if self.validator is None:
            return
        started = time.time()
        metrics = self.validator(self._encode)
        mrr = metrics["mrr"]
        self.budget.ranking_seconds = ESTIMATE_MARGIN * (time.time() - started)
        state.validated_step, state.validated_progress = state.step, state.progress
        state.history.append(
            {"stage": stage.name, "step": state.step, "seconds": self.budget.elapsed(), **metrics}
        )
        self.reporter.track(
            {f"validation/{name}": float(value) for name, value in metrics.items()}, state.step
        )
        hits = metrics["hits_at_10"]
        among = f" among {metrics['candidates']:,} sampled candidates" if metrics["sampled"] else ""
        self.reporter.say(
            f"{self._label()}, step {state.step}: validation MRR {mrr:.4f}, Hits@10 {hits:.4f}{among}"
        )
        if self.recipe.keep == "best" and mrr >= state.best_mrr:
            state.best_mrr, state.best_step = mrr, state.step
            state.best_table = table_name(self.model) if self.model.reads_text else None
            self.ranks.on_first(lambda: self.folder.write_best(state.step, model_tensors(self.model)))

    def _restore_best(self, after_step: int) -> None:
        if (step := self.state.best_step) is not None and after_step < step < self.state.step:
            load_model_tensors(self.model, self.folder.read_best(step))

    def _save(self, runner: StageRunner | None = None) -> None:
        started = time.time()
        if runner:  # the last update may have ruined the weights, which must then replace no good ones
            _require_finite(self.ranks.numbers(runner.loss_after_update()).sum(), self.state.step)
        self.state.seconds = self.budget.elapsed()
        self.state.scaler = self.accelerator.scaler.state_dict() if self.accelerator.scaler else {}
        self.ranks.on_first(
            lambda: self.folder.write(
                self.state, model_tensors(self.model) | (runner.tensors() if runner else {})
            )
        )
        self.next_save = time.time() + max(MIN_SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (time.time() - started))


def _require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise IHTError(
            f"The loss turned NaN or infinite at step {step}. Nothing that was saved is lost. "
            "Lower the learning rates, or try --mixed_precision no."
        )
