"""OBO syntax: a file's frames, parsed by fastobo.

fastobo sees one frame at a time, and only the lines that matter here. It is strict about lines that we have
no use for, such as dates and synonyms, and it aborts on a comment line inside a frame.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import fastobo

from ..errors import excerpt, line_error
from ..lines import read_lines

_TAG = re.compile(r"([\w-]+)\s*:\s*(.*)")
_UP_TO_CLOSING_QUOTE = re.compile(r'^"(?:[^"\\]|\\.)*\\\\(?=")')
_QUALIFIERS_OR_REMARK = re.compile(r'\s(\{[^\s={}]+="|!)')
_ESCAPE_OR_SPECIAL = re.compile(r"(\\.)|[{}!\\]")
_PLAIN_XREF = re.compile(r"[A-Za-z][A-Za-z0-9_]*:[A-Za-z0-9_]+(?!\S)")
_FRAME_KINDS = ("[Term]", "[Typedef]", "[Instance]")

_Lines = list[tuple[int, str]]


class Frame(NamedTuple):
    """The file's header has the kind "" and no id. An instance's instance_of comes as an is_a clause."""

    kind: str
    id: str
    clauses: list[Any]
    unparsed: list[tuple[str, str]]  # (tag, value)


def read_frames(path: Path, used_tags: Mapping[str, Collection[str]]) -> Iterator[Frame]:
    """`used_tags` are those to parse, by kind of frame."""
    for kind, start, lines in _stanzas(path):
        clauses, unparsed = [], []
        for number, line in lines:
            if not (match := _TAG.fullmatch(line)):
                raise line_error(path, number, f'expected "tag: value", but found {excerpt(line)}.')
            tag, value = match.groups()
            if not kind and tag in ("id", "is_a", "relationship"):
                raise line_error(path, number, f"expected [Term] above {excerpt(line)}.")
            if kind and (tag == "id" or tag in used_tags[kind]) and (clause := _for_fastobo(tag, value)):
                clauses.append((number, clause))
            else:
                unparsed.append((tag, value))
        if kind:
            parsed = _parse(path, kind, start, clauses)
            yield Frame(kind, id_text(parsed.id), list(parsed), unparsed)
        else:
            yield Frame(kind, "", [], unparsed)


def id_text(ident: Any) -> str:
    """The id without OBO's escapes; `str` would add some that the file does not have."""
    if isinstance(ident, fastobo.id.PrefixedIdent):
        return f"{ident.prefix}:{ident.local}"
    return str(ident.unescaped if isinstance(ident, fastobo.id.UnprefixedIdent) else ident)


def _for_fastobo(tag: str, value: str) -> str | None:
    """The clause in a form that fastobo reads rightly, or None if it holds nothing of use."""
    if value[:1] in ("", "!") and tag in ("name", "def", "comment", "namespace"):
        return None
    match tag:
        case "def":  # fastobo refuses text that ends in a backslash. The space is trimmed later.
            value = _UP_TO_CLOSING_QUOTE.sub(r"\g<0> ", value)
        case "name" | "comment":  # People do not escape "{" or "!" in prose.
            prose = _QUALIFIERS_OR_REMARK.split(value, maxsplit=1)[0]
            value = _ESCAPE_OR_SPECIAL.sub(lambda match: match[1] or "\\" + match[0], prose)
        case "xref":
            return f"xref: {match[0]}" if (match := _PLAIN_XREF.match(value)) else None
        case "instance_of":
            tag = "is_a"
    return f"{tag}: {value}"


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
    header = "[Term]" if kind == "[Instance]" else kind  # fastobo aborts on an instance's relationship.
    lines = [(start, header), *ids, *(clause for clause in clauses if clause is not ids[0])]
    try:
        return fastobo.loads("".join(f"{line}\n" for _, line in lines), threads=1)[0]
    except SyntaxError as error:
        number, line = lines[min(error.lineno or 1, len(lines)) - 1]
        raise line_error(path, number, f"{excerpt(line)} is not valid OBO ({error.msg}).") from error
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the parser is no Exception, and its class is not exported.
        raise line_error(path, start, f"this {kind} is not valid OBO.") from error
