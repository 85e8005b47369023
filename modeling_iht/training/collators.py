"""Batches for `IHTForLinkPrediction.forward`. All three kinds see training edges only.

Randomness comes from torch's generator, so `torch.manual_seed` and a DataLoader's workers both work.
Given `ranks` and the same seed, each rank makes its own queries' part of one and the same batch.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ..models.edges import EdgeIndex, Edges, Queries, find_sorted, sorted_unique
from ..models.errors import IHTError
from ..models.iht import IHTForLinkPrediction
from ..models.neighbor_bonus import bonus_links
from ..models.neighborhood import Neighborhood, look_around
from ..ranks import ALONE, Ranks
from .samplers import Subgraph

Batch = dict[str, torch.Tensor]
Rows = Sequence[Mapping[str, int]]
# (query rows, entity columns, log weights): exceptions to the batch's weight for each entity.
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray | float]


class _Collator:
    def __init__(self, model: IHTForLinkPrediction, ranks: Ranks = ALONE) -> None:
        self.config, self.graph, self.ranks = model.config, model.graph, ranks

    def _look_around(
        self, edges: EdgeIndex, queries: Queries, rng: np.random.Generator
    ) -> tuple[Queries, Neighborhood]:
        """This rank's queries, and what they see."""
        salts, chances = rng.integers(2**62, size=len(queries)), rng.random(len(queries))
        mine = self.ranks.share(len(queries))
        if mine.start == mine.stop:  # it must still take part in the step, with no weight
            mine = slice(1)
        hide_pair = chances[mine] >= self.graph.pair_keep_rate
        return queries[mine], look_around(
            edges, queries[mine], self.config.num_neighbors, salts[mine], hide_pair
        )

    def _batch(
        self,
        edges: EdgeIndex,
        queries: Queries,
        seen: Neighborhood,
        entities: np.ndarray,
        log_weights: np.ndarray,
        exceptions: Sequence[Pairs] = (),
    ) -> Batch:
        """All but the entities' own inputs. `entities` ascend, and are numbered as in `edges`."""
        labels = find_sorted(entities, queries.answers)
        known = in_columns(edges.answers_among(queries, entities), entities)
        pairs: list[Pairs] = [(np.arange(len(queries)), labels, 0.0), (known.rows, known.targets, -np.inf)]
        arrays = {}
        if self.config.neighbor_bonus:
            links = in_columns(bonus_links(queries, seen.links), entities)
            arrays = {"link_rows": links.rows, "link_columns": links.targets, "link_kinds": links.relations}
        pairs += exceptions
        positions = np.concatenate([rows * len(entities) + columns for rows, columns, _ in pairs])
        weights = np.concatenate([np.broadcast_to(weight, len(rows)) for rows, _, weight in pairs])
        positions, first = np.unique(positions, return_index=True)  # where two rules meet, the earlier holds
        arrays |= {
            "context_rows": find_sorted(entities, np.column_stack([queries.sources, seen.neighbors])),
            "relations": queries.relations,
            "neighbor_relations": seen.relations,
            "labels": labels,
            "log_weights": log_weights.astype(np.float32),
            "pair_positions": positions,
            "pair_log_weights": weights[first].astype(np.float32),
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _with_negatives(
        self, examples: Rows | Queries, num_negatives: int, weighted: bool
    ) -> tuple[Batch, np.ndarray, np.ndarray]:
        """A batch over uniform negatives, its entities, and each query's source and neighbours.

        If `weighted`, the loss estimates the softmax over all entities: a uniform negative stands for many,
        and the query's source and neighbours are negatives too, each for itself. A bonus needs that.
        """
        queries = examples if isinstance(examples, Queries) else as_queries(examples)
        rng, pool = new_rng(), self.graph.trained_entities
        queries, seen = self._look_around(self.graph.edges, queries, rng)
        context = np.column_stack([queries.sources, seen.neighbors])
        negatives = rng.choice(pool, min(num_negatives, len(pool)), replace=False)
        # Early fusion encodes the context apart, so it needs those vectors only as negatives.
        near = context[context >= 0] if weighted or not self.config.early_fusion else negatives
        entities = sorted_unique(np.r_[negatives, queries.answers, near])

        log_weights = np.full(len(entities), -np.inf)
        log_weights[find_sorted(entities, negatives)] = np.log(len(pool) / len(negatives)) if weighted else 0
        exceptions = [(np.nonzero(context >= 0)[0], find_sorted(entities, near), 0.0)] if weighted else []
        batch = self._batch(self.graph.edges, queries, seen, entities, log_weights, exceptions)
        return batch, entities, context


class IHTCollator(_Collator):
    """The paper's batch: sampled neighbours, and uniform negatives that all queries share.

    Takes rows with `head`, `relation` and `tail`, as in a prepared data set, and asks each both ways.
    """

    def __init__(self, model: IHTForLinkPrediction, num_negatives: int = 1000) -> None:
        super().__init__(model)
        # A tensor goes to a loader's workers through shared memory.
        self.num_negatives, self.tokens = num_negatives, torch.from_numpy(model.entity_tokens)

    def __call__(self, examples: Rows | Queries) -> Batch:
        batch, entities, context = self._with_negatives(
            examples, self.num_negatives, weighted=self.config.neighbor_bonus
        )
        batch["entity_tokens"] = self.tokens[entities]
        if self.config.early_fusion:
            fused = sorted_unique(context[context >= 0])
            batch["context_rows"] = torch.from_numpy(find_sorted(fused, context))
            batch["context_tokens"] = self.tokens[fused]
        return batch


class TableCollator(_Collator):
    """Takes the same rows, but reads vectors from the model's table, so no text is encoded.

    The entity Transformer gets no gradient.
    """

    def __init__(self, model: IHTForLinkPrediction, num_negatives: int = 8192, ranks: Ranks = ALONE) -> None:
        _require_late_fusion(model)
        super().__init__(model, ranks)
        self.num_negatives, self.table = num_negatives, model.encodings()

    def __call__(self, examples: Rows | Queries) -> Batch:
        batch, entities, _ = self._with_negatives(examples, self.num_negatives, weighted=True)
        batch["entity_vectors"] = self.table.index_select(0, torch.from_numpy(entities).to(self.table.device))
        return batch


class EncodeOnceCollator(_Collator):
    """Takes a `ClusterSampler`'s subgraph. Each text serves as source, neighbour, answer and negative."""

    def __init__(self, model: IHTForLinkPrediction, ranks: Ranks = ALONE) -> None:
        _require_late_fusion(model)
        super().__init__(model, ranks)
        self.tokens = torch.from_numpy(model.entity_tokens)

    def __call__(self, subgraph: Subgraph) -> Batch:
        size = len(subgraph.entities)
        edges = EdgeIndex.from_triples(subgraph.triples, size, self.graph.edges.num_relations)
        queries, seen = self._look_around(edges, Queries.from_triples(subgraph.asked), new_rng())

        # Undo the sampler's bias. An entity from another cluster stands for the many that were not drawn,
        # a hub for fewer since it is drawn more often, and one from the query's own cluster for itself.
        degrees = self.graph.edges.degrees(subgraph.entities)
        draws = 1 + degrees / np.bincount(subgraph.clusters).max()
        stands_for = len(self.graph.trained_entities) / draws / (1 / draws).sum()
        log_weights = np.log(stands_for.clip(min=1))
        rows, columns = np.nonzero(subgraph.clusters[queries.sources, None] == subgraph.clusters)
        exceptions: list[Pairs] = [(seen.links.rows, seen.links.targets, 0.0), (rows, columns, 0.0)]
        if size == len(self.graph.trained_entities):
            log_weights, exceptions = np.zeros(size), []
        batch = self._batch(edges, queries, seen, np.arange(size), log_weights, exceptions)
        batch["entity_tokens"] = self.tokens[subgraph.entities]
        return batch


def in_columns(edges: Edges, entities: np.ndarray) -> Edges:
    """The edges that lead to one of the batch's entities, with its column as their target."""
    columns = find_sorted(entities, edges.targets)
    return Edges(edges.rows, edges.relations, columns)[columns >= 0]


def as_queries(rows: Rows) -> Queries:
    return Queries.from_triples(np.array([[row["head"], row["relation"], row["tail"]] for row in rows]))


def new_rng() -> np.random.Generator:
    return np.random.default_rng(int(torch.randint(2**62, ())))


def _require_late_fusion(model: IHTForLinkPrediction) -> None:
    if model.config.early_fusion:
        raise IHTError(
            "With early fusion a source's vector depends on its query, so it needs the paper's batches."
        )
