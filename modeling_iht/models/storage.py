"""Saving a model with its graph and table, and loading it again."""

import copy
import gc
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import save_file
from transformers import AutoModel, PreTrainedModel
from transformers.utils.hub import extract_commit_hash

from .checkpoint import (
    CARD_FILE,
    CONFIG_FILE,
    FORMAT_VERSION,
    GRAPH_FILE,
    RECORD_FILE,
    TABLE_FILE,
    WEIGHTS_FILE,
    checkpoint_folder,
    hub_options,
    locate,
    require_same_graph,
)
from .errors import IHTError
from .model_graph import ModelGraph
from .overwriting import new_checkpoint, only_writer, our_files, read_json
from .text_encoder import load_tokenizer

# From this many entities, a table on the Hub is fetched only when it is needed.
BIG_GRAPH = 250_000


class SavesCheckpoints(PreTrainedModel):
    """The part of a `LinkPredictor` that adds its own files to those of transformers."""

    _auto_class = "AutoModel"  # copies this folder's code into each checkpoint
    _record: dict[str, Any] | None = None
    graph: ModelGraph

    def save_pretrained(
        self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any
    ) -> None:
        """Saves weights, code, tokenizer, graph and table. The folder holds one whole model throughout.

        It replaces an earlier checkpoint's files, and never a user's own. The card and the record of a
        training run stay only if this model comes from that run.
        """
        if kwargs.get("push_to_hub"):
            raise IHTError("Save first, then call model.push_to_hub(repo_id), which uploads every file.")
        if any(
            hasattr(module, "active_adapters")
            for module in self.modules()
            if not isinstance(module, PreTrainedModel)
        ):
            raise IHTError(
                "This model has peft adapters in it, with which it could not be loaded again. Save what "
                "get_peft_model returned, or first call its merge_and_unload."
            )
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
            save_file({"table": table} | self.saved_with_table(), folder / TABLE_FILE, marks)

    def unmap_files(self) -> None:
        """Copies into memory all that is mapped from a checkpoint, so that Windows can replace its files."""
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.is_cpu:
                tensor.data = tensor.data.clone()
        vars(self.graph).pop("_file", None)  # or its copy would map the file again
        self.graph = copy.deepcopy(self.graph)
        self.unmap_encodings()
        self.forget_graph_indexes()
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
        hub = hub_options(kwargs)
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
        require_same_graph(graph.fingerprint, model.config.graph_fingerprint, GRAPH_FILE, source)
        model.attach(
            graph, load_tokenizer(source, model.config.encoder_config, hub) if model.reads_text else None
        )
        if model.saves_encodings:
            model._unread_table = source, hub
            if Path(source).is_dir() or len(graph.entities) < BIG_GRAPH:
                model._read_table(source, hub)
        return (model, info) if wants_info else model
