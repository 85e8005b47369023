"""Pretrain-KGE: "Learning Knowledge Representation from Pretrained Models for Knowledge Graph Embeddings".

Zhang et al. 2020.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from .batch import KGEBatch, LinkPredictionOutput, require_collated, row_ranks
from .checkpoint import hub_options
from .comparisons import SLICE_SIZE
from .custom_scorers import register_saved_scorer, save_scorer
from .edges import Queries
from .errors import IHTError
from .kernels import PLAIN, Kernels
from .kge_config import NO_TEXT, WORD_AVERAGE, PretrainKGEConfig
from .kge_losses import LOSSES, mean_squares, n3
from .kge_text import ProjectedTransformer, WordAverage, word_tokenizer
from .link_predictor import GraphWeight, LinkPredictor
from .readability import require_readable_graph
from .scoring import EncodedQueries
from .text_encoder import base_name, fetch_architecture, load_encoder_weights, require_room_after_prefix


class PretrainKGEForLinkPrediction(LinkPredictor):
    """An embedding model with its graph, and the text encoder that its tables start from.

    The two tables are weights, and only they are read to predict. `initialize_tables` fills them from text.
    """

    config_class = PretrainKGEConfig
    main_input_name = "sources"
    _supports_sdpa = True
    saves_encodings = False
    inheritance: Any = None  # what `--init_from` knows of the tables' rows, which text must not overwrite
    anchors: Any = (
        None  # [entities, width], what a batch with `anchor_rows` has the penalty hold the table to
    )

    def __init__(self, config: PretrainKGEConfig) -> None:
        super().__init__(config)
        self.scorer = config.scorer_type(config)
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
        graph = cls.graph_for(graph, name, random_init)
        sizes = {"num_entities": len(graph.entities), "num_relations": len(graph.relations)}
        settings = cls.checked(settings) | sizes | {"base_encoder": name}
        config, tokenizer = PretrainKGEConfig(**settings), None
        if name == WORD_AVERAGE:
            tokenizer = word_tokenizer(graph.entities.texts(config.entity_text))
            config.num_words = len(tokenizer)
        elif name != NO_TEXT:
            config.encoder_config, tokenizer = fetch_architecture(name, entity_layers, config.max_tokens)
            config.base_encoder = base_name(name)
            require_room_after_prefix(tokenizer, config)
            require_readable_graph(tokenizer, graph.entities, config)
        model = cls(config)
        if config.encoder_config is not None and not random_init:
            load_encoder_weights(model.text.transformer.encoder, name)
        model.attach(graph, tokenizer)
        return model

    @classmethod
    def _load(cls, source: str | Path, *args: Any, **kwargs: Any) -> Any:
        register_saved_scorer(source, hub_options(kwargs), bool(kwargs.get("trust_remote_code")))
        # A checkpoint's own config and model are imported apart, each with its own `SCORERS`.
        config: Any = kwargs.get("config")
        if getattr(config, "scorer_class", "") and type(config) is not cls.config_class:
            kwargs["config"] = cls.config_class.from_dict(config.to_dict())
        loaded = super()._load(source, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        # transformers built the scorer with no memory, so any constant tensor in it is not there.
        scorer = model.config.scorer_type(model.config).to(model.device, model.dtype).eval()
        scorer.load_state_dict(model.scorer.state_dict())
        model.scorer = scorer
        return loaded

    def write_files(self, folder: Path, **kwargs: Any) -> None:
        self.config.scorer_class = save_scorer(self.scorer, self.config, folder)
        super().write_files(folder, **kwargs)

    def forward(
        self,
        labels: Tensor | None = None,
        head: Tensor | None = None,
        relation: Tensor | None = None,
        tail: Tensor | None = None,
        kernels: Kernels = PLAIN,
        **batch: Unpack[KGEBatch],
    ) -> LinkPredictionOutput:
        """Scores a collator's queries against its candidates.

        Args:
            labels: [queries], each answer's column in the logits.
            head, relation, tail: the rows that the batch was made from, if it was. `Trainer` hands a collator
                only the columns that are named here.
        """
        require_collated(
            batch, "PretrainKGECollator", lost_labels=head is not None and labels is None and self.training
        )
        entities, relation_table = self._batch_vectors(batch, kernels)
        vectors, candidates, config = kernels.vectors, batch.get("candidates"), self.config
        # In 16 bits, the distance between two close vectors would be lost.
        with torch.autocast(self.device.type, enabled=False):
            sources = vectors.lookup(entities, batch["sources"])
            relations, queries = self._move(sources, batch["relations"], relation_table, kernels)
            if candidates is None:
                logits = self.score(queries, entities, kernels)
            else:
                logits = vectors.chosen(self.scorer.metric, queries, self.scorer.place(entities), candidates)
            logits = logits + batch["log_weights"] if "log_weights" in batch else logits
            if labels is None:
                return LinkPredictionOutput(logits=logits)
            losses, weights = LOSSES[config.loss](logits, labels, config), batch.get("query_weights")
            loss = losses.mean() if weights is None else losses @ weights / len(weights)
            # N3 is for tables. Vectors from text have far fewer weights, and it would only hold them back.
            from_text = "entity_tokens" in batch or "encoding_rows" in batch
            has_penalty = config.loss == "softplus" or (config.loss == "softmax" and not from_text)
            if has_penalty and config.regularization:
                answers = labels if candidates is None else candidates.gather(1, labels[:, None])[:, 0]
                ends = torch.cat([sources, vectors.lookup(entities, answers)])
                if "anchor_rows" in batch:
                    ends = ends - self.anchors.index_select(0, batch["anchor_rows"])
                loss = loss + self._penalty(ends, relations)
        is_ranked = head is not None and not self.training
        return LinkPredictionOutput(
            loss, logits, row_ranks(logits, batch["log_weights"], labels) if is_ranked else None
        )

    def _batch_vectors(self, batch: KGEBatch, kernels: Kernels) -> tuple[Tensor, Tensor]:
        """The batch's entities and relations."""
        entities, relations = self.entities.weight, self.relations.weight
        if "word_rows" in batch:
            entities = self.text(batch["entity_tokens"], batch["word_rows"], kernels)
        elif "entity_tokens" in batch:
            entities = self.text.entity_vectors(
                self.text(batch["entity_tokens"], batch.get("entity_lengths"))
            )
        elif "encoding_rows" in batch:
            entities = self.text.entity_vectors(self.frozen_encodings(batch["encoding_rows"]))
        elif "entity_rows" in batch:
            entities = kernels.vectors.lookup(entities, batch["entity_rows"])
        if "relation_tokens" in batch:
            encodings = self.text(batch["relation_tokens"], batch.get("relation_lengths"))
            relations = self.text.relation_vectors(encodings)
        elif "relation_encodings" in batch:
            relations = self.text.relation_vectors(batch["relation_encodings"])
        return entities, relations

    def graph_weights(self) -> dict[str, GraphWeight]:
        kinds = {"entities": "entity", "relations": "relation", "text.words": "word"}
        return {f"{name}.weight": GraphWeight(kind) for name, kind in kinds.items()}

    def training_bytes(self, batch: dict[str, Any]) -> int:
        """In floats: a logit has about 8, a vector that is read 8, and one slice of comparisons 4."""
        queries, columns = batch["log_weights"].shape
        inputs = (batch[name] for name in ("entity_rows", "entity_tokens", "encoding_rows") if name in batch)
        vectors = (max(map(len, inputs), default=self.config.num_entities) + 3 * queries) * self.config.width
        return 4 * (8 * queries * columns + 8 * vectors + 4 * SLICE_SIZE["cuda"])

    def initialize_tables(self) -> None:
        """The initialising phase: each table row becomes the vector of its text.

        A model that goes on with its graph keeps the rows that it knows, and places others as `iht add` does.
        """
        with self.inference():
            if self.config.encoder_config is not None:
                self.relations.weight.copy_(self.text.relation_vectors(self.relation_encodings()))
            if self.inheritance:
                self.entities.weight.copy_(self.alignment(self.text_vectors()))
                self.inheritance.fill_known_rows(self, kinds=("entity", "relation"))
            else:
                self.entities.weight.copy_(self.text_vectors())
                self.alignment.weight.copy_(torch.eye(self.config.width))
                self.alignment.bias.zero_()

    def text_vectors(self) -> Tensor:
        """[entities, width], the table as the initialising phase makes it."""
        encodings = self.encodings()
        with self.inference():
            return torch.cat([self.text.entity_vectors(block) for block in encodings.split(8192)])

    def relation_tokens(self) -> np.ndarray:
        return self.tokenize(self.graph.relations.texts(self.config.entity_text))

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
        for text, tokens in zip(texts, self.tokenize(texts), strict=True):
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
        return (
            f"{config.entity_text} {config.max_tokens} {config.pooling}{config.text_prefix}",
            self.text.encoding_weights(),
        )

    def entity_table(self) -> Tensor:
        return self.entities.weight.detach().float()

    def set_entity_table(self, table: Tensor) -> None:
        weight = self.entities.weight
        self.entities = nn.Embedding.from_pretrained(table.to(weight.dtype), freeze=not weight.requires_grad)
        self.config.num_entities, self._encodings = len(table), None

    def encode_queries(
        self, queries: Queries, table: Tensor, kernels: Kernels = PLAIN, texts: Sequence[str] | None = None
    ) -> EncodedQueries:
        sources = table[queries.sources] if texts is None else self.encode_entities(texts)
        relations = torch.from_numpy(queries.relations).to(self.device)
        _, vectors = self._move(sources, relations, self.relations.weight, PLAIN)
        return EncodedQueries.without_bonus(vectors, len(table))

    def score(self, query_vectors: Tensor, entity_vectors: Tensor, kernels: Kernels = PLAIN) -> Tensor:
        return kernels.vectors.all_pairs(self.scorer.metric, query_vectors, self.scorer.place(entity_vectors))

    def _move(
        self, sources: Tensor, directed: Tensor, table: Tensor, kernels: Kernels
    ) -> tuple[Tensor, Tensor]:
        """The relations' vectors, and the queries'."""
        if self.config.reciprocal:
            relations, sign = kernels.vectors.lookup(table, directed), sources.new_ones(1, 1)
        else:
            relations, sign = kernels.vectors.lookup(table, directed // 2), 1.0 - 2 * (directed[:, None] % 2)
        return relations, self.scorer.place(self.scorer.move(sources, relations, sign))

    def _penalty(self, ends: Tensor, relations: Tensor) -> Tensor:
        scorer = self.scorer
        if self.config.loss == "softplus":
            total = 2 * mean_squares(ends, scorer.parts) + mean_squares(relations, scorer.relation_parts)
        else:
            stretch = n3(relations, scorer.relation_parts) if scorer.relations_stretch else 0.0
            total = (n3(ends, scorer.parts) + stretch) / len(relations)
        return self.config.regularization * total
