"""A file's bytes, compressed or not, up to a limit."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import unreadable
from .limits import MAX_UNPACKED_BYTES, too_large

if sys.version_info >= (3, 14):  # From then on, a zip or tar archive may use Zstandard.
    from compression.zstd import ZstdError
else:
    ZstdError = OSError

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError)
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def unpacked_name(path: Path) -> Path:
    """Edges.CSV.gz -> Edges.CSV"""
    if path.suffix.lower() == ".tgz":
        return Path(f"{path.stem}.tar")
    return Path(path.stem if path.suffix.lower() in _OPENERS else path.name)


def ending(path: Path) -> str:
    """Edges.CSV.gz -> .csv"""
    return unpacked_name(path).suffix.lower()


@contextmanager
def open_unpacked(path: Path, limit: int = MAX_UNPACKED_BYTES) -> Iterator[io.BufferedReader]:
    """Whatever goes wrong with the file while it is read becomes a `GraphError`."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            if path.stat().st_size > limit:
                raise too_large(path, limit)
            yield io.BufferedReader(_Limited(file, path, limit), 1 << 20)
    except (*DAMAGE, UnicodeError) as error:
        raise unreadable(path, error) from error


@contextmanager
def open_seekable(path: Path, limit: int = MAX_UNPACKED_BYTES) -> Iterator[IO[bytes]]:
    """For formats that keep their index at the end. A compressed file is unpacked into a temporary one."""
    with open_unpacked(path, limit) as stream:
        is_packed = path.suffix.lower() in _OPENERS
        with tempfile.TemporaryFile() if is_packed else path.open("rb") as file:
            if is_packed:
                shutil.copyfileobj(stream, file)
                file.seek(0)
            yield file


def read_to_end(stream: io.BufferedIOBase) -> None:
    """A compressed stream's checksum stands at its end."""
    while stream.read(1 << 20):
        pass


class _Limited(io.RawIOBase):
    def __init__(self, file: Any, path: Path, limit: int) -> None:
        self.file, self.path, self.limit = file, path, limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self.file.readinto(buffer)
        if self.file.tell() > self.limit:
            raise too_large(self.path, self.limit)
        return count
