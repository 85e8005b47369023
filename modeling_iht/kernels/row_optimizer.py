"""Adam and Adagrad that read and write only the rows that a step touched."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .fused import is_compiled_for
from .row_tape import Piece

ADAM_DECAYS = 0.9, 0.999


class Rule(NamedTuple):
    """One step's constants. Adagrad is the case that keeps no mean and never forgets a square."""

    rate: float
    mean_decay: float
    square_decay: float
    square_share: float
    epsilon: float
    cubic_decay: float


class RowOptimizer:
    """For one table. As in `torch.optim.SparseAdam`, an untouched row's moments stand still.

    `l3` is the weight of a penalty on the touched rows' cubed sizes.
    """

    def __init__(self, table: Tensor, kind: str, epsilon: float, l3: float = 0.0) -> None:
        self.table, self.kind, self.epsilon, self.l3 = table.detach(), kind, epsilon, l3
        self.state = {
            "means": torch.zeros_like(self.table if kind == "adam" else self.table[:0]),
            "squares": torch.zeros_like(self.table),
            "steps": torch.zeros((), dtype=torch.int64),
        }
        self.update = fused_update if is_compiled_for(table) else plain_update
        # Compiles the kernel now, before a stage's clock starts.
        self._apply(
            [(torch.empty(0, dtype=torch.int64, device=table.device), self.table[:0])], Rule(*[0.0] * 6)
        )

    def step(self, pieces: list[Piece], rate: float) -> None:
        steps = int(self.state["steps"].add_(1))  # always on the CPU
        rule = Rule(rate, 0.0, 1.0, 1.0, self.epsilon, 3 * self.l3)
        if self.kind == "adam":
            first, second = ADAM_DECAYS
            rate *= (1 - second**steps) ** 0.5 / (1 - first**steps)
            rule = rule._replace(rate=rate, mean_decay=first, square_decay=second, square_share=1 - second)
        self._apply(pieces, rule)

    def _apply(self, pieces: list[Piece], rule: Rule) -> None:
        self.update(self.table, self.state["means"], self.state["squares"], pieces, rule)


def plain_update(table: Tensor, means: Tensor, squares: Tensor, pieces: list[Piece], rule: Rule) -> None:
    """A row that is there twice gets one update, written twice. Finding distinct rows would stall a GPU."""
    rows, gradients = (torch.cat(parts) for parts in zip(*pieces, strict=True))
    places, vectors = torch.searchsorted(rows.sort().values, rows), table[rows]
    total = torch.zeros_like(gradients).index_add_(0, places, gradients)[places]
    total += rule.cubic_decay * vectors * vectors.abs()
    squares[rows] = square = rule.square_decay * squares[rows] + rule.square_share * total.square()
    if len(means):
        means[rows] = total = total.lerp(means[rows], rule.mean_decay)
    table[rows] = vectors - rule.rate * total / (square.sqrt() + rule.epsilon)


def fused_update(table: Tensor, means: Tensor, squares: Tensor, pieces: list[Piece], rule: Rule) -> None:
    from . import compiled

    pieces = sorted(pieces, key=lambda piece: -len(piece[0]))  # the largest is never copied
    groups = compiled.group_by_row(torch.cat([rows for rows, _ in pieces]).numpy())
    others = torch.cat([table[:0], *(gradients for _, gradients in pieces[1:])])
    constants = np.array(rule, dtype=np.float32)
    compiled.run(compiled.update_rows, table, means, squares, *groups, pieces[0][1], others, constants)
