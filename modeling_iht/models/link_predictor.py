"""What every model family shares: its graph, its entity table, prediction, saving and loading."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import AutoTokenizer, PreTrainedModel
from transformers.utils import ModelOutput
from transformers.utils.hub import extract_commit_hash

from .checkpoint import (
    FORMAT_VERSION,
    GRAPH_FILE,
    TABLE_FILE,
    WEIGHTS_FILE,
    fingerprint,
    locate,
    read_tensors,
    staged,
)
from .edges import Queries
from .errors import IHTError
from .model_graph import ModelGraph

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
NAN_SCORE = "The model gave a score that is NaN, so its ranking means nothing. Its weights are damaged."


@dataclass
class LinkPredictionOutput(ModelOutput):
    """`logits` is [queries, candidates], with -inf where a candidate is no negative for that query."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None


@dataclass(frozen=True)
class EncodedQueries:
    """`vectors` has a row per query. `bonus` is a coalesced sparse [queries, entities] term of the score."""

    vectors: Any
    bonus: torch.Tensor


def sparse_bonus(
    rows: torch.Tensor, entities: torch.Tensor, values: torch.Tensor, shape: tuple[int, int]
) -> torch.Tensor:
    """Sums the values that fall on one (row, entity)."""
    with torch.sparse.check_sparse_tensor_invariants():
        return torch.sparse_coo_tensor(torch.stack([rows, entities]), values, shape).coalesce()


