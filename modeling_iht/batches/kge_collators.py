"""Batches for `PretrainKGEForLinkPrediction.forward`. Only an entity with a training edge is ever in one.

Randomness comes from torch's generator, as in `collators.py`.
"""

from typing import Any

import numpy as np
import torch

from ..models.edges import Queries, find_sorted, sorted_unique
from ..models.errors import IHTError
from ..models.pretrain_kge import PretrainKGEForLinkPrediction
from .iht_collators import Batch, Rows, as_queries, new_rng
from .samplers import Subgraph

SOURCES = ("tables", "tokens", "encodings")
# Sun et al. start each count of a triple's weight at 4.
COUNT_OFFSET = 3
Arrays = dict[str, np.ndarray]


class PretrainKGECollator:
    """Takes rows with `head`, `relation` and `tail`, and asks each both ways.

    Args:
        num_negatives: uniform negatives.
        shared: all queries share them, and take each other's sources and answers as negatives too.
            Otherwise each query draws its own.
        read: where vectors come from: the "tables", the texts' "tokens", or their frozen "encodings".
        frequency_weights: a triple counts for less the more answers its two queries have.
        anchors: [entities, width], what the penalty holds the table to, in place of zero.
        spare_source: under a symmetric relation, a query's own source is none of its shared negatives.
        mask_known: nor are its other training answers. Its own negatives never include them.
    """

    def __init__(
        self,
        model: PretrainKGEForLinkPrediction,
        num_negatives: int = 256,
        shared: bool = True,
        read: str = "tables",
        frequency_weights: bool = False,
        anchors: torch.Tensor | None = None,
        spare_source: bool = False,
        mask_known: bool = True,
    ) -> None:
        if read not in SOURCES:
            raise IHTError(f"read must be {' or '.join(SOURCES)}, not {read!r}.")
        self.graph, self.num_negatives, self.shared = model.graph, num_negatives, shared
        self.frequency_weights, self.anchors = frequency_weights, anchors
        self.estimates_softmax = model.config.loss == "softmax"
        self.spares_source = self.graph.edges.symmetric_relations if spare_source else None
        self.mask_known = mask_known
        self.texts: Batch = {}
        if read != "tables":
            model.text_model()
            by_tokens = read == "tokens"
            self.texts[f"entity_{read}"] = (
                torch.from_numpy(model.entity_tokens) if by_tokens else model.encodings()
            )
            if not model.config.num_words:
                relations = (
                    torch.from_numpy(model.relation_tokens()) if by_tokens else model.relation_encodings()
                )
                self.texts[f"relation_{read}"] = relations

    def __call__(self, examples: Rows | Queries) -> Batch:
        queries = examples if isinstance(examples, Queries) else as_queries(examples)
        negatives = self._shared_negatives if self.shared else self._own_negatives
        return self._batch(queries, *negatives(queries, new_rng()))

    def _own_negatives(self, queries: Queries, rng: np.random.Generator) -> tuple[np.ndarray | None, Arrays]:
        pool = self.graph.trained_entities
        candidates = np.column_stack([queries.answers, rng.choice(pool, (len(queries), self.num_negatives))])
        tried = Queries(queries.sources[:, None], queries.relations[:, None], candidates)
        weight = np.log(len(pool) / self.num_negatives) if self.estimates_softmax else 0.0
        log_weights = np.where(
            self.graph.edges.positions(tried) >= 0, np.float32(-np.inf), np.float32(weight)
        )
        log_weights[:, 0] = 0
        arrays = {"sources": queries.sources, "candidates": candidates}
        entities = sorted_unique(np.r_[queries.sources, candidates.ravel()]) if self.texts else None
        if entities is not None:
            arrays = {name: find_sorted(entities, rows) for name, rows in arrays.items()}
        return entities, arrays | {"labels": np.zeros_like(queries.answers), "log_weights": log_weights}

    def _shared_negatives(self, queries: Queries, rng: np.random.Generator) -> tuple[np.ndarray, Arrays]:
        pool, edges = self.graph.trained_entities, self.graph.edges
        uniform = rng.choice(pool, min(self.num_negatives, len(pool)), replace=False)
        entities = sorted_unique(np.r_[queries.sources, queries.answers, uniform])
        # An entity stands for 1 / its chance of being here, as a uniform negative or as the end of an edge.
        # Each query brings one end, as its opposite brings the other.
        not_an_end = (1 - edges.degrees(entities) / len(edges)) ** len(queries)
        absent = (1 - len(uniform) / len(pool)) * not_an_end
        return entities, self._against_all(queries, entities, -np.log1p(-absent))

    def _against_all(self, queries: Queries, entities: np.ndarray, log_weights: np.ndarray) -> Arrays:
        rows = np.arange(len(queries))
        sources, labels = find_sorted(entities, queries.sources), find_sorted(entities, queries.answers)
        weights = np.tile((log_weights * self.estimates_softmax).astype(np.float32), (len(queries), 1))
        spared = self.spares_source is not None and self.spares_source[queries.relations]
        weights[rows, sources] = np.where(spared, -np.inf, 0)  # always there, so it stands for itself alone
        if self.mask_known:
            known = self.graph.edges.answers_among(queries, entities).in_columns(entities)
            weights[known.rows, known.targets] = -np.inf
        weights[rows, labels] = 0
        return {"sources": sources, "labels": labels, "log_weights": weights}

    def _batch(self, queries: Queries, entities: np.ndarray | None, arrays: Arrays) -> Batch:
        """Adds the vectors' inputs. `entities` are the rows that `arrays` count in, or None for all."""
        batch: Batch = {}
        arrays["relations"] = queries.relations
        for name, texts in self.texts.items():
            rows = entities
            if name.startswith("relation"):
                rows, places = np.unique(queries.relations // 2, return_inverse=True)
                arrays["relations"] = 2 * places + queries.relations % 2
            batch[name] = texts.index_select(0, torch.from_numpy(rows).to(texts.device))
        if entities is not None and not self.texts:
            arrays["entity_rows"] = entities
        if self.frequency_weights:
            opposite = Queries(queries.answers, queries.relations ^ 1, queries.sources)
            counts = sum(
                self.graph.edges.count_answers(asked) + COUNT_OFFSET for asked in (queries, opposite)
            )
            arrays["query_weights"] = np.power(counts, -0.5, dtype=np.float32)
        if self.anchors is not None:
            ends = torch.from_numpy(np.r_[queries.sources, queries.answers])
            batch["anchors"] = self.anchors.index_select(0, ends.to(self.anchors.device))
        return batch | {name: torch.from_numpy(array) for name, array in arrays.items()}


class SubgraphCollator(PretrainKGECollator):
    """Takes a `ClusterSampler`'s subgraph, so that each text serves as source, answer and negative."""

    def __init__(self, model: PretrainKGEForLinkPrediction, **options: Any) -> None:
        super().__init__(model, read="tokens", **options)

    def __call__(self, subgraph: Subgraph) -> Batch:  # type: ignore[override]
        entities, local = subgraph.entities, Queries.from_triples(subgraph.asked)
        queries = Queries(entities[local.sources], local.relations, entities[local.answers])
        return self._batch(queries, entities, self._against_all(queries, entities, np.zeros(len(entities))))
