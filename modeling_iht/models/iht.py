"""iHT: "Pre-training Transformers for Knowledge Graph Completion", Chen et al. 2023."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .batch import IHTBatch, LinkPredictionOutput, as_tensors, require_collated, row_ranks
from .context_transformer import ContextTransformer
from .count_keeping import KeepsCounts
from .count_term import CountTerm
from .counts import Counts
from .edges import Queries, find_sorted, sorted_unique
from .entity_transformer import EntityTransformer
from .iht_config import IHTConfig
from .kernels import PLAIN, Kernels
from .link_predictor import GraphWeight, LinkPredictor
from .mix import PARTS, Mix
from .model_graph import ModelGraph
from .neighborhood import Lookout, Neighbors, View, path_sweeps, pick_neighbors
from .readability import require_readable_graph
from .score_term import Candidates, Counter, Features, QueryState, ScoreTerm
from .scoring import EncodedQueries, sparse_bonus
from .terms import TERMS
from .text_encoder import base_name, fetch_architecture, load_encoder_weights, require_room_after_prefix


@dataclass
class IHTOutput(ModelOutput):
    """[queries, width], [entities, width], and [GCLS]'s state as [queries, context width]."""

    query_vectors: torch.Tensor | None = None
    entity_vectors: torch.Tensor | None = None
    context_states: torch.Tensor | None = None


class IHTPreTrainedModel(PreTrainedModel):
    config_class = IHTConfig
    base_model_prefix = "iht"
    main_input_name = "entity_tokens"
    _supports_sdpa = True


class IHTModel(IHTPreTrainedModel):
    """The two Transformers, with no graph and no loss."""

    def __init__(self, config: IHTConfig) -> None:
        super().__init__(config)
        self.entity = EntityTransformer(config, config.early_fusion, config.similarity == "cosine")
        self.context = ContextTransformer(config)
        self.post_init()
        self.context.initialize()  # `_init_weights` is never called on a module that only holds others

    def forward(
        self,
        context_rows: torch.Tensor,
        relations: torch.Tensor,
        neighbor_relations: torch.Tensor,
        entity_tokens: torch.Tensor | None = None,
        entity_vectors: torch.Tensor | None = None,
        context_vectors: torch.Tensor | None = None,
    ) -> IHTOutput:
        """Encodes a batch's entities, unless their vectors are given, and then its queries.

        `IHTBatch` describes the arguments. Early fusion's `context_rows` point into `context_vectors`.
        """
        vectors = self.entity(entity_tokens) if entity_vectors is None else entity_vectors
        read = vectors if context_vectors is None else context_vectors
        context = nn.functional.embedding(context_rows.clamp(min=0), read)
        queries, states = self.context(context, relations, neighbor_relations)
        return IHTOutput(query_vectors=queries, entity_vectors=vectors, context_states=states)


class Informed(NamedTuple):
    """A model that also reads the held-out edges, and what it was made from."""

    model: "IHTForLinkPrediction"
    graph: ModelGraph
    table: Tensor


