"""The network that weighs a pair's features. It has no weight for any term, relation or word."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

SHIPPED_JUDGE = Path(__file__).parents[1] / "pretrained" / "judge.safetensors"
# What each output has learned to say of a link that the hierarchy lacks: that it is true and was hidden,
# that curators went on to add it, that it is the very parent that the term lacks, and that curators kept it.
HIDDEN, ADDED, PARENT, KEPT = range(OUTPUTS := 4)
WIDTHS = (128, 64)
PAIRS_PER_BLOCK = 4_096  # so that the hidden layers stay in a processor's cache


class Judge(nn.Module):
    """
    Attributes:
        calibration: the weights of `calibrating_features`, which give the log-odds that a link is true, and
            then the highest probability that is borne out.
        placing: the same for a new term's parent: the weights of `placing_features`, and the ceiling.
        reach: how often the parent that a term lacks is among its candidates.
        history: of the ontologies that it was checked on without having seen them: their number, the rows
            that were labelled, and the least and most of a top 100 that a later release had.
    """

    centre: Tensor
    spread: Tensor
    calibration: Tensor
    placing: Tensor
    reach: Tensor
    history: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        first, second = WIDTHS
        self.layers = nn.Sequential(
            nn.Linear(features, first), nn.SiLU(), nn.Linear(first, second), nn.SiLU()
        )
        self.outputs = nn.Linear(second, OUTPUTS)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.register_buffer("calibration", torch.tensor([0.0, 1.0, 1.0]))
        self.register_buffer("placing", torch.tensor([0.0, 1.0, 0.0, 1.0]))
        self.register_buffer("reach", torch.ones(()))
        self.register_buffer("history", torch.zeros(4))

    def forward(self, features: Tensor) -> Tensor:
        """[pairs, features] -> [pairs, OUTPUTS] logits"""
        return self.outputs(self.layers((features - self.centre) / self.spread))

    @torch.no_grad()
    def logits(self, features: np.ndarray) -> np.ndarray:
        blocks = torch.from_numpy(features).split(PAIRS_PER_BLOCK)
        return torch.cat([self(block.float()) for block in blocks]).numpy()


@cache
def load_judge(path: Path = SHIPPED_JUDGE) -> Judge:
    weights = load_file(path)
    with torch.device("meta"):
        judge = Judge(len(weights["centre"]))
    judge.load_state_dict(weights, assign=True)
    return judge.eval()
