"""The list and its report, written together or not at all."""

import json
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

from ..models.link_predictor import LinkPredictor
from ..models.upload import RECORD_FILE
from . import exports, report
from .destinations import staged_files
from .report_content import report_content
from .suggestions import Suggestions


def check_outputs(output_file: str | Path, report_file: str | Path | None) -> None:
    exports.check_destination(output_file)
    if report_file:
        report.check_destination(report_file)


def write_outputs(
    model: LinkPredictor, found: Suggestions, output_file: str | Path, report_file: str | Path | None = None
) -> None:
    """Writes what `suggest` found in the format that `output_file`'s ending names, and an HTML report."""
    check_outputs(output_file, report_file)
    record = _training_record(model)
    with staged_files(*filter(None, (output_file, report_file))) as drafts:
        exports.write_suggestions(found.rows, drafts[0], bool(record and record["dataset"]["ids_are_iris"]))
        if report_file:
            report.write_report(report_content(model, found, record), drafts[1])


def _training_record(model: LinkPredictor) -> dict[str, Any] | None:
    """A model that a user's own loop made has none."""
    try:
        return json.loads(Path(cached_file(model.name_or_path, RECORD_FILE)).read_bytes())
    except (OSError, ValueError):
        return None
