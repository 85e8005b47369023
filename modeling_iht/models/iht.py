"""iHT: "Pre-training Transformers for Knowledge Graph Completion", Chen et al. 2023."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .comparisons import PLAIN, Kernels, path_terms
from .context_transformer import ContextTransformer
from .edge_profile import EdgeProfile, Features, hidden_features, profile_features
from .edges import Queries, find_sorted, sorted_unique
from .entity_transformer import EntityTransformer
from .iht_config import IHTConfig
from .link_predictor import EncodedQueries, LinkPredictionOutput, LinkPredictor, sparse_bonus
from .model_graph import ModelGraph
from .neighborhood import Neighborhood, look_around, path_sweeps
from .path_bonus import PathBonus
from .path_evidence import strongest_paths
from .readability import require_readable_graph
from .text_encoder import base_name, fetch_architecture, load_encoder_weights, tokenize
from .word_bags import Bags, term_rarities
from .word_bonus import WordBonus, earned_by_words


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
        context_tokens: torch.Tensor | None = None,
    ) -> IHTOutput:
        """Encodes a batch's entities, unless their vectors are given, and then its queries.

        Args:
            context_rows: [queries, 1 + neighbours], each source and then its neighbours, as rows of the
                batch's entities. -1 is an empty slot.
            relations: [queries] directed relations.
            neighbor_relations: [queries, neighbours], with -1 in an empty slot.
            entity_tokens: [entities, length] token ids, padded with -1.
            entity_vectors: [entities, width], in place of `entity_tokens`.
            context_tokens: for early fusion, which encodes each filled slot anew, [entities, length]
                tokens that `context_rows` then points into.
        """
        vectors = self.entity(entity_tokens) if entity_vectors is None else entity_vectors
        if context_tokens is None:
            context = nn.functional.embedding(context_rows.clamp(min=0), vectors)
        else:
            filled = context_rows >= 0
            fused_relations = torch.cat([relations[:, None], neighbor_relations], dim=1)[filled]
            context = vectors.new_zeros(*filled.shape, vectors.shape[1])
            context[filled] = self.entity(context_tokens[context_rows[filled]], fused_relations)
        queries, states = self.context(context, relations, neighbor_relations)
        return IHTOutput(query_vectors=queries, entity_vectors=vectors, context_states=states)


class IHTForLinkPrediction(IHTPreTrainedModel, LinkPredictor):
    """iHT with its graph: trains on a collator's batches, and predicts links by id or name."""

    graph_weights = (
        "iht.entity.relation_tokens.",
        "iht.context.relations.",
        "iht.context.log_scale.",
        "bonus.relations.",
        "bonus.hops.",
        "iht.context.gates.",
        "profile.features.",
        "profile.relations.",
        "words.relations.",
        "words.rarities",
    )

    def __init__(self, config: IHTConfig) -> None:
        super().__init__(config)
        self.iht = IHTModel(config)
        sizes = config.num_relations, self.iht.context.width
        self.bonus = PathBonus(*sizes) if config.path_bonus else None
        self.profile = EdgeProfile(*sizes) if config.sees_profiles else None
        self.words = WordBonus(*sizes) if config.word_bonus else None
        self.post_init()
        for part in (self.profile, self.bonus, self.words):
            if part is not None:
                part.initialize()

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
        graph = graph if isinstance(graph, ModelGraph) else ModelGraph.from_knowledge_graph(graph)
        config = IHTConfig(
            base_encoder=base_name(name),
            num_relations=len(graph.relations),
            **{"cut_unspaced_words": True} | cls.checked(settings),
        )
        config.encoder_config, tokenizer = fetch_architecture(
            name, entity_layers, config.max_tokens + config.early_fusion
        )
        require_readable_graph(tokenizer, graph.entities, config)
        model = cls(config)
        if not random_init:
            load_encoder_weights(model.iht.entity.encoder, name)
        model.attach(graph, tokenizer)
        if model.words is not None:
            trained = graph.trained_entities
            rarities = term_rarities(map(model.entity_text, trained), len(trained), config.cut_unspaced_words)
            model.words.rarities = torch.from_numpy(rarities)
        return model

    def attach(self, graph: ModelGraph, tokenizer: Any) -> None:
        super().attach(graph, tokenizer)
        self._bags: dict[str, Bags] = {}

    def word_bags(self, texts: Iterable[str] | None = None) -> Bags:
        """Those of some texts, or of all entities."""
        assert self.words is not None
        rarities, form = self.words.rarities, self.config.entity_text
        if texts is not None:
            return Bags.of(texts, rarities.float().cpu().numpy(), self.config.cut_unspaced_words)
        if form not in self._bags:
            self._bags = {form: self.word_bags(self.graph.entities.texts(form))}
        return self._bags[form]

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
        log_weights: torch.Tensor,
        own_rows: torch.Tensor | None = None,
        exception_positions: torch.Tensor | None = None,
        exception_terms: torch.Tensor | None = None,
        bonus_positions: torch.Tensor | None = None,
        bonus_pairs: torch.Tensor | None = None,
        walked: tuple[torch.Tensor, ...] | None = None,
        profiles: tuple[Features, Features, torch.Tensor] | None = None,
        shared_words: tuple[torch.Tensor, torch.Tensor, torch.Tensor] | None = None,
        labels: torch.Tensor | None = None,
        kernels: Kernels = PLAIN,
        **inputs: torch.Tensor,
    ) -> LinkPredictionOutput:
        """Scores a collator's queries, with the cross-entropy of section 2.3.

        The columns of the logits are the batch's first entities, which all queries share, then a query's own.

        Args:
            log_weights: [shared], the log of how many negatives each one stands for.
            own_rows: [queries, own], as rows of the batch's entities.
            exception_positions, exception_terms: what to add to some of the flattened logits. -inf masks one.
            bonus_positions, bonus_pairs: the flattened logits that earn a bonus, and which pair's it is.
            walked: the paths, strengths and kinds of `walk_paths`, and each pair's query.
            profiles: the entities' `profile_features`, the queries' `hidden_features`, and their places
                in the flattened logits, or -1.
            shared_words: for each of the `Matches`, its place in the flattened logits, that of its weight
                among the queries' flattened ones, and its product.
            labels: [queries], each answer's column.
            inputs: those of `IHTModel.forward`.
        """
        if "entity_tokens" in inputs:
            inputs["entity_vectors"] = kernels.encode(self.iht.entity, inputs.pop("entity_tokens"))
        encoded = self.iht(**inputs)
        queries, vectors = encoded.query_vectors, encoded.entity_vectors
        # In 16 bits, a logit of 20 would be off by up to 0.06.
        with torch.autocast(self.device.type, enabled=False):
            factors = [(queries, vectors)]
            if self.profile is not None and profiles is not None:
                wanted = self.profile.queries(inputs["relations"], encoded.context_states)
                factors.append((wanted, self.profile.vectors(*profiles[0])))
            logits = log_weights
            for left, right in factors:
                logits = torch.addmm(logits, left, right[: len(log_weights)].T)
            if own_rows is not None:
                own = [kernels.chosen("dot", left, right, own_rows) for left, right in factors]
                logits = torch.cat([logits, torch.stack(own).sum(0)], dim=1)
        terms: list[tuple] = [] if exception_positions is None else [(exception_positions, exception_terms)]
        if self.profile is not None and profiles is not None:
            _, hidden, places = profiles
            terms.append((places.clamp(min=0), self.profile.changes(wanted, hidden) * (places >= 0)))
        if self.bonus is not None and walked is not None:
            bonus = self.bonus(inputs["relations"], encoded.context_states, *walked, kernels)
            terms.append((bonus_positions, bonus.index_select(0, bonus_pairs)))
        if self.words is not None and shared_words is not None:
            positions, slots, products = shared_words
            weights = self.words(inputs["relations"], encoded.context_states)
            terms.append((positions, weights.flatten().index_select(0, slots) * products))
        if terms:
            logits = logits.flatten().index_add(0, *map(torch.cat, zip(*terms, strict=True))).view_as(logits)
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return LinkPredictionOutput(loss=loss, logits=logits)

    def candidate_vectors(self, table: Any, entities: slice | np.ndarray) -> torch.Tensor:
        vectors = super().candidate_vectors(table, entities)
        if self.profile is None:
            return vectors
        total = len(self.graph.entities)
        rows = np.arange(*entities.indices(total)) if isinstance(entities, slice) else entities
        return torch.cat([vectors, self.profile.vectors(*profile_features(self.graph.runs, rows))], dim=1)

    @property
    def table_width(self) -> int:
        return self.config.encoder_config.hidden_size

    @property
    def reads_edges(self) -> bool:
        return self.config.num_neighbors > 0

    def text_model(self) -> tuple[nn.Module, int]:
        return self.iht.entity, self.table_width

    def rows_read_by(self, queries: Queries, kernels: Kernels = PLAIN) -> np.ndarray:
        neighbors = look_around(
            self.graph.edges, queries, self.config.num_neighbors, path_sweeps(0, 0), kernels
        ).neighbors
        return np.r_[queries.sources, neighbors[neighbors >= 0]]

    def encode_queries(self, queries: Queries, table: Any, kernels: Kernels = PLAIN) -> EncodedQueries:
        seen, encoded = self._read_context(queries, table, kernels)
        vectors, states = encoded.query_vectors, encoded.context_states
        relations = self._tensor(queries.relations)
        rows, entities = self._tensor(seen.pairs.astype(np.int64)).T
        terms = [(rows[:0], entities[:0], vectors[:0, 0])]
        if self.bonus is not None:
            walked = map(self._tensor, (seen.paths, seen.strengths, seen.kinds))
            terms.append((rows, entities, self.bonus(relations, states, *walked, rows, kernels)))
        if self.profile is not None:
            wanted = self.profile.queries(relations, states)
            hidden = hidden_features(self.graph.runs, self.graph.edges, queries, seen.hide_pair)
            ends = self._tensor(np.r_[queries.answers, queries.sources])
            named = torch.arange(len(ends), device=self.device)[ends >= 0]
            terms.append((named % len(queries), ends[named], self.profile.changes(wanted, hidden)[named]))
            vectors = torch.cat([vectors, wanted], dim=1)
        if self.words is not None:
            bags, sources = self.word_bags(), queries.sources
            terms += earned_by_words(self.words(relations, states), bags.take(sources), bags, sources)
        rows, entities, values = map(torch.cat, zip(*terms, strict=True))
        return EncodedQueries(
            vectors, sparse_bonus(rows, entities, values, (len(queries), len(self.graph.entities)))
        )

    def encode_text_query(self, text: str, relation: int) -> EncodedQueries:
        self.require_readable([text])
        tokens = tokenize(self.tokenizer, [text], self.config.max_tokens)
        relations, empty = self._tensor(np.array([relation])), np.full((1, self.config.num_neighbors), -1)
        encoded = self.iht(
            self._tensor(np.column_stack([[0], empty])),
            relations,
            self._tensor(empty),
            entity_tokens=self._tensor(tokens),
            context_tokens=self._tensor(tokens) if self.config.early_fusion else None,
        )
        vectors, states = encoded.query_vectors, encoded.context_states
        if self.profile is not None:
            vectors = torch.cat([vectors, self.profile.queries(relations, states)], dim=1)
        if self.words is None:
            return EncodedQueries.without_bonus(vectors, len(self.graph.entities))
        bags = self.word_bags([text]), self.word_bags()
        (earned,) = earned_by_words(self.words(relations, states), *bags, sources=np.array([-1]))
        return EncodedQueries(vectors, sparse_bonus(*earned, (1, len(self.graph.entities))))

    def raising_paths(
        self, query: Queries, table: Any, entities: np.ndarray, count: int, kernels: Kernels = PLAIN
    ) -> list[list[dict]]:
        if self.bonus is None:
            return super().raising_paths(query, table, entities, count)
        seen, encoded = self._read_context(query, table, kernels)
        weights, gain = self.bonus.weights(self._tensor(query.relations), encoded.context_states)
        terms = path_terms(*weights, *map(self._tensor, (seen.paths, seen.strengths, seen.kinds)))
        return [
            strongest_paths(self.graph, seen, terms.cpu().numpy(), float(gain), e, count) for e in entities
        ]

    def _read_context(self, queries: Queries, table: Any, kernels: Kernels) -> tuple[Neighborhood, Any]:
        sweeps = path_sweeps(self.config.hops, self.config.path_edges)
        seen = look_around(self.graph.edges, queries, self.config.num_neighbors, sweeps, kernels)
        context = np.column_stack([queries.sources, seen.neighbors])
        read = sorted_unique(context[context >= 0])
        return seen, self.iht(
            *map(self._tensor, (find_sorted(read, context), queries.relations, seen.relations)),
            entity_vectors=table[read].to(self.device),
            context_tokens=self._tensor(self.tokenize_rows(read)) if self.config.early_fusion else None,
        )

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def score(
        self, query_vectors: torch.Tensor, entity_vectors: torch.Tensor, kernels: Kernels = PLAIN
    ) -> torch.Tensor:
        return kernels.all_pairs("dot", query_vectors, entity_vectors)

    def encoding_inputs(self) -> tuple[str, list[torch.Tensor]]:
        config = self.config
        settings = f"{config.entity_text} {config.max_tokens} {config.pooling} {config.similarity}"
        return settings, list(self.iht.entity.encoder.parameters())
