"""Gzipped tar archives, read as streams. A member's path never reaches the file system."""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from .errors import GraphError, unreadable

READ_ERRORS = (OSError, EOFError, zlib.error, tarfile.TarError)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(".tar.gz")


def members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield (base name, content) for the regular files. Run it to its end, where the checksum is."""
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
        seen = set()
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                name = PureWindowsPath(member.name).name  # Cuts at either kind of slash, and after a drive.
                if name in seen:
                    raise GraphError(
                        f"{archive} holds two files named {name}. Unpack it, and name one folder."
                    )
                seen.add(name)
                yield name, file
        read_to_end(stream)


def unpack(archive: Path, folder: Path, endings: tuple[str, ...]) -> None:
    """Copy the files with these endings straight into `folder`."""
    try:
        for name, file in members(archive):
            if name.lower().endswith(endings):
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
    except READ_ERRORS as error:
        raise unreadable(archive, error) from error


def read_to_end(stream: gzip.GzipFile) -> None:
    """Raises one of READ_ERRORS if the stream is cut off or corrupt."""
    while stream.read(1 << 20):
        pass
