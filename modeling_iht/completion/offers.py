"""The links that a list is chosen from, whichever part of iHT offers them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Offers:
    """
    Attributes:
        triples: [n, 3], each in the direction that it is listed in.
        logits: the log-odds that each is true.
        ceilings: the highest probability that the checks bear out.
        traits: [n, some] standardised numbers, which tell like links from unlike. They may be all 0.
        edits: equal for links whose two names differ by the same words, or 0.
    """

    triples: np.ndarray
    logits: np.ndarray
    ceilings: np.ndarray
    traits: np.ndarray
    edits: np.ndarray

    def __len__(self) -> int:
        return len(self.triples)

    def __getitem__(self, rows: slice) -> "Offers":
        return Offers(*(getattr(self, field.name)[rows] for field in fields(self)))

    def probabilities(self) -> np.ndarray:
        return np.minimum(expit(self.logits), self.ceilings)

    @classmethod
    def joined(cls, parts: Sequence["Offers"]) -> "Offers":
        width = max(part.traits.shape[1] for part in parts)
        arrays = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        arrays["traits"] = [
            np.pad(traits, ((0, 0), (0, width - traits.shape[1]))) for traits in arrays["traits"]
        ]
        return cls(*map(np.concatenate, arrays.values()))


class Source(Protocol):
    """The judge of one hierarchy, or the model for all other relations."""

    relations: Sequence[int]
    offers: Offers
    notes: list[str]

    def reconsider(self, triples: np.ndarray, accepted: np.ndarray) -> Offers:
        """Decided links of its `relations`, as it saw them before the `accepted` triples were edges."""

    def details(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """The `answer_probability`, `score`, `paths` and `similar` of some of its offers."""
