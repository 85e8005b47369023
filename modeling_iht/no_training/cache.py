"""A folder of arrays that can be computed again. Whatever goes wrong with it costs only time."""

import logging
import os
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path, constants
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ..models.saving import claimed, move_into_place, scratch

MOST_BYTES = 2 * 10**9
LEAST_BYTES_COUNTED = 10**6  # for each file, which bounds their number too
ENDING = ".safetensors"
UNREADABLE = (OSError, SafetensorError)

Arrays = Mapping[str, np.ndarray]

logger = logging.getLogger(__name__)


class Cache:
    """Entries by name, which must change with their content. With no `folder`, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.can_write = folder, True

    @classmethod
    def of_user(cls) -> "Cache":
        """Among Hugging Face's assets. Only its owner may enter, since it holds what their graphs say."""
        try:
            folder = cached_assets_path("iht", "no-training", assets_dir=constants.HF_ASSETS_CACHE)
            if folder.stat().st_mode & 0o077:
                folder.chmod(0o700)
        except (OSError, ValueError) as error:
            _warn(constants.HF_ASSETS_CACHE, error)
            return cls(None)
        return cls(folder)

    def names(self, prefix: str) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"{prefix}*{ENDING}")) if self.folder else []

    def peek(self, name: str, key: str) -> np.ndarray | None:
        """One array of an entry, unchecked. It tells whether the whole is worth reading."""
        with suppress(*UNREADABLE), self._opened(name) as file:
            return file.get_tensor(key)
        return None

    def read(self, name: str) -> dict[str, np.ndarray] | None:
        """None if the entry is missing or damaged."""
        if not self.folder:
            return None
        try:
            with self._opened(name) as file:
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                checksum = (file.metadata() or {}).get("checksum")
        except UNREADABLE:
            return None
        if checksum != _checksum(arrays):
            return None
        with suppress(OSError):
            os.utime(self._path(name))  # what is in use is the last to go
        return arrays

    def write(self, name: str, arrays: Arrays) -> None:
        """Makes room first, by deleting the entries that have gone unused the longest."""
        size = max(LEAST_BYTES_COUNTED, sum(array.nbytes for array in arrays.values()))
        if not (self.folder and self.can_write) or size > MOST_BYTES:
            return
        contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        try:
            with claimed(self.folder), scratch(self.folder) as spare:
                _shrink(self.folder, MOST_BYTES - size)
                draft = spare / name
                save_file(contiguous, draft, {"checksum": _checksum(contiguous)})
                move_into_place(draft, self._path(name))
        except UNREADABLE as error:
            self.can_write = False
            _warn(self.folder, error)

    def _path(self, name: str) -> Path:
        assert self.folder
        return self.folder / f"{name}{ENDING}"

    def _opened(self, name: str) -> safe_open:
        """Not mapped, since another process may replace or delete the file."""
        return safe_open(self._path(name), framework="numpy", backend="pread")


def _shrink(folder: Path, most_bytes: int) -> None:
    entries = [(path.stat(), path) for path in folder.glob(f"*{ENDING}")]
    kept = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        kept += max(LEAST_BYTES_COUNTED, status.st_size)
        if kept > most_bytes:
            path.unlink(missing_ok=True)


def _checksum(arrays: Arrays) -> str:
    """safetensors notices a file that is cut off, but not a changed byte."""
    checksum = 0
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{key} {array.dtype} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return f"{checksum:08x}"


def _warn(place: str | Path, error: Exception) -> None:
    cause = str(getattr(error, "strerror", None) or error).rstrip(".")
    logger.warning(f"Cannot write to the cache in {place}: {cause}. The next call will be no quicker.")
