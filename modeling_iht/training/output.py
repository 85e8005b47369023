"""A run's output folder: what may be written there, and the record of the run."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ..hub.cards import model_card
from ..models.checkpoint import WEIGHTS_FILE, staged
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.upload import CARD_FILE, MODEL_FILES, PLAIN_CARD, RECORD_FILE, TOKENIZER_EXTRAS
from .arguments import TrainingArguments
from .run_state import StateFolder

SAVED_FILES = MODEL_FILES - set(TOKENIZER_EXTRAS)


def finished_record(arguments: TrainingArguments) -> dict[str, Any] | None:
    """The record of the run that `--resume` names, if nothing of it is left to do."""
    directory = Path(arguments.output_dir)
    if arguments.resume and not StateFolder(directory).exists() and (directory / "config.json").is_file():
        try:
            return json.loads((directory / RECORD_FILE).read_bytes())
        except (OSError, ValueError):
            return None
    return None


def check_output(arguments: TrainingArguments) -> None:
    """Refuses now, rather than after hours, a folder that cannot or must not be written."""
    directory = Path(arguments.output_dir)
    is_unfinished = StateFolder(directory).exists()
    check_folder(directory, arguments.overwrite or is_unfinished)
    if is_unfinished and not (arguments.resume or arguments.overwrite):
        raise IHTError(f"{directory} holds an unfinished run. Pass --resume, or --overwrite to start anew.")


def check_folder(directory: Path, overwrite: bool) -> None:
    if (directory / "entities.parquet").exists():
        raise IHTError(f"{directory} holds a prepared data set. Give the model a folder of its own.")
    if not overwrite and (taken := sorted(n for n in SAVED_FILES if (directory / n).exists())):
        what = "a model" if WEIGHTS_FILE in taken else f"a {taken[0]}, which saving a model would replace"
        raise IHTError(f"{directory} already holds {what}. Choose another folder, or pass --overwrite.")
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise IHTError(f"Cannot write to {directory}: {error.strerror}.") from error


def save_model(model: LinkPredictor, record: dict[str, Any] | None, directory: Path) -> None:
    """The checkpoint, its record and its card, all or none. With no record, the card is a plain one."""
    for leftover in directory.glob(".saving-*"):  # from a kill in the middle of an earlier save
        shutil.rmtree(leftover, ignore_errors=True)
    replaces_a_model = (directory / WEIGHTS_FILE).exists()
    with staged(directory) as staging:
        model.save_pretrained(staging)
        if record:
            (staging / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="utf-8")
        (staging / CARD_FILE).write_text(
            model_card(model, record) if record else PLAIN_CARD, encoding="utf-8"
        )
        written = {path.name for path in staging.iterdir()}
    if replaces_a_model:  # of another family, whose table or tokenizer would tell of its graph
        for name in SAVED_FILES - written:
            (directory / name).unlink(missing_ok=True)
