"""How much a score trusts what was learned on its graph, and how much the counts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

PARTS = ("learned", "counts")


class Mix(nn.Module):
    """Two weights for each directed relation. Zeros, as a new relation has, mean the counts alone.

    While the mix is fitted, `shared` moves all relations at once, so that one with few queries or none gets
    what suits the others. At all other times it is zero.
    """

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.relations = nn.Embedding(2 * relations, len(PARTS))
        self.shared = nn.Parameter(torch.zeros(len(PARTS)))

    def initialize(self) -> None:
        nn.init.zeros_(self.relations.weight)
        nn.init.zeros_(self.shared)

    def forward(self, relations: Tensor) -> tuple[Tensor, Tensor]:
        """[queries] weights of each part."""
        learned, counts = (self.relations(relations) + self.shared).float().T
        return learned, 1 + counts

    @torch.no_grad()
    def set_all(self, learned: float, counts: float) -> None:
        self.relations.weight[:, 0], self.relations.weight[:, 1] = learned, counts - 1
        self.shared.zero_()

    def keep_only(self, part: str) -> None:
        self.set_all(learned=float(part == "learned"), counts=float(part == "counts"))

    @contextmanager
    def only(self, part: str) -> Iterator[None]:
        """`keep_only`, for the length of a block."""
        before = {name: weight.clone() for name, weight in self.state_dict().items()}
        self.keep_only(part)
        try:
            yield
        finally:
            self.load_state_dict(before)

    @torch.no_grad()
    def settle(self) -> None:
        """Moves what is `shared` into each relation's own weights, which changes no score."""
        self.relations.weight += self.shared
        self.shared.zero_()

    def uses(self, part: str) -> bool:
        every = torch.arange(self.relations.num_embeddings, device=self.relations.weight.device)
        return bool(self(every)[PARTS.index(part)].any())
