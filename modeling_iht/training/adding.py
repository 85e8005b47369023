"""`iht add`: a checkpoint and a user's files in, a larger checkpoint out."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from datasets_scripts import read_additions

from ..models.checkpoint import RECORD_FILE
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.overwriting import only_writer
from ..models.upload import card_and_record
from ..models.vocabulary import is_nameless
from .output import check_folder, check_inputs, save_model
from .run_state import StateFolder


def add_files(
    load_model: Callable[[], LinkPredictor],
    entities: str | Path | None,
    triples: str | Path | None,
    directory: Path,
    overwrite: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Returns what `add_entities` does. The folder and the files are checked before the model is loaded."""
    inputs = [Path(path) for path in (entities, triples) if path is not None]
    if not inputs:
        raise IHTError("There is nothing to add. Give --entities, --triples or both.")
    # Held from before the model is read: otherwise two additions in place would each save only their own.
    with only_writer(directory, seconds=0):
        if StateFolder(directory).exists():
            raise IHTError(f"{directory} holds an unfinished run. Choose another folder.")
        check_folder(directory, overwrite)
        check_inputs(directory, inputs)
        rows, links, notes = _read(entities, triples, reading)
        model = load_model()
        story = card_and_record(model.name_or_path, getattr(model.config, "model_fingerprint", None), None)
        record = json.loads(story[RECORD_FILE]) if RECORD_FILE in story else None
        with tqdm(total=len(rows), desc="Encoding", unit=" texts", delay=2, disable=None, leave=False) as bar:
            result = model.add_entities(rows, links, on_progress=bar.update)
        added_files = [(path.name, path.stat().st_size) for path in inputs]
        model.config.source_files = [*getattr(model.config, "source_files", ()), *added_files]
        save_model(model, record, directory)
    if record is None:
        result["notes"].append("No record of a training run fits this model, so its card is a plain one.")
    return result | {"notes": [*notes, *result["notes"]]}


def _read(
    entities: str | Path | None, triples: str | Path | None, reading: dict[str, Any]
) -> tuple[list[dict[str, str]], list, list[str]]:
    """Stricter than reading a whole graph: here an entity's text may be all that the model has of it."""
    table, links, notes = read_additions(entities, triples, **reading)
    for path, listed, kind in ((entities, table, "entity"), (triples, links, "triple")):
        if path is not None and not len(listed):
            raise IHTError(f"{path} lists no {kind}.")
    rows = table.to_pylist()
    for row in rows:
        if is_nameless(row["id"], row["name"]):
            row["name"] = ""
    return rows, links, notes
