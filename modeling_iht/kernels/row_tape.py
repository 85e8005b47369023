"""A table's gradient as the rows that a step read."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from .fused import FusedVectors

# Distinct or not, the rows of a table and a gradient for each.
Piece = tuple[Tensor, Tensor]


class RowTape(FusedVectors):
    """Keeps the gradients of `tables` as pieces, so that a step costs the rows it reads and no more."""

    def __init__(self, tables: list[nn.Parameter]) -> None:
        self.pieces: dict[Tensor, list[Piece]] = {table: [] for table in tables}
        self.scratch = torch.empty(0)
        self.scratch_user: Tensor | None = None

    def collector(self, table: Tensor) -> Callable[[Tensor], Tensor] | None:
        return partial(self._new_piece, table) if table in self.pieces else None

    def lookup(self, table: Tensor, rows: Tensor) -> Tensor:
        if table not in self.pieces or not torch.is_grad_enabled():
            return super().lookup(table, rows)
        vectors = table.detach().index_select(0, rows).requires_grad_()
        vectors.register_hook(lambda gradients: self.pieces[table].append((rows, gradients)))
        return vectors

    def _new_piece(self, table: Tensor, rows: Tensor) -> Tensor:
        """A step's first one reuses the last step's memory: fresh pages would cost more than filling them."""
        size = len(rows) * table.shape[1]
        if self.scratch_user is None:
            self.scratch = self.scratch if len(self.scratch) >= size else torch.empty(size + size // 16)
            memory, self.scratch_user = self.scratch[:size], table
        else:
            memory = torch.empty(size)
        self.pieces[table].append((rows, memory.view(len(rows), table.shape[1])))
        return self.pieces[table][-1][1]

    def take(self, table: Tensor) -> list[Piece]:
        """The gradient so far, which starts again from nothing. Any use but a lookup gives a whole one.

        Its pieces hold until the next backward pass.
        """
        if self.scratch_user is table:
            self.scratch_user = None
        pieces, self.pieces[table] = self.pieces[table], []
        if table.grad is not None:
            pieces.append((torch.arange(len(table), device=table.device), table.grad))
            table.grad = None
        return pieces