class IHTForLinkPrediction(IHTPreTrainedModel, KeepsCounts, LinkPredictor):
    """iHT with its graph: trains on a collator's batches, and predicts links by id or name.

    A score is the product of a query's vector and an entity's, plus each of the model's `terms`. With the
    counts among those, the `mix` weighs them against all the rest, which is *learned* on this graph.
    """

    _indexes: dict[str, Any]
    _indexed_for: tuple[Any, Any]  # a graph, and a form of its text
    _informed: Informed | None = None

    def __init__(self, config: IHTConfig) -> None:
        super().__init__(config)
        self.iht = IHTModel(config)
        for term in TERMS:
            setattr(self, term.name, term(config, self.iht.context.width) if term.is_on(config) else None)
        self.mix = Mix(config.num_relations) if config.graph_counts else None
        self.post_init()
        for part in filter(None, (*self.terms, self.mix)):
            part.initialize()

    @property
    def terms(self) -> list[ScoreTerm]:
        return [present for term in TERMS if (present := getattr(self, term.name)) is not None]

    @classmethod
    def from_text_encoder(
        cls,
        text_encoder: str | Path,
        graph: Any,
        entity_layers: int | None = None,
        random_init: bool = False,
        **settings: Any,
    ) -> "IHTForLinkPrediction":
        """A new model for a `KnowledgeGraph`. `settings` are those of `IHTConfig`.

        Its entity Transformer is the first `entity_layers` layers of a BERT-like encoder, from the Hub or
        a folder, with that encoder's weights unless `random_init`. It must be able to read the entities.
        """
        name = str(text_encoder)
        drew_split = not getattr(graph, "split_is_given", True)
        graph = cls.graph_for(graph, name, random_init)
        config = IHTConfig(
            base_encoder=base_name(name),
            num_relations=len(graph.relations),
            **{"cut_unspaced_words": True, "drew_split": drew_split} | cls.checked(settings),
        )
        config.encoder_config, tokenizer = fetch_architecture(
            name, entity_layers, config.max_tokens + config.early_fusion
        )
        require_room_after_prefix(tokenizer, config)
        require_readable_graph(tokenizer, graph.entities, config)
        model = cls(config)
        if not random_init:
            load_encoder_weights(model.iht.entity.encoder, name)
        model.attach(graph, tokenizer)
        for term in model.terms:
            term.count_graph(graph)
        return model

    def counters(self, parts: Collection[str] = PARTS, graph: ModelGraph | None = None) -> dict[str, Counter]:
        """For each term of those `parts`, all that it takes to count its features, with no weights.

        `graph` is the model's own, or that with fewer edges.
        """
        return {
            term.name: Counter(
                self._index(term, graph or self.graph), term.query_features, term.candidate_features
            )
            for term in self.terms
            if ("counts" if term is self.counts else "learned") in parts
        }

    def _index(self, term: ScoreTerm, graph: ModelGraph) -> Any:
        """Only those of the model's own graph are kept."""
        if term is self.counts:
            if graph is self.graph:
                return self.graph_counts()
            return Counts.of(graph, self.encodings(), self.config, self.fast_kernels)
        if graph is not self.graph:
            return term.index(graph)
        indexed, form = self._indexed_for
        if indexed is not graph or form != self.config.entity_text:
            self._indexes, self._indexed_for = {}, (graph, self.config.entity_text)
        if term.name not in self._indexes:
            self._indexes[term.name] = term.index(graph)
        return self._indexes[term.name]

    def parts_in_use(self) -> list[str]:
        """Those that have any weight in a score."""
        return [part for part in PARTS if self.mix.uses(part)] if self.mix else ["learned"]

    def forget_graph_indexes(self) -> None:
        self._indexed_for = None, None
        self._indexes = {}
        self._informed = None

    def reading(self, graph: ModelGraph, keeps_rules: bool = False) -> "IHTForLinkPrediction":
        twin: Any = super().reading(graph)
        if keeps_rules and "counts" in self.parts_in_use():
            twin.keep_rules_of(self.graph_counts())
        return twin

    def informed(self) -> "IHTForLinkPrediction":
        if not (self.config.drew_split and len(self.graph.held_out) and self.reads_edges):
            return self
        table = self.entity_table()
        if (
            self._informed is None
            or self._informed.graph is not self.graph
            or self._informed.table is not table
        ):
            twin: Any = self.with_known_edges(keeps_rules=True)
            self._informed = Informed(twin, self.graph, table)
        self._informed.model.training = self.training
        return self._informed.model

    def graph_weights(self) -> dict[str, GraphWeight]:
        own = ("entity.relation_tokens", "context.relations", "context.log_scale", "context.gates")
        found = {f"iht.{name}.weight": GraphWeight("relation") for name in own}
        if self.mix:
            found["mix.relations.weight"] = GraphWeight("relation")
        for term in self.terms:
            found |= {f"{term.name}.{name}": GraphWeight(None) for name, _ in term.named_buffers()}
            for name, blocks in term.by_relation.items():
                found[f"{term.name}.{name}.weight"] = GraphWeight("relation", blocks)
        return found

    def start_relations_from_text(self) -> None:
        """A relation's embedding becomes what the context Transformer would see of an entity of its text."""
        texts = self.graph.relations.texts(self.config.entity_text)
        both_ways = [reading for text in texts for reading in (text, f"inverse of {text}")]
        context = self.iht.context
        with self.inference():
            vectors = context.input(self.encode_entities(both_ways))
            vectors = nn.functional.rms_norm(vectors, vectors.shape[1:])
            context.relations.weight.copy_(vectors * context.relations.weight.std())

    def forward(
        self,
        labels: Tensor | None = None,
        head: Tensor | None = None,
        relation: Tensor | None = None,
        tail: Tensor | None = None,
        kernels: Kernels = PLAIN,
        **batch: Unpack[IHTBatch],
    ) -> LinkPredictionOutput:
        """Scores a collator's queries, with the cross-entropy of section 2.3.

        Args:
            labels: [queries], each answer's column.
            head, relation, tail: the rows that the batch was made from, if it was. `Trainer` hands a collator
                only the columns that are named here.
        """
        require_collated(
            batch, "IHTCollator", lost_labels=head is not None and labels is None and self.training
        )
        encoded = self._encode_batch(batch, kernels)
        state, counted = QueryState(batch["relations"], encoded.context_states), batch.get("terms", {})
        log_weights = logits = batch["log_weights"]
        width = len(log_weights) + (batch["own_rows"].shape[1] if "own_rows" in batch else 0)
        of_queries = {name: features["queries"] for name, features in counted.items()}
        lefts, positions, entries = self._add_terms(encoded.query_vectors, of_queries, state, width, kernels)
        rights = self._term_factors({name: features["candidates"] for name, features in counted.items()})
        factors = list(zip(lefts, [encoded.entity_vectors, *rights], strict=True))
        # In 16 bits, a logit of 20 would be off by up to 0.06.
        with torch.autocast(self.device.type, enabled=False):
            for left, right in factors:
                logits = torch.addmm(logits, left, right[: len(log_weights)].T)
            if "own_rows" in batch:
                own = [
                    kernels.vectors.chosen("dot", left, right, batch["own_rows"]) for left, right in factors
                ]
                logits = torch.cat([logits, torch.stack(own).sum(0)], dim=1)
        positions.append(batch["exception_positions"])
        entries.append(batch["exception_terms"])
        logits = logits.flatten().index_add(0, torch.cat(positions), torch.cat(entries)).view_as(logits)
        if labels is None:
            return LinkPredictionOutput(logits=logits)
        ranks = None
        if head is not None and not self.training:
            ranks = row_ranks(logits, nn.functional.pad(log_weights, (0, batch["own_rows"].shape[1])), labels)
        return LinkPredictionOutput(nn.functional.cross_entropy(logits, labels), logits, ranks)

    def encode_queries(
        self, queries: Queries, table: Any, kernels: Kernels = PLAIN, texts: Sequence[str] | None = None
    ) -> EncodedQueries:
        view, vectors, state = self._read_queries(queries, table, kernels, texts)
        everyone, counters = Candidates(len(self.graph.entities)), self.counters(self.parts_in_use())
        counted = as_tensors(
            {name: of.of_queries(view, everyone) for name, of in counters.items()}, self.device
        )
        factors, positions, entries = self._add_terms(vectors, counted, state, everyone.width, kernels)
        vectors = torch.cat(factors, dim=1)
        if not positions:
            return EncodedQueries.without_bonus(vectors, everyone.width)
        flat, shape = torch.cat(positions), (len(queries), everyone.width)
        bonus = sparse_bonus(flat // everyone.width, flat % everyone.width, torch.cat(entries), shape)
        return EncodedQueries(vectors, bonus)

    def candidate_vectors(self, table: Any, entities: slice | np.ndarray) -> Tensor:
        total, counters = len(self.graph.entities), self.counters({"learned"} & set(self.parts_in_use()))
        rows = np.arange(*entities.indices(total)) if isinstance(entities, slice) else entities
        counted = {name: counter.of_candidates(rows) for name, counter in counters.items()}
        vectors, factors = (
            table[entities].to(self.device),
            self._term_factors(as_tensors(counted, self.device)),
        )
        return torch.cat([vectors, *factors], dim=1) if factors else vectors

    def score(self, query_vectors: Tensor, entity_vectors: Tensor, kernels: Kernels = PLAIN) -> Tensor:
        return kernels.vectors.all_pairs("dot", query_vectors, entity_vectors)

    def explain(
        self,
        query: Queries,
        table: Any,
        entities: np.ndarray,
        count: int,
        kernels: Kernels = PLAIN,
        text: str | None = None,
    ) -> list[list[dict]]:
        reasons: list[list[dict]] = [[] for _ in entities]
        view, _, state = self._read_queries(query, table, kernels, None if text is None else [text])
        weights = dict(zip(PARTS, map(float, self.mix(state.relations)), strict=True)) if self.mix else {}
        for name, counter in self.counters(self.parts_in_use()).items():
            weight = weights.get("counts" if name == CountTerm.name else "learned", 1.0)
            more = getattr(self, name).explain(self.graph, counter.index, view, state, entities, count)
            for found, of_term in zip(reasons, more if weight > 0 else (), strict=False):
                found += [reason | {"weight": weight * reason["weight"]} for reason in of_term]
        return [sorted(found, key=lambda reason: -reason["weight"])[:count] for found in reasons]

    def rows_read_by(self, queries: Queries, kernels: Kernels = PLAIN) -> np.ndarray:
        hidden = Lookout(self.graph.edges, queries, kernels).hidden()
        neighbors = pick_neighbors(
            self.graph.edges, queries.sources, hidden, self.config.num_neighbors
        ).entities
        return np.r_[queries.sources, neighbors[neighbors >= 0]]

    def training_bytes(self, batch: dict[str, Any]) -> int:
        """In floats: a logit has about 5, a slot 20 for each unit and layer, and a vector that is read 4."""
        (queries, slots), width = batch["context_rows"].shape, self.table_width
        own = batch["own_rows"].shape[1] if "own_rows" in batch else 0
        logits = queries * (len(batch["log_weights"]) + own)
        context = queries * (slots + 2) * self.iht.context.width * self.config.context_layers
        vectors = (len(batch["log_weights"]) + queries * (slots + own + 3)) * width
        terms = (
            getattr(self, name).training_bytes(of["queries"]) for name, of in batch.get("terms", {}).items()
        )
        return 4 * (5 * logits + 20 * context + 4 * vectors) + sum(terms)

    @property
    def table_width(self) -> int:
        return self.config.encoder_config.hidden_size

    @property
    def reads_edges(self) -> bool:
        return self.config.num_neighbors > 0 or self.config.graph_counts

    def text_model(self) -> tuple[nn.Module, int]:
        return self.iht.entity, self.table_width

    def encoding_inputs(self) -> tuple[str, list[Tensor]]:
        config = self.config
        settings = f"{config.entity_text} {config.max_tokens} {config.pooling} {config.similarity}"
        return settings + config.text_prefix, list(self.iht.entity.encoder.parameters())

    def _add_terms(
        self,
        vectors: Tensor,
        features: Mapping[str, Features],
        state: QueryState,
        width: int,
        kernels: Kernels,
    ) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """The queries' dense factors, vectors first, and the sparse entries' positions and values.

        The scores have `width` columns. With no features for the counts, they are the learned part's alone.
        """
        weights = self.mix(state.relations) if self.mix and CountTerm.name in features else None
        factors, positions, entries = [_weighed(vectors, weights and weights[0])], [], []
        for name, counted in features.items():
            scores = getattr(self, name)(counted, state, kernels)
            weight = weights and weights[name == CountTerm.name]
            if scores.shift is not None:
                factors[0] = factors[0] + _weighed(scores.shift, weight)
            if scores.factors is not None:
                factors.append(_weighed(scores.factors, weight))
            if scores.entries is not None:
                positions.append(counted["positions"])
                by_entry = None if weight is None else weight.index_select(0, counted["positions"] // width)
                entries.append(_weighed(scores.entries[:, None], by_entry)[:, 0])
        return factors, positions, entries

    def _term_factors(self, features: Mapping[str, Features]) -> list[Tensor]:
        """The dense factors of the candidates, in the same order."""
        factors = (getattr(self, name).candidate_factors(counted) for name, counted in features.items())
        return [found.float() for found in factors if found is not None]

    def _encode_batch(self, batch: IHTBatch, kernels: Kernels) -> Any:
        entity, fused = self.iht.entity, None
        if "entity_tokens" in batch:
            vectors = kernels.encode(entity, batch["entity_tokens"], batch.get("entity_lengths"))
        elif "entity_rows" in batch:
            vectors = self.frozen_encodings(batch["entity_rows"])
        else:
            vectors = batch["entity_vectors"]
        if "fused_tokens" in batch:
            fused = entity(batch["fused_tokens"], batch["fused_relations"], batch.get("fused_lengths"))
        context = batch["context_rows"], batch["relations"], batch["neighbor_relations"]
        return self.iht(*context, entity_vectors=vectors, context_vectors=fused)

    def _read_queries(
        self, queries: Queries, table: Any, kernels: Kernels, texts: Sequence[str] | None = None
    ) -> tuple[View, Tensor, QueryState]:
        """What the queries see of the graph, and the vectors and states that the model makes of that."""
        config, lookout = self.config, Lookout(self.graph.edges, queries, kernels)
        hops = config.hops if "learned" in self.parts_in_use() else 0
        view = lookout.view(path_sweeps(hops, config.path_edges), texts=texts)
        neighbors = pick_neighbors(self.graph.edges, queries.sources, view.hidden, config.num_neighbors)
        context = np.column_stack(
            [queries.sources if texts is None else np.arange(len(texts)), neighbors.entities]
        )
        read = sorted_unique(context[context >= 0])
        arrays = {"relations": queries.relations, "neighbor_relations": neighbors.relations}
        arrays["context_rows"] = find_sorted(read, context)
        if texts is not None or config.early_fusion:
            tokens = self.tokenize_rows(read) if texts is None else self.tokenize(texts)
        if config.early_fusion:
            arrays |= fused_inputs(tokens, arrays["context_rows"], queries.relations, neighbors)
        if texts is not None:
            arrays["entity_tokens"] = tokens
        batch: Any = as_tensors(arrays, self.device)
        if texts is None:
            batch["entity_vectors"] = table[read].to(self.device)
        encoded = self._encode_batch(batch, PLAIN)
        if texts is not None:
            view = replace(view, text_vectors=encoded.entity_vectors.float().cpu().numpy())
        return view, encoded.query_vectors, QueryState(batch["relations"], encoded.context_states)


def _weighed(rows: Tensor, weights: Tensor | None) -> Tensor:
    return rows.float() if weights is None else rows.float() * weights[:, None]


def fused_inputs(
    tokens: np.ndarray, context: np.ndarray, relations: np.ndarray, neighbors: Neighbors
) -> dict[str, np.ndarray]:
    """Early fusion's part of a batch. `context` has the sources and neighbours as rows of `tokens`."""
    is_filled = context >= 0
    read = tokens[context[is_filled]]
    return {
        "context_rows": np.where(is_filled, is_filled.cumsum().reshape(context.shape) - 1, -1),
        "fused_tokens": read,
        "fused_lengths": (read >= 0).sum(1),
        "fused_relations": np.column_stack([relations, neighbors.relations])[is_filled],
    }
