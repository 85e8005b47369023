"""A .zip as the folder that it holds. A member's path never reaches the file system."""

import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from .errors import GraphError, unreadable
from .files.unpacking import MAX_UNPACKED_BYTES, too_large

MAX_MEMBERS = 10_000


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


@contextmanager
def unzipped(archive: Path) -> Iterator[Path]:
    """A temporary folder with the archive's files side by side. Errors about them name the archive."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, archive.stem.strip(".") or "graph")
        folder.mkdir()
        try:
            _unzip(archive, folder)
        # RuntimeError stands for a password, or a method of compression that Python lacks.
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
            raise unreadable(archive, error) from error
        try:
            yield folder
        except GraphError as error:
            raise GraphError(str(error).replace(str(folder), str(archive))) from error


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        members = [member for member in packed.infolist() if not member.is_dir()]
        # zipfile never reads past the size that a member declares.
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise too_large(archive, MAX_UNPACKED_BYTES)
        if len(members) > MAX_MEMBERS:
            raise GraphError(f"{archive} is over the limit of {MAX_MEMBERS:,} files.")
        for member in members:
            name = PureWindowsPath(member.filename).name
            if name.startswith("."):  # Such as the copies that macOS adds.
                continue
            if (folder / name).exists():
                raise GraphError(f"{archive} holds two files named {name}. Unpack it, and name one folder.")
            with packed.open(member) as file, (folder / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)
