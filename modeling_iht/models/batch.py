"""What a collator hands to a model's `forward`, and what comes back.

Batches are typed dicts and no classes, since `Trainer`, accelerate and `model(**batch)` all want a mapping.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor
from transformers.utils import ModelOutput

from .errors import IHTError

# These stay on the CPU, like the lengths of a packed sequence. Reading them from a GPU would wait for it.
LENGTHS = ("entity_lengths", "relation_lengths", "fused_lengths")


class TermBatch(TypedDict):
    """A score term's `query_features`, and the `candidate_features` of the batch's entities."""

    queries: Mapping[str, Tensor]
    candidates: Mapping[str, Tensor]


class IHTBatch(TypedDict, total=False):
    """The logits' columns are the batch's first entities, which all queries share, and then a query's own.

    The batch's entities come in one of three forms: as tokens, as rows of the model's table, or as vectors.
    """

    entity_tokens: Tensor  # [entities, length], padded with -1
    entity_lengths: Tensor
    entity_rows: Tensor  # [entities]
    entity_vectors: Tensor  # [entities, width]
    relations: Tensor  # [queries], directed
    context_rows: Tensor  # [queries, 1 + neighbours] of the batch's entities, source first. -1 is no entity.
    neighbor_relations: Tensor  # [queries, neighbours]
    # Early fusion encodes each source and neighbour anew, with a relation. `context_rows` points into these.
    fused_tokens: Tensor
    fused_lengths: Tensor
    fused_relations: Tensor
    own_rows: Tensor  # [queries, own] of the batch's entities
    log_weights: Tensor  # [shared], the log of how many negatives each stands for
    exception_positions: Tensor  # in the flattened logits
    exception_terms: Tensor  # what to add there. -inf masks a logit.
    terms: dict[str, TermBatch]


class KGEBatch(TypedDict, total=False):
    """Entities and relations come as tokens, as encodings, or else from the model's tables."""

    entity_rows: Tensor  # [entities] of the table. Without any of the three forms, it is the whole table.
    entity_tokens: Tensor
    entity_lengths: Tensor
    encoding_rows: Tensor  # [entities] of the model's frozen encodings
    word_rows: Tensor  # for word averages: the batch's words, which its tokens then point into
    relation_tokens: Tensor
    relation_lengths: Tensor
    relation_encodings: Tensor
    sources: Tensor  # [queries] of the batch's entities
    relations: Tensor  # [queries], directed, by the batch's numbering
    candidates: Tensor  # [queries, columns] of the batch's entities. Without it, all of them are.
    log_weights: Tensor  # [queries, columns], the log of how many negatives each stands for. -inf is none.
    query_weights: Tensor  # [queries], their shares of the loss
    anchor_rows: Tensor  # [2 x queries] of the model's `anchors`, for the sources and then the answers


@dataclass
class LinkPredictionOutput(ModelOutput):
    """`logits` is [queries, candidates], with -inf where a candidate is no negative for that query.

    In evaluation mode, a batch made from rows also gets `ranks`: [rows, 2], where each row's tail and head
    stand among the batch's candidates. They are what `Trainer.predict` returns.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    ranks: Tensor | None = None


def row_ranks(logits: Tensor, log_weights: Tensor, labels: Tensor) -> Tensor:
    """The queries ask for each row's tail, and then for each head. Ties rank the answer last."""
    scores = (logits - log_weights).where(logits.isfinite(), -torch.inf)
    return (scores >= scores.gather(1, labels[:, None])).sum(1).view(2, -1).T


def require_collated(batch: Mapping[str, Any], collator: str, lost_labels: bool) -> None:
    if "relations" not in batch:
        raise IHTError(
            f"The model takes a collator's batches. Give a Trainer data_collator={collator}(model)."
        )
    if lost_labels:
        raise IHTError(
            "The batch has lost its labels, as it does under a Trainer's label_smoothing_factor or "
            "compute_loss_func. Leave those out: some logits are -inf, so only the model can give a loss."
        )


def map_arrays(change: Callable[[Any], Any], batch: Mapping[str, Any]) -> dict[str, Any]:
    """A batch of the same shape, with each array changed."""
    return {
        name: map_arrays(change, value) if isinstance(value, Mapping) else change(value)
        for name, value in batch.items()
    }


def as_tensors(arrays: Mapping[str, Any], device: torch.device | str = "cpu") -> dict[str, Any]:
    return map_arrays(lambda array: torch.from_numpy(np.ascontiguousarray(array)).to(device), arrays)


def to_device(batch: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    """From pinned memory, the copies do not wait for the device."""
    moving = {name: value for name, value in batch.items() if name not in LENGTHS}
    return {**batch, **map_arrays(lambda tensor: tensor.to(device, non_blocking=True), moving)}
