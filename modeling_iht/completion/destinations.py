"""Output files: refusing a bad place before the work starts, and replacing earlier output only at the end."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..models.errors import IHTError
from ..models.saving import claimed, move_into_place, scratch


class _WriteError(IHTError):
    """Its cause is the `OSError`."""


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
            job = f".writing-{zlib.crc32(os.fsencode(target.name)):08x}"  # a name itself may be too long
            cleanup.enter_context(claimed(target.parent, job=job))
            drafts.append(cleanup.enter_context(scratch(target.parent, job)) / Path(path).name)
        yield list(drafts)
        for path, draft, target in zip(paths, drafts, targets, strict=True):
            check_writable(path)
            if target.exists():
                shutil.copymode(target, draft)
        for draft, target in zip(drafts, targets, strict=True):
            move_into_place(draft, target)


@contextmanager
def _reporting_failure(*paths: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, _WriteError) as error:
        # A writer that was given a draft names the draft, which the user has never heard of.
        cause = error.__cause__ if isinstance(error, _WriteError) else error
        reason = getattr(cause, "strerror", None) or cause
        raise _WriteError(f"Cannot write {' and '.join(map(str, paths))}: {reason}.") from cause
