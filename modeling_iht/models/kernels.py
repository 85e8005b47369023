"""The parts of a model's work that can be done faster, or shared among devices, from outside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor, nn

from .comparisons import VectorKernels

LOOP_HELPERS: list[Callable] = []


def loop_helper(function: Callable) -> Callable:
    """Marks a function that a compiled loop calls. It must allocate no array."""
    LOOP_HELPERS.append(function)
    return function


def as_written(function: Callable) -> Callable:
    return function


def one_by_one(function: Callable, parts: Sequence, most_at_once: int = 1) -> list:
    return [function(part) for part in parts]


def encode_here(encoder: nn.Module, tokens: Tensor, lengths: Tensor | None) -> Tensor:
    return encoder(tokens, lengths=lengths)


@dataclass(frozen=True)
class Kernels:
    """The defaults are plain torch and Python. `modeling_iht.kernels` has the fast ones.

    Attributes:
        vectors: reads a table's rows, and compares them with queries.
        compiled: turns one of this folder's loops into a fast function with the same results.
        encode: runs the entity Transformer on a batch's texts.
        each: gives a function's result for each of some independent parts, so many of them at once at most.
    """

    vectors: VectorKernels = field(default_factory=VectorKernels)
    compiled: Callable[[Callable], Callable] = as_written
    encode: Callable[[nn.Module, Tensor, Tensor | None], Tensor] = encode_here
    each: Callable[[Callable, Sequence, int], list] = one_by_one


PLAIN = Kernels()
