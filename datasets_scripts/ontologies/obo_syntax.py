"""The syntax of OBO 1.4. A value is parsed only on request, so a line that we do not use cannot fail."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import excerpt, line_error
from ..files.text import read_lines

Clause = tuple[int, str, str]  # line number, tag, value

MAX_LINES_OF_TEXT = 100  # Quoted text may run on over line breaks.
_CLAUSE = re.compile(r"([\w-]+)\s*:\s*(.*)")
_ESCAPE, _ESCAPED = re.compile(r"\\(.)"), {"n": "\n", "t": "\t", "W": " "}
# People leave quotes, "{" and "!" unescaped in prose, so what follows them tells whether the text has ended.
_AFTER_QUOTED = r"\s*(?:$|[\[{!]|EXACT|BROAD|NARROW|RELATED)"
_QUOTED = re.compile(rf'"([^"\\]*(?:(?:\\.|"(?!{_AFTER_QUOTED}))[^"\\]*)*)"')
_AFTER_PROSE = re.compile(r'\s(?:\{[^\s={}]+="|!)|^!')
_IDS = re.compile(r"(?:[^{!\\/]+|//[^\s{]*|/|\\.)*")  # Up to the qualifiers or remark. A URL may hold "!".
_ID = re.compile(r"(?:[^\s\\]+|\\.)+")
_QUALIFIER = re.compile(r'[{,]\s*([^\s={},]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s,}]*)')


def read_frames(path: Path, encoding: str) -> Iterator[tuple[str, int, list[Clause]]]:
    """Yield (kind, such as "[Term]", its line number, its clauses). The header is first, with the kind ""."""
    kind, start = "", 1
    clauses: list[Clause] = []
    for number, raw_line in read_lines(path, encoding):
        line = raw_line.strip()
        if match := _CLAUSE.match(line):
            clauses.append((number, match[1].lower(), match[2]))
        elif (heading := line.partition("!")[0].strip()).startswith("[") and heading.endswith("]"):
            yield kind, start, clauses
            kind, start, clauses = heading.title(), number, []
        elif line.startswith("!") or (clauses and not kind):  # A remark in the header may run on.
            continue
        elif clauses and quoted(clauses[-1][2]) is None and number - clauses[-1][0] < MAX_LINES_OF_TEXT:
            first, tag, value = clauses.pop()
            clauses.append((first, tag, f"{value} {line}"))
        else:
            raise line_error(path, number, f'expected "tag: value" or [Term], but found {excerpt(line)}.')
    yield kind, start, clauses


def prose(value: str) -> str:
    """a dog {source="x"} ! remark -> a dog"""
    return _unescaped(_AFTER_PROSE.split(value, maxsplit=1)[0]).strip()


def quoted(value: str) -> str | None:
    """The text without its citations, or None if its quote is never closed."""
    if not value.startswith('"'):
        return prose(value.removesuffix("[]"))
    return _unescaped(match[1]).strip() if (match := _QUOTED.match(value)) else None


def ids(value: str) -> list[str]:
    """part_of Z:1 {source="x"} ! remark -> [part_of, Z:1]"""
    return [_unescaped(id_) for id_ in _ID.findall(_IDS.findall(value)[0])]


def qualifiers(value: str) -> dict[str, str]:
    return {key: text.strip('"') for key, text in _QUALIFIER.findall(value)}


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), text) if "\\" in text else text
