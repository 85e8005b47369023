"""RDF syntax: a file's statements, parsed by Oxigraph, which opens no network and no other file."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from pyoxigraph import Quad, RdfFormat, parse

from ..errors import GraphError, line_error
from ..files.unpacking import open_unpacked, unpacked_name
from .rdf_json import self_contained_json
from .rdf_limits import MAX_FILE_BYTES, MAX_NESTING, MAX_STATEMENT_BYTES, TOO_DEEP, TOO_LONG
from .rdf_xml import CONVERT_OWL, plain_xml

_SYNTAXES = {
    **dict.fromkeys((".ttl", ".turtle", ".n3"), RdfFormat.TURTLE),
    **dict.fromkeys((".nt", ".ntriples"), RdfFormat.N_TRIPLES),
    **dict.fromkeys((".nq", ".nquads"), RdfFormat.N_QUADS),
    ".trig": RdfFormat.TRIG,
    **dict.fromkeys((".jsonld", ".json-ld", ".json"), RdfFormat.JSON_LD),
    # These endings are used for every syntax, so the content decides.
    **dict.fromkeys((".rdf", ".rdfs", ".owl", ".owx", ".ofn", ".omn", ".xml"), None),
}
_JSON_LD_KEY = re.compile(r'"@(context|graph|id)"\s*:')
_XML_START = re.compile(r"\s*<(\?xml|!|html>|[\w.:-]+\s+[\w.:-]+\s*=)")
_JSON_START = re.compile(r"\s*(\{|\[\s*\{)")
_OWL_START = re.compile(r"(?:\s|#.*\n)*(?:Prefix|Ontology)(?:\s*(\()|:\s)")
# Real files have spaces in addresses, and odd language tags. Neither leaves the statement in doubt.
_HARMLESS = re.compile(r"Invalid IRI|IRI percent|Invalid character|Invalid IPv|scheme|subtag|language tag")
_POSITION = re.compile(r"^Parser error (at|between) line .*?\d: ")
_AFTER_TRIPLE_TERM_OPENS = re.compile(rb"(?<=<<\()")
_BLOCK_BYTES = 1 << 20


def is_rdf(path: Path) -> bool:
    suffix = unpacked_name(path).suffix.lower()
    if suffix == ".json":
        return path.is_file() and bool(_JSON_LD_KEY.search(_beginning(path)))
    return suffix in _SYNTAXES


def read_statements(path: Path) -> Iterator[Quad]:
    """IRIs come as they are written, even relative or slightly invalid ones."""
    syntax = _syntax_of(path)
    if syntax == RdfFormat.JSON_LD:
        try:
            # Strict parsing would drop a statement with an odd IRI, and say nothing.
            yield from parse(self_contained_json(path), syntax, lenient=True)
        except (SyntaxError, MemoryError) as error:
            raise GraphError(f"{path} is not valid JSON-LD ({_problem(error)}).") from error
        return
    if syntax != RdfFormat.RDF_XML:
        # Lenient parsing alone would let an unclosed quote swallow the next lines.
        for _ in _parse(path, syntax, strict=True):
            pass
    yield from _parse(path, syntax, strict=False)


def _beginning(path: Path) -> str:
    with open_unpacked(path, MAX_FILE_BYTES) as file:
        start = file.read(1 << 16)
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return start.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")


def _syntax_of(path: Path) -> RdfFormat:
    start, by_name = _beginning(path), _SYNTAXES.get(unpacked_name(path).suffix.lower())
    if _XML_START.match(start):
        return RdfFormat.RDF_XML
    if match := _OWL_START.match(start):
        name = "functional" if match[1] else "Manchester"
        raise GraphError(f"{path} is in OWL's {name} syntax, which is not RDF. {CONVERT_OWL}")
    if start.startswith("format-version:"):
        raise GraphError(f"{path} is in OBO format. Give it the ending .obo.")
    return by_name or (RdfFormat.JSON_LD if _JSON_START.match(start) else RdfFormat.TURTLE)


def _parse(path: Path, syntax: RdfFormat, strict: bool) -> Iterator[Quad]:
    is_xml = syntax == RdfFormat.RDF_XML
    with open_unpacked(path, MAX_FILE_BYTES) as file:
        feed: Any = _Feed(path, plain_xml(path, file) if is_xml else _text_pieces(path, file))
        statements = parse(feed, syntax, lenient=not strict, base_iri="file:///" if strict else None)
        while True:
            try:
                for statement in statements:
                    feed.pending_bytes = feed.pending_levels = 0
                    yield statement
                return
            except SyntaxError as error:
                problem = _problem(error)
                can_go_on = strict and syntax != RdfFormat.TRIG and error.lineno == error.end_lineno
                if not (can_go_on and _HARMLESS.search(problem)):
                    advice = " Save the file as UTF-8." * ("UTF-8" in problem)
                    problem = f"this is not valid {syntax.name} ({problem}).{advice}"
                    raise line_error(path, error.lineno or feed.line, problem) from error
                feed.pending_bytes = feed.pending_levels = 0


def _problem(error: Exception) -> str:
    problem = _POSITION.sub("", getattr(error, "msg", None) or str(error))
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in problem[:200])


def _text_pieces(path: Path, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield (line number, bytes). A piece ends wherever a triple term opens, so that those can be counted."""
    line, block = 1, file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
    if b"\0" in block[:4]:
        raise line_error(path, 1, "this is not UTF-8 text. Save the file as UTF-8.")
    while block:
        for piece in _AFTER_TRIPLE_TERM_OPENS.split(block) if b"<<(" in block else [block]:
            yield line, piece
            line += piece.count(b"\n")
        block = file.read(_BLOCK_BYTES)
    yield line, b"\n"  # After a harmless error, the parser skips to the end of the line.


class _Feed:
    """The parser's input. It knows the line, and refuses to go on with a statement that is over a limit."""

    def __init__(self, path: Path, pieces: Iterator[tuple[int, bytes]]) -> None:
        self.path, self.pieces = path, pieces
        self.piece, self.position, self.line = b"", 0, 1
        self.pending_bytes = self.pending_levels = 0  # Since the last statement.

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
        return part
