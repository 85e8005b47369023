"""From a batch to new weights, on every rank: by AdamW on whole weights, or on the rows that it touched."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from types import MappingProxyType
from typing import Protocol

import torch
from accelerate import Accelerator

from ..kernels.fast import FAST
from ..kernels.row_optimizer import RowOptimizer
from ..kernels.row_tape import RowTape
from ..models.kernels import Kernels
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
from .gathering import from_all_ranks
from .hardware import repeatable
from .run_state import Tensors


class Updates(Protocol):
    def add_gradient(self, batch: Tensors, weight: float, is_last: bool) -> torch.Tensor:
        """For one of a step's batches. Returns its loss times `weight`, of which ranks take the mean."""

    def apply(self, rate_factor: float) -> None: ...

    def moments(self) -> dict[int, Tensors]: ...

    def load_moments(self, moments: dict[int, Tensors]) -> None: ...


class _Objective(torch.nn.Module):
    """What accelerate wraps for one stage, so that the model itself is left as it is."""

    def __init__(self, model: LinkPredictor, kernels: Kernels) -> None:
        super().__init__()
        self.model, self.kernels = model, kernels

    def forward(self, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
        return self.model(**batch, kernels=self.kernels).loss


class DenseUpdates:
    def __init__(
        self,
        accelerator: Accelerator,
        model: LinkPredictor,
        stage: Stage,
        recipe: Recipe,
        kernels: Kernels,
    ) -> None:
        self.accelerator, self.weights, self.max_grad_norm = accelerator, stage.weights, recipe.max_grad_norm
        by_rule: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
        for rate, weights in stage.learning_rates:
            for weight in weights:
                by_rule.setdefault((rate, recipe.weight_decay if weight.ndim > 1 else 0.0), []).append(weight)
        groups = [
            {"params": weights, "lr": rate, "peak": rate, "weight_decay": decay}
            for (rate, decay), weights in by_rule.items()
        ]
        self.objective, self.optimizer = accelerator.prepare(
            _Objective(model, kernels), torch.optim.AdamW(groups, fused=True)
        )

    def add_gradient(self, batch: Tensors, weight: float, is_last: bool) -> torch.Tensor:
        with nullcontext() if is_last else self.accelerator.no_sync(self.objective):
            # DDP would move every tensor of a plain dict to the device, the texts' lengths too.
            loss = self.objective(MappingProxyType(batch)) * weight
            self.accelerator.backward(loss)
        return loss.detach()

    def apply(self, rate_factor: float) -> None:
        if self.max_grad_norm:
            self.accelerator.clip_grad_norm_(self.weights, self.max_grad_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor
        self.optimizer.step()
        self.optimizer.zero_grad()

    def moments(self) -> dict[int, Tensors]:
        """By a weight's place in the stage. The optimizer's order would change with the rates of a resume."""
        state = self.optimizer.state
        return {index: state[weight] for index, weight in enumerate(self.weights) if weight in state}

    def load_moments(self, moments: dict[int, Tensors]) -> None:
        for index, saved in moments.items():
            weight = self.weights[index]
            self.optimizer.state[weight] = {name: tensor.to(weight.device) for name, tensor in saved.items()}


class RowUpdates:
    """Always in fp32. Ranks exchange only the rows that they touched, and each applies them all."""

    def __init__(self, accelerator: Accelerator, model: LinkPredictor, stage: Stage) -> None:
        assert stage.make_row_optimizer
        self.accelerator, self.model, self.tape = accelerator, model, RowTape(stage.weights)
        self.ranks, self.kernels = Ranks.current(), replace(FAST, vectors=self.tape)
        self.tables: list[tuple[torch.Tensor, float, RowOptimizer]] = [
            (table, rate, stage.make_row_optimizer(table))
            for rate, tables in stage.learning_rates
            for table in tables
        ]

    def add_gradient(self, batch: Tensors, weight: float, is_last: bool) -> torch.Tensor:
        loss = self.model(**batch, kernels=self.kernels).loss * weight
        (loss / self.accelerator.num_processes).backward()
        return loss.detach()

    def apply(self, rate_factor: float) -> None:
        for table, rate, optimizer in self.tables:
            pieces = self.tape.take(table)
            if is_shared := self.ranks.count > 1:
                rows, gradients = from_all_ranks(self.ranks, *map(torch.cat, zip(*pieces, strict=True)))
                pieces = [(rows, gradients)]
            # GPUs that each summed in their own order would drift apart.
            with repeatable(True) if is_shared else nullcontext():
                optimizer.step(pieces, rate * rate_factor)

    def moments(self) -> dict[int, Tensors]:
        return {index: optimizer.state for index, (*_, optimizer) in enumerate(self.tables)}

    def load_moments(self, moments: dict[int, Tensors]) -> None:
        for index, state in self.moments().items():
            for name, tensor in state.items():
                tensor.copy_(moments[index][name])
