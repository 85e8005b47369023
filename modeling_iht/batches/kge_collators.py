"""Batches for `PretrainKGEForLinkPrediction.forward`. Only entities with a training edge are drawn."""

from typing import Any

import numpy as np
import torch

from ..kernels.fused import is_compiled_for
from ..models.batch import KGEBatch
from ..models.edges import Queries, find_sorted, sorted_unique
from ..models.errors import IHTError
from ..models.pretrain_kge import PretrainKGEForLinkPrediction
from ..models.scorers import Scorer
from ..ranks import ALONE, Ranks
from .collator import Arrays, Collator, text_inputs
from .lookups import answers_among, are_answers, places_among
from .samplers import Subgraph

SOURCES = ("tables", "tokens", "encodings")
# Sun et al. start each count of a triple's weight at 4.
COUNT_OFFSET = 3


class PretrainKGECollator(Collator[KGEBatch]):
    """Takes rows with `head`, `relation` and `tail`, and asks each both ways.

    Args:
        num_negatives: uniform negatives.
        shared: all queries share them, and take each other's sources and answers as negatives too.
            Otherwise each query draws its own.
        read: where vectors come from: the "tables", the texts' "tokens", or their frozen "encodings".
        frequency_weights: a triple counts for less the more answers its two queries have.
        anchored: the penalty holds the table to the model's `anchors`, in place of zero.
        spare_source: under a symmetric relation, a query's own source is none of its shared negatives.
        mask_known: nor are its other training answers. Its own negatives never include them.
        ranks: given the same examples and generator, each makes its own queries' part of one batch.
    """

    def __init__(
        self,
        model: PretrainKGEForLinkPrediction,
        num_negatives: int = 256,
        shared: bool = True,
        read: str = "tables",
        frequency_weights: bool = False,
        anchored: bool = False,
        spare_source: bool = False,
        mask_known: bool = True,
        ranks: Ranks = ALONE,
    ) -> None:
        if read not in SOURCES:
            raise IHTError(f"read must be {' or '.join(SOURCES)}, not {read!r}.")
        super().__init__(model.graph, ranks)
        self.num_negatives, self.shared, self.read = num_negatives, shared, read
        self.frequency_weights, self.mask_known = frequency_weights, mask_known
        self.anchored = anchored
        self.estimates_softmax = model.config.loss == "softmax"
        self.spares_source = self.graph.edges.symmetric_relations if spare_source else None
        self.averages_words = bool(model.config.num_words)
        # A CPU's compiled loop compares with the table's own rows. All else wants just the rows in use.
        is_compared_as_stored = type(model.scorer).place is Scorer.place
        self.reads_in_place = (
            read == "tables" and is_compared_as_stored and is_compiled_for(model.entities.weight)
        )
        self.entity_texts = self.relation_texts = None
        if read == "tokens":
            model.text_model()
            self.entity_texts = torch.from_numpy(model.entity_tokens)
            self.relation_texts = None if self.averages_words else torch.from_numpy(model.relation_tokens())
        elif read == "encodings":
            model.encodings()  # makes sure that they are current
            self.relation_texts = None if self.averages_words else model.relation_encodings().cpu()

    def arrays(self, queries: Queries, rng: np.random.Generator) -> Arrays:
        negatives = self._shared_negatives if self.shared else self._own_negatives
        return self._with_inputs(queries, *negatives(queries, rng))

    def _own_negatives(
        self, everyones: Queries, rng: np.random.Generator
    ) -> tuple[np.ndarray | None, Arrays]:
        pool, mine = self.graph.trained_entities, self.own_part(everyones)
        queries, negatives = everyones[mine], rng.choice(pool, (len(everyones), self.num_negatives))[mine]
        candidates = np.column_stack([queries.answers, negatives])
        weight = np.log(len(pool) / self.num_negatives) if self.estimates_softmax else 0.0
        is_known = are_answers(self.graph.edges, queries, candidates)
        log_weights = np.where(is_known, np.float32(-np.inf), np.float32(weight))
        log_weights[:, 0] = 0
        arrays, entities = {"sources": queries.sources, "candidates": candidates}, None
        if not self.reads_in_place:
            entities = sorted_unique(np.r_[queries.sources, candidates.ravel()])
            arrays = {name: places_among(entities, rows) for name, rows in arrays.items()}
        return entities, arrays | {"labels": np.zeros_like(queries.answers), "log_weights": log_weights}

    def _shared_negatives(self, queries: Queries, rng: np.random.Generator) -> tuple[np.ndarray, Arrays]:
        pool, edges = self.graph.trained_entities, self.graph.edges
        uniform = rng.choice(pool, min(self.num_negatives, len(pool)), replace=False)
        entities = sorted_unique(np.r_[queries.sources, queries.answers, uniform])
        # An entity stands for 1 / its chance of being here, as a uniform negative or as the end of an edge.
        # Each query brings one end, as its opposite brings the other.
        not_an_end = (1 - edges.degrees(entities) / len(edges)) ** len(queries)
        absent = (1 - len(uniform) / len(pool)) * not_an_end
        return entities, self._against_all(queries[self.own_part(queries)], entities, -np.log1p(-absent))

    def _against_all(self, queries: Queries, entities: np.ndarray, log_weights: np.ndarray) -> Arrays:
        rows = np.arange(len(queries))
        sources, labels = find_sorted(entities, queries.sources), find_sorted(entities, queries.answers)
        weights = np.tile((log_weights * self.estimates_softmax).astype(np.float32), (len(queries), 1))
        spared = self.spares_source is not None and self.spares_source[queries.relations]
        weights[rows, sources] = np.where(spared, -np.inf, 0)  # always there, so it stands for itself alone
        if self.mask_known:
            known = answers_among(self.graph.edges, queries, entities)
            weights[known] = -np.inf
        weights[rows, labels] = 0
        return {"sources": sources, "labels": labels, "log_weights": weights}

    def _with_inputs(self, everyones: Queries, entities: np.ndarray | None, arrays: Arrays) -> Arrays:
        """`entities` are the rows that `arrays` count in, or None for the whole table."""
        mine = self.own_part(everyones)
        queries = everyones[mine]
        arrays["relations"] = queries.relations
        if self.entity_texts is not None:
            arrays |= self._text_inputs("entity", self.entity_texts.numpy()[entities])
        elif entities is not None:
            arrays["encoding_rows" if self.read == "encodings" else "entity_rows"] = entities
        if self.relation_texts is not None:
            relations, places = np.unique(queries.relations // 2, return_inverse=True)
            arrays["relations"] = 2 * places + queries.relations % 2
            arrays |= self._text_inputs("relation", self.relation_texts.numpy()[relations])
        if self.frequency_weights:
            opposite = Queries(everyones.answers, everyones.relations ^ 1, everyones.sources)
            counts = sum(
                self.graph.edges.count_answers(asked) + COUNT_OFFSET for asked in (everyones, opposite)
            )
            weights = np.power(counts, -0.5, dtype=np.float32)
            arrays["query_weights"] = weights[mine] / weights.mean()
        if self.anchored:
            arrays["anchor_rows"] = np.r_[queries.sources, queries.answers]
        return arrays

    def _text_inputs(self, kind: str, texts: np.ndarray) -> Arrays:
        if self.read == "encodings":
            return {f"{kind}_encodings": texts}
        if not self.averages_words:
            return text_inputs(kind, texts)
        words = sorted_unique(np.r_[0, texts[texts > 0]])
        return {"word_rows": words.astype(np.int64), "entity_tokens": places_among(words, texts.clip(min=0))}


class SubgraphCollator(PretrainKGECollator):
    """Takes a `ClusterSampler`'s subgraph, so that each text serves as source, answer and negative."""

    def __init__(self, model: PretrainKGEForLinkPrediction, **options: Any) -> None:
        super().__init__(model, read="tokens", **options)

    def arrays(self, subgraph: Subgraph, rng: np.random.Generator) -> Arrays:  # type: ignore[override]
        entities, local = subgraph.entities, Queries.from_triples(subgraph.asked)
        queries = Queries(entities[local.sources], local.relations, entities[local.answers])
        return self._with_inputs(
            queries, entities, self._against_all(queries, entities, np.zeros(len(entities)))
        )
