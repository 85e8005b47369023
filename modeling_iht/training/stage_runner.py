"""The steps of one stage: batches, gradients and updates, on every rank."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from accelerate import Accelerator

from ..batches.loader import Loader
from ..kernels.fast import FAST
from ..models.batch import to_device
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .gathering import encode_together
from .hardware import device_memory, divide_cores, seed_device
from .memory import ActivationBudget
from .run_state import Tensors, under_prefix, with_prefix
from .updates import DenseUpdates, RowUpdates, Updates


class StageRunner:
    """Takes the steps of one stage, and holds all that changes with them besides the weights.

    Use it in a `with` block, which ends its workers. It begins at the run's step `number`, from the `saved`
    tensors of an earlier runner if there was one.
    """

    def __init__(
        self,
        accelerator: Accelerator,
        model: LinkPredictor,
        stage: Stage,
        recipe: Recipe,
        workers: int | None = None,
        seed: int = 0,
        number: int = 0,
        saved: Tensors | None = None,
    ) -> None:
        self.accelerator, self.model, self.stage, self.recipe = accelerator, model, stage, recipe
        self.ranks, self.seed, self.number = Ranks.current(), seed, number
        gathers = stage.feed.is_shared and self.ranks.count > 1
        self.kernels = replace(FAST, encode=partial(encode_together, self.ranks)) if gathers else FAST
        self.last_batch: dict[str, Any] = {}
        sampler = {key: value.numpy() for key, value in under_prefix("sampler", saved or {}).items()}
        self.all_threads = torch.get_num_threads()
        workers, self.threads = divide_cores(accelerator.device, stage, workers)
        self.loader = Loader(stage.feed, seed, number, self.ranks, accelerator.device, workers, sampler)
        model.train().requires_grad_(False)
        for weight in stage.weights:
            weight.requires_grad_(True)
        accelerator.free_memory()
        self.updates: Updates = (
            RowUpdates(accelerator, model, stage)
            if stage.make_row_optimizer
            else DenseUpdates(accelerator, model, stage, recipe, self.kernels)
        )
        if saved:
            self.updates.load_moments(_moments(saved))
        capacity = device_memory(accelerator.device)
        self.activations = ActivationBudget(model, stage, capacity) if capacity else None

    def __enter__(self) -> "StageRunner":
        return self

    def __exit__(self, *_: object) -> None:
        self.loader.close()
        self.pause()

    def pause(self) -> None:
        """Gives torch all its threads back, until the next step."""
        _set_threads(self.all_threads)

    def step(self, progress: float) -> tuple[torch.Tensor, int]:
        """One update, with no wait for the device. Returns this rank's loss, and how many queries it had."""
        _set_threads(self.threads)
        device, batches, losses, queries = self.accelerator.device, self.stage.feed.accumulation, [], 0
        for index in range(batches):
            loaded = self.loader.take()
            batch = to_device(loaded.batch, device)
            if self.activations:
                self.activations.fit(batch)
            place = index * self.ranks.count + self.ranks.index
            seed_device(device, [self.seed, self.number, place])  # for dropout
            losses.append(
                self.updates.add_gradient(batch, loaded.weight / batches, is_last=index == batches - 1)
            )
            queries += loaded.queries
        self.updates.apply(self.recipe.rate_factor(progress))
        self.last_batch, self.number = batch, self.number + 1
        return torch.stack(losses).sum(), queries

    def loss_after_update(self) -> float:
        """The last batch's loss with the weights as they now are."""
        with torch.no_grad(), self.accelerator.autocast():
            return float(self.model(**self.last_batch, kernels=self.kernels).loss)

    def tensors(self) -> Tensors:
        sampler = {name: torch.from_numpy(array) for name, array in self.loader.state_dict().items()}
        tensors = with_prefix("sampler", sampler)
        for index, moments in self.updates.moments().items():
            tensors |= with_prefix(f"optimizer.{index}", moments)
        return tensors


def _set_threads(count: int) -> None:
    if torch.get_num_threads() != count:  # setting it drops the compiled bf16 products
        torch.set_num_threads(count)


def _moments(tensors: Tensors) -> dict[int, Tensors]:
    moments: dict[int, Tensors] = {}
    for key, tensor in under_prefix("optimizer", tensors).items():
        index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = tensor.clone()
    return moments
