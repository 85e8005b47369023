"""How much a score trusts what was learned on its graph, and how much the counts."""

import torch
from torch import Tensor, nn

PARTS = ("learned", "counts")


class Mix(nn.Module):
    """Two weights for each directed relation. Zeros, as a new relation has, mean the counts alone."""

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.relations = nn.Embedding(2 * relations, len(PARTS))

    def initialize(self) -> None:
        nn.init.zeros_(self.relations.weight)

    def forward(self, relations: Tensor) -> tuple[Tensor, Tensor]:
        """[queries] weights of each part."""
        learned, counts = self.relations(relations).float().T
        return learned, 1 + counts

    @torch.no_grad()
    def keep_only(self, part: str) -> None:
        self.relations.weight[:, 0] = float(part == "learned")
        self.relations.weight[:, 1] = -float(part == "learned")

    def uses(self, part: str) -> bool:
        every = torch.arange(self.relations.num_embeddings, device=self.relations.weight.device)
        return bool(self(every)[PARTS.index(part)].any())
