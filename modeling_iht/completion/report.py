"""The report: one HTML file that needs no network. Its words and looks are in report_page/."""

import base64
import hashlib
import re
import shlex
from collections import Counter
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import charts
from .destinations import check_ending, check_writable, staged_files
from .path_order import steps_along

if TYPE_CHECKING:
    from jinja2 import Template

PAGE_FOLDER = "report_page"
STYLES = ("style.css", "review.css")
SCRIPTS = ("search.js", "listing.js", "decisions.js", "decisions_file.js", "review.js", "keys.js", "start.js")
# What a decisions file says of a link, besides the decision. `iht export` needs a new term's description.
LINK_FIELDS = (
    "head",
    "relation",
    "tail",
    "head_name",
    "relation_name",
    "tail_name",
    "head_description",
    "tail_description",
)
# A browser would drop these or show a blank, and two different labels would look the same.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f]")
FIRST_CONTROL_PICTURE = 0x2400


def check_destination(path: str | Path) -> None:
    """Raises `IHTError` if a report could not be written to `path`."""
    check_writable(path)
    check_ending(path, (".html", ".htm"))


def write_report(content: dict[str, Any], path: str | Path) -> None:
    """Writes all of the file or none of it.

    `content` is as `report_content` makes it. Its `run`, `quality` and `reliability` are None where there
    was nothing to measure.
    """
    check_destination(path)
    graph = content["graph"]
    decisions_file = re.sub(r"\W+", "-", f"{graph['name'][:60]} decisions").lstrip("-") + ".csv"
    # The script takes the links from JSON, since HTML would not keep every character of an id.
    links = [{field: row[field] for field in LINK_FIELDS} for row in content["suggestions"]]
    page = _template().render(
        content,
        charts=charts,
        steps_along=steps_along,
        relations=_listed_relations(content),
        review={"graph": graph["key"], "file": decisions_file, "links": links},
        commands=_next_commands(content, decisions_file, Path(path).name),
    )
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
    style, script = _joined(STYLES), _joined(SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("page.html", globals={"style": style, "script": script, "policy": policy})


def _joined(names: tuple[str, ...]) -> str:
    folder = files(__package__) / PAGE_FOLDER
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _next_commands(content: dict[str, Any], decisions_file: str, report_file: str) -> dict[str, str]:
    """The page may be passed on, so they name no folder."""
    source = [word for file in content["graph"]["files"] or ["GRAPH"] for word in ("--dataset", file)]
    model = ["MODEL"] if content["run"] else source
    outputs = ["--output_file", "next.csv", "--report", report_file]
    return {
        "suggest": shlex.join(["iht", "suggest", *model, "--decisions", decisions_file, *outputs]),
        "export": shlex.join(["iht", "export", decisions_file, *source, "--output_file", "changes.kgcl"]),
    }


def _listed_relations(content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The relations that have suggestions, by id and in order of name. A verdict may be None."""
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
            "verdict": verdicts.get(relation),
        }
        for number, (relation, name) in enumerate(sorted(names.items(), key=lambda item: item[1].casefold()))
    }


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _percent(share: float, digits: int = 1) -> str:
    """Never rounds to a certainty."""
    least = 0.01 / 10**digits
    if 0 < share < least:
        return f"<{least:.{digits}%}"
    return f">{1 - least:.{digits}%}" if 1 - least < share < 1 else f"{share:.{digits}%}"


def _duration(seconds: float) -> str:
    unit, length = charts.time_unit(seconds)
    return f"{seconds / length:.1f} {unit}"
