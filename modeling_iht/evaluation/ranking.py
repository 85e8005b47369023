"""Filtered ranks against all entities, in memory that grows with neither queries nor entities."""

from typing import Any, Protocol

import numpy as np
import torch

from ..kernels.fused import FusedKernels
from ..models.edges import EdgeIndex, Queries
from ..models.errors import IHTError
from ..models.link_predictor import NAN_SCORE, EncodedQueries, LinkPredictor


class Scorer(Protocol):
    """What the ranker needs of a model or a baseline.

    `vector_ids` is [entities], equal where two entities have the same vector. It may be None if `score`
    gives such entities the same score anyway.
    """

    vector_ids: torch.Tensor | None

    def encode(self, queries: Queries) -> EncodedQueries: ...

    def score(self, query_vectors: Any, entities: slice | np.ndarray) -> torch.Tensor:
        """A new [queries, entities] tensor, before the bonus."""


class ModelScorer:
    def __init__(self, model: LinkPredictor) -> None:
        self.model, self.table = model, model.entity_table()
        self.vector_ids = _hash_rows(self.table)

    def encode(self, queries: Queries) -> EncodedQueries:
        with self.model.inference():
            return self.model.encode_queries(queries, self.table)

    @torch.no_grad()
    def score(self, query_vectors: torch.Tensor, entities: slice | np.ndarray) -> torch.Tensor:
        return self.model.score(query_vectors, self.table[entities], FusedKernels())


def _hash_rows(table: torch.Tensor) -> torch.Tensor | None:
    """A 64-bit hash of each row's bits, or None if no two rows are equal."""
    factors = torch.from_numpy(np.random.default_rng(0).integers(2**62, size=table.shape[1])).to(table.device)
    hashes = torch.cat([(block.view(torch.int32) * factors).sum(1) for block in table.split(4096)])
    return hashes if len(hashes.unique()) < len(hashes) else None


def filtered_ranks(
    scorer: Scorer,
    queries: Queries,
    known: EdgeIndex,
    batch_size: int = 512,
    block_size: int = 4096,
) -> np.ndarray:
    """Each answer's rank among all entities but the query's other `known` answers. Ties rank it last."""
    blocks = -(-known.num_entities // block_size)
    block_size = -(-known.num_entities // blocks)
    batch_size = min(batch_size, block_size)
    ranks = np.empty(len(queries), dtype=np.int64)
    for start in range(0, len(queries), batch_size):
        rows = slice(start, start + batch_size)
        ranks[rows] = _rank_batch(scorer, queries[rows], known, block_size)
    return ranks


def _rank_batch(scorer: Scorer, queries: Queries, known: EdgeIndex, size: int) -> np.ndarray:
    encoded = scorer.encode(queries)
    (bonus_rows, bonus_entities), bonus = encoded.bonus.indices(), encoded.bonus.values()
    answers = torch.from_numpy(queries.answers).to(bonus.device)

    # Every block has one shape, the answers' too. Other shapes round differently, which would decide ties.
    answer_scores = scorer.score(encoded.vectors, np.resize(queries.answers, size)).diagonal()
    to_beat = answer_scores + encoded.bonus_for(answers)

    ranks = torch.ones_like(answers)
    total = known.num_entities
    for first_new in range(0, total, size):
        start = min(first_new, total - size)
        scores = scorer.score(encoded.vectors, slice(start, start + size))
        if scorer.vector_ids is not None:  # even within one matrix product, rounding depends on the column
            is_copy = scorer.vector_ids[start : start + size] == scorer.vector_ids[answers, None]
            scores = torch.where(is_copy, answer_scores[:, None], scores)
        inside = (start <= bonus_entities) & (bonus_entities < start + size)
        scores[bonus_rows[inside], bonus_entities[inside] - start] += bonus[inside]
        if scores.max().isnan():
            raise IHTError(NAN_SCORE)
        ahead = scores >= to_beat[:, None]
        others = known.answers(queries, start, start + size)
        ahead[others.rows, others.targets - start] = False
        own = np.flatnonzero((start <= queries.answers) & (queries.answers < start + size))
        ahead[own, queries.answers[own] - start] = False
        ranks += ahead[:, first_new - start :].sum(1)
    return ranks.cpu().numpy()


def rank_metrics(ranks: np.ndarray) -> dict[str, Any]:
    hits = {f"hits_at_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
    return {"mrr": float((1 / ranks).mean()), "mr": float(ranks.mean()), **hits, "queries": len(ranks)}
