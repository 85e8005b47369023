"""iHT: "Pre-training Transformers for Knowledge Graph Completion", Chen et al. 2023."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .comparisons import PLAIN, Kernels
from .context_transformer import ContextTransformer
from .edges import Queries, find_sorted, sorted_unique
from .entity_transformer import EntityTransformer
from .iht_config import IHTConfig
from .link_predictor import EncodedQueries, LinkPredictionOutput, LinkPredictor, sparse_bonus
from .model_graph import ModelGraph
from .neighbor_bonus import NeighborBonus, bonus_links
from .neighborhood import look_around
from .text_encoder import base_name, fetch_architecture, load_encoder_weights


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
        "bonus.kinds.",
    )

    def __init__(self, config: IHTConfig) -> None:
        super().__init__(config)
        self.iht = IHTModel(config)
        self.bonus = (
            NeighborBonus(config.num_relations, self.iht.context.width) if config.neighbor_bonus else None
        )
        self.post_init()
        if self.bonus is not None:
            self.bonus.initialize()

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
        a folder, with that encoder's weights unless `random_init`.
        """
        name = str(text_encoder)
        graph = graph if isinstance(graph, ModelGraph) else ModelGraph.from_knowledge_graph(graph)
        config = IHTConfig(
            base_encoder=base_name(name), num_relations=len(graph.relations), **cls.checked(settings)
        )
        config.encoder_config, tokenizer = fetch_architecture(
            name, entity_layers, config.max_tokens + config.early_fusion
        )
        model = cls(config)
        if not random_init:
            load_encoder_weights(model.iht.entity.encoder, name)
        model.attach(graph, tokenizer)
        return model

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
        link_rows: torch.Tensor | None = None,
        link_columns: torch.Tensor | None = None,
        link_kinds: torch.Tensor | None = None,
        log_weights: torch.Tensor | None = None,
        pair_positions: torch.Tensor | None = None,
        pair_log_weights: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        kernels: Kernels = PLAIN,
        **inputs: torch.Tensor,
    ) -> LinkPredictionOutput:
        """Scores a collator's queries against its entities, with the cross-entropy of section 2.3.

        Args:
            link_rows, link_columns, link_kinds: [links], the (query, entity) pairs that earn a bonus.
            log_weights: [entities], the log of how many negatives each one stands for. -inf is none.
            pair_positions, pair_log_weights: [pairs], exceptions to `log_weights`, at distinct positions
                in the flattened logits.
            labels: [queries], each answer's row among the entities.
            inputs: those of `IHTModel.forward`.
        """
        if "entity_tokens" in inputs:
            inputs["entity_vectors"] = kernels.encode(self.iht.entity, inputs.pop("entity_tokens"))
        encoded = self.iht(**inputs)
        # In 16 bits, a logit of 20 would be off by up to 0.06.
        with torch.autocast(self.device.type, enabled=False):
            logits = self.score(encoded.query_vectors, encoded.entity_vectors, kernels)
        extra = logits.new_zeros(logits.shape) if log_weights is None else log_weights.repeat(len(logits), 1)
        extra = extra.flatten()
        if pair_positions is not None and pair_log_weights is not None:
            extra[pair_positions] = pair_log_weights
        if self.bonus is not None and link_rows is not None and link_columns is not None:
            bonus = self.bonus(inputs["relations"], encoded.context_states, link_rows, link_kinds)
            extra.index_add_(0, link_rows * logits.shape[1] + link_columns, bonus)
        logits += extra.view_as(logits)
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return LinkPredictionOutput(loss=loss, logits=logits)

    @property
    def table_width(self) -> int:
        return self.config.encoder_config.hidden_size

    def text_model(self) -> tuple[nn.Module, int]:
        return self.iht.entity, self.table_width

    def rows_read_by(self, queries: Queries) -> np.ndarray:
        neighbors = look_around(self.graph.edges, queries, self.config.num_neighbors).neighbors
        return np.r_[queries.sources, neighbors[neighbors >= 0]]

    def encode_queries(self, queries: Queries, table: Any) -> EncodedQueries:
        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array).to(self.device)

        seen = look_around(self.graph.edges, queries, self.config.num_neighbors)
        context = np.column_stack([queries.sources, seen.neighbors])
        read = sorted_unique(context[context >= 0])
        tokens = tensor(self.tokenize_rows(read)) if self.config.early_fusion else None
        relations = tensor(queries.relations)
        encoded = self.iht(
            tensor(find_sorted(read, context)),
            relations,
            tensor(seen.relations),
            entity_vectors=table[read].to(self.device),
            context_tokens=tokens,
        )
        links = bonus_links(queries, seen.links)
        rows = tensor(links.rows)
        if self.bonus is None:
            values = encoded.query_vectors.new_zeros(len(rows))
        else:
            values = self.bonus(relations, encoded.context_states, rows, tensor(links.relations))
        bonus = sparse_bonus(rows, tensor(links.targets), values, (len(queries), len(self.graph.entities)))
        return EncodedQueries(encoded.query_vectors, bonus)

    def score(
        self, query_vectors: torch.Tensor, entity_vectors: torch.Tensor, kernels: Kernels = PLAIN
    ) -> torch.Tensor:
        return kernels.all_pairs("dot", query_vectors, entity_vectors)

    def encoding_inputs(self) -> tuple[str, list[torch.Tensor]]:
        config = self.config
        settings = f"{config.entity_text} {config.max_tokens} {config.pooling} {config.similarity}"
        return settings, list(self.iht.entity.encoder.parameters())
