"""What every model family shares: its graph, its entity table, prediction, saving and loading."""

import copy
import gc
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import AutoModel, PreTrainedModel
from transformers.utils import ModelOutput
from transformers.utils.hub import extract_commit_hash

from .additions import AddsEntities
from .checkpoint import (
    CARD_FILE,
    CONFIG_FILE,
    FORMAT_VERSION,
    GRAPH_FILE,
    RECORD_FILE,
    TABLE_FILE,
    WEIGHTS_FILE,
    checkpoint_folder,
    fingerprint,
    locate,
    read_tensors,
)
from .comparisons import PLAIN, Kernels
from .edges import Queries
from .entity_transformer import encode_distinct
from .errors import IHTError
from .model_graph import ModelGraph
from .overwriting import new_checkpoint, only_writer, our_files, read_json
from .predictions import TEXT_ADVICE, best_rows, given_end, require_count
from .text_encoder import load_tokenizer, tokenize
from .upload import PushesToHub

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
ENTITIES_PER_BLOCK = 1 << 16
# From this many entities, a table on the Hub is fetched only when it is needed.
BIG_GRAPH = 250_000
# A larger table stays in its file, and only the rows in use go to a GPU.
MAX_TABLE_BYTES_ON_DEVICE = 2 << 30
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

    @classmethod
    def without_bonus(cls, vectors: torch.Tensor, entities: int) -> "EncodedQueries":
        nowhere = vectors.new_zeros(0, dtype=torch.long)
        return cls(vectors, sparse_bonus(nowhere, nowhere, nowhere.float(), (len(vectors), entities)))

    def bonus_for(self, answers: torch.Tensor) -> torch.Tensor:
        """[queries], the bonus of one entity each."""
        (rows, entities), values = self.bonus.indices(), self.bonus.values()
        wanted = entities == answers[rows]
        return values.new_zeros(len(answers)).index_copy_(0, rows[wanted], values[wanted])


def sparse_bonus(
    rows: torch.Tensor, entities: torch.Tensor, values: torch.Tensor, shape: tuple[int, int]
) -> torch.Tensor:
    """Sums the values that fall on one (row, entity)."""
    with torch.sparse.check_sparse_tensor_invariants():
        return torch.sparse_coo_tensor(torch.stack([rows, entities]), values, shape).coalesce()


