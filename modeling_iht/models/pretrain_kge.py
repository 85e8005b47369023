"""Pretrain-KGE: "Learning Knowledge Representation from Pretrained Models for Knowledge Graph Embeddings".

Zhang et al. 2020.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .comparisons import PLAIN, Kernels
from .edges import Queries
from .errors import IHTError
from .kge_config import NO_TEXT, WORD_AVERAGE, PretrainKGEConfig
from .kge_losses import LOSSES, mean_squares, n3
from .kge_text import ProjectedTransformer, WordAverage, word_tokenizer
from .link_predictor import EncodedQueries, LinkPredictionOutput, LinkPredictor
from .model_graph import ModelGraph
from .readability import require_readable_graph
from .scorers import SCORERS, Scorer
from .text_encoder import base_name, fetch_architecture, load_encoder_weights, tokenize


class PretrainKGEForLinkPrediction(LinkPredictor):
    """An embedding model with its graph, and the text encoder that its tables start from.

    The two tables are weights, and only they are read to predict. `initialize_tables` fills them from text.
    """

    config_class = PretrainKGEConfig
    main_input_name = "sources"
    _supports_sdpa = True
    saves_encodings = False
    graph_weights = ("entities.", "relations.")

    def __init__(self, config: PretrainKGEConfig) -> None:
        super().__init__(config)
        self.scorer = SCORERS[config.scorer](config)
        self.entities = nn.Embedding(config.num_entities, config.width)
        self.relations = nn.Embedding(config.num_relations * (1 + config.reciprocal), config.relation_width)
        self.text: Any = None
        if self.reads_text:
            self.text = WordAverage(config) if config.num_words else ProjectedTransformer(config)
            # Carries a text's vector over to where training has moved the table.
            self.alignment = nn.Linear(config.width, config.width)
        self.post_init()
        relation_range = config.vector_range if self.scorer.rotates else config.init_range
        for table, extent in ((self.entities, config.init_range), (self.relations, relation_range)):
            nn.init.uniform_(table.weight, -extent, extent)
        if self.reads_text:
            self.text.initialize()
            nn.init.eye_(self.alignment.weight)

    @classmethod
    def from_text_encoder(
        cls,
        text_encoder: str | Path,
        graph: Any,
        entity_layers: int | None = None,
        random_init: bool = False,
        **settings: Any,
    ) -> "PretrainKGEForLinkPrediction":
        """A new model for a `KnowledgeGraph`. `settings` are those of `PretrainKGEConfig`.

        `text_encoder` is "none", "word-average", or a BERT-like encoder from the Hub or a folder. Of that it
        takes the first `entity_layers` layers, with their weights unless `random_init`.
        """
        name = str(text_encoder)
        graph = graph if isinstance(graph, ModelGraph) else ModelGraph.from_knowledge_graph(graph)
        sizes = {"num_entities": len(graph.entities), "num_relations": len(graph.relations)}
        settings = cls.checked(settings) | sizes | {"base_encoder": name}
        config, tokenizer = PretrainKGEConfig(**settings), None
        if name == WORD_AVERAGE:
            tokenizer = word_tokenizer(graph.entities.texts(config.entity_text))
            config.num_words = len(tokenizer)
        elif name != NO_TEXT:
            config.encoder_config, tokenizer = fetch_architecture(name, entity_layers, config.max_tokens)
            config.base_encoder = base_name(name)
            require_readable_graph(tokenizer, graph.entities, config)
        model = cls(config)
        if config.encoder_config is not None and not random_init:
            load_encoder_weights(model.text.transformer.encoder, name)
        model.attach(graph, tokenizer)
        return model

    def forward(
        self,
        sources: Tensor,
        relations: Tensor,
        labels: Tensor | None = None,
        candidates: Tensor | None = None,
        log_weights: Tensor | None = None,
        query_weights: Tensor | None = None,
        anchors: Tensor | None = None,
        kernels: Kernels = PLAIN,
        **inputs: Tensor,
    ) -> LinkPredictionOutput:
        """Scores a collator's queries against its candidates.

        Args:
            sources: [queries], as rows of the batch's entities.
            relations: [queries] directed relations, by the batch's numbering of them.
            labels: [queries], each answer's column in the logits.
            candidates: [queries, columns], each query's own rows of the batch's entities. Without it,
                every query is scored against all of them.
            log_weights: [queries, columns], the log of how many negatives each stands for. -inf is none.
            query_weights: [queries], their shares of the loss.
            anchors: [2 x queries, width], what the penalty holds the sources and then the answers to.
            inputs: those of `batch_vectors`.
        """
        entities, relation_table = self.batch_vectors(kernels, **inputs)
        # In 16 bits, the distance between two close vectors would be lost.
        with torch.autocast(self.device.type, enabled=False):
            source_vectors = kernels.lookup(entities, sources)
            relation_vectors, queries = self._move(source_vectors, relations, relation_table, kernels)
            logits = self._compare(queries, entities, candidates, kernels)
            logits = logits if log_weights is None else logits + log_weights
            if labels is None:
                return LinkPredictionOutput(logits=logits)
            losses = LOSSES[self.config.loss](logits, labels, self.config)
            loss = losses.mean() if query_weights is None else losses @ query_weights / query_weights.sum()
            # N3 is for tables. Vectors from text have far fewer weights, and it would only hold them back.
            from_text = "entity_tokens" in inputs or "entity_encodings" in inputs
            has_penalty = self.config.loss == "softplus" or (self.config.loss == "softmax" and not from_text)
            if has_penalty and self.config.regularization:
                answers = labels if candidates is None else candidates.gather(1, labels[:, None])[:, 0]
                ends = torch.cat([source_vectors, kernels.lookup(entities, answers)])
                loss = loss + self._penalty(ends if anchors is None else ends - anchors, relation_vectors)
        return LinkPredictionOutput(loss=loss, logits=logits)

    def batch_vectors(
        self,
        kernels: Kernels = PLAIN,
        entity_rows: Tensor | None = None,
        entity_tokens: Tensor | None = None,
        entity_encodings: Tensor | None = None,
        relation_tokens: Tensor | None = None,
        relation_encodings: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The batch's entities and relations, from tokens, from encodings, or else from the tables.

        The entities are `entity_rows` of their table, or by default all of it.
        """
        if entity_tokens is not None:
            entity_encodings = self.text(entity_tokens, kernels)
        if relation_tokens is not None:
            relation_encodings = self.text(relation_tokens, kernels)
        entities, relations = self.entities.weight, self.relations.weight
        if entity_encodings is not None:
            entities = self.text.entity_vectors(entity_encodings)
        elif entity_rows is not None:
            entities = kernels.lookup(entities, entity_rows)
        if relation_encodings is not None:
            relations = self.text.relation_vectors(relation_encodings)
        return entities, relations

    def initialize_tables(self) -> None:
        """The initialising phase: each table row becomes the vector of its text."""
        with self.inference():
            self.entities.weight.copy_(self.text_vectors())
            if self.config.encoder_config is not None:
                self.relations.weight.copy_(self.text.relation_vectors(self.relation_encodings()))
            self.alignment.weight.copy_(torch.eye(self.config.width))
            self.alignment.bias.zero_()

    def text_vectors(self) -> Tensor:
        """[entities, width], the table as the initialising phase makes it."""
        encodings = self.encodings()
        with self.inference():
            return torch.cat([self.text.entity_vectors(block) for block in encodings.split(8192)])

    def relation_tokens(self) -> np.ndarray:
        texts = self.graph.relations.texts(self.config.entity_text)
        return tokenize(self.tokenizer, texts, self.config.max_tokens)

    def relation_encodings(self) -> Tensor:
        return self.encode_tokens(self.relation_tokens()).to(self.device)

    def encode_entities(self, texts: Sequence[str]) -> Tensor:
        encodings = super().encode_entities(texts)
        with self.inference():
            return self.alignment(self.text.entity_vectors(encodings).to(self.dtype)).float()

    def require_readable(self, texts: Sequence[str]) -> None:
        if not self.config.num_words:
            return super().require_readable(texts)
        # An average leaves out the words that it does not know, so one that it knows is enough.
        for text, tokens in zip(texts, tokenize(self.tokenizer, texts, self.config.max_tokens), strict=True):
            if not (tokens > 0).any():
                raise IHTError(
                    f"This model cannot read {text[:70]!r}: it knows only the words of the entities that it "
                    "was trained on, and this text has none of them."
                )

    @property
    def reads_text(self) -> bool:
        return bool(self.config.num_words) or self.config.encoder_config is not None

    @property
    def table_width(self) -> int:
        return self.config.width

    def text_model(self) -> tuple[nn.Module, int]:
        if not self.reads_text:
            raise IHTError(
                "This model was trained with no text encoder, so it cannot read text. Only training on an "
                "entity's edges gives it a vector. Train again with the new entity, or with a --text_encoder."
            )
        return self.text, self.text.width

    def encoding_inputs(self) -> tuple[str, list[Tensor]]:
        config = self.config
        return f"{config.entity_text} {config.max_tokens} {config.pooling}", self.text.encoding_weights()

    def entity_table(self) -> Tensor:
        return self.entities.weight.detach().float()

    def set_entity_table(self, table: Tensor) -> None:
        weight = self.entities.weight
        self.entities = nn.Embedding.from_pretrained(table.to(weight.dtype), freeze=not weight.requires_grad)
        self.config.num_entities, self._encodings = len(table), None

    def encode_text_query(self, text: str, relation: int) -> EncodedQueries:
        self.require_readable([text])
        relations = torch.tensor([relation], device=self.device)
        _, vectors = self._move(self.encode_entities([text]), relations, self.relations.weight, PLAIN)
        return EncodedQueries.without_bonus(vectors, len(self.graph.entities))

    def encode_queries(self, queries: Queries, table: Tensor, kernels: Kernels = PLAIN) -> EncodedQueries:
        sources, relations = (
            torch.from_numpy(a).to(self.device) for a in (queries.sources, queries.relations)
        )
        _, vectors = self._move(table[sources], relations, self.relations.weight, PLAIN)
        return EncodedQueries.without_bonus(vectors, len(table))

    def score(self, query_vectors: Tensor, entity_vectors: Tensor, kernels: Kernels = PLAIN) -> Tensor:
        return kernels.all_pairs(self.scorer.metric, query_vectors, self.scorer.place(entity_vectors))

    def _move(
        self, sources: Tensor, directed: Tensor, table: Tensor, kernels: Kernels
    ) -> tuple[Tensor, Tensor]:
        """The relations' vectors, and the queries'."""
        if self.config.reciprocal:
            relations, sign = kernels.lookup(table, directed), sources.new_ones(1, 1)
        else:
            relations, sign = kernels.lookup(table, directed // 2), 1.0 - 2 * (directed[:, None] % 2)
        return relations, self.scorer.place(self.scorer.move(sources, relations, sign))

    def _compare(
        self, queries: Tensor, entities: Tensor, candidates: Tensor | None, kernels: Kernels
    ) -> Tensor:
        if candidates is None:
            return self.score(queries, entities, kernels)
        if type(self.scorer).place is not Scorer.place:  # only the rows in use are worth placing
            rows, candidates = candidates.unique(return_inverse=True)
            entities = self.scorer.place(kernels.lookup(entities, rows))
        return kernels.chosen(self.scorer.metric, queries, entities, candidates)

    def _penalty(self, ends: Tensor, relations: Tensor) -> Tensor:
        scorer = self.scorer
        if self.config.loss == "softplus":
            total = 2 * mean_squares(ends, scorer.parts) + mean_squares(relations, scorer.relation_parts)
        else:
            stretch = n3(relations, scorer.relation_parts) if scorer.relations_stretch else 0.0
            total = (n3(ends, scorer.parts) + stretch) / len(relations)
        return self.config.regularization * total
