"""A zip or tar archive as the folder that it holds."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from ..errors import GraphError, unreadable
from . import limits
from .unpacking import DAMAGE, ending, open_unpacked, read_to_end, unpacked_name

_Member = tuple[str, int, IO[bytes]]  # its path, size and content


def is_archive(path: Path) -> bool:
    return ending(path) in (".zip", ".tar") and path.is_file()


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A temporary folder with the archive's name and regular files. Errors about them name the archive."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, unpacked_name(archive).stem.strip(".") or "graph")
        folder.mkdir()
        try:
            _copy_members(archive, folder)
        # RuntimeError stands for a password, or a method of compression that Python lacks.
        except (*DAMAGE, RuntimeError, zipfile.BadZipFile, tarfile.TarError) as error:
            raise unreadable(archive, error) from error
        try:
            yield folder
        except GraphError as error:
            raise GraphError(str(error).replace(str(folder), str(archive))) from error


def _copy_members(archive: Path, folder: Path) -> None:
    total_size = 0
    members = _zip_members(archive) if ending(archive) == ".zip" else _tar_members(archive)
    for count, (name, size, content) in enumerate(members, 1):
        total_size += size  # Neither library reads past the size that a member declares.
        if total_size > limits.MAX_UNPACKED_BYTES:
            raise limits.too_large(archive, limits.MAX_UNPACKED_BYTES)
        if count > limits.MAX_ARCHIVE_MEMBERS:
            raise GraphError(f"{archive} is over the limit of {limits.MAX_ARCHIVE_MEMBERS:,} files.")
        # Without "..", a root or a drive, no path can lead out of the folder.
        parts = [part for part in PureWindowsPath(name).parts if part.strip(". ") and "\\" not in part]
        parts = [part.replace(":", "_") for part in parts]
        if len(parts) > limits.MAX_NESTING:
            raise GraphError(f"{archive} has folders nested over the limit of {limits.MAX_NESTING} levels.")
        if parts and not parts[-1].startswith("."):  # macOS adds hidden copies.
            folder.joinpath(*parts[:-1]).mkdir(parents=True, exist_ok=True)
            with folder.joinpath(*parts).open("xb") as copy:
                shutil.copyfileobj(content, copy, 1 << 20)


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as packed:
        for member in packed.infolist():
            if not member.is_dir():
                with packed.open(member) as content:
                    yield member.filename, member.file_size, content


def _tar_members(archive: Path) -> Iterator[_Member]:
    with open_unpacked(archive) as stream, tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 20) as packed:
        for member in packed:
            if member.isfile() and (content := packed.extractfile(member)):
                yield member.name, member.size, content
        read_to_end(stream)
