"""The steps of one stage: batches, gradients and updates, on every rank."""

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from ..kernels.fused import FusedKernels
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .gathering import GatheringKernels
from .hardware import seed_device
from .run_state import Tensors, under_prefix, with_prefix
from .updates import DenseUpdates, RowUpdates, Updates


class StageRunner:
    """Takes the steps of one stage, and holds all that changes with them besides the weights."""

    def __init__(self, accelerator: Accelerator, model: LinkPredictor, stage: Stage, recipe: Recipe) -> None:
        self.accelerator, self.stage, self.recipe = accelerator, stage, recipe
        self.model, self.ranks = model, Ranks.current()
        gathers = stage.shares_batches and self.ranks.count > 1
        self.kernels = GatheringKernels(self.ranks) if gathers else FusedKernels()
        self.last_batch: Tensors = {}
        self.sampler, self.collate = stage.make_sampler(), stage.make_collator()
        model.train().requires_grad_(False)
        for weight in stage.weights:
            weight.requires_grad_(True)
        accelerator.free_memory()
        self.updates: Updates = (
            RowUpdates(accelerator, model, stage)
            if stage.make_row_optimizer
            else DenseUpdates(accelerator, model, stage, recipe, self.kernels)
        )

    def step(self, seed: list[int], progress: float) -> tuple[float, int]:
        """One update. Returns this rank's loss and how many queries it trained on."""
        device, batches, ranks = self.accelerator.device, self.stage.accumulation, self.ranks
        total, queries = torch.zeros((), device=device), 0
        for index in range(batches):
            place = index * ranks.count + ranks.index
            # Seeding each batch leaves no generator state to save.
            if self.stage.shares_batches:
                draw = self.sampler.draw()
                seed_device(device, [*seed, index])
                batch, count = self.collate(draw), len(range(len(draw))[ranks.share(len(draw))])
                weight = count * ranks.count / len(draw)  # so that every query counts the same
                seed_device(device, [*seed, place, 1])
            else:
                draw = [self.sampler.draw() for _ in range(ranks.count)][ranks.index]
                seed_device(device, [*seed, place])
                batch, count, weight = self.collate(draw), len(draw), 1.0
            batch = send_to_device(batch, device)
            total += self.updates.add_gradient(batch, weight / batches, is_last=index == batches - 1)
            queries += count
        self.last_batch = batch
        self.updates.apply(self.recipe.rate_factor(progress))
        return float(total), queries

    def loss_after_update(self) -> float:
        """The last batch's loss with the weights as they now are."""
        with torch.no_grad(), self.accelerator.autocast():
            return float(self.model(**self.last_batch, kernels=self.kernels).loss)

    def tensors(self) -> Tensors:
        sampler = {name: torch.from_numpy(array) for name, array in self.sampler.state_dict().items()}
        tensors = with_prefix("sampler", sampler)
        for index, moments in self.updates.moments().items():
            tensors |= with_prefix(f"optimizer.{index}", moments)
        return tensors

    def load(self, tensors: Tensors) -> None:
        self.sampler.load_state_dict(
            {key: value.numpy() for key, value in under_prefix("sampler", tensors).items()}
        )
        moments: dict[int, Tensors] = {}
        for key, tensor in under_prefix("optimizer", tensors).items():
            index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensor.clone()
        self.updates.load_moments(moments)
