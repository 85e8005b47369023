"""`iht add`: a checkpoint and a user's files in, a larger checkpoint out."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from datasets_scripts import read_additions

from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.upload import RECORD_FILE, card_and_record
from ..models.vocabulary import is_nameless
from .output import check_folder, save_model
from .run_state import StateFolder


def add_files(
    load_model: Callable[[], LinkPredictor],
    entities: str | Path,
    triples: str | Path | None,
    directory: Path,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Returns what `add_entities` does. The folder and the files are checked before the model is loaded."""
    if StateFolder(directory).exists():
        raise IHTError(f"{directory} holds an unfinished run. Choose another folder.")
    check_folder(directory, overwrite)
    rows, links, notes = _read(entities, triples)
    model = load_model()
    story = card_and_record(model.name_or_path, getattr(model.config, "model_fingerprint", None), None)
    record = json.loads(story[RECORD_FILE]) if RECORD_FILE in story else None
    with tqdm(total=len(rows), desc="Encoding", unit=" texts", delay=2, disable=None, leave=False) as bar:
        result = model.add_entities(rows, links, on_progress=bar.update)
    save_model(model, record, directory)
    if record is None:
        result["notes"].append("No record of a training run fits this model, so its card is a plain one.")
    return result | {"notes": [*notes, *result["notes"]]}


def _read(entities: str | Path, triples: str | Path | None) -> tuple[list[dict[str, str]], list, list[str]]:
    """Stricter than reading a whole graph: here an entity's text may be all that the model has of it."""
    table, links, notes = read_additions(entities, triples)
    for path, listed, kind in ((entities, table, "entity"), (triples, links, "triple")):
        if path is not None and not len(listed):
            raise IHTError(f"{path} lists no {kind}.")
    rows = table.to_pylist()
    for row in rows:
        if is_nameless(row["id"], row["name"]):
            row["name"] = ""
    return rows, links, notes
