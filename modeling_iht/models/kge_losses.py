"""The embedding models' losses.

Each takes [queries, candidates] logits, which are -inf where a candidate is no negative, and each answer's
column. It returns a loss per query.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus


def max_margin(logits: Tensor, labels: Tensor, config: Any) -> Tensor:
    """The paper's equation 4, averaged over the negatives."""
    answers, negatives = _split(logits, labels)
    return (config.margin + negatives - answers[:, None]).relu().sum(1) / _count(negatives).clamp(min=1)


def self_adversarial(logits: Tensor, labels: Tensor, config: Any) -> Tensor:
    """Sun et al. 2019: a negative counts by how much the model believes it."""
    answers, negatives = _split(logits + config.margin, labels)
    tempered = (config.adversarial_temperature * negatives.detach()).masked_fill(negatives.isneginf(), -1e30)
    return (softplus(-answers) + (tempered.softmax(1) * softplus(negatives)).sum(1)) / 2


def logistic(logits: Tensor, labels: Tensor, config: Any) -> Tensor:
    """QuatE's softplus: the mean over the true triple and its false ones."""
    answers, negatives = _split(logits + config.margin, labels)
    return (softplus(-answers) + softplus(negatives).sum(1)) / (1 + _count(negatives))


def softmax(logits: Tensor, labels: Tensor, config: Any) -> Tensor:
    return cross_entropy(logits, labels, reduction="none")


LOSSES: dict[str, Callable[[Tensor, Tensor, Any], Tensor]] = {
    "max_margin": max_margin,
    "self_adversarial": self_adversarial,
    "softplus": logistic,
    "softmax": softmax,
}


def n3(vectors: Tensor, parts: int) -> Tensor:
    """The sum of the cubed moduli (Lacroix et al. 2018), over [rows, parts x dimension]."""
    by_part = vectors.unflatten(-1, (parts, -1))
    with torch.no_grad():
        moduli = by_part.abs() if parts == 1 else by_part.square().sum(-2, keepdim=True).sqrt_()
        gradient = 3 * moduli * by_part
    # The cubes' value with their gradient, in a third of the passes that autograd would make.
    product = gradient.flatten() @ vectors.flatten()
    return product - 2 / 3 * product.detach()


def mean_squares(vectors: Tensor, parts: int) -> Tensor:
    """QuatE's penalty: each part's mean square, summed over the parts."""
    return parts * vectors.square().mean()


def _split(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    return logits.gather(1, labels[:, None])[:, 0], logits.scatter(1, labels[:, None], -torch.inf)


def _count(negatives: Tensor) -> Tensor:
    return (~negatives.isneginf()).sum(1)
