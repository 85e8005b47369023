"""A checkpoint's files: their names, and finding and reading them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import cached_file

from .errors import IHTError
from .saving import SavedFolder

FORMAT_VERSION = 2
CONFIG_FILE, CARD_FILE, RECORD_FILE = "config.json", "README.md", "training_run.json"
GRAPH_FILE = "graph.safetensors"
TABLE_FILE = "entity_table.safetensors"
WEIGHTS_FILE = "model.safetensors"
SCORER_FILE = "custom_scorer.py"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
CODE_FILES = {path.name for path in Path(__file__).parent.glob("[!_]*.py")}
# Every name that saving a model of either family may write.
SAVED_FILES = {
    *(CONFIG_FILE, CARD_FILE, RECORD_FILE, WEIGHTS_FILE, GRAPH_FILE, TABLE_FILE, SCORER_FILE),
    *(*TOKENIZER_FILES, *CODE_FILES),
}


def checkpoint_folder(path: str | Path) -> SavedFolder:
    return SavedFolder(Path(path), CONFIG_FILE)


def read_current[Result](source: str | Path, reader: Callable[[str], Result]) -> Result:
    """`reader` of the folder with a checkpoint's latest files. A Hub name reaches it as it is."""
    return checkpoint_folder(source).read(
        lambda folder: reader(str(source if folder == Path(source) else folder))
    )


def data_files(config: Mapping[str, Any]) -> set[str]:
    """What the model that a `config.json` describes loads from, beside its code."""
    names = {CONFIG_FILE, WEIGHTS_FILE, GRAPH_FILE}
    if config["model_type"] == "iht":
        names.add(TABLE_FILE)
    if config.get("encoder_config") or config.get("num_words"):
        names.update(TOKENIZER_FILES)
    if config.get("scorer_class"):
        names.add(SCORER_FILE)
    return names


def code_files(config: Mapping[str, Any], folder: Path) -> set[str]:
    """The modules that a `config.json` names, and those that they import."""
    modules = [folder / f"{name.split('.')[0]}.py" for name in config["auto_map"].values()]
    return {Path(file).name for module in modules for file in (module, *get_relative_import_files(module))}


def read_tensors(path: str | Path, backend: str = "mmap") -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """A safetensors file's tensors, by default mapped into memory rather than read, and its metadata."""
    try:
        with safe_open(path, framework="pt", backend=backend) as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise IHTError(f"{path} is cut off or damaged ({error}).") from error


def locate(source: str | Path, name: str, hub_options: Mapping[str, Any]) -> str:
    """The local path of one file of a checkpoint, which is a folder or a Hub repository."""
    try:
        path = read_current(source, lambda folder: cached_file(folder, name, **hub_options))
    except OSError as error:
        raise IHTError(f"The checkpoint {source} is incomplete: {name} cannot be read. {error}") from error
    if path is None:
        raise IHTError(f"The checkpoint {source} is incomplete: it has no {name}.")
    return path


def hub_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `from_pretrained`'s that say where and how to fetch a file."""
    return {name: keywords[name] for name in HUB_OPTIONS if keywords.get(name) is not None}


def require_same_graph(found: str | None, expected: str, file: str, source: str | Path) -> None:
    if found != expected:
        raise IHTError(f"{file} in {source} belongs to another graph than the model beside it.")


@torch.no_grad()
def fingerprint(settings: str, tensors: Iterable[torch.Tensor], dtype: torch.dtype | None = None) -> str:
    """Changes when any value does. Sums bit patterns, so it is exact, quick and the same on any device."""
    sums = []
    for tensor in tensors:
        values = tensor.to(dtype or tensor.dtype).contiguous().flatten()
        bits = values.view(torch.int16 if values.element_size() == 2 else torch.int32)
        sums.append(bits.sum(dtype=torch.int32))
    return hashlib.sha256(f"{settings} {torch.stack(sums).tolist()}".encode()).hexdigest()[:16]
