"""The entities' text vectors, in a form that means the same for any encoder and in any batch.

They are centred, scaled to one length, and rounded to 8 bits. Products of such small whole numbers are exact
in floating point, so no shortlist depends on how a matrix product happened to round.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

ROWS_PER_BLOCK = 1 << 12
QUERIES_IN_CACHE = 8  # the vectors of their shortlists fit in a processor's cache
LEVELS, CLIPPED_AT = 127, 4.0  # standard deviations of a coordinate
MOST_ROWS_FOR_CENTRE = 1 << 16
CROWD_SIZE, CROWD_NEIGHBORS = 1024, 8
COLUMNS_PER_GROUP = 32


@dataclass(frozen=True)
class TextVectors:
    """
    Attributes:
        rows: int8 [entities, width]. An entity with no text has zeros.
        centre, spread: the mean of the encoder's vectors, and their usual distance from it.
        crowding: [entities], the cosine with the nearest of a fixed sample. A vague text is near to many.
    """

    rows: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    crowding: np.ndarray

    @classmethod
    def of(cls, table: Tensor, has_text: np.ndarray) -> "TextVectors":
        with_text = np.flatnonzero(has_text) if has_text.any() else np.zeros(1, dtype=np.int64)
        sample = table[evenly(with_text, MOST_ROWS_FOR_CENTRE)].cpu().numpy()
        centre = sample.mean(0, dtype=np.float64).astype(np.float32)
        spread = np.linalg.norm(sample - centre, axis=1).mean(keepdims=True).clip(min=1e-3)
        vectors = cls(np.empty(table.shape, np.int8), centre, spread, np.empty(len(table), np.float32))
        blocks = [slice(start, start + ROWS_PER_BLOCK) for start in range(0, len(table), ROWS_PER_BLOCK)]
        for block in blocks:
            vectors.rows[block] = vectors.rounded(table[block].cpu().numpy()) * has_text[block, None]
        crowd = vectors.rows[evenly(with_text, CROWD_SIZE)]
        for block in blocks:
            cosines = products(vectors.rows[block], crowd) / vectors.length**2
            nearest = cosines.topk(min(1 + CROWD_NEIGHBORS, len(crowd))).values
            vectors.crowding[block] = nearest[:, 1:].sum(1) / CROWD_NEIGHBORS  # the first may be itself
        return vectors

    @property
    def length(self) -> float:
        return LEVELS / CLIPPED_AT * len(self.centre) ** 0.5

    def rounded(self, encoded: np.ndarray) -> np.ndarray:
        """An encoder's [texts, width] vectors, as `rows` has them."""
        centred = encoded - self.centre
        scales = self.length / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6)
        return np.rint(centred * scales).clip(-LEVELS, LEVELS).astype(np.int8)

    def likeness(self, sources: np.ndarray) -> np.ndarray:
        """[sources, entities], the cosines of some `rounded` vectors with every row."""
        cosines = torch.empty(len(sources), len(self.rows))
        for start in range(0, len(self.rows), ROWS_PER_BLOCK):
            block = slice(start, start + ROWS_PER_BLOCK)
            torch.div(products(sources, self.rows[block]), self.length**2, out=cosines[:, block])
        return cosines.numpy()

    def take(self, entities: np.ndarray) -> Tensor:
        """[..., width], of length 1. The entity -1 has zeros."""
        scales = torch.from_numpy((entities >= 0) * np.float32(1 / self.length))
        return torch.from_numpy(self.rows[entities]).float().mul_(scales[..., None])

    def cosines(self, entities: np.ndarray, others: Tensor) -> Tensor:
        """[queries, entities, others], of each query's entities with its own [others, width] vectors."""
        blocks = [slice(start, start + QUERIES_IN_CACHE) for start in range(0, len(others), QUERIES_IN_CACHE)]
        return torch.cat([self.take(entities[block]) @ others[block].mT for block in blocks])


def products(left: np.ndarray, right: np.ndarray) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return torch.from_numpy(left).float() @ torch.from_numpy(right).float().T


def evenly(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: max(1, -(-len(values) // most))]


def best_columns(values: Tensor, count: int) -> np.ndarray:
    """[rows, count], best first. Only the best groups of columns are searched, which is much quicker."""
    rows, width = values.shape
    groups = width // COLUMNS_PER_GROUP
    if groups <= 2 * count:
        return values.topk(min(count, width)).indices.numpy()
    grouped = groups * COLUMNS_PER_GROUP
    best = values[:, :grouped].unflatten(1, (COLUMNS_PER_GROUP, groups)).amax(1).topk(count).indices
    columns = (best[..., None] + groups * torch.arange(COLUMNS_PER_GROUP)).flatten(1)
    columns = torch.cat([columns, torch.arange(grouped, width).expand(rows, -1)], dim=1)
    return columns.gather(1, values.gather(1, columns).topk(count).indices).numpy()
