"""The entity Transformer (section 2.1 of the paper): an entity's tokens -> its vector."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel

from .base_config import LinkPredictorConfig

CPU_ACTIVATION_BYTES = 3 << 29
TEXTS_PER_CHUNK = {"cpu": 64, "cuda": 4096}


class EntityTransformer(nn.Module):
    """Encodes texts in chunks of similar length, so that next to no time is spent on padding.

    When a batch's activations would pass `activation_bytes`, gradients are cached: the loss is
    back-propagated as far as the vectors, and each chunk is then run again to take its part. The
    gradients are the same, and memory no longer depends on the batch size.
    """

    def __init__(
        self, config: LinkPredictorConfig, early_fusion: bool = False, unit_length: bool = False
    ) -> None:
        super().__init__()
        self.config, self.unit_length = config, unit_length
        self.encoder = AutoModel.from_config(config.encoder_config)
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        if early_fusion:
            width = self.encoder.get_input_embeddings().embedding_dim
            self.relation_tokens = nn.Embedding(2 * config.num_relations, width)
        self.activation_bytes: int | None = None  # None: 1.5 GB on a CPU, half of a GPU's memory
        self.train()

    def train(self, mode: bool = True) -> "EntityTransformer":
        super().train(mode)
        self.encoder.train(mode and self.config.dropout > 0)
        return self

    def forward(self, tokens: torch.Tensor, relations: torch.Tensor | None = None) -> torch.Tensor:
        """[texts, length] token ids padded with -1 -> [texts, width]. Early fusion adds [texts] relations."""
        lengths, order = (tokens >= 0).sum(1).sort(descending=True, stable=True)
        fitting = self.texts_in_memory(tokens.device)
        cache_gradients = torch.is_grad_enabled() and len(tokens) > fitting
        size = min(fitting, TEXTS_PER_CHUNK.get(tokens.device.type, 64))
        chunks = []
        for rows, length in zip(order.split(size), lengths[::size].tolist(), strict=True):
            inputs = tokens[rows, :length].long(), None if relations is None else relations[rows]
            chunks.append(
                checkpoint(self._encode, *inputs, use_reentrant=False)
                if cache_gradients
                else self._encode(*inputs)
            )
        vectors = torch.cat(chunks).index_select(0, order.argsort())
        return nn.functional.normalize(vectors, dim=-1) if self.unit_length else vectors

    def texts_in_memory(self, device: torch.device) -> int:
        """How many texts' activations fit at once. A layer keeps about 20 floats per token and unit."""
        budget = self.activation_bytes or (
            torch.cuda.get_device_properties(device).total_memory // 2
            if device.type == "cuda"
            else CPU_ACTIVATION_BYTES
        )
        encoder = self.config.encoder_config
        return max(
            1, budget // (80 * encoder.hidden_size * encoder.num_hidden_layers * self.config.max_tokens)
        )

    def _encode(self, tokens: torch.Tensor, relations: torch.Tensor | None) -> torch.Tensor:
        mask = tokens >= 0
        input_ids = tokens.where(mask, getattr(self.encoder.config, "pad_token_id", None) or 0)
        if relations is None:
            inputs = {"input_ids": input_ids}
        else:
            words = self.encoder.get_input_embeddings()(input_ids)
            fused = [words[:, :1], self.relation_tokens(relations)[:, None], words[:, 1:]]
            inputs = {"inputs_embeds": torch.cat(fused, dim=1)}
            mask = nn.functional.pad(mask, (1, 0), value=True)
        states = self.encoder(**inputs, attention_mask=mask.long()).last_hidden_state.float()
        if self.config.pooling == "cls":
            return states[:, 0].clone()  # a view would keep every token's state alive
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def encode_distinct(
    encoder: nn.Module,
    width: int,
    tokens: np.ndarray,
    device: torch.device,
    on_progress: Callable[[int], Any] | None = None,
) -> torch.Tensor:
    """Many texts' tokens -> [texts, width]. Equal texts are encoded once, so that they tie exactly."""
    distinct, inverse, repeats = np.unique(tokens, axis=0, return_inverse=True, return_counts=True)
    by_length = torch.from_numpy(np.argsort((distinct < 0).sum(1), kind="stable"))
    vectors = torch.empty(len(distinct), width, device=device)
    size = TEXTS_PER_CHUNK.get(device.type, 64)
    for start in range(0, len(distinct), size):
        rows = by_length[start : start + size]
        vectors[rows] = encoder(torch.from_numpy(distinct)[rows].to(device))
        if on_progress:
            on_progress(int(repeats[rows.numpy()].sum()))
    return vectors[torch.from_numpy(inverse.ravel())]
