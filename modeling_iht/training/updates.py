"""From a batch to new weights, on every rank: by AdamW on whole weights, or on the rows that it touched."""

from contextlib import nullcontext
from typing import Protocol

import torch
from accelerate import Accelerator

from ..kernels.fused import FusedKernels, Piece, RowTape
from ..kernels.row_optimizer import RowOptimizer
from ..models.link_predictor import LinkPredictor
from ..recipes.recipe import Recipe
from ..recipes.stage import Stage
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

    def __init__(self, model: LinkPredictor, kernels: FusedKernels) -> None:
        super().__init__()
        self.model, self.kernels = model, kernels

    def forward(self, batch: Tensors) -> torch.Tensor:
        return self.model(**batch, kernels=self.kernels).loss


class DenseUpdates:
    def __init__(
        self,
        accelerator: Accelerator,
        model: LinkPredictor,
        stage: Stage,
        recipe: Recipe,
        kernels: FusedKernels,
    ) -> None:
        self.accelerator, self.weights, self.max_grad_norm = accelerator, stage.weights, recipe.max_grad_norm
        groups = [
            {"params": chosen, "lr": rate, "peak": rate, "weight_decay": recipe.weight_decay * is_matrix}
            for rate, weights in stage.learning_rates
            for is_matrix in (True, False)
            if (chosen := [weight for weight in weights if (weight.ndim > 1) == is_matrix])
        ]
        self.objective, self.optimizer = accelerator.prepare(
            _Objective(model, kernels), torch.optim.AdamW(groups, fused=True)
        )

    def add_gradient(self, batch: Tensors, weight: float, is_last: bool) -> torch.Tensor:
        with nullcontext() if is_last else self.accelerator.no_sync(self.objective):
            loss = self.objective(batch) * weight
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
        return self.optimizer.state_dict()["state"]

    def load_moments(self, moments: dict[int, Tensors]) -> None:
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


class RowUpdates:
    """Always in fp32. Ranks exchange only the rows that they touched, and each applies them all."""

    def __init__(self, accelerator: Accelerator, model: LinkPredictor, stage: Stage) -> None:
        assert stage.make_row_optimizer
        self.accelerator, self.model, self.tape = accelerator, model, RowTape(stage.weights)
        self.tables: list[tuple[torch.Tensor, float, RowOptimizer]] = [
            (table, rate, stage.make_row_optimizer(table))
            for rate, tables in stage.learning_rates
            for table in tables
        ]

    def add_gradient(self, batch: Tensors, weight: float, is_last: bool) -> torch.Tensor:
        loss = self.model(**batch, kernels=self.tape).loss * weight
        (loss / self.accelerator.num_processes).backward()
        return loss.detach()

    def apply(self, rate_factor: float) -> None:
        for table, rate, optimizer in self.tables:
            pieces = self.tape.take(table)
            is_shared = self.accelerator.num_processes > 1
            pieces = [self._from_all_ranks(pieces)] if is_shared else pieces
            # GPUs that each summed in their own order would drift apart.
            with repeatable(True) if is_shared else nullcontext():
                optimizer.step(pieces, rate * rate_factor)

    def moments(self) -> dict[int, Tensors]:
        return {index: optimizer.state for index, (*_, optimizer) in enumerate(self.tables)}

    def load_moments(self, moments: dict[int, Tensors]) -> None:
        for index, state in self.moments().items():
            for name, tensor in state.items():
                tensor.copy_(moments[index][name])

    def _from_all_ranks(self, pieces: list[Piece]) -> Piece:
        rows, gradients = (
            self.accelerator.gather(self.accelerator.pad_across_processes(torch.cat(parts), pad_index=-1))
            for parts in zip(*pieces, strict=True)
        )
        return rows[rows >= 0], gradients[rows >= 0]
