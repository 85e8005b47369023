"""The steps of one stage: batches, gradients and updates, on every rank."""

from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from ..models.link_predictor import LinkPredictor
from .recipe import Recipe
from .run_state import Tensors, under_prefix, with_prefix
from .stage import Stage, rate_factor


class _Objective(torch.nn.Module):
    """What accelerate wraps for one stage, so that the model itself is left as it is."""

    def __init__(self, model: LinkPredictor) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Tensors) -> torch.Tensor:
        return self.model(**batch).loss


class StageRunner:
    """Takes the steps of one stage, and holds all that changes with them besides the weights."""

    def __init__(self, accelerator: Accelerator, model: LinkPredictor, stage: Stage, recipe: Recipe) -> None:
        self.accelerator, self.stage, self.recipe = accelerator, stage, recipe
        self.model = model
        self.last_batch: Tensors = {}
        self.sampler, self.collate = stage.make_sampler(), stage.make_collator()
        groups = [
            {"params": chosen, "lr": rate, "peak": rate, "weight_decay": recipe.weight_decay * is_matrix}
            for rate, weights in stage.learning_rates
            for is_matrix in (True, False)
            if (chosen := [weight for weight in weights if (weight.ndim > 1) == is_matrix])
        ]
        self.weights = [weight for _, weights in stage.learning_rates for weight in weights]
        model.requires_grad_(False)
        for weight in self.weights:
            weight.requires_grad_(True)
        accelerator.free_memory()
        self.objective, self.optimizer = accelerator.prepare(
            _Objective(model).train(), torch.optim.AdamW(groups, fused=True)
        )

    def step(self, seed: list[int], progress: float) -> tuple[float, int]:
        """One update. Returns this rank's loss and how many queries it trained on."""
        accelerator, batches = self.accelerator, self.stage.accumulation
        total, queries = 0.0, 0
        for index in range(batches):
            draws = [self.sampler.draw() for _ in range(accelerator.num_processes)]
            # Seeding each batch leaves no generator state to save.
            place = index * accelerator.num_processes + accelerator.process_index
            torch.manual_seed(int(np.random.SeedSequence([*seed, place]).generate_state(1)[0]))
            batch = send_to_device(self.collate(draws[accelerator.process_index]), accelerator.device)
            with nullcontext() if index == batches - 1 else accelerator.no_sync(self.objective):
                loss = self.objective(batch) / batches
                accelerator.backward(loss)
            total, queries = total + loss.detach(), queries + len(batch["labels"])
        self.last_batch = batch
        if self.recipe.max_grad_norm:
            accelerator.clip_grad_norm_(self.weights, self.recipe.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor(progress, self.recipe.warmup)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(total), queries

    def loss_after_update(self) -> float:
        """The last batch's loss with the weights as they now are."""
        with torch.no_grad(), self.accelerator.autocast():
            return float(self.model(**self.last_batch).loss)

    def tensors(self) -> Tensors:
        sampler = {name: torch.from_numpy(array) for name, array in self.sampler.state_dict().items()}
        tensors = with_prefix("sampler", sampler)
        for index, moments in self.optimizer.state_dict()["state"].items():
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
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
