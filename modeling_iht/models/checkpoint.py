"""Writing a checkpoint's files safely, and finding and reading them again."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from transformers.utils import cached_file

from .errors import IHTError

FORMAT_VERSION = 1
GRAPH_FILE = "graph.safetensors"
TABLE_FILE = "entity_table.safetensors"
WEIGHTS_FILE = "model.safetensors"


@contextmanager
def staged(directory: Path) -> Iterator[Path]:
    """Yields an empty folder whose files move into `directory` once all of them are written and on disk.

    Files move one by one, rather than the folder as a whole, so that a user's other files stay and
    `directory` may be a mount point. config.json goes last: without it a folder is no model yet.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=directory) as staging:
        yield Path(staging)
        files = sorted(Path(staging).iterdir(), key=lambda file: file.name == "config.json")
        ordinary = Path(staging, ".mode")  # safetensors ignores the umask, and lets only the owner read
        ordinary.touch()
        for file in files:
            file.chmod(ordinary.stat().st_mode)
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        for file in files:
            file.replace(directory / file.name)


def read_tensors(path: str | Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """A safetensors file's tensors, which are mapped into memory rather than read, and its metadata."""
    try:
        with safe_open(path, framework="pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise IHTError(f"{path} is cut off or damaged ({error}).") from error


def locate(source: str | Path, name: str, hub_options: Mapping[str, Any]) -> str:
    """The local path of one file of a checkpoint, which is a folder or a Hub repository."""
    try:
        path = cached_file(source, name, **hub_options)
    except OSError as error:
        raise IHTError(f"The checkpoint {source} is incomplete: {name} cannot be read. {error}") from error
    if path is None:
        raise IHTError(f"The checkpoint {source} is incomplete: it has no {name}.")
    return path


@torch.no_grad()
def fingerprint(settings: str, tensors: Iterable[torch.Tensor], dtype: torch.dtype | None = None) -> str:
    """Changes when any value does. Sums bit patterns, so it is exact, quick and the same on any device."""
    sums = []
    for tensor in tensors:
        values = tensor.to(dtype or tensor.dtype).contiguous().flatten()
        bits = values.view(torch.int16 if values.element_size() == 2 else torch.int32)
        sums.append(bits.sum(dtype=torch.int32))
    return hashlib.sha256(f"{settings} {torch.stack(sums).tolist()}".encode()).hexdigest()[:16]
