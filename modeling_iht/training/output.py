"""A run's output folder: what may be written there, and the record of the run."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..hub.cards import model_card
from ..models.card_text import PLAIN_CARD
from ..models.checkpoint import CARD_FILE, CONFIG_FILE, RECORD_FILE, SAVED_FILES, checkpoint_folder
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.overwriting import new_checkpoint, our_files, read_json
from .arguments import TrainingArguments
from .run_state import StateFolder


def finished_record(arguments: TrainingArguments) -> dict[str, Any]:
    """The record of the run that `--resume` names, if nothing of it is left to do."""
    directory = Path(arguments.output_dir)
    if not arguments.resume or StateFolder(directory).exists():
        return {}
    return checkpoint_folder(directory).read(
        lambda folder: read_json(folder / RECORD_FILE) if (folder / CONFIG_FILE).is_file() else {}
    )


def check_output(arguments: TrainingArguments) -> None:
    """Refuses now, rather than after hours, a folder that must not be written."""
    directory = Path(arguments.output_dir)
    is_unfinished = StateFolder(directory).exists()
    check_folder(directory, arguments.overwrite or is_unfinished)
    if is_unfinished and not (arguments.resume or arguments.overwrite):
        raise IHTError(f"{directory} holds an unfinished run. Pass --resume, or --overwrite to start anew.")


def check_folder(directory: Path, overwrite: bool) -> None:
    if (directory / "entities.parquet").exists():
        raise IHTError(f"{directory} holds a prepared data set. Give the model a folder of its own.")
    ours = our_files(directory)
    if in_the_way := [name for name in sorted(SAVED_FILES - ours) if os.path.lexists(directory / name)]:
        first, *others = in_the_way
        raise IHTError(
            f"{directory / first} is your own file, has been changed since iHT wrote it, or is left from a "
            "model that is no longer whole. Saving a model would replace it, so move it or choose another "
            "folder." + (f" The same goes for {', '.join(others)}." if others else "")
        )
    if ours and not overwrite:
        raise IHTError(f"{directory} already holds a model. Choose another folder, or pass --overwrite.")


def check_inputs(directory: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuses to save over a file or a checkpoint that the command reads."""
    replaced = {(directory / name).resolve() for name in our_files(directory)}
    for source in filter(None, inputs):
        if replaced & {Path(source).resolve(), Path(source, CONFIG_FILE).resolve()}:
            raise IHTError(f"Saving to {directory} would replace {source}, an input. Choose another folder.")


def save_model(model: LinkPredictor, record: dict[str, Any] | None, directory: Path) -> None:
    """The checkpoint, its record and its card, all or none. With no record, the card is a plain one."""
    with new_checkpoint(directory, model.unmap_files) as draft:
        model.write_files(draft)
        if record:
            (draft / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="utf-8")
        # A README that the user has written or edited since the run began must not cost the run.
        if CARD_FILE in our_files(directory) or not os.path.lexists(directory / CARD_FILE):
            card = model_card(model, record) if record else PLAIN_CARD
            (draft / CARD_FILE).write_text(card, encoding="utf-8")
