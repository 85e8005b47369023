"""What a model family must do, for the loop, the ranker and a user's questions to work with it."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from transformers import PreTrainedModel

from .additions import AddsEntities
from .ancestry import with_ancestry
from .answering import AnswersQuestions
from .edges import Queries
from .encodings import KeepsEncodings
from .entity_transformer import EntityTransformer
from .errors import IHTError
from .kernels import PLAIN, Kernels
from .model_graph import ModelGraph
from .scoring import EncodedQueries
from .storage import SavesCheckpoints
from .upload import PushesToHub


class GraphWeight(NamedTuple):
    """A weight that is `blocks` stacked tables, each with the same number of rows for every thing of a kind.

    The `kind` is "entity", "relation" or "word". With None, it is counted anew from each graph.
    """

    kind: str | None
    blocks: int = 1


class LinkPredictor(
    AnswersQuestions, AddsEntities, KeepsEncodings, SavesCheckpoints, PushesToHub, PreTrainedModel
):
    """A model that has a table of entities, encodes queries, and scores the one against the other.

    Its bases add the rest, each one job. A model that reads text also keeps its *encodings*: what the encoder
    makes of every entity's text. For iHT those are the table.
    """

    accepts_loss_kwargs = False  # or `Trainer` would leave it to us to average over accumulated batches
    graph: ModelGraph
    tokenizer: Any

    def entity_table(self) -> torch.Tensor:
        """[entities, table_width] in float32. A big one stays on the CPU."""
        return self.encodings()

    def set_entity_table(self, table: torch.Tensor) -> None:
        self.set_encodings(table)

    def encode_queries(
        self, queries: Queries, table: Any, kernels: Kernels = PLAIN, texts: Sequence[str] | None = None
    ) -> EncodedQueries:
        """Reads `table[rows]`. An answer that a query names only serves to hide that triple.

        With `texts`, each source is -1, and stands for an entity with that text and no edge.
        """
        raise NotImplementedError

    def candidate_vectors(self, table: Any, entities: slice | np.ndarray) -> torch.Tensor:
        """What `score` takes for some of the table's entities."""
        return table[entities].to(self.device)

    def score(
        self, query_vectors: torch.Tensor, entity_vectors: torch.Tensor, kernels: Kernels = PLAIN
    ) -> torch.Tensor:
        """Encoded queries' vectors and `candidate_vectors` -> [queries, entities], before the bonus."""
        raise NotImplementedError

    def rows_read_by(self, queries: Queries, kernels: Kernels = PLAIN) -> np.ndarray:
        """The rows of the table that `encode_queries` reads."""
        return queries.sources

    def explain(
        self,
        query: Queries,
        table: Any,
        entities: np.ndarray,
        count: int,
        kernels: Kernels = PLAIN,
        text: str | None = None,
    ) -> list[list[dict]]:
        """For each of one query's candidates, the `count` paths that raised its score most."""
        return [[] for _ in entities]

    def graph_weights(self) -> dict[str, GraphWeight]:
        """By name, the weights and buffers that belong to this graph."""
        raise NotImplementedError

    def training_bytes(self, batch: dict[str, Any]) -> int:
        """Roughly what a batch holds on a GPU while it trains, beside the text encoder's activations."""
        raise NotImplementedError

    def initialize_tables(self) -> None:
        """Sets whatever weights start from the encodings."""

    def forget_graph_indexes(self) -> None:
        """Drops whatever has been worked out from the graph, and still refers to it."""

    @property
    def table_width(self) -> int:
        raise NotImplementedError

    @property
    def reads_text(self) -> bool:
        return True

    @property
    def reads_edges(self) -> bool:
        """Whether a score depends on the graph's edges, other than through training."""
        return False

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A config takes any keyword, so a misspelt setting would pass unnoticed."""
        if unknown := settings.keys() - {field.name for field in fields(cls.config_class)}:
            raise IHTError(f"{cls.config_class.__name__} has no setting {min(unknown)!r}.")
        return settings

    @staticmethod
    def graph_for(graph: Any, text_encoder: str, random_init: bool) -> ModelGraph:
        """A new model's, from a `KnowledgeGraph`. Its encoder may be a checkpoint's, with a past."""
        if isinstance(graph, ModelGraph):
            return graph
        own = ModelGraph.from_knowledge_graph(graph)
        return own if random_init else with_ancestry(own, text_encoder)

    def attach(self, graph: ModelGraph, tokenizer: Any) -> None:
        self.graph, self.tokenizer = graph, tokenizer
        self._encodings = self._unread_table = None
        self._tokens = {}
        self.forget_graph_indexes()

    def with_known_edges(self, more: np.ndarray | None = None, keeps_rules: bool = False) -> "LinkPredictor":
        """A model with the same weights, to which the held-out triples are edges too, and any `more`."""
        held_out = self.graph.held_out[:].triples()
        triples = held_out if more is None else np.r_[held_out, more]
        return self.reading(self.graph.with_edges(triples), keeps_rules) if len(triples) else self

    def reading(self, graph: ModelGraph, keeps_rules: bool = False) -> "LinkPredictor":
        """A model with the same weights, for a `graph` of the same entities and relations but other edges.

        If it `keeps_rules`, a model with counts does not try its rules anew, which takes seconds.
        """
        self.entity_table()  # so that both have the one table
        twin = copy.copy(self)
        twin.graph = graph
        twin.forget_graph_indexes()
        return twin

    @contextmanager
    def inference(self) -> Iterator[None]:
        """No dropout and no gradients, whatever mode the model is in."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)

    def gradient_checkpointing_enable(self, *_: Any, **__: Any) -> None:
        """Has the text encoder always cache gradients. Otherwise it does so when memory is short."""
        for module in self.modules():
            if isinstance(module, EntityTransformer):
                module.always_cache = True

    def _replicate_for_data_parallel(self) -> NoReturn:
        """`Trainer` takes `DataParallel` when it sees several GPUs. That would cut every tensor apart."""
        raise IHTError(
            "A batch cannot be split among GPUs by DataParallel. Start the script with `accelerate launch`, "
            "or choose one GPU with CUDA_VISIBLE_DEVICES=0."
        )
