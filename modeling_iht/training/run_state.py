"""What an unfinished run keeps on disk, so that `--resume` goes on exactly where it stopped.

It is safetensors and JSON only. Each file appears whole or not at all, and the state names the snapshot
of the best weights that belongs to it, so a kill at any moment leaves a pair that agrees.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from datasets_scripts import GraphError

from ..models.checkpoint import read_tensors
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.overwriting import only_writer
from ..models.saving import move_into_place, scratch
from .plan import RunPlan

STATE_FOLDER = ".resume"
STATE_FILE = "state.safetensors"
Tensors = dict[str, torch.Tensor]


@dataclass
class RunState:
    """`progress` is the current stage's, from 0 to 1.

    `steps_credit` is added to `stage_step` where a resume has changed the stage's `stage_length`, as another
    number of ranks or another batch size does.

    The `best_` fields are for trained weights alone, since stages go on from those. The weights that the run
    began with have the `start_` fields, if it may fall back to them.
    """

    plan: RunPlan
    stage: int = 0
    stage_step: int = 0
    steps_credit: float = 0.0
    stage_length: int = 0
    progress: float = 0.0
    step: int = 0
    queries: int = 0
    seconds: float = 0.0
    validated_step: int = 0
    validated_progress: float = 0.0
    best_mrr: float = -1.0
    best_step: int | None = None
    best_table: str | None = None
    start_mrr: float | None = None
    start_table: str | None = None
    seconds_spent: dict[str, float] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)

    @property
    def kept_step(self) -> int:
        """The step whose weights the run would save if it ended now."""
        if self.start_mrr is not None and self.start_mrr > self.best_mrr:
            return 0
        return self.step if self.best_step is None else self.best_step

    def validations_without_gain(self) -> int:
        """How many of this stage's have come after its best one."""
        mrrs = [entry["mrr"] for entry in self.history if entry["step"] > self.step - self.stage_step]
        return len(mrrs) - 1 - mrrs.index(max(mrrs)) if mrrs else 0

    def spend(self, on: str, seconds: float) -> None:
        self.seconds_spent[on] = self.seconds_spent.get(on, 0.0) + seconds

    def begin_next_stage(self) -> None:
        self.stage, self.stage_length = self.stage + 1, 0
        self.stage_step, self.steps_credit, self.progress, self.validated_progress = 0, 0.0, 0.0, 0.0


def model_tensors(model: LinkPredictor) -> Tensors:
    return with_prefix("model", model.state_dict())


def load_model_tensors(model: LinkPredictor, tensors: Tensors) -> None:
    model.load_state_dict(under_prefix("model", tensors))


def with_prefix(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under_prefix(prefix: str, tensors: Tensors) -> Tensors:
    start = f"{prefix}."
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


class StateFolder:
    def __init__(self, output_dir: Path) -> None:
        self.path = output_dir / STATE_FOLDER

    def exists(self) -> bool:
        return (self.path / STATE_FILE).is_file()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other writers out. A run that fails with nothing to resume leaves nothing."""
        with only_writer(self.path.parent, seconds=0):
            had_a_run = self.exists()
            try:
                yield
            except (IHTError, GraphError):
                if not had_a_run and not (self.exists() and self.read_state().step):
                    self.remove()
                raise

    def read_state(self) -> RunState:
        try:
            # With "pt" the file is opened twice, and a live run may replace it in between.
            with safe_open(self.path / STATE_FILE, framework="numpy") as file:
                saved = json.loads(file.metadata()["state"])
            return RunState(**saved | {"plan": RunPlan.from_dict(saved["plan"])})
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise IHTError(
                f"{self.path / STATE_FILE} is cut off, damaged or from another release ({error}). "
                "Start anew with --overwrite."
            ) from error

    def read_tensors(self) -> Tensors:
        """Read and not mapped, or Windows could not replace the file."""
        return read_tensors(self.path / STATE_FILE, backend="pread")[0]

    def write(self, state: RunState, tensors: Tensors) -> None:
        self._write(STATE_FILE, tensors, {"state": json.dumps(asdict(state))})
        for path in self.path.glob("best-*"):
            if path.name not in (_best_file(0), _best_file(state.best_step)):
                path.unlink()

    def read_best(self, step: int) -> Tensors:
        return read_tensors(self.path / _best_file(step))[0]

    def write_best(self, step: int, tensors: Tensors) -> None:
        self._write(_best_file(step), tensors, {})

    def remove(self) -> None:
        (self.path / STATE_FILE).unlink(missing_ok=True)  # first, so that no state outlives its snapshot
        shutil.rmtree(self.path, ignore_errors=True)

    def _write(self, name: str, tensors: Tensors, metadata: dict[str, str]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with scratch(self.path) as spare:
            save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, spare / name, metadata)
            move_into_place(spare / name, self.path / name)


def _best_file(step: int | None) -> str:
    return f"best-{step}.safetensors"
