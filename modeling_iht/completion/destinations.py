"""Output files: refusing a bad place before the work starts, and replacing earlier output only at the end."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from datasets_scripts import prepared
from datasets_scripts.files.paths import is_file

from ..models.checkpoint import SAVED_FILES
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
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
        if is_file(file):
            file.open("r+b").close()  # on Windows, this fails while Excel has the file open
        elif file.exists():
            raise IHTError(
                f"Cannot write {path}: it is {'a folder' if file.is_dir() else 'not a plain file'}."
            )
        folder = next(parent for parent in file.parents if parent.exists())
        if not folder.is_dir():
            raise IHTError(f"Cannot write {path}: {folder} is not a folder.")
        tempfile.TemporaryFile(dir=folder).close()


def check_new_file(
    model: LinkPredictor, path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()
) -> None:
    """Refuses an unwritable place, an input, and without `overwrite` any file that holds something."""
    check_writable(path)
    check_not_among(path, inputs)
    file = Path(path)
    if has_content(file):
        check_no_input(model, file, is_ours=False)
        if not overwrite:
            raise IHTError(f"{path} already exists. Choose another name, or pass --overwrite to replace it.")


def check_not_among(path: str | Path, inputs: Iterable[str | Path]) -> None:
    if os.path.exists(path) and any(
        os.path.exists(given) and os.path.samefile(path, given) for given in inputs
    ):
        raise IHTError(f"Cannot write {path}: it is an input of this command. Choose another name.")


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def check_no_input(model: LinkPredictor, path: Path, is_ours: bool) -> None:
    """`is_ours` says that the file is known to be our own earlier output."""
    if _is_input(model, Path(os.path.realpath(path)), is_ours):
        raise IHTError(
            f"Cannot write {path}: it is part of a model or a prepared graph, or has the name of a file that "
            "this model was made from. An input is never replaced, so choose another name."
        )


def _is_input(model: LinkPredictor, file: Path, is_ours: bool) -> bool:
    """A checkpoint holds no local path, so it knows its source files only by their base names and sizes."""
    if file.name in SAVED_FILES and file.parent == Path(model.name_or_path).resolve():
        return True
    if prepared.is_prepared(file.parent) and file.name in prepared.TABLE_FILES.values():
        return True
    sources = [tuple(source) for source in getattr(model.config, "source_files", ())]
    if is_ours:  # out/links.csv may be written again and again, though the model learned from data/links.csv
        return (file.name, file.stat().st_size) in sources
    record = model.training_record()
    counted = record["dataset"].get("rows", ()) if record else ()
    return file.name in {*(name for name, _ in sources), *(count["file"] for count in counted)}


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
