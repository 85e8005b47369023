"""The network that weighs the counts. None of its weights belongs to a relation, an entity or an encoder."""

import torch
from torch import Tensor, nn

from .count_features import DIRECTIONS, PAIR_FEATURES, QUERY_FEATURES

WIDTH = 128
DIRECTION_SCALE = 5.0  # a cosine is at most 1, and has to move a logit by several


class CountNetwork(nn.Module):
    """Reads each candidate alone, and then again beside the best of its rivals."""

    def __init__(self) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.Linear(QUERY_FEATURES, WIDTH), nn.SiLU())
        self.gates = nn.Linear(WIDTH, PAIR_FEATURES)
        self.first = nn.Linear(PAIR_FEATURES, WIDTH)
        self.offset = nn.Linear(WIDTH, WIDTH)
        self.first_score = nn.Linear(WIDTH, 1)
        self.plain_score = nn.Linear(PAIR_FEATURES, 1, bias=False)
        self.rivals = nn.Sequential(nn.Linear(3 * WIDTH, WIDTH), nn.SiLU())
        self.second = nn.Linear(WIDTH, WIDTH // 2)
        self.second_offset = nn.Linear(WIDTH, WIDTH // 2)
        self.second_score = nn.Linear(WIDTH // 2, 1)
        self.directions = nn.Linear(WIDTH, DIRECTIONS)

    def forward(self, pairs: Tensor, queries: Tensor, is_filled: Tensor) -> tuple[Tensor, Tensor]:
        """[queries, slots] scores, and [queries, DIRECTIONS] weights of the directions."""
        query = self.query(queries)
        gated = pairs * (1 + self.gates(query)[:, None])
        hidden = nn.functional.silu(self.first(gated) + self.offset(query)[:, None])
        scores = self.first_score(hidden)[..., 0].float() + self.plain_score(pairs)[..., 0].float()
        shares = scores.masked_fill(~is_filled, -1e4).softmax(1)
        evenly = is_filled / is_filled.sum(1, keepdim=True).clamp(min=1)
        pooled = torch.stack([shares, evenly], dim=1).to(hidden.dtype) @ hidden
        rivals = self.rivals(torch.cat([query, pooled.flatten(1)], dim=1))
        hidden = nn.functional.silu(self.second(hidden) + self.second_offset(rivals)[:, None])
        scores = scores + self.second_score(hidden)[..., 0].float()
        return scores, DIRECTION_SCALE * self.directions(rivals).float()
