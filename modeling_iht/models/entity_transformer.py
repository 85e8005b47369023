"""The entity Transformer (section 2.1 of the paper): an entity's tokens -> its vector."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel

from .base_config import LinkPredictorConfig
from .edges import mix_bits

CPU_ACTIVATION_BYTES = 3 << 29
# For a width of 384 or more. A narrower encoder takes more at once.
TEXTS_PER_CHUNK = {"cpu": 64, "cuda": 4096}
TEXTS_PER_SPARING_CHUNK = 128
# Other encoders may make masks of their own, such as sliding windows, from a plain one.
TAKE_FINISHED_MASKS = ("bert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta")


class EntityTransformer(nn.Module):
    """Encodes texts in chunks of similar length, so that next to no time is spent on padding.

    When a batch's activations would pass `activation_bytes`, or with `always_cache`, gradients are cached:
    the loss is back-propagated as far as the vectors, and each chunk is then run again to take its part.
    The gradients are the same, and memory no longer depends on the batch size.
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
        self.always_cache = False
        self.train()

    def train(self, mode: bool = True) -> "EntityTransformer":
        super().train(mode)
        self.encoder.train(mode and self.config.dropout > 0)
        return self

    def forward(
        self, tokens: torch.Tensor, relations: torch.Tensor | None = None, lengths: torch.Tensor | None = None
    ) -> torch.Tensor:
        """[texts, length] token ids padded with -1 -> [texts, width]. Early fusion adds [texts] relations.

        With the texts' `lengths` on the CPU, nothing waits for a GPU to count them.
        """
        counted, order = (tokens >= 0).sum(1).sort(descending=True, stable=True)
        descending = sorted((counted if lengths is None else lengths).tolist(), reverse=True)
        fitting = self.texts_in_memory()
        cache_gradients = torch.is_grad_enabled() and (self.always_cache or len(tokens) > fitting)
        size = texts_per_chunk(tokens.device, self.config.encoder_config.hidden_size)
        if cache_gradients:  # the backward pass then holds one chunk's activations
            size = min(size, fitting, TEXTS_PER_SPARING_CHUNK if self.always_cache else size)
        encode = partial(checkpoint, self._encode, use_reentrant=False) if cache_gradients else self._encode
        chunks = []
        for start in range(0, len(tokens), size):
            rows, longest = order[start : start + size], descending[start]
            is_padded = descending[start + len(rows) - 1] < longest
            chunks.append(
                encode(
                    tokens[rows, :longest].long(), None if relations is None else relations[rows], is_padded
                )
            )
        vectors = torch.cat(chunks).index_select(0, order.argsort())
        return nn.functional.normalize(vectors, dim=-1) if self.unit_length else vectors

    def texts_in_memory(self) -> int:
        """How many texts' activations fit at once."""
        device = self.encoder.device
        usual = CPU_ACTIVATION_BYTES
        if device.type == "cuda":
            usual = torch.cuda.get_device_properties(device).total_memory // 2
        return max(1, (self.activation_bytes or usual) // self.bytes_per_text())

    def bytes_per_text(self) -> int:
        """A layer keeps about 20 floats for each token and unit."""
        encoder = self.config.encoder_config
        return 80 * encoder.hidden_size * encoder.num_hidden_layers * self.config.max_tokens

    def _encode(self, tokens: torch.Tensor, relations: torch.Tensor | None, is_padded: bool) -> torch.Tensor:
        mask = tokens >= 0
        input_ids = tokens.where(mask, getattr(self.encoder.config, "pad_token_id", None) or 0)
        if relations is None:
            inputs = {"input_ids": input_ids}
        else:
            words = self.encoder.get_input_embeddings()(input_ids)
            fused = [words[:, :1], self.relation_tokens(relations)[:, None], words[:, 1:]]
            inputs = {"inputs_embeds": torch.cat(fused, dim=1)}
            mask = nn.functional.pad(mask, (1, 0), value=True)
        attention_mask = self._attention_mask(mask, is_padded)
        states = self.encoder(**inputs, attention_mask=attention_mask).last_hidden_state.float()
        if self.config.pooling == "cls":
            return states[:, 0].clone()  # a view would keep every token's state alive
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def _attention_mask(self, mask: torch.Tensor, is_padded: bool) -> torch.Tensor | None:
        """transformers waits for a GPU to say if a plain mask is all ones. A finished mask spares that."""
        config = self.encoder.config
        if config.model_type not in TAKE_FINISHED_MASKS or config._attn_implementation not in (
            "eager",
            "sdpa",
        ):
            return mask.long()
        if not is_padded:
            return None
        additive = torch.zeros_like(mask, dtype=self.encoder.dtype).masked_fill(~mask, -torch.inf)
        return additive[:, None, None].expand(-1, 1, mask.shape[1], -1)


def texts_per_chunk(device: torch.device, width: int) -> int:
    return TEXTS_PER_CHUNK.get(device.type, 64) * max(1, 384 // width)


def first_copies(tokens: np.ndarray) -> np.ndarray:
    """For each text, the first row that has the same tokens."""
    hashes = np.zeros(len(tokens), dtype=np.uint64)
    for column in tokens.T:
        hashes = mix_bits(hashes + column.astype(np.uint64))
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    first = first[group]
    copies = np.flatnonzero(first != np.arange(len(first)))
    unequal = copies[(tokens[copies] != tokens[first[copies]]).any(1)]
    first[unequal] = unequal
    return first


def encode_distinct(
    encoder: nn.Module,
    width: int,
    tokens: np.ndarray,
    device: torch.device,
    on_progress: Callable[[int], Any] | None = None,
) -> torch.Tensor:
    """Many texts' tokens -> [texts, width] on the CPU. Equal texts are encoded once, so they tie exactly."""
    first = first_copies(tokens)
    repeats = np.bincount(first, minlength=len(first))
    distinct = np.flatnonzero(repeats)
    by_length = distinct[np.argsort((tokens < 0).sum(1)[distinct], kind="stable")]
    vectors, size = torch.empty(len(tokens), width), texts_per_chunk(device, width)
    for start in range(0, len(distinct), size):
        rows = by_length[start : start + size]
        vectors[rows] = encoder(torch.from_numpy(tokens[rows]).to(device)).float().cpu()
        if on_progress:
            on_progress(int(repeats[rows].sum()))
    vectors[repeats == 0] = vectors[first[repeats == 0]]
    return vectors
