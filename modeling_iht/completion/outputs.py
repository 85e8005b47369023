"""The list and its report, written together or not at all."""

import os
from pathlib import Path

from datasets_scripts import prepared

from ..models.checkpoint import SAVED_FILES
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from . import exports, report
from .destinations import staged_files
from .own_output import is_untouched_output
from .report_content import report_content
from .suggestions import Suggestions


def check_outputs(
    model: LinkPredictor, output_file: str | Path, report_file: str | Path | None, overwrite: bool
) -> None:
    """Raises `IHTError` if a file cannot be written, or holds something that must not be lost."""
    exports.check_destination(output_file)
    _check_replaceable(model, Path(output_file), overwrite)
    if report_file:
        report.check_destination(report_file)
        _check_replaceable(model, Path(report_file), overwrite)


def write_outputs(
    model: LinkPredictor,
    found: Suggestions,
    output_file: str | Path,
    report_file: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Writes what `suggest` found in the format that `output_file`'s ending names, and an HTML report.

    Untouched earlier output is replaced. Any other file needs `overwrite`, and an input is never replaced.
    """
    check_outputs(model, output_file, report_file, overwrite)
    record = model.training_record()
    with staged_files(*filter(None, (output_file, report_file))) as drafts:
        exports.write_suggestions(found.rows, drafts[0], bool(record and record["dataset"]["ids_are_iris"]))
        if report_file:
            report.write_report(report_content(model, found, record), drafts[1])


def _check_replaceable(model: LinkPredictor, path: Path, overwrite: bool) -> None:
    if not path.exists() or not path.stat().st_size:
        return
    is_ours = is_untouched_output(path)
    if _is_input(model, Path(os.path.realpath(path)), is_ours):
        raise IHTError(
            f"Cannot write {path}: it is part of a model or a prepared graph, or has the name of a file that "
            "this model was made from. An input is never replaced, so choose another name."
        )
    if not (is_ours or overwrite):
        raise IHTError(
            f"{path} is not earlier output of `iht suggest`, or has been edited since. "
            "Choose another name, or pass --overwrite to replace it."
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
