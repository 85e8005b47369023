"""RDF syntax: a file's statements, parsed by Oxigraph, which opens no network and no other file."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat, parse

from ..errors import GraphError, excerpt, line_error
from ..files.limits import MAX_NESTING
from ..files.text import text_chunks
from .rdf_json import self_contained_json
from .rdf_xml import MAX_STATEMENT_BYTES, TOO_DEEP, TOO_LONG, plain_xml
from .syntaxes import JSON_LD, RDF_XML

# A node is an IRI, or "_:" and a blank node's label. The object is None if it is itself a statement.
Statement = tuple[str, str, str | Literal | None]

MAX_FILE_BYTES = 2 << 30
# The parser needs a base for `@prefix : <#>`. This one is taken off again, so a relative IRI stays relative.
_NO_BASE = "iht-relative:"
_RUNAWAY_IRI = re.compile("[<\n\r\0]")
# Real files have spaces in addresses, and odd language tags. Neither leaves the statement in doubt.
_HARMLESS = re.compile(
    "Invalid (IRI|character|IPv)|IRI percent|scheme|subtag|language tag|not a valid unicode character"
)
_POSITION = re.compile(r"^Parser error (at|between) line .*?\d: ")
_AFTER_TRIPLE_TERM_OPENS = re.compile(r"(?<=<<\()")


def rdf_statements(path: Path, syntax: str, encoding: str) -> Iterator[Statement]:
    """IRIs come as they are written, even relative or slightly invalid ones."""

    @cache  # It also keeps one string for each node.
    def node(term: Any) -> Any:
        if not isinstance(term, NamedNode):
            return f"_:{term.value}" if isinstance(term, BlankNode) else None
        if _RUNAWAY_IRI.search(iri := term.value.removeprefix(_NO_BASE)):
            raise GraphError(f"{path} has the IRI {excerpt(iri)}, which is not closed or not valid.")
        return iri

    for quad in _quads(path, syntax, encoding):
        value = quad.object
        yield node(quad.subject), node(quad.predicate), value if isinstance(value, Literal) else node(value)


def _quads(path: Path, syntax: str, encoding: str) -> Iterator[Quad]:
    if syntax == JSON_LD:
        try:
            # Strict parsing would drop a statement with an odd IRI, and say nothing.
            yield from parse(self_contained_json(path, encoding), RdfFormat.JSON_LD, lenient=True)
        except (SyntaxError, MemoryError) as error:
            raise GraphError(f"{path} is not valid JSON-LD ({_problem(error)}).") from error
    elif syntax == RDF_XML:
        yield from _parse(_Feed(path, plain_xml(path, text_chunks(path, encoding, MAX_FILE_BYTES))), syntax)
    else:
        # Lenient parsing alone would let an unclosed quote swallow the next lines.
        trial = _Feed(path, _text_pieces(path, encoding))
        for _ in _parse(trial, syntax, _NO_BASE, strict=True):
            pass
        base = _NO_BASE if any(iri.startswith(_NO_BASE) for iri in trial.prefixes.values()) else None
        yield from _parse(_Feed(path, _text_pieces(path, encoding)), syntax, base)


def _parse(feed: Any, syntax: str, base: str | None = None, strict: bool = False) -> Iterator[Quad]:
    form: Any = RdfFormat.from_extension(syntax)
    statements = parse(feed, form, lenient=not strict, base_iri=base)
    while True:
        try:
            for statement in statements:
                feed.pending_bytes = feed.pending_levels = 0
                yield statement
            feed.prefixes = statements.prefixes
            return
        except SyntaxError as error:
            can_go_on = strict and form != RdfFormat.TRIG and error.lineno == error.end_lineno
            if not (can_go_on and _HARMLESS.search(_problem(error))):
                problem = f"this is not valid {form.name} ({_problem(error)})."
                raise line_error(feed.path, error.lineno or feed.line, problem) from error
            feed.pending_bytes = feed.pending_levels = 0


def _problem(error: Exception) -> str:
    problem = _POSITION.sub("", getattr(error, "msg", None) or str(error))
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in problem[:200])


def _text_pieces(path: Path, encoding: str) -> Iterator[tuple[int, bytes]]:
    """Yield (line number, UTF-8). A piece ends wherever a triple term opens, so that those can be counted."""
    line = 1
    for line, text in text_chunks(path, encoding, MAX_FILE_BYTES):
        *earlier, last = _AFTER_TRIPLE_TERM_OPENS.split(text) if "<<(" in text else [text]
        for piece in earlier:
            yield line, piece.encode()
            line += piece.count("\n")
        yield line, last.encode()
    yield line, b"\n"  # After a harmless error, the parser skips to the end of the line.


class _Feed:
    """The parser's input. It knows the line, and refuses to go on with a statement that is over a limit."""

    def __init__(self, path: Path, pieces: Iterator[tuple[int, Any]]) -> None:
        self.path, self.pieces = path, pieces
        self.piece, self.position, self.line = b"", 0, 1
        self.pending_bytes = self.pending_levels = 0  # Since the last statement.
        self.prefixes: dict[str, str] = {}

    def read(self, size: int) -> bytes:
        while self.position >= len(self.piece):
            if not (following := next(self.pieces, None)):
                return b""
            (self.line, self.piece), self.position = following, 0
            self.pending_levels += self.piece.endswith(b"<<(")
            if self.pending_levels > MAX_NESTING:
                raise line_error(self.path, self.line, TOO_DEEP)
        if self.pending_bytes > MAX_STATEMENT_BYTES:
            raise line_error(self.path, self.line, TOO_LONG)
        part = self.piece[self.position : self.position + size]
        self.position += len(part)
        self.pending_bytes += len(part)
        return bytes(part)
