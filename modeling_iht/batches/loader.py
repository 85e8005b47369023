"""Making a stage's batches ahead of the device, with the same result as making each when it is needed."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch

from ..kernels.fast import WALKING_THREADS
from ..models.batch import map_arrays
from ..ranks import Ranks
from .collator import Collator
from .samplers import Sampler


@dataclass(frozen=True)
class Feed:
    """Where a stage's batches come from.

    Attributes:
        make_collator: called when the stage begins.
        accumulation: batches per step on each rank.
        is_shared: all ranks work on one draw, each on its part of the queries. Else each has its own.
    """

    make_sampler: Callable[[], Sampler]
    make_collator: Callable[[], Collator]
    accumulation: int = 1
    is_shared: bool = False


class Loaded(NamedTuple):
    """A batch, this rank's queries in it, and the weight of its loss that makes all queries count alike."""

    batch: dict[str, Any]
    queries: int
    weight: float
    draws: list[Any]


class Loader:
    """One thread draws, since each draw depends on the last, and `workers` threads collate.

    They are threads because the work is in compiled loops and NumPy, which let others run. Unlike processes
    they need no copy of the graph and no shared memory, of which a container has little.
    """

    def __init__(
        self,
        feed: Feed,
        seed: int,
        step: int,
        ranks: Ranks,
        device: torch.device,
        workers: int,
        saved: dict | None,
    ) -> None:
        self.feed, self.seed, self.ranks, self.device, self.workers = feed, seed, ranks, device, workers
        self.collate = feed.make_collator()
        # The first runs ahead. The second follows the batches that are taken, so we save its state.
        self.leader, self.follower = feed.make_sampler(), feed.make_sampler()
        if saved:
            self.leader.load_state_dict(saved)
            self.follower.load_state_dict(saved)
        self.numbers = count(step * feed.accumulation)
        self.pending: deque[Future[Loaded]] = deque()
        self.drawing = ThreadPoolExecutor(1, "iht-draw")
        self.collating = ThreadPoolExecutor(max(1, workers), "iht-collate", self._begin_work)

    def take(self) -> Loaded:
        if self.workers:
            while len(self.pending) <= self.workers + 1:
                drawn = self.drawing.submit(self._draw)
                self.pending.append(self.collating.submit(self._load, drawn.result, next(self.numbers)))
            loaded = self.pending.popleft().result()
        else:
            loaded = self._load(self._draw, next(self.numbers))
        for draw in loaded.draws:
            self.follower.skip(draw)
        return loaded

    def state_dict(self) -> dict[str, np.ndarray]:
        return self.follower.state_dict()

    def close(self) -> None:
        self.drawing.shutdown(cancel_futures=True)
        self.collating.shutdown(cancel_futures=True)
        self.pending.clear()

    def _begin_work(self) -> None:
        WALKING_THREADS.set(1)
        if self.device.type == "cuda":  # or pinning memory would open the first GPU in every rank
            torch.cuda.set_device(self.device.index or 0)

    def _draw(self) -> list[Any]:
        return [self.leader.draw() for _ in range(1 if self.feed.is_shared else self.ranks.count)]

    def _load(self, draw: Callable[[], list[Any]], number: int) -> Loaded:
        """Each batch has a seed of its own, which leaves no generator's state to save."""
        draws, ranks = draw(), self.ranks
        if self.feed.is_shared:
            examples, place = draws[0], number
            queries = len(range(len(examples))[ranks.share(len(examples))])
            weight = queries * ranks.count / len(examples)
        else:
            examples, place = draws[ranks.index], number * ranks.count + ranks.index
            queries, weight = len(examples), 1.0
        batch = self.collate(examples, np.random.default_rng([self.seed, place]))
        if self.device.type == "cuda":
            batch = map_arrays(torch.Tensor.pin_memory, batch)
        return Loaded(batch, queries, weight, draws)
