"""The score functions of Pretrain-KGE's Table 4.

Each moves a source by a relation, and compares the result with a candidate. A complex or quaternion
vector is stored part by part: all its real parts first.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .errors import IHTError


class Scorer(nn.Module):
    """To add one, subclass this, write `move`, and pass the class to `register_scorer`.

    Attributes:
        parts, relation_parts: real numbers per dimension of an entity, and of a relation.
        metrics: the metric of `comparisons.py` under norm 1, and under norm 2.
        identity: the real part of a relation that moves nothing, which is where text starts it.
        rotates: whether relations start anywhere on the circle instead. From no turn at all, training
            never finds the half turns that a symmetric relation needs.
        relations_stretch: whether a relation's size matters, so that N3 must bound it.
    """

    parts = relation_parts = 1
    metrics = ("dot", "dot")
    identity = 0.0
    rotates = relations_stretch = False

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.metric = self.metrics[config.norm - 1]
        self.radians = math.pi / config.vector_range

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        """[queries, width]. `sign` is [queries, 1]: 1 from a head to its tail, and -1 to undo that move."""
        raise NotImplementedError

    def place(self, vectors: Tensor) -> Tensor:
        """Takes moved sources and candidates to the space where they are compared."""
        return vectors


class TransE(Scorer):
    """-|h + r - t|"""

    metrics = ("l1", "l2")

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        return sources + sign * relations


class DistMult(Scorer):
    """<h, r, t>"""

    identity, relations_stretch = 1.0, True

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        return sources * relations


class ComplEx(Scorer):
    """Re <h, r, conjugate t>"""

    parts = relation_parts = 2
    identity, relations_stretch = 1.0, True

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        real, imaginary = relations.chunk(2, -1)
        return _complex_product(sources, real, sign * imaginary)


class RotatE(Scorer):
    """-|h * r - t|, where r is a rotation in each complex plane."""

    parts = 2
    metrics = ("modulus", "l2")
    rotates = True

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        angles = sign * self.radians * relations
        return _complex_product(sources, angles.cos(), angles.sin())


class PRotatE(TransE):
    """-m |sin(h + r - t)|, for phases h, r and t and a learned modulus m.

    m |sin(a - b)| is the distance between the points at angles 2a and 2b on a circle of diameter m.
    """

    metrics = ("modulus", "l2")
    rotates = True

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.modulus = nn.Parameter(torch.full((1, 1), config.vector_range / 2))

    def place(self, vectors: Tensor) -> Tensor:
        angles = 2 * self.radians * vectors
        return self.modulus / 2 * torch.cat([angles.cos(), angles.sin()], -1)


class QuatE(Scorer):
    """<h x r / |r|, t>, with the Hamilton product, and r normalised per quaternion."""

    parts = relation_parts = 4
    identity = 1.0

    def move(self, sources: Tensor, relations: Tensor, sign: Tensor) -> Tensor:
        quaternions = relations.unflatten(-1, (4, -1))
        p, *vector = (quaternions * quaternions.square().sum(-2, True).clamp(min=1e-24).rsqrt()).unbind(-2)
        q, u, v = (sign * part for part in vector)
        a, b, c, d = sources.chunk(4, -1)
        product = [
            a * p - b * q - c * u - d * v,
            a * q + b * p + c * v - d * u,
            a * u - b * v + c * p + d * q,
            a * v + b * u - c * q + d * p,
        ]
        return torch.cat(product, -1)


SCORERS: dict[str, type[Scorer]] = {
    "transe": TransE,
    "distmult": DistMult,
    "complex": ComplEx,
    "rotate": RotatE,
    "protate": PRotatE,
    "quate": QuatE,
}
BUILT_IN = dict(SCORERS)


def register_scorer(name: str, scorer: type[Scorer]) -> None:
    """Makes `name` a value of `scorer` and of `--model`. Checkpoints then carry the class's code."""
    if name == "iht" or name in BUILT_IN:
        raise IHTError(f"{name!r} is a model that comes with iHT. Give your scorer another name.")
    if not (isinstance(scorer, type) and issubclass(scorer, Scorer)):
        raise IHTError(f"A scorer is a subclass of Scorer, but {scorer!r} is not.")
    SCORERS[name] = scorer


def scorer_title(name: str) -> str:
    return SCORERS[name].__name__.replace("PRotatE", "pRotatE")


def _complex_product(vectors: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    a, b = vectors.chunk(2, -1)
    return torch.cat([a * real - b * imaginary, a * imaginary + b * real], -1)