class LinkPredictor(PreTrainedModel):
    """A model that encodes entities into a table, encodes queries, and scores the one against the other.

    A family implements those three and `table_inputs`. The loop, the ranker and `predict` need no more.
    """

    _auto_class = "AutoModel"  # copies this folder's code into each checkpoint
    graph: ModelGraph
    tokenizer: Any
    _table: torch.Tensor | None = None
    _table_fingerprints: tuple[str, ...] = ()

    def encode_rows(self, rows: np.ndarray, on_progress: Callable[[int], Any] | None = None) -> torch.Tensor:
        """Entity row numbers -> their [rows, width] part of the table."""
        raise NotImplementedError

    def encode_queries(self, queries: Queries, table: torch.Tensor) -> EncodedQueries:
        """An answer that a query names is only ever used to hide that triple from the model."""
        raise NotImplementedError

    def score(self, query_vectors: torch.Tensor, entity_vectors: torch.Tensor) -> torch.Tensor:
        """[queries, width], [entities, width] -> [queries, entities], before the bonus."""
        raise NotImplementedError

    def table_inputs(self) -> tuple[str, list[torch.Tensor]]:
        """The settings and the weights that the table is computed from."""
        raise NotImplementedError

    def attach(self, graph: ModelGraph, tokenizer: Any) -> None:
        self.graph, self.tokenizer = graph, tokenizer
        self._table = None

    def current_table(self) -> torch.Tensor | None:
        """The table, unless the weights or settings have changed since it was encoded."""
        if self._table is None or fingerprint(*self.table_inputs()) not in self._table_fingerprints:
            self._table = None
        else:
            self._table = self._table.to(self.device)
        return self._table

    def set_table(self, table: torch.Tensor) -> None:
        """Declares `table` to be what the present weights encode, also when they are cast to 16 bits."""
        self._table = table
        self._table_fingerprints = tuple(
            fingerprint(*self.table_inputs(), dtype) for dtype in (None, torch.bfloat16, torch.float16)
        )

    def entity_table(self) -> torch.Tensor:
        """[entities, width] in float32, encoded only if there is no current table."""
        table = self.current_table()
        if table is None:
            table = self.encode_rows(np.arange(len(self.graph.entities)))
            self.set_table(table)
        return table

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

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top_k: int = 10,
        include_known: bool = False,
    ) -> list[dict[str, Any]]:
        """Ranks the missing end of (head, relation, ?) or (?, relation, tail), each given by id or name.

        Returns rows of `id`, `name`, `score` and `known`, best first. A link is known if any split has it.
        """
        given = [entity for entity in (head, tail) if entity is not None]
        if len(given) != 1 or relation is None:
            raise IHTError("Give a relation, and either a head or a tail.")
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise IHTError(f"top_k must be a whole number of at least 1, not {top_k}.")
        entities = self.graph.entities
        directed = 2 * self.graph.relations.find(relation) + (head is None)
        query = Queries(np.array([entities.find(given[0])]), np.array([directed]), np.array([-1]))
        with self.inference():
            table = self.entity_table()
            encoded = self.encode_queries(query, table)
            scores = (self.score(encoded.vectors, table) + encoded.bonus)[0].cpu().numpy()
        if np.isnan(scores).any():
            raise IHTError(NAN_SCORE)
        known = np.zeros(len(entities), dtype=bool)
        for index in (self.graph.edges, self.graph.held_out):
            known[index.answers(query).targets] = True
        rows = np.flatnonzero(include_known | ~known)
        if len(rows) > top_k:
            rows = rows[scores[rows] >= np.partition(scores[rows], -top_k)[-top_k]]
        return [
            {
                "id": entities.ids[row],
                "name": entities.names[row],
                "score": float(scores[row]),
                "known": bool(known[row]),
            }
            for row in rows[np.argsort(-scores[rows], kind="stable")[:top_k]]
        ]

    def save_pretrained(
        self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Saves weights, code, tokenizer, graph and table. A save that fails leaves the folder as it was."""
        if kwargs.get("push_to_hub"):
            raise IHTError("Save first, then call model.push_to_hub(repo_id), which uploads every file.")
        if not is_main_process:
            return
        table = self.entity_table()
        self.config.graph_fingerprint = self.graph.fingerprint
        marks = {"graph": self.graph.fingerprint}
        with staged(Path(save_directory)) as staging:
            # Always one file: beside shards, an earlier model.safetensors would be the one to load.
            super().save_pretrained(staging, **kwargs | {"max_shard_size": 2**62})
            self.tokenizer.save_pretrained(staging)
            arrays = {name: torch.from_numpy(array) for name, array in self.graph.to_arrays().items()}
            save_file(arrays, staging / GRAPH_FILE, marks)
            marks["inputs"] = " ".join(self._table_fingerprints)
            save_file({"table": table.cpu().contiguous()}, staging / TABLE_FILE, marks)

    def push_to_hub(self, repo_id: str, *, private: bool = True, **kwargs: Any) -> Any:
        """Private unless told otherwise, since a checkpoint holds the whole graph."""
        return super().push_to_hub(repo_id, private=private, **kwargs)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **kwargs: Any) -> Any:
        source = pretrained_model_name_or_path
        hub = {name: kwargs[name] for name in HUB_OPTIONS if kwargs.get(name) is not None}
        graph_path = locate(source, GRAPH_FILE, hub)
        # One commit for every file, should the repository change while they download.
        if not Path(source).is_dir() and (commit := extract_commit_hash(graph_path, None)):
            kwargs["revision"] = hub["revision"] = commit
        wants_info = kwargs.pop("output_loading_info", False)
        kwargs["use_safetensors"] = True
        try:
            model, info = super().from_pretrained(source, *args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise IHTError(f"{Path(source, WEIGHTS_FILE)} is cut off or damaged ({error}).") from error
        if model.config.format_version > FORMAT_VERSION:
            raise IHTError(f"{source} was saved by a newer release of iht. Upgrade the package to open it.")
        if info["missing_keys"]:
            raise IHTError(f"The checkpoint {source} lacks weights, such as {min(info['missing_keys'])}.")

        arrays, graph_marks = read_tensors(graph_path)
        tables, table_marks = read_tensors(locate(source, TABLE_FILE, hub))
        for name, marks in ((GRAPH_FILE, graph_marks), (TABLE_FILE, table_marks)):
            if marks.get("graph") != model.config.graph_fingerprint:
                raise IHTError(f"{name} in {source} belongs to another graph than the model beside it.")
        graph = ModelGraph.from_arrays({name: array.numpy() for name, array in arrays.items()})
        model.attach(graph, _load_tokenizer(source, model.config, hub))
        model._table, model._table_fingerprints = tables["table"], tuple(table_marks["inputs"].split())
        return (model, info) if wants_info else model


def _load_tokenizer(source: str | Path, config: Any, hub: dict[str, Any]) -> Any:
    for name in ("tokenizer_config.json", "tokenizer.json"):
        locate(source, name, hub)  # without its files a tokenizer loads all the same, with no words
    try:
        return AutoTokenizer.from_pretrained(source, config=config.encoder_config, **hub)
    except Exception as error:  # the tokenizers library raises bare Exceptions
        raise IHTError(f"The tokenizer in {source} is cut off or damaged ({error}).") from error
