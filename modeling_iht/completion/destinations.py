"""Output files: refusing a bad place before the work starts, and replacing earlier output only at the end."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..models.errors import IHTError


def check_ending(path: str | Path, endings: Collection[str]) -> None:
    if Path(path).suffix.lower() not in endings:
        raise IHTError(f"Cannot write {path}: its name must end in {' or '.join(endings)}.")


def check_writable(path: str | Path) -> None:
    """Tries the place out, since permissions do not tell all, and leaves nothing behind."""
    with _reporting_failure(path):
        file = Path(os.path.realpath(path))
        if file.is_file():
            file.open("r+b").close()  # on Windows, this fails while Excel has the file open
        elif file.exists():
            raise IHTError(
                f"Cannot write {path}: it is {'a folder' if file.is_dir() else 'not a plain file'}."
            )
        folder = next(parent for parent in file.parents if parent.exists())
        if not folder.is_dir():
            raise IHTError(f"Cannot write {path}: {folder} is not a folder.")
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def staged_files(*paths: str | Path) -> Iterator[list[Path]]:
    """Yields a temporary path of the same name for each path. All move into place if the block succeeds."""
    with _reporting_failure(*paths), ExitStack() as cleanup:
        targets = [Path(os.path.realpath(path)) for path in paths]  # so that a link stays a link
        drafts = []
        for path, target in zip(paths, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent))
            drafts.append(Path(folder, Path(path).name))
        yield list(drafts)
        for path, draft, target in zip(paths, drafts, targets, strict=True):
            check_writable(path)
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for draft, target in zip(drafts, targets, strict=True):
            draft.replace(target)


@contextmanager
def _reporting_failure(*paths: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IHTError(f"Cannot write {' and '.join(map(str, paths))}: {error.strerror or error}.") from error
