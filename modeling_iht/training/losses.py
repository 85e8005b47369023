"""The training loss and speed. Reading a loss waits for the device, so several steps' are read at once."""

import math
import time

import numpy as np
import torch

from ..models.errors import IHTError
from ..ranks import Ranks

SECONDS_BETWEEN_READS = 1.0


class Losses:
    def __init__(self, ranks: Ranks) -> None:
        self.ranks, self.smooth = ranks, math.nan
        self.unread: dict[int, torch.Tensor] = {}
        self.next_read = self.queries = self.seconds = self.queries_per_second = 0.0

    def add(self, step: int, loss: torch.Tensor, queries: int, seconds: float) -> None:
        self.unread[step] = loss
        self.queries, self.seconds = self.queries + queries, self.seconds + seconds

    def is_due(self) -> bool:
        return time.time() > self.next_read

    def read(self) -> dict[int, float]:
        """By step, the mean over the ranks, all of which must call this together."""
        started = time.time()
        own = torch.stack(list(self.unread.values())).tolist()
        self.queries_per_second = self.queries / (self.seconds + time.time() - started)
        self.queries = self.seconds = 0.0
        found = dict(zip(self.unread, np.mean(self.ranks.numbers(*own), axis=0).tolist(), strict=True))
        self.unread, self.next_read = {}, time.time() + SECONDS_BETWEEN_READS
        for step, loss in found.items():
            require_finite(loss, step)
            self.smooth = loss if math.isnan(self.smooth) else 0.9 * self.smooth + 0.1 * loss
        return found


def require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise IHTError(
            f"The loss turned NaN or infinite at step {step}. Nothing that was saved is lost. "
            "Lower the learning rates, or try --mixed_precision no."
        )
