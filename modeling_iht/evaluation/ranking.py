"""Filtered ranks, in memory that grows with neither queries nor entities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.edges import EdgeIndex, Queries, find_sorted
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.scoring import NAN_SCORE, EncodedQueries
from ..ranks import ALONE, Ranks

Block = slice | np.ndarray


class Scorer:
    """What the ranker needs of a model or a baseline."""

    def encode(self, queries: Queries) -> EncodedQueries:
        raise NotImplementedError

    def score(self, query_vectors: Any, entities: Block) -> torch.Tensor:
        """A new [queries, entities] tensor, before the bonus."""
        raise NotImplementedError

    def copies(self, answers: np.ndarray, entities: Block) -> tuple[torch.Tensor, torch.Tensor]:
        """The (query, column) pairs that have the answer's own vector, if `score` may round them apart."""
        return torch.empty(0, dtype=torch.long), torch.empty(0, dtype=torch.long)


class ModelScorer(Scorer):
    """`table` need only give `table[rows]`, for the rows that are asked for."""

    def __init__(self, model: LinkPredictor, table: Any = None) -> None:
        self.model, self.table = model, model.entity_table() if table is None else table

    def encode(self, queries: Queries) -> EncodedQueries:
        with self.model.inference():
            return self.model.encode_queries(queries, self.table, FAST)

    @torch.no_grad()
    def score(self, query_vectors: torch.Tensor, entities: Block) -> torch.Tensor:
        return self.model.score(query_vectors, self.model.candidate_vectors(self.table, entities), FAST)

    def copies(self, answers: np.ndarray, entities: Block) -> tuple[torch.Tensor, torch.Tensor]:
        ours, theirs = self.table[answers][:, 0], self.table[entities][:, 0]
        (columns,) = torch.isin(theirs, ours).cpu().nonzero(as_tuple=True)  # rules out nearly all
        (rows,) = torch.isin(ours, theirs[columns]).cpu().nonzero(as_tuple=True)
        if not len(rows):
            return rows, columns
        ids = np.arange(entities.start, entities.stop) if isinstance(entities, slice) else entities
        hashes = self._hash(answers[rows.numpy()]), self._hash(ids[columns.numpy()])
        equal_rows, equal_columns = (hashes[0][:, None] == hashes[1]).nonzero().T
        return rows[equal_rows], columns[equal_columns]

    @torch.no_grad()
    def _hash(self, entities: np.ndarray) -> torch.Tensor:
        bits = self.model.candidate_vectors(self.table, entities).cpu().view(torch.int32)
        return (bits * torch.from_numpy(np.random.default_rng(0).integers(2**62, size=bits.shape[1]))).sum(1)


def filtered_ranks(
    scorer: Scorer,
    queries: Queries,
    known: Sequence[EdgeIndex],
    batch_size: int = 512,
    block_size: int = 4096,
    candidates: np.ndarray | None = None,
    ranks: Ranks = ALONE,
) -> np.ndarray:
    """Each answer's rank among the `candidates`, less the query's other `known` answers. Ties rank it last.

    The candidates ascend, and are by default all entities. Each of the `ranks` takes a part of the queries.
    """
    total = known[0].num_entities if candidates is None else len(candidates)
    block_size = -(-total // -(-total // block_size))
    batch_size, mine = min(batch_size, block_size), queries[ranks.share(len(queries))]
    found = [
        _rank_batch(scorer, mine[start : start + batch_size], known, block_size, candidates)
        for start in range(0, len(mine), batch_size)
    ]
    return np.concatenate([part for parts in ranks.gather(found) for part in parts])


def _rank_batch(
    scorer: Scorer, queries: Queries, known: Sequence[EdgeIndex], size: int, candidates: np.ndarray | None
) -> np.ndarray:
    encoded = scorer.encode(queries)
    device = encoded.bonus.device
    bonus_rows, bonus_entities = encoded.bonus.indices().cpu().numpy()
    by_entity = np.argsort(bonus_entities, kind="stable")
    bonus_entities = bonus_entities[by_entity]

    # Every block has one shape, the answers' too. Other shapes round differently, which would decide ties.
    answer_scores = scorer.score(encoded.vectors, np.resize(queries.answers, size)).diagonal()
    to_beat = answer_scores + encoded.bonus_for(torch.from_numpy(queries.answers).to(device))

    ranks = torch.ones(len(queries), dtype=torch.long, device=device)
    total = known[0].num_entities if candidates is None else len(candidates)
    for first_new in range(0, total, size):
        start = min(first_new, total - size)
        entities = np.arange(start, start + size) if candidates is None else candidates[start : start + size]
        block, bounds = (
            slice(start, start + size) if candidates is None else entities,
            entities[[0, -1]] + (0, 1),
        )
        scores = scorer.score(encoded.vectors, block)
        rows, columns = (index.to(device) for index in scorer.copies(queries.answers, block))
        scores[rows, columns] = answer_scores[rows]  # even within one product, rounding depends on the column
        within = slice(*np.searchsorted(bonus_entities, bounds))
        links, places = _among(entities, by_entity[within], bonus_entities[within])
        scores[bonus_rows[links], places] += encoded.bonus.values()[links]
        if scores.max().isnan():
            raise IHTError(NAN_SCORE)
        ahead = scores >= to_beat[:, None]
        ahead[_among(entities, np.arange(len(queries)), queries.answers)] = False
        for index in known:
            others = index.answers(queries, *bounds).in_columns(entities)
            ahead[others.rows, others.targets] = False
        ranks += ahead[:, first_new - start :].sum(1)
    return ranks.cpu().numpy()


def _among(entities: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose target is one of `entities`, and its column there."""
    columns = find_sorted(entities, targets)
    return rows[columns >= 0], columns[columns >= 0]


def rank_metrics(ranks: np.ndarray) -> dict[str, Any]:
    hits = {f"hits_at_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
    return {"mrr": float((1 / ranks).mean()), "mr": float(ranks.mean()), **hits, "queries": len(ranks)}
