"""The processes of one job: how they divide work, and agree."""

import gc
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import distributed

# Ranks wait while the first reads a big graph or saves it. NCCL would give up after ten minutes.
PATIENCE = timedelta(hours=24)


@dataclass(frozen=True)
class Ranks:
    """This process is number `index` of `count`. All must make each call that exchanges anything.

    They talk over gloo, which stalls no GPU, and fails at once when another rank has died.
    """

    index: int = 0
    count: int = 1
    group: Any = None

    @staticmethod
    def current() -> "Ranks":
        """Those that accelerate has joined."""
        return _joined(distributed.group.WORLD) if distributed.is_initialized() else ALONE

    def share(self, total: int) -> slice:
        """This rank's part of `total` things. Each thing is in exactly one part."""
        return slice(total * self.index // self.count, total * (self.index + 1) // self.count)

    def gather[Result](self, value: Result) -> list[Result]:
        """Every rank's value, in their order."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, self.group)
        return values

    def numbers(self, *values: float) -> np.ndarray:
        """[ranks, values], so that every rank takes a decision on the same numbers."""
        if self.count == 1:
            return np.array([values], dtype=np.float64)
        rows = torch.empty(self.count, len(values), dtype=torch.float64)
        distributed.all_gather(list(rows), torch.tensor(values, dtype=torch.float64), self.group)
        return rows.numpy()

    def wait(self) -> None:
        self.numbers(0)

    def on_first[Result](self, action: Callable[[], Result]) -> Result:
        """Once all are here, the first rank acts. All get its result, or the exception that it met."""
        if self.count == 1:
            return action()
        self.wait()
        try:
            result = action() if self.index == 0 else None
        except Exception as error:
            self.gather(_portable(error))
            raise
        outcome: Any = self.gather(result)[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


ALONE = Ranks()


def _portable(error: Exception) -> Exception:
    """One that the other ranks can unpickle."""
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"The first rank failed: {error!r}")


def leave_ranks() -> None:
    """Ends gloo's threads now. One that still frees a tensor while Python exits would abort the process.

    Under NCCL this waits for every rank, so a rank that has failed alone must not call it.
    """
    if distributed.is_initialized():
        _joined.cache_clear()
        distributed.destroy_process_group()
        gc.collect()  # A group lives until the last model or plan that holds it is gone.


@lru_cache(maxsize=1)
def _joined(_world: Any) -> Ranks:
    group = distributed.new_group(backend="gloo", timeout=PATIENCE)
    return Ranks(distributed.get_rank(), distributed.get_world_size(), group)
