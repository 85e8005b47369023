"""The report: one HTML file that needs no network. Its words and looks are in report_page/."""

import base64
import hashlib
import re
from collections import Counter
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import charts
from .destinations import check_ending, check_writable, staged_files

if TYPE_CHECKING:
    from jinja2 import Template

PAGE_FOLDER = "report_page"
# A browser would drop these or show a blank, and two different labels would look the same.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
FIRST_CONTROL_PICTURE = 0x2400


def check_destination(path: str | Path) -> None:
    """Raises `IHTError` if a report could not be written to `path`."""
    check_writable(path)
    check_ending(path, (".html", ".htm"))


def write_report(content: dict[str, Any], path: str | Path) -> None:
    """Writes all of the file or none of it.

    `content` has `graph`, `suggestions`, `meaning`, `notes`, `refitted` and `untrained`, and `run`,
    `quality`, `reliability` and `backtest`, each of which is None where there was nothing to measure.
    """
    check_destination(path)
    page = _template().render(content, charts=charts, relations=_listed_relations(content))
    page = CONTROL_CHARACTER.sub(lambda match: chr(FIRST_CONTROL_PICTURE + ord(match[0])), page)
    with staged_files(path) as (draft,):
        # The graph is named after a file, whose name need not be valid Unicode.
        draft.write_bytes(page.encode("utf-8", "replace"))


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, PAGE_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"grouped": "{:,}".format, "percent": _percent, "duration": _duration}
    folder = files(__package__) / PAGE_FOLDER
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("style.css", "script.js"))
    policy = (
        f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("page.html", globals={"style": style, "script": script, "policy": policy})


def _listed_relations(content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The relations that have suggestions, by id and in order of name."""
    rows, quality = content["suggestions"], content["quality"]
    verdicts = {entry["id"]: entry["verdict"] for entry in quality["by_relation"]} if quality else {}
    counts = Counter(row["relation"] for row in rows)
    names = {row["relation"]: row["relation_name"] for row in rows}
    name_counts = Counter(names.values())
    return {
        relation: {
            "number": number,
            "label": name if name_counts[name] == 1 else f"{name} ({relation})",
            "suggestions": counts[relation],
            "verdict": verdicts.get(relation, "untested"),
        }
        for number, (relation, name) in enumerate(sorted(names.items(), key=lambda item: item[1].casefold()))
    }


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _percent(share: float) -> str:
    """Never rounds to a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def _duration(seconds: float) -> str:
    unit, length = charts.time_unit(seconds)
    return f"{seconds / length:.1f} {unit}"
