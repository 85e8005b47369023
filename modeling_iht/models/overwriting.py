"""Saving over a checkpoint: which files in its folder are ours to replace, and replacing them at once."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .card_text import is_unedited
from .checkpoint import (
    CARD_FILE,
    CODE_FILES,
    CONFIG_FILE,
    RECORD_FILE,
    checkpoint_folder,
    code_files,
    data_files,
)
from .errors import IHTError
from .saving import SECONDS_TO_WAIT, claimed


@contextmanager
def only_writer(directory: Path, seconds: float = SECONDS_TO_WAIT) -> Iterator[None]:
    """Keeps every other run, `iht add` and save out of `directory`. It waits `seconds` for its turn."""
    with ExitStack() as stack:
        try:
            stack.enter_context(claimed(directory, seconds))
        except BlockingIOError as error:
            raise IHTError(f"{error}.") from None
        except OSError as error:
            raise IHTError(f"Cannot write to {directory}: {error.strerror}.") from error
        yield


@contextmanager
def new_checkpoint(directory: Path, unmap: Callable[[], None]) -> Iterator[Path]:
    """Yields a folder whose files then become the checkpoint in `directory`. Use it inside `only_writer`."""
    folder = checkpoint_folder(directory)
    try:
        with folder.replacing(
            our_files(directory), lambda draft: _signpost(directory, draft), unmap
        ) as draft:
            yield draft
    except FileExistsError as error:
        raise IHTError(f"{error}.") from None
    except Exception as error:
        if "(os error " not in str(error):
            raise
        # safetensors and tokenizers report a full disk without an OSError, and name no file.
        raise OSError(f"Cannot write to {directory}: {error}") from error


def our_files(directory: Path) -> set[str]:
    """The files that an earlier save wrote. A name alone proves nothing: anyone may have a config.json."""
    names = checkpoint_folder(directory).unsettled_files() - {CONFIG_FILE, CARD_FILE, RECORD_FILE}
    config = read_json(directory / CONFIG_FILE)
    if {"graph_fingerprint", "model_type", "auto_map"} <= config.keys():
        names |= data_files(config)
        try:
            names |= code_files(config, directory)
        except OSError:  # a module is missing, and with it the list of those that it imports
            names |= CODE_FILES
    if {"dataset", "settings", "history"} <= read_json(directory / RECORD_FILE).keys():
        names.add(RECORD_FILE)
    if (directory / CARD_FILE).is_file() and is_unedited(
        (directory / CARD_FILE).read_text("utf-8", "replace")
    ):
        names.add(CARD_FILE)
    return names


def read_json(path: Path) -> dict[str, Any]:
    """Empty, if the file is missing or holds no JSON object."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _signpost(directory: Path, draft: Path) -> dict[str, str]:
    """A config that has transformers import the pending code, since modules of two releases do not mix."""
    modules = [(module, directory / module.name) for module in draft.glob("*.py")]
    is_same_code = all(not old.exists() or old.read_bytes() == new.read_bytes() for new, old in modules)
    was_cut_off = checkpoint_folder(directory).current() != directory
    if is_same_code and (directory / CONFIG_FILE).exists() and not was_cut_off:
        return {}
    config = read_json(draft / CONFIG_FILE)
    config["auto_map"] = {auto: f"{draft.name}/{name}" for auto, name in config["auto_map"].items()}
    return {CONFIG_FILE: json.dumps(config, indent=2)}
