"""Scoring encoded queries against many entities, in memory that does not grow with the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .edges import EdgeIndex, Queries, find_sorted
from .errors import IHTError
from .kernels import Kernels

SCORES_PER_BLOCK = 1 << 24
MOST_ENTITIES_PER_BLOCK = 1 << 16
# In a larger graph, a triple's share is estimated from an even sample of this many.
MOST_RIVALS = 1 << 15
NAN_SCORE = "The model gave a score that is NaN, so its ranking means nothing. Its weights are damaged."


@dataclass(frozen=True)
class EncodedQueries:
    """`vectors` has a row per query. `bonus` is a coalesced sparse [queries, entities] part of the score."""

    vectors: Any
    bonus: torch.Tensor

    @classmethod
    def without_bonus(cls, vectors: torch.Tensor, entities: int) -> "EncodedQueries":
        nowhere = vectors.new_zeros(0, dtype=torch.long)
        return cls(vectors, sparse_bonus(nowhere, nowhere, nowhere.float(), (len(vectors), entities)))

    def bonus_for(self, answers: torch.Tensor) -> torch.Tensor:
        """[queries], the bonus of one entity each."""
        (rows, entities), values = self.bonus.indices(), self.bonus.values()
        wanted = entities == answers[rows]
        return values.new_zeros(len(answers)).index_copy_(0, rows[wanted], values[wanted])


def sparse_bonus(
    rows: torch.Tensor, entities: torch.Tensor, values: torch.Tensor, shape: tuple[int, int]
) -> torch.Tensor:
    """Sums the values that fall on one (row, entity), in 64 bits so that equal texts still tie."""
    with torch.sparse.check_sparse_tensor_invariants():
        return (
            torch.sparse_coo_tensor(torch.stack([rows, entities]), values.double(), shape).coalesce().float()
        )


@dataclass(frozen=True)
class Scoring:
    """One batch of queries and a model. Use it under `model.inference()`."""

    model: Any
    table: Any
    queries: Queries
    encoded: EncodedQueries
    kernels: Kernels

    @classmethod
    def of(
        cls, model: Any, table: Any, queries: Queries, kernels: Kernels, texts: Sequence[str] | None = None
    ) -> "Scoring":
        return cls(model, table, queries, model.encode_queries(queries, table, kernels, texts), kernels)

    def blocks(
        self, candidates: np.ndarray | None = None, leave_out: Sequence[EdgeIndex] = ()
    ) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        """Some of the ascending `candidates`, by default of all entities, and their [queries, some] scores.

        An entity that answers a query in one of the indexes to `leave_out` scores -inf.
        """
        total = len(self.model.graph.entities if candidates is None else candidates)
        size = int(np.clip(SCORES_PER_BLOCK // len(self.queries), 1, MOST_ENTITIES_PER_BLOCK))
        for start in range(0, total, size):
            part = slice(start, min(start + size, total))
            entities = np.arange(part.start, part.stop) if candidates is None else candidates[part]
            scores = self._dense_scores(part if candidates is None else entities)
            self._add_bonus(scores, entities)
            if scores.max().isnan():
                raise IHTError(NAN_SCORE)
            for index in leave_out:
                known = index.answers(self.queries, entities[0], entities[-1] + 1).in_columns(entities)
                scores[known.rows, known.targets] = -torch.inf
            yield entities, scores

    def best(
        self, count: int, candidates: np.ndarray | None = None, leave_out: Sequence[EdgeIndex] = ()
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, entities and scores of each query's `count` best. Of equal scores the earlier entity wins."""
        rows, entities, values = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
        for block, scores in self.blocks(candidates, leave_out):
            least = (
                scores.topk(min(count, len(block))).values[:, -1:].clamp(min=torch.finfo(scores.dtype).min)
            )
            good_rows, columns = (scores >= least).nonzero(as_tuple=True)
            rows, entities = (
                np.r_[rows, good_rows.cpu().numpy()],
                np.r_[entities, block[columns.cpu().numpy()]],
            )
            values = np.r_[values, scores[good_rows, columns].cpu().numpy()]
            order = np.lexsort((entities, -values, rows))
            order = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < count]
            rows, entities, values = rows[order], entities[order], values[order]
        return rows, entities, values

    def answer_scores(self) -> torch.Tensor:
        """[queries], the score of each one's own answer."""
        scores = self._dense_scores(self.queries.answers).diagonal()
        scores = scores + self.encoded.bonus_for(torch.from_numpy(self.queries.answers).to(scores.device))
        if scores.isnan().any():
            raise IHTError(NAN_SCORE)
        return scores

    def log_rivalry(self, leave_out: Sequence[EdgeIndex]) -> torch.Tensor:
        """[queries], the log of the sum of exp(score) over the entities, but for each query's own answer."""
        total = len(self.model.graph.entities)
        rivals = None if total <= MOST_RIVALS else np.linspace(0, total - 1, MOST_RIVALS, dtype=np.int64)
        sums = []
        for entities, scores in self.blocks(rivals, leave_out):
            columns = find_sorted(entities, self.queries.answers)
            scores[np.flatnonzero(columns >= 0), columns[columns >= 0]] = -torch.inf
            sums.append(scores.logsumexp(1))
        return torch.stack(sums).logsumexp(0) + np.log(max(1.0, total / MOST_RIVALS))

    def _dense_scores(self, entities: slice | np.ndarray) -> torch.Tensor:
        vectors = self.model.candidate_vectors(self.table, entities)
        return self.model.score(self.encoded.vectors, vectors, self.kernels)

    def _add_bonus(self, scores: torch.Tensor, entities: np.ndarray) -> None:
        (rows, targets), values = self.encoded.bonus.indices(), self.encoded.bonus.values()
        first, last = int(entities[0]), int(entities[-1])
        (places,) = ((targets >= first) & (targets <= last)).nonzero(as_tuple=True)
        columns = targets[places] - first
        if len(entities) <= last - first:  # they have gaps
            column_of = torch.full((last - first + 1,), -1, device=scores.device)
            column_of[entities - first] = torch.arange(len(entities), device=scores.device)
            columns = column_of[columns]
            places, columns = places[columns >= 0], columns[columns >= 0]
        scores.view(-1).index_add_(0, rows[places] * len(entities) + columns, values[places])
