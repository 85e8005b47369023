"""OBO syntax: a file's Term and Typedef frames, parsed by fastobo.

fastobo sees one frame at a time, and only the lines that matter here. It is strict about lines that we have
no use for, such as dates and synonyms, and it aborts on a comment line inside a frame.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastobo

from .errors import excerpt, line_error
from .lines import read_lines

_TAG = re.compile(r"([\w-]+)\s*:\s*(.*)")
_UP_TO_CLOSING_QUOTE = re.compile(r'^"(?:[^"\\]|\\.)*\\\\(?=")')
_USED_TAGS = {"id", "name", "def", "namespace", "is_a", "relationship", "is_obsolete"}
_UNUSED_TERM_TAGS = {
    *("alt_id", "builtin", "comment", "consider", "created_by", "creation_date", "disjoint_from"),
    *("equivalent_to", "intersection_of", "is_anonymous", "property_value", "replaced_by", "subset"),
    *("synonym", "union_of", "xref"),
}
_FRAME_KINDS = ("[Term]", "[Typedef]", "[Instance]")

_Lines = list[tuple[int, str]]


def read_frames(path: Path, notes: list[str]) -> Iterator[tuple[Any, str]]:
    """Yield each fastobo TermFrame or TypedefFrame with the file's default namespace."""
    namespace = ""
    skipped: Counter[str] = Counter()
    for kind, start, lines in _stanzas(path):
        clauses = []
        for number, line in lines:
            if not (match := _TAG.fullmatch(line)):
                raise line_error(path, number, f'expected "tag: value", but found {excerpt(line)}.')
            tag, value = match.groups()
            if not kind and tag == "default-namespace":
                namespace = value.partition("!")[0].strip()
            elif not kind and tag in ("id", "is_a", "relationship"):
                raise line_error(path, number, f"expected [Term] above {excerpt(line)}.")
            elif not kind and tag == "import":
                skipped["imports, which are never fetched"] += 1
            elif tag in _USED_TAGS:
                if tag == "def":  # fastobo refuses text that ends in a backslash. The space is trimmed later.
                    value = _UP_TO_CLOSING_QUOTE.sub(r"\g<0> ", value)
                if value or tag not in ("name", "def", "namespace"):
                    clauses.append((number, f"{tag}: {value}"))
            elif kind == "[Term]" and tag not in _UNUSED_TERM_TAGS:
                skipped[f"lines with the unknown tag {excerpt(tag)}"] += 1
        if kind == "[Instance]":
            skipped["[Instance] frames"] += 1
        elif kind:
            yield _parse(path, kind, start, clauses), namespace
    if skipped:
        notes.append(
            f"Skipped in {path.name}: {'; '.join(f'{what} ({n:,})' for what, n in skipped.items())}."
        )


def id_text(ident: Any) -> str:
    """The id without OBO's escapes; `str` would add some that the file does not have."""
    if isinstance(ident, fastobo.id.PrefixedIdent):
        return f"{ident.prefix}:{ident.local}"
    return str(ident.unescaped if isinstance(ident, fastobo.id.UnprefixedIdent) else ident)


def _stanzas(path: Path) -> Iterator[tuple[str, int, _Lines]]:
    """Yield (kind, first line number, lines without comments). The file's header has the kind ""."""
    kind, start = "", 1
    lines: _Lines = []
    for number, raw_line in read_lines(path):
        line = raw_line.strip()
        if line.startswith("["):
            yield kind, start, lines
            kind, start, lines = line.partition("!")[0].strip(), number, []
            if kind not in _FRAME_KINDS:
                raise line_error(path, number, f"expected {' or '.join(_FRAME_KINDS)}, not {excerpt(line)}.")
        elif not line.startswith("!"):
            lines.append((number, line))
    yield kind, start, lines


def _parse(path: Path, kind: str, start: int, clauses: _Lines) -> Any:
    ids = [clause for clause in clauses if clause[1].startswith("id:")]
    if len(ids) != 1:
        raise line_error(path, start, f"this {kind} must have one id, but has {len(ids)}.")
    lines = [(start, kind), *ids, *(clause for clause in clauses if clause is not ids[0])]
    try:
        return fastobo.loads("".join(f"{line}\n" for _, line in lines), threads=1)[0]
    except SyntaxError as error:
        number, line = lines[min(error.lineno or 1, len(lines)) - 1]
        raise line_error(path, number, f"{excerpt(line)} is not valid OBO ({error.msg}).") from error
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the parser is no Exception, and its class is not exported.
        raise line_error(path, start, f"this {kind} is not valid OBO.") from error
