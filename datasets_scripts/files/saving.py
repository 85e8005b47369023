"""Saving files so that a kill, a full disk or a second writer never leaves a mix of old and new.

This file is copied into every checkpoint, so it imports nothing of the package.
"""

import filecmp
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

SECONDS_TO_WAIT = 10  # for another save to end
OUR_FILES = ".files"  # in a pending version, the list of its files and of those that it replaces


@contextmanager
def claimed(folder: Path, seconds: float = SECONDS_TO_WAIT, job: str = ".saving") -> Iterator[None]:
    """Keeps out other writers of the same `job`. It makes the folder, and removes it if it stays empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{job}.lock")
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        raise BlockingIOError(f"Another process is writing to {folder}. Try again when it is done") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Deleted while held: filelock lets no waiter have a deleted file.
            os.unlink(lock.lock_file)
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def scratch(folder: Path, job: str = ".saving") -> Iterator[Path]:
    """An empty folder for the writer that holds the claim. It first clears away those of killed writers."""
    for leftover in folder.glob(f"{job}-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{job}-", dir=folder, ignore_cleanup_errors=True) as path:
        yield Path(path)


def move_into_place(draft: Path, target: Path) -> None:
    """One rename, once the bytes are on the disk."""
    for file in draft.iterdir() if draft.is_dir() else [draft]:
        with file.open("r+b") as written:
            os.fsync(written.fileno())
    os.replace(draft, target)


@dataclass(frozen=True)
class SavedFolder:
    """Files that belong together, such as a checkpoint's. `index` is the one that names the others.

    Several files cannot change in one step. So a save writes them all into a subfolder, and one rename makes
    that the *pending* version, which readers prefer. Its files then replace the old ones, the index last,
    and the subfolder goes. If a kill prevents that, readers go on using it until the next save.
    """

    path: Path
    index: str

    def current(self) -> Path:
        """The folder that holds the latest version whole."""
        return [self.path, *self._pending()][-1]

    def read[Result](self, reader: Callable[[Path], Result]) -> Result:
        """`reader(self.current())`, done again if a save came in between. It needs no right to write."""
        while True:
            version = self._version()
            try:
                result = reader(version[0])
                if self._version() == version:
                    return result
            except Exception:
                if self._version() == version:
                    raise

    def unsettled_files(self) -> set[str]:
        """The files of ours that a save which was cut off may have left, whatever the index says."""
        lists = ((version / OUR_FILES).read_text("utf-8") for version in self._pending())
        return {name for names in lists for name in names.splitlines()}

    @contextmanager
    def replacing(
        self,
        ours: set[str],
        signposts: Callable[[Path], dict[str, str]],
        unmap: Callable[[], None] = lambda: None,
    ) -> Iterator[Path]:
        """Yields an empty folder to write the new version into. The caller holds the claim.

        Args:
            ours: The only files that may be replaced or deleted.
            signposts: Given the subfolder, texts by file name that send other libraries there. Each stands in
                for the real file while the others change.
            unmap: Lets go of the old files. Windows cannot replace a file that is mapped into memory.
        """
        with scratch(self.path) as spare:
            draft = spare / f"{self._prefix}{max(map(_number, self._pending()), default=0) + 1}"
            draft.mkdir()
            yield draft
            names = set(os.listdir(draft))
            for name in names:
                with suppress(OSError):  # safetensors ignores the umask. Some file systems have no modes.
                    (draft / name).chmod(draft.stat().st_mode & 0o666)
                target = self.path / name
                if name not in ours and os.path.lexists(target) and not _same(draft / name, target):
                    raise FileExistsError(
                        f"{target} is in the way, and is not ours to replace. Move it, or use another folder"
                    )
            (draft / OUR_FILES).write_text("\n".join(sorted(ours | names)), "utf-8")
            stand_ins = signposts(draft)
            for name, text in stand_ins.items():  # Now, while a full disk can still fail the save.
                (spare / name).write_text(text, "utf-8")
            move_into_place(draft, self.path / draft.name)  # From here on, the new version is the one.
            try:
                try:
                    self._settle(names, ours - names, stand_ins, spare)
                except PermissionError:
                    unmap()
                    self._settle(names, ours - names, stand_ins, spare)
            except OSError as error:
                logging.getLogger(__name__).warning(
                    f"Saved, but the old files in {self.path} could not all be replaced ({error.strerror}). "
                    f"The new ones stay in {draft.name} there until the next save, and open as usual."
                )

    def _settle(self, names: set[str], stale: set[str], stand_ins: dict[str, str], spare: Path) -> None:
        """Puts the pending version's files in place. It stays whole until the last rename."""
        *older, new = self._pending()
        for name in stand_ins.keys() & os.listdir(spare):  # None is left on a second try.
            move_into_place(spare / name, self.path / name)
        for version in older:
            with suppress(OSError):  # Early, lest versions pile up while a file stays in use.
                os.replace(version, spare / version.name)
        for name in sorted(names, key=lambda name: (name == self.index, name in stand_ins, name)):
            if name == self.index or not _same(new / name, self.path / name):
                copy = Path(tempfile.mkdtemp(dir=spare), name)
                try:
                    os.link(new / name, copy)
                except OSError:  # Not every file system has hard links.
                    shutil.copyfile(new / name, copy)
                move_into_place(copy, self.path / name)
        for name in stale.intersection(os.listdir(self.path)):
            (self.path / name).unlink()
        for version in self._pending():
            os.replace(version, spare / version.name)

    @property
    def _prefix(self) -> str:
        return f"_pending_{Path(self.index).stem}_"  # No dot, as transformers imports code from there.

    def _pending(self) -> list[Path]:
        """Oldest first."""
        return sorted(filter(_number, self.path.glob(f"{self._prefix}*")), key=_number)

    def _version(self) -> tuple[Path, tuple[int, int] | None]:
        """Changes with every save, since each one writes a new index."""
        folder = self.current()
        try:
            status = (folder / self.index).stat()
        except OSError:
            return folder, None
        return folder, (status.st_ino, status.st_mtime_ns)


def _number(version: Path) -> int:
    digits = version.name.rpartition("_")[2]
    return int(digits) if digits.isdecimal() else 0


def _same(new: Path, old: Path) -> bool:
    return old.is_file() and filecmp.cmp(new, old, shallow=False)
