"""Batches for `IHTForLinkPrediction.forward`."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.batch import IHTBatch
from ..models.count_features import describe
from ..models.count_term import CountTerm
from ..models.edges import EdgeIndex, Queries, places_in_runs, sorted_unique
from ..models.encodings import fits_on
from ..models.errors import IHTError
from ..models.iht import IHTForLinkPrediction, fused_inputs
from ..models.mix import PARTS
from ..models.model_graph import ModelGraph
from ..models.neighborhood import Lookout, Neighbors, View, Walk, path_sweeps, pick_neighbors
from ..models.walks import ENTITY, QUERY
from ..ranks import ALONE, Ranks
from .collator import Arrays, Collator, text_inputs
from .lookups import SampledCandidates, answers_among, are_answers, places_among
from .samplers import Subgraph

# Positions in the flattened logits, and what to add there.
Exceptions = tuple[np.ndarray, np.ndarray | float]


class _IHTCollator(Collator[IHTBatch]):
    """Its batches train those `parts` of the score, and see `graph`: the model's, or it with fewer edges."""

    def __init__(
        self,
        model: IHTForLinkPrediction,
        ranks: Ranks,
        walks: bool,
        parts: Collection[str],
        graph: ModelGraph | None,
    ) -> None:
        super().__init__(graph or model.graph, ranks)
        self.config, self.counters = model.config, model.counters(parts, graph)
        self.sweeps = path_sweeps(self.config.hops if walks else 0, self.config.path_edges)

    def _chances(self, queries: Queries, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """For this rank's queries: the salts that pick neighbours, and whether to hide the pair."""
        salts, chances = rng.integers(2**62, size=len(queries)), rng.random(len(queries))
        mine = self.own_part(queries)
        return salts[mine], chances[mine] >= self.graph.pair_keep_rate

    def _scoring(
        self,
        view: View,
        candidates: SampledCandidates,
        shown_as: np.ndarray,
        exceptions: Sequence[Exceptions],
    ) -> Arrays:
        """What the terms and the masks need. The batch's entities have the edges of those in `shown_as`."""
        values = [np.broadcast_to(value, len(positions)) for positions, value in exceptions]
        arrays = {
            "relations": view.queries.relations,
            "exception_positions": np.concatenate([positions for positions, _ in exceptions]),
            "exception_terms": np.concatenate(values, dtype=np.float32),
        }
        terms = {
            name: {
                "queries": counter.of_queries(view, candidates),
                "candidates": counter.of_candidates(shown_as),
            }
            for name, counter in self.counters.items()
        }
        return arrays | ({"terms": terms} if terms else {})


class _NegativesCollator(_IHTCollator):
    """Scores all queries against uniform negatives, and each also against candidates of its own.

    Those are its answer, and the first `num_reached` entities of its walk. With any of the latter, the loss
    estimates the softmax over all entities: a shared negative stands for many, and an own one for itself.
    """

    def __init__(
        self,
        model: IHTForLinkPrediction,
        num_negatives: int,
        num_reached: int,
        ranks: Ranks,
        parts: Collection[str],
        graph: ModelGraph | None,
    ) -> None:
        super().__init__(model, ranks, True, parts, graph)
        pool = len(self.graph.trained_entities)
        self.num_negatives = min(num_negatives, pool)
        self.num_reached = num_reached if self.num_negatives < pool else 0  # or all are there already
        self.log_weight = np.log(pool / self.num_negatives) if self.num_reached else 0.0
        # The share of candidates with no edges. If there are none, that of answers that lose their only one.
        degrees = np.diff(self.graph.edges.starts)
        self.edgeless_rate = (degrees == 0).mean() or (degrees == 1).sum() / degrees.sum()

    def entity_inputs(self, entities: np.ndarray, queries: Queries, neighbors: Neighbors) -> Arrays:
        raise NotImplementedError

    def arrays(self, everyones: Queries, rng: np.random.Generator) -> Arrays:
        edges, queries = self.graph.edges, everyones[self.own_part(everyones)]
        salts, hide_pair = self._chances(everyones, rng)
        negatives = np.sort(rng.choice(self.graph.trained_entities, self.num_negatives, replace=False))
        view = Lookout(edges, queries, FAST, hide_pair).view(self.sweeps, negatives, self.num_reached)
        neighbors = pick_neighbors(edges, queries.sources, view.hidden, self.config.num_neighbors, salts)
        candidates = self._candidates(queries, neighbors, negatives, self._own_candidates(queries, view.walk))
        shown_as = self._shown_as(candidates.entities, everyones, rng)
        return self._batch(view, neighbors, candidates, shown_as, known=edges)

    def _candidates(
        self, queries: Queries, neighbors: Neighbors, negatives: np.ndarray, own: np.ndarray
    ) -> SampledCandidates:
        context = np.column_stack([queries.sources, neighbors.entities])
        # Early fusion encodes the context apart.
        others = sorted_unique(own if self.config.early_fusion else np.r_[own.ravel(), context.ravel()])
        entities = np.r_[negatives, others[(others >= 0) & (places_among(negatives, others) < 0)]]
        return SampledCandidates(len(negatives) + own.shape[1], entities, len(negatives), own)

    def _batch(
        self,
        view: View,
        neighbors: Neighbors,
        candidates: SampledCandidates,
        shown_as: np.ndarray,
        known: EdgeIndex,
    ) -> Arrays:
        """No answer that is `known` is a negative."""
        queries, entities, shared = view.queries, candidates.entities, candidates.shared
        context = np.column_stack([queries.sources, neighbors.entities])
        own_rows = places_among(entities, candidates.own)
        masked = self._masked(known, queries, candidates, own_rows)
        arrays = self._scoring(view, candidates, shown_as, [(masked, -np.inf)]) | {
            "log_weights": np.full(shared, self.log_weight, dtype=np.float32),
            "own_rows": own_rows.clip(min=0),
            "context_rows": places_among(entities, context),
            "neighbor_relations": neighbors.relations,
            "labels": np.full(len(queries), shared),
        }
        return arrays | self.entity_inputs(entities, queries, neighbors)

    def _own_candidates(self, queries: Queries, walk: Walk) -> np.ndarray:
        """[queries, slots]: the answer, and then the others in the order of the walk. An empty slot is -1."""
        rows, reached = walk.pairs[:, QUERY], walk.pairs[:, ENTITY]
        firsts = np.searchsorted(rows, np.arange(len(queries) + 1, dtype=rows.dtype))
        counts = np.diff(firsts).clip(max=self.num_reached)
        places = firsts[:-1, None] + np.arange(counts.max())
        others = np.where(
            places < (firsts[:-1] + counts)[:, None], reached[places.clip(max=len(rows) - 1)], -1
        )
        answers = queries.answers[:, None]
        return np.column_stack([answers, np.where(others == answers, -1, others)])

    def _masked(
        self, edges: EdgeIndex, queries: Queries, candidates: SampledCandidates, own_rows: np.ndarray
    ) -> np.ndarray:
        """The positions of the logits that are no negatives."""
        shared, own = candidates.shared, candidates.own
        firsts = candidates.width * np.arange(len(queries))[:, None]
        rows, columns = answers_among(edges, queries, candidates.entities[:shared])
        has_two_columns = (own_rows >= 0) & (own_rows < shared)
        is_no_negative = (own < 0) | are_answers(edges, queries, own)
        is_no_negative[:, 0] = False
        return np.r_[
            rows * candidates.width + columns,
            (firsts + own_rows)[has_two_columns],
            (firsts + shared + np.arange(own.shape[1]))[is_no_negative],
        ]

    def _shown_as(self, entities: np.ndarray, queries: Queries, rng: np.random.Generator) -> np.ndarray:
        """Hiding a triple can leave its answer with no edges. No negative looks like that, so the model could
        spot the answer by it. We therefore show some negatives as -1, the entity with no edges.
        """
        shown, negatives = entities.copy(), entities[: self.num_negatives]
        is_blank = rng.random(len(negatives)) < self.edgeless_rate
        is_an_end = places_among(sorted_unique(np.r_[queries.sources, queries.answers]), negatives) >= 0
        shown[np.flatnonzero(is_blank & ~is_an_end)] = -1
        return shown


class IHTCollator(_NegativesCollator):
    """The paper's batch: sampled neighbours, and uniform negatives that all queries share.

    Takes rows with `head`, `relation` and `tail`, as in a prepared data set, and asks each both ways.
    """

    def __init__(
        self,
        model: IHTForLinkPrediction,
        num_negatives: int = 1000,
        parts: Collection[str] = PARTS,
        graph: ModelGraph | None = None,
    ) -> None:
        reached = 1 + model.config.num_neighbors if model.config.path_bonus else 0
        super().__init__(model, num_negatives, reached, ALONE, parts, graph)
        self.tokens = torch.from_numpy(model.entity_tokens)  # a tensor reaches other processes uncopied

    def entity_inputs(self, entities: np.ndarray, queries: Queries, neighbors: Neighbors) -> Arrays:
        tokens = self.tokens.numpy()
        arrays = text_inputs("entity", tokens[entities])
        if self.config.early_fusion:
            context = np.column_stack([queries.sources, neighbors.entities])
            arrays |= fused_inputs(tokens, context, queries.relations, neighbors)
        return arrays


class TableCollator(_NegativesCollator):
    """Takes the same rows, but has the model read its table, so no text is encoded.

    The entity Transformer gets no gradient.
    """

    def __init__(
        self,
        model: IHTForLinkPrediction,
        num_negatives: int = 2048,
        num_reached: int = 32,
        ranks: Ranks = ALONE,
        parts: Collection[str] = PARTS,
        graph: ModelGraph | None = None,
    ) -> None:
        _require_late_fusion(model)
        super().__init__(model, num_negatives, num_reached, ranks, parts, graph)
        self.table_off_device = _table_off_device(model)

    def entity_inputs(self, entities: np.ndarray, queries: Queries, neighbors: Neighbors) -> Arrays:
        return _table_inputs(self.table_off_device, entities)


class BlendCollator(_NegativesCollator):
    """Takes queries for edges of the model's graph that `rest` lacks, and asks them of `rest` and its counts.

    A query's own candidates are its answer and its shortlist. Nothing needs hiding, as in validation.
    """

    def __init__(
        self, model: IHTForLinkPrediction, rest: ModelGraph, num_negatives: int, ranks: Ranks = ALONE
    ) -> None:
        super().__init__(model, num_negatives, 0, ranks, ["learned"], rest)
        self.whole, self.counts = model.graph, model.counters(["counts"], rest)[CountTerm.name].index
        self.log_weight = np.log(len(self.whole.trained_entities) / self.num_negatives)
        self.table_off_device = _table_off_device(model)
        self.tokens = model.entity_tokens

    def arrays(self, everyones: Queries, rng: np.random.Generator) -> Arrays:
        edges, queries = self.graph.edges, everyones[self.own_part(everyones)]
        negatives = np.sort(rng.choice(self.whole.trained_entities, self.num_negatives, replace=False))
        lookout = Lookout(edges, queries, FAST)
        described = describe(self.counts, lookout.view(self.sweeps[:0]))
        listed, answers = described.entities, queries.answers[:, None]
        is_negative = (listed >= 0) & (listed != answers) & (self.whole.edges.degrees(listed) > 0)
        own = np.column_stack([answers, np.where(is_negative, listed, -1)])
        view = lookout.view(self.sweeps, np.r_[negatives, own[own >= 0]])
        neighbors = pick_neighbors(edges, queries.sources, view.hidden, self.config.num_neighbors)
        candidates = self._candidates(queries, neighbors, negatives, own)
        arrays = self._batch(view, neighbors, candidates, candidates.entities, known=self.whole.edges)
        of_counts = {"queries": CountTerm.placed(described, candidates), "candidates": {}}
        return arrays | {"terms": arrays.get("terms", {}) | {CountTerm.name: of_counts}}

    def entity_inputs(self, entities: np.ndarray, queries: Queries, neighbors: Neighbors) -> Arrays:
        arrays = _table_inputs(self.table_off_device, entities)
        if self.config.early_fusion:
            context = np.column_stack([queries.sources, neighbors.entities])
            arrays |= fused_inputs(self.tokens, context, queries.relations, neighbors)
        return arrays


class EncodeOnceCollator(_IHTCollator):
    """Takes a `ClusterSampler`'s subgraph. Each text serves as source, neighbour, answer and negative.

    Neighbours are those in the subgraph. Paths need no vectors, and so go through the whole graph. Without
    `walks`, no path leaves the source.
    """

    def __init__(
        self,
        model: IHTForLinkPrediction,
        ranks: Ranks = ALONE,
        walks: bool = True,
        parts: Collection[str] = PARTS,
        graph: ModelGraph | None = None,
    ) -> None:
        _require_late_fusion(model)
        super().__init__(model, ranks, walks, parts, graph)
        self.tokens = torch.from_numpy(model.entity_tokens)

    def arrays(self, subgraph: Subgraph, rng: np.random.Generator) -> Arrays:
        entities, size, edges = subgraph.entities, len(subgraph.entities), self.graph.edges
        everyones = Queries.from_triples(subgraph.asked)
        local, (salts, hide_pair) = everyones[self.own_part(everyones)], self._chances(everyones, rng)
        queries = Queries(entities[local.sources], local.relations, entities[local.answers])
        view = Lookout(edges, queries, FAST, hide_pair).view(self.sweeps, entities)
        inside = EdgeIndex.from_triples(subgraph.triples, size, edges.num_relations)
        hidden_inside = Lookout(inside, local, FAST, hide_pair).hidden()
        neighbors = pick_neighbors(inside, local.sources, hidden_inside, self.config.num_neighbors, salts)

        candidates = SampledCandidates(size, entities, size, np.empty((len(local), 0), dtype=np.int64))
        rows, columns = answers_among(inside, local, np.arange(size))
        exceptions: list[Exceptions] = [((rows * size + columns)[columns != local.answers[rows]], -np.inf)]
        log_weights = np.zeros(size, dtype=np.float32)
        if size < len(self.graph.trained_entities):
            log_weights = self._log_weights(subgraph)
            certain = _certain_candidates(subgraph, local, candidates, view.walk)
            exceptions.append((certain, -log_weights[certain % size]))
        arrays = self._scoring(view, candidates, entities, exceptions) | {
            "log_weights": log_weights,
            "context_rows": np.column_stack([local.sources, neighbors.entities]),
            "neighbor_relations": neighbors.relations,
            "labels": local.answers,
        }
        return arrays | text_inputs("entity", self.tokens.numpy()[entities])

    def _log_weights(self, subgraph: Subgraph) -> np.ndarray:
        """An entity stands for the many that were not drawn. A hub, drawn more often, stands for fewer."""
        draws = 1 + self.graph.edges.degrees(subgraph.entities) / np.bincount(subgraph.clusters).max()
        stands_for = len(self.graph.trained_entities) / draws / (1 / draws).sum()
        return np.log(stands_for.clip(min=1), dtype=np.float32)


def _certain_candidates(
    subgraph: Subgraph, local: Queries, candidates: SampledCandidates, walk: Walk
) -> np.ndarray:
    """The positions that stand for themselves alone: a query's cluster, its answer, and where it walks."""
    clusters, size = subgraph.clusters, candidates.width
    by_cluster, of_source = np.argsort(clusters, kind="stable"), clusters[local.sources]
    counts = np.bincount(clusters)
    rows = np.repeat(np.arange(len(local)), counts[of_source])
    members = by_cluster[(counts.cumsum() - counts)[of_source][rows] + places_in_runs(counts[of_source])]
    walked = candidates.positions(walk.pairs[:, QUERY], walk.pairs[:, ENTITY])
    others = sorted_unique(np.r_[walked, size * np.arange(len(local)) + local.answers])
    return np.r_[rows * size + members, others[clusters[others % size] != of_source[others // size]]]


def _table_off_device(model: IHTForLinkPrediction) -> torch.Tensor | None:
    table = model.encodings()
    return None if fits_on(model.device, table.nbytes) else table.cpu()


def _table_inputs(table_off_device: torch.Tensor | None, entities: np.ndarray) -> Arrays:
    if table_off_device is None:
        return {"entity_rows": entities}
    return {"entity_vectors": table_off_device.numpy()[entities]}


def _require_late_fusion(model: IHTForLinkPrediction) -> None:
    if model.config.early_fusion:
        raise IHTError(
            "With early fusion a source's vector depends on its query, so it needs the paper's batches."
        )
