"""Batches for `IHTForLinkPrediction.forward`. All three kinds see training edges only.

Randomness comes from torch's generator, so `torch.manual_seed` and a DataLoader's workers both work.
Given `ranks` and the same seed, each rank makes its own queries' part of one and the same batch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..kernels.fused import FusedKernels
from ..models.edge_profile import hidden_features, profile_features
from ..models.edges import EdgeIndex, Queries, find_sorted, places_in_runs, sorted_unique
from ..models.errors import IHTError
from ..models.iht import IHTForLinkPrediction
from ..models.neighborhood import Neighborhood, look_around, path_sweeps
from ..models.word_bags import COSINES
from ..ranks import ALONE, Ranks
from .samplers import Subgraph

Batch = dict[str, Any]
Rows = Sequence[Mapping[str, int]]
# Positions in the flattened logits, and what to add there.
Exceptions = tuple[np.ndarray, np.ndarray | float]


class _Collator:
    def __init__(self, model: IHTForLinkPrediction, ranks: Ranks = ALONE) -> None:
        self.config, self.graph, self.ranks = model.config, model.graph, ranks
        self.sweeps = path_sweeps(self.config.hops, self.config.path_edges)
        self.bags = model.word_bags() if self.config.word_bonus else None
        degrees = np.diff(self.graph.edges.starts)
        # If no candidate is without edges, as often as answers lose their only one: it then says nothing.
        self.stand_in_rate = (degrees == 0).mean() or (degrees == 1).sum() / degrees.sum()
        self.places = np.full(len(self.graph.entities) + 1, -1, dtype=np.int32)

    def _draw(self, queries: int, rng: np.random.Generator) -> tuple[slice, np.ndarray, np.ndarray]:
        """This rank's part of the queries, and their `salts` and `hide_pair` for `look_around`."""
        salts, chances = rng.integers(2**62, size=queries), rng.random(queries)
        mine = self.ranks.share(queries)
        if mine.start == mine.stop:  # it must still take part in the step, with no weight
            mine = slice(1)
        return mine, salts[mine], chances[mine] >= self.graph.pair_keep_rate

    def _rows_in(self, entities: np.ndarray, *wanted: np.ndarray) -> list[np.ndarray]:
        """Each wanted entity's row among `entities`, or -1."""
        self.places[entities] = np.arange(len(entities))
        found = [self.places.take(some).astype(np.int64) for some in wanted]
        self.places[entities] = -1
        return found

    def _batch(
        self,
        queries: Queries,
        seen: Neighborhood,
        entities: np.ndarray,
        pair_columns: np.ndarray,
        width: int,
        exceptions: Sequence[Exceptions],
        **arrays: np.ndarray,
    ) -> Batch:
        """All but the entities' own inputs.

        The rows take the profiles of `entities`. A pair that is in none of the `width` columns has -1.
        """
        terms = [np.broadcast_to(term, len(positions)) for positions, term in exceptions]
        arrays["exception_positions"] = np.concatenate([positions for positions, _ in exceptions])
        arrays["exception_terms"] = np.concatenate(terms, dtype=np.float32)
        batch: Batch = {}
        rows = seen.pairs[:, 0]
        is_source = np.r_[True, rows[1:] != rows[:-1]]
        if self.config.path_bonus:
            # Few of a big graph's paths end in the batch. The bonus expects each query's source to be there.
            is_kept = (pair_columns >= 0) | is_source
            rows, columns = rows[is_kept].astype(np.int64), pair_columns[is_kept]
            scored = np.flatnonzero(columns >= 0)
            arrays |= {"bonus_pairs": scored, "bonus_positions": rows[scored] * width + columns[scored]}
            batch["walked"] = tuple(map(torch.from_numpy, (*_paths_to(is_kept, seen), rows)))
        if self.config.sees_profiles:
            runs, ends = self.graph.runs, np.r_[arrays["labels"], pair_columns[is_source]]
            places = np.where(ends >= 0, np.tile(width * np.arange(len(queries)), 2) + ends, -1)
            hidden = hidden_features(runs, self.graph.edges, queries, seen.hide_pair)
            batch["profiles"] = profile_features(runs, entities), hidden, torch.from_numpy(places)
        arrays["relations"] = queries.relations
        return batch | {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _shared_words(
        self, queries: Queries, entities: np.ndarray, shared: int, own_rows: np.ndarray
    ) -> Batch:
        """The matches that the logits have a column for. `own_rows` is [queries, own], padded with -1."""
        if self.bags is None:
            return {}
        found = self.bags.take(queries.sources).matches(self.bags.take(entities))
        rows, slots = np.nonzero(own_rows >= 0)
        columns = np.full((len(queries), len(entities)), -1, dtype=np.int32)
        columns[:, :shared] = np.arange(shared)
        columns[rows, own_rows[rows, slots]] = shared + slots
        (sources,) = self._rows_in(entities, queries.sources)
        columns[sources >= 0, sources[sources >= 0]] = -1
        found = replace(found, columns=columns[found.rows, found.columns])
        found, width = found[found.columns >= 0], shared + own_rows.shape[1]
        arrays = found.rows * width + found.columns, found.rows * COSINES + found.kinds, found.products
        return {"shared_words": tuple(map(torch.from_numpy, arrays))}

    def _with_stand_ins(
        self, entities: np.ndarray, shared: int, ends: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Whose profile each entity takes: some negatives take the empty one, -1, as often as candidates do.

        An answer can lose its only edge, but an entity with none is never a negative. Without stand-ins, an
        empty profile would always mark the answer.
        """
        stands_in = rng.random(shared) > 1 - self.stand_in_rate
        stands_in &= ~np.isin(entities[:shared], ends)
        return np.r_[np.where(stands_in, -1, entities[:shared]), entities[shared:]]

    def _with_negatives(
        self, examples: Rows | Queries, shared: int, reached: int
    ) -> tuple[Batch, np.ndarray, np.ndarray]:
        """A batch over uniform negatives, its entities, and each query's source and neighbours.

        A query's own columns are its answer, and the first `reached` entities of its walk. With any of those,
        the loss estimates the softmax over all entities: a shared negative stands for many, and each of those
        for itself. A bonus needs that.
        """
        queries = examples if isinstance(examples, Queries) else as_queries(examples)
        rng, pool, edges = new_rng(), self.graph.trained_entities, self.graph.edges
        mine, *draws = self._draw(len(queries), rng)
        ends, queries = np.r_[queries.sources, queries.answers], queries[mine]
        seen = look_around(edges, queries, self.config.num_neighbors, self.sweeps, FusedKernels(), *draws)
        negatives = np.sort(rng.choice(pool, min(shared, len(pool)), replace=False))
        shared, (rows, targets) = len(negatives), seen.pairs.T
        log_weight = np.log(len(pool) / shared) if reached else 0.0

        slots = 1 + places_in_runs(np.bincount(rows))
        slots[slots > reached * (shared < len(pool))] = -1
        slots[targets == queries.answers[rows]] = 0
        own = np.full((len(queries), 1 + max(0, slots.max())), -1)
        own[rows[slots > 0], slots[slots > 0]], own[:, 0] = targets[slots > 0], queries.answers
        width, context = shared + own.shape[1], np.column_stack([queries.sources, seen.neighbors])

        # Early fusion encodes the context apart.
        others = sorted_unique(own if self.config.early_fusion else np.r_[own.ravel(), context.ravel()])
        entities = np.r_[negatives, others[(others >= 0) & (find_sorted(negatives, others) < 0)]]
        own_rows, context_rows = self._rows_in(entities, own, context)
        known = edges.answers_among(queries, negatives).in_columns(negatives)
        tried = Queries(queries.sources[:, None], queries.relations[:, None], own)
        is_masked = ((own < 0) | (edges.positions(tried) >= 0)) & (np.arange(own.shape[1]) > 0)
        firsts = width * np.arange(len(queries))[:, None]
        masked = np.r_[
            known.rows * width + known.targets,
            (firsts + own_rows)[(own_rows >= 0) & (own_rows < shared)],  # they have a column of their own
            (firsts + shared + np.arange(own.shape[1]))[is_masked],
        ]
        pair_columns = np.where(slots >= 0, shared + slots, *self._rows_in(negatives, targets))
        arrays = {
            "log_weights": np.full(shared, log_weight, dtype=np.float32),
            "own_rows": own_rows.clip(min=0),
            "context_rows": context_rows,
            "neighbor_relations": seen.relations,
            "labels": np.full(len(queries), shared),
        }
        profiled = self._with_stand_ins(entities, shared, ends, rng)
        batch = self._batch(queries, seen, profiled, pair_columns, width, [(masked, -np.inf)], **arrays)
        return batch | self._shared_words(queries, entities, shared, own_rows), entities, context


class IHTCollator(_Collator):
    """The paper's batch: sampled neighbours, and uniform negatives that all queries share.

    Takes rows with `head`, `relation` and `tail`, as in a prepared data set, and asks each both ways.
    """

    def __init__(self, model: IHTForLinkPrediction, num_negatives: int = 1000) -> None:
        super().__init__(model)
        # A tensor goes to a loader's workers through shared memory.
        self.num_negatives, self.tokens = num_negatives, torch.from_numpy(model.entity_tokens)

    def __call__(self, examples: Rows | Queries) -> Batch:
        reached = (1 + self.config.num_neighbors) * self.config.path_bonus
        batch, entities, context = self._with_negatives(examples, self.num_negatives, reached)
        batch["entity_tokens"] = self.tokens[entities]
        if self.config.early_fusion:
            fused = sorted_unique(context[context >= 0])
            batch["context_rows"] = torch.from_numpy(find_sorted(fused, context))
            batch["context_tokens"] = self.tokens[fused]
        return batch


class TableCollator(_Collator):
    """Takes the same rows, but reads vectors from the model's encodings, so no text is encoded.

    The entity Transformer gets no gradient.
    """

    def __init__(
        self,
        model: IHTForLinkPrediction,
        num_negatives: int = 2048,
        num_reached: int = 32,
        ranks: Ranks = ALONE,
    ) -> None:
        _require_late_fusion(model)
        super().__init__(model, ranks)
        self.num_negatives, self.num_reached, self.table = num_negatives, num_reached, model.encodings()

    def __call__(self, examples: Rows | Queries) -> Batch:
        batch, entities, _ = self._with_negatives(examples, self.num_negatives, self.num_reached)
        batch["entity_vectors"] = self.table.index_select(0, torch.from_numpy(entities).to(self.table.device))
        return batch


class EncodeOnceCollator(_Collator):
    """Takes a `ClusterSampler`'s subgraph. Each text serves as source, neighbour, answer and negative.

    Neighbours are those in the subgraph. Paths need no vectors, and so go through the whole graph.
    """

    def __init__(self, model: IHTForLinkPrediction, ranks: Ranks = ALONE) -> None:
        _require_late_fusion(model)
        super().__init__(model, ranks)
        self.tokens = torch.from_numpy(model.entity_tokens)

    def __call__(self, subgraph: Subgraph) -> Batch:
        entities, size, edges = subgraph.entities, len(subgraph.entities), self.graph.edges
        local, rng = Queries.from_triples(subgraph.asked), new_rng()
        inside = EdgeIndex.from_triples(subgraph.triples, size, edges.num_relations)
        mine, salts, hide_pair = self._draw(len(local), rng)
        local, kernels = local[mine], FusedKernels()
        queries = Queries(entities[local.sources], local.relations, entities[local.answers])
        near = look_around(
            inside, local, self.config.num_neighbors, self.sweeps[:0], kernels, salts, hide_pair
        )
        seen = look_around(edges, queries, 0, self.sweeps, kernels, salts, hide_pair)
        (pair_columns,) = self._rows_in(entities, seen.pairs[:, 1])

        # Undo the sampler's bias. An entity from another cluster stands for the many that were not drawn,
        # a hub for fewer since it is drawn more often, and one from the query's cluster or walk for itself.
        draws = 1 + edges.degrees(entities) / np.bincount(subgraph.clusters).max()
        stands_for = len(self.graph.trained_entities) / draws / (1 / draws).sum()
        log_weights = np.log(stands_for.clip(min=1)) * (size < len(self.graph.trained_entities))
        counts_once = subgraph.clusters[local.sources, None] == subgraph.clusters
        counts_once[seen.pairs[pair_columns >= 0, 0], pair_columns[pair_columns >= 0]] = True
        counts_once[np.arange(len(local)), local.answers] = True
        once, known = np.flatnonzero(counts_once), inside.answers(local)
        known = known[known.targets != local.answers[known.rows]]
        exceptions: list[Exceptions] = [
            (once, -log_weights[once % size]),
            (known.rows * size + known.targets, -np.inf),
        ]
        arrays = {
            "log_weights": log_weights.astype(np.float32),
            "context_rows": np.column_stack([local.sources, near.neighbors]),
            "neighbor_relations": near.relations,
            "labels": local.answers,
        }
        batch = self._batch(queries, seen, entities, pair_columns, size, exceptions, **arrays)
        batch |= self._shared_words(queries, entities, size, np.empty((len(queries), 0), dtype=np.int64))
        return batch | {"entity_tokens": self.tokens[entities]}


def _paths_to(is_kept: np.ndarray, seen: Neighborhood) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The paths to some of the pairs, as kind and pair numbered anew; their strengths; their kinds."""
    places = np.flatnonzero(is_kept.take(seen.paths[:, 1]))
    kinds, pairs, _ = seen.paths.take(places, axis=0).T
    is_used = np.zeros(len(seen.kinds), dtype=bool)
    is_used[kinds] = True
    paths = (
        np.column_stack([is_used.cumsum(dtype=np.int32)[kinds], is_kept.cumsum(dtype=np.int32)[pairs]]) - 1
    )
    return paths, seen.strengths[places], seen.kinds.compress(is_used, axis=0)


def as_queries(rows: Rows) -> Queries:
    return Queries.from_triples(np.array([[row["head"], row["relation"], row["tail"]] for row in rows]))


def new_rng() -> np.random.Generator:
    return np.random.default_rng(int(torch.randint(2**62, ())))


def _require_late_fusion(model: IHTForLinkPrediction) -> None:
    if model.config.early_fusion:
        raise IHTError(
            "With early fusion a source's vector depends on its query, so it needs the paper's batches."
        )
