"""The list and its report, written together or not at all."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from . import exports, report
from .destinations import check_no_input, has_content, staged_files
from .own_output import is_untouched_output
from .report_content import report_content

if TYPE_CHECKING:
    from .suggestions import Suggestions


def check_destinations(output_file: str | Path, report_file: str | Path | None) -> None:
    """The part of `check_outputs` that needs no model."""
    exports.check_destination(output_file)
    if report_file:
        report.check_destination(report_file)


def check_outputs(
    model: LinkPredictor, output_file: str | Path, report_file: str | Path | None, overwrite: bool
) -> None:
    """Raises `IHTError` if a file cannot be written, or holds something that must not be lost."""
    check_destinations(output_file, report_file)
    for path in filter(None, (output_file, report_file)):
        _check_replaceable(model, Path(path), overwrite)


def write_outputs(
    model: LinkPredictor,
    found: "Suggestions",
    output_file: str | Path,
    report_file: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Writes what `suggest` or `place` found, in the format that `output_file` names, and an HTML report.

    Untouched earlier output is replaced. Any other file needs `overwrite`, and an input is never replaced.
    """
    check_outputs(model, output_file, report_file, overwrite)
    record = model.training_record()
    dataset = record["dataset"] if record else {}
    ids_are_iris, owl_forms = dataset.get("ids_are_iris", False), dataset.get("owl_forms")
    with staged_files(*filter(None, (output_file, report_file))) as drafts:
        exports.write_suggestions(found.rows, drafts[0], ids_are_iris, model.graph, owl_forms)
        if report_file:
            report.write_report(report_content(model, found, record), drafts[1])


def _check_replaceable(model: LinkPredictor, path: Path, overwrite: bool) -> None:
    if not has_content(path):
        return
    is_ours = is_untouched_output(path)
    check_no_input(model, path, is_ours)
    if not (is_ours or overwrite):
        raise IHTError(
            f"{path} is not earlier output of `iht suggest` or `iht place`, or has been edited since. "
            "Choose another name, or pass --overwrite to replace it."
        )