class LinkPredictor(AddsEntities, PushesToHub, PreTrainedModel):
    """A model that has a table of entities, encodes queries, and scores the one against the other.

    The loop, the ranker and `predict` need no more. A model that reads text also keeps its *encodings*: what
    the encoder makes of every entity's text. For iHT those are the table.
    """

    _auto_class = "AutoModel"  # copies this folder's code into each checkpoint
    saves_encodings = True
    graph: ModelGraph
    tokenizer: Any
    _encodings: torch.Tensor | None = None
    _encoding_fingerprints: tuple[str, ...] = ()
    _unread_table: tuple[str | Path, dict[str, Any]] | None = None
    _record: dict[str, Any] | None = None
    # The beginnings of the names of the weights that have a row for each relation or entity.
    graph_weights: tuple[str, ...] = ()

    def entity_table(self) -> torch.Tensor:
        """[entities, table_width] in float32. A big one stays on the CPU."""
        return self.encodings()

    def set_entity_table(self, table: torch.Tensor) -> None:
        self.set_encodings(table)

    def encode_queries(self, queries: Queries, table: Any, kernels: Kernels = PLAIN) -> EncodedQueries:
        """Reads `table[rows]`. An answer that a query names only serves to hide that triple."""
        raise NotImplementedError

    def encode_text_query(self, text: str, relation: int) -> EncodedQueries:
        """The one query by a directed relation, from a source with this text and no edge."""
        raise NotImplementedError

    def candidate_vectors(self, table: Any, entities: slice | np.ndarray) -> torch.Tensor:
        """What `score` takes for some of the table's entities."""
        return table[entities].to(self.device)

    def rows_read_by(self, queries: Queries, kernels: Kernels = PLAIN) -> np.ndarray:
        """The rows of the table that `encode_queries` reads."""
        return queries.sources

    def raising_paths(
        self, query: Queries, table: Any, entities: np.ndarray, count: int, kernels: Kernels = PLAIN
    ) -> list[list[dict]]:
        """For each of one query's candidates, the `count` paths that raised its score most."""
        return [[] for _ in entities]

    def score(
        self, query_vectors: torch.Tensor, entity_vectors: torch.Tensor, kernels: Kernels = PLAIN
    ) -> torch.Tensor:
        """Encoded queries' vectors and `candidate_vectors` -> [queries, entities], before the bonus."""
        raise NotImplementedError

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

    def text_model(self) -> tuple[torch.nn.Module, int]:
        """What turns tokens into encodings, and their width."""
        raise NotImplementedError

    def encoding_inputs(self) -> tuple[str, list[torch.Tensor]]:
        """The settings and the weights that the encodings are computed from."""
        raise NotImplementedError

    def initialize_tables(self) -> None:
        """Sets whatever weights start from the encodings."""

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """A config takes any keyword, so a misspelt setting would pass unnoticed."""
        if unknown := settings.keys() - {field.name for field in fields(cls.config_class)}:
            raise IHTError(f"{cls.config_class.__name__} has no setting {min(unknown)!r}.")
        return settings

    def attach(self, graph: ModelGraph, tokenizer: Any) -> None:
        self.graph, self.tokenizer = graph, tokenizer
        self._encodings = self._unread_table = None
        self._tokens: dict[tuple[str, int], np.ndarray] = {}

    def entity_text(self, row: int) -> str:
        return self.graph.entities.text(row, self.config.entity_text)

    def tokenize_rows(self, rows: np.ndarray) -> np.ndarray:
        return tokenize(self.tokenizer, map(self.entity_text, rows), self.config.max_tokens)

    @property
    def entity_tokens(self) -> np.ndarray:
        """[entities, max_tokens], padded with -1."""
        settings = self.config.entity_text, self.config.max_tokens
        if settings not in self._tokens:
            self.set_entity_tokens(self.tokenize_rows(np.arange(len(self.graph.entities))))
        return self._tokens[settings]

    def set_entity_tokens(self, tokens: np.ndarray) -> None:
        self._tokens = {(self.config.entity_text, self.config.max_tokens): tokens}

    def encode_entities(self, texts: Sequence[str]) -> torch.Tensor:
        """Texts of the form "name, description" -> [texts, width] vectors, like the table's rows."""
        self.text_model()  # says why, if there is none
        texts = [texts] if isinstance(texts, str) else texts
        return self.encode_tokens(tokenize(self.tokenizer, texts, self.config.max_tokens)).to(self.device)

    def encode_rows(self, rows: np.ndarray, on_progress: Callable[[int], Any] | None = None) -> torch.Tensor:
        """Entity row numbers -> their part of the encodings, on the CPU."""
        self.text_model()
        return self.encode_tokens(self.entity_tokens[rows], on_progress)

    def encode_tokens(
        self, tokens: np.ndarray, on_progress: Callable[[int], Any] | None = None
    ) -> torch.Tensor:
        with self.inference():
            return encode_distinct(*self.text_model(), tokens, self.device, on_progress)

    def current_encodings(self) -> torch.Tensor | None:
        """The encodings, unless the weights or settings have changed since they were made."""
        if self._unread_table:
            self._read_table(*self._unread_table)
        if self._encodings is None or fingerprint(*self.encoding_inputs()) not in self._encoding_fingerprints:
            self._encodings = None
        elif self._encodings.nbytes <= MAX_TABLE_BYTES_ON_DEVICE or not self.saves_encodings:
            self._encodings = self._encodings.to(self.device)
        return self._encodings

    def set_encodings(self, encodings: torch.Tensor) -> None:
        """Declares these to be what the present weights encode, also when they are cast to 16 bits."""
        self._encodings, self._unread_table = encodings, None
        self._encoding_fingerprints = tuple(
            fingerprint(*self.encoding_inputs(), dtype) for dtype in (None, torch.bfloat16, torch.float16)
        )

    def encodings(self) -> torch.Tensor:
        """[entities, encoder's width] in float32, encoded only if there are no current ones."""
        if (encodings := self.current_encodings()) is not None:
            return encodings
        self.set_encodings(self.encode_rows(np.arange(len(self.graph.entities))))
        return self.encodings()

    def _read_table(self, source: str | Path, hub: dict[str, Any]) -> None:
        tables, marks = read_tensors(locate(source, TABLE_FILE, hub))
        _require_same_graph(marks.get("graph"), self.graph.fingerprint, TABLE_FILE, source)
        self._encodings, self._encoding_fingerprints = tables["table"], tuple(marks["inputs"].split())
        self._unread_table = None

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
        paths: int = 0,
        *,
        head_text: str | None = None,
        tail_text: str | None = None,
    ) -> list[dict[str, Any]]:
        """Ranks the missing end of (head, relation, ?) or (?, relation, tail), each given by id or name.

        `head_text` or `tail_text`, as "name, description", stands for an entity that the graph lacks.
        Returns rows of `id`, `name`, `score` and `known`, best first. A link is known if any split has it.
        With `paths`, a row also has up to that many `paths` that raised its score, each with its `weight`.
        """
        end, given = given_end(relation, head=head, tail=tail, head_text=head_text, tail_text=tail_text)
        require_count("top_k", top_k, 1)
        require_count("paths", paths, 0)
        assert relation is not None
        entities, query = self.graph.entities, None
        directed = 2 * self.graph.relations.find(relation) + end.startswith("tail")
        known = np.zeros(len(entities), dtype=bool)
        with self.inference():
            if end.endswith("_text"):
                encoded, table = self.encode_text_query(given, directed), self.entity_table()
            else:
                source = entities.find(given, TEXT_ADVICE.format(end) * self.reads_text)
                query, table = Queries(*np.array([[source], [directed], [-1]])), self.entity_table()
                encoded = self.encode_queries(query, table)
                for index in (self.graph.edges, self.graph.held_out):
                    known[index.answers(query).targets] = True
            scores = self._score_all(encoded.vectors, table) + encoded.bonus
            if scores.isnan().any():
                raise IHTError(NAN_SCORE)
            values = scores[0].cpu().numpy()
            rows = best_rows(values, include_known | ~known, top_k)
            raising = self.raising_paths(query, table, rows, paths) if paths and query is not None else None
        return [
            {
                "id": entities.ids[row],
                "name": entities.names[row],
                "score": float(values[row]),
                "known": bool(known[row]),
            }
            | ({"paths": raising[place] if raising else []} if paths else {})
            for place, row in enumerate(rows.tolist())
        ]

    def _score_all(self, query_vectors: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        parts = (
            slice(start, start + ENTITIES_PER_BLOCK) for start in range(0, len(table), ENTITIES_PER_BLOCK)
        )
        return torch.cat(
            [self.score(query_vectors, self.candidate_vectors(table, part)) for part in parts], dim=1
        )

    def save_pretrained(
        self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Saves weights, code, tokenizer, graph and table. The folder holds one whole model throughout.

        It replaces an earlier checkpoint's files, and never a user's own. The card and the record of a
        training run stay only if this model comes from that run.
        """
        if kwargs.get("push_to_hub"):
            raise IHTError("Save first, then call model.push_to_hub(repo_id), which uploads every file.")
        if not is_main_process:
            return
        directory = Path(save_directory)
        with only_writer(directory), new_checkpoint(directory, self.unmap_files) as draft:
            self.write_files(draft, **kwargs)
            earlier = checkpoint_folder(directory).current()
            record = read_json(earlier / RECORD_FILE)
            is_of_another_run = bool(record) and record != self.training_record()
            outdated = our_files(directory) if is_of_another_run else set()
            for name in {CARD_FILE, RECORD_FILE} - outdated:
                with suppress(FileNotFoundError):
                    shutil.copyfile(earlier / name, draft / name)

    def write_files(self, folder: Path, **kwargs: Any) -> None:
        """Into an empty folder, and with none of the care that `save_pretrained` takes."""
        self.config.graph_fingerprint = self.graph.fingerprint
        # Always one file: beside shards, an earlier model.safetensors would be the one to load.
        # And under the weights' names in the model, by which `--init_from` finds them.
        super().save_pretrained(folder, **kwargs | {"max_shard_size": 2**62, "save_original_format": False})
        if self.reads_text:
            self.tokenizer.save_pretrained(folder)
        self.graph.save(folder / GRAPH_FILE)
        if self.saves_encodings:
            table = self.encodings().cpu().contiguous()
            marks = {"graph": self.graph.fingerprint, "inputs": " ".join(self._encoding_fingerprints)}
            save_file({"table": table}, folder / TABLE_FILE, marks)

    def unmap_files(self) -> None:
        """Copies into memory all that is mapped from a checkpoint, so that Windows can replace its files."""
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.is_cpu:
                tensor.data = tensor.data.clone()
        if self._encodings is not None and self._encodings.is_cpu:
            self._encodings = self._encodings.clone()
        vars(self.graph).pop("_file", None)  # or its copy would map the file again
        self.graph = copy.deepcopy(self.graph)
        gc.collect()

    def training_record(self) -> dict[str, Any] | None:
        """The record that came with the checkpoint. A model that a user's own loop made has none."""
        if self._record is None and self.name_or_path:
            with suppress(IHTError):
                self._record = read_json(Path(locate(self.name_or_path, RECORD_FILE, {})))
        return self._record or None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | Path, *args: Any, **kwargs: Any) -> Any:
        """From a folder, wholly the old or wholly the new model, also while it is being saved."""
        source = pretrained_model_name_or_path
        if not Path(source).is_dir():
            return cls._load(source, *args, **kwargs)
        directory = Path(source, kwargs.pop("subfolder", None) or "")
        wants_info = kwargs.pop("output_loading_info", False)
        config: Any = kwargs.get("config")
        config_source = getattr(config, "name_or_path", "")
        is_own_config = bool(config_source) and Path(config_source) == Path(source)

        def load(folder: Path) -> Any:
            options = kwargs | {"output_loading_info": True}
            # `AutoModel` read the config and chose this class before it came here. Both may be out of date.
            saved = read_json(folder / CONFIG_FILE).get("model_fingerprint")
            if is_own_config and saved != getattr(config, "model_fingerprint", None):
                given = {
                    name: value for name, value in options.items() if name not in ("config", "_from_auto")
                }
                return AutoModel.from_pretrained(folder, *args, **config.changed_settings() | given)
            model, info = cls._load(folder, *args, **options)
            model._record = read_json(folder / RECORD_FILE)
            return model, info

        model, info = checkpoint_folder(directory).read(load)
        model.name_or_path = model.config.name_or_path = str(source)
        return (model, info) if wants_info else model

    @classmethod
    def _load(cls, source: str | Path, *args: Any, **kwargs: Any) -> Any:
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
        graph = ModelGraph.open(graph_path)
        _require_same_graph(graph.fingerprint, model.config.graph_fingerprint, GRAPH_FILE, source)
        model.attach(
            graph, load_tokenizer(source, model.config.encoder_config, hub) if model.reads_text else None
        )
        if model.saves_encodings:
            model._unread_table = source, hub
            if Path(source).is_dir() or len(graph.entities) < BIG_GRAPH:
                model._read_table(source, hub)
        return (model, info) if wants_info else model


def _require_same_graph(found: str | None, expected: str, file: str, source: str | Path) -> None:
    if found != expected:
        raise IHTError(f"{file} in {source} belongs to another graph than the model beside it.")
