"""RDF/XML made plain for the RDF parser, by way of expat.

That parser's own XML reader takes a cut-off file for a whole one and gives no line numbers. It also refuses
CDATA, and slips that leave no statement in doubt.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from ..errors import GraphError, line_error
from ..files.limits import MAX_NESTING
from .rdf_vocabulary import RDF
from .syntaxes import CONVERT_OWL

# Beyond these limits the parser would run out of memory or overflow its stack.
MAX_STATEMENT_BYTES = 10_000_000  # Not a line's: a valid file may be one long line.
MAX_ENTITY_LENGTH = 2_000
MAX_XML_GROWTH = 20
TOO_DEEP = f"nested over the limit of {MAX_NESTING} levels."
TOO_LONG = f"over the limit of {MAX_STATEMENT_BYTES:,} bytes a statement."

# What an element holds. Nodes and properties take turns. Markup, such as <b>, is left out of text.
_NODES, _PROPERTIES, _TEXT, _MARKUP = range(4)
_REFERENCE = re.compile(r"&([^#;&\s]+);")
_NOT_SELF_CONTAINED = "external DTDs and entities are never read. Write their content into the file."


def plain_xml(path: Path, chunks: Iterator[tuple[int, str]]) -> Iterator[tuple[int, bytearray]]:
    """Yield (line number, XML from a start tag on), with entities expanded."""
    rewriter = _Rewriter(path)
    try:
        for _, text in chunks:
            yield from rewriter.rewrite(text)
    except (LookupError, UnicodeError) as error:
        raise line_error(path, 1, "this encoding is not read. Save the file as UTF-8.") from error
    yield from rewriter.rewrite("")


@lru_cache(256)
def _attribute(pair: tuple[str, str]) -> str:
    return f" {pair[0]}={quoteattr(pair[1])}"


class _Rewriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pieces: list[tuple[int, bytearray]] = []
        self.text: list[str] = []
        self.open = [_NODES]
        self.text_length = self.bytes_without_tag = self.bytes_read = self.bytes_written = 0
        self.entity_lengths = dict.fromkeys(("amp", "lt", "gt", "quot", "apos"), 1)
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = self._declare_entity
        parser.NotStandaloneHandler = self._refuse_external  # Else unknown entities would vanish unseen.

    def rewrite(self, block: str) -> list[tuple[int, bytearray]]:
        """An empty block ends the file."""
        self.pieces = []
        self.bytes_read += len(block)
        self.bytes_without_tag += len(block)
        try:
            self.parser.Parse(block, not block)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code) if block else "the file is cut off"
            raise line_error(self.path, error.lineno, f"this is not valid XML ({problem}).") from error
        if self.bytes_without_tag > MAX_STATEMENT_BYTES:
            raise self._error(TOO_LONG)
        return self.pieces

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        depth, place = len(self.open), self.open[-1]
        if depth > MAX_NESTING:
            raise self._error(TOO_DEEP)
        if depth == 1:
            self._check_root(name, attributes)
        if ":" not in name and place == _NODES and depth > 2 and "".join(self.text).strip():
            place = self.open[-1] = _TEXT  # HTML in a comment, without the parseType that it should have.
        if place in (_TEXT, _MARKUP):
            self.open.append(_MARKUP)
            return
        is_wrapper = depth == 1 and name.rpartition(":")[2] == "RDF"
        self.open.append(_NODES if is_wrapper else self._tidy(place, attributes))
        self._write(f"<{name}{''.join(map(_attribute, attributes.items()))}>")

    def _tidy(self, place: int, attributes: dict[str, str]) -> int:
        """Put right the element's attributes, and return what it holds."""
        # Both of these must be XML names, but often begin with a digit.
        if "rdf:nodeID" in attributes:
            attributes["rdf:nodeID"] = "n" + attributes["rdf:nodeID"].encode().hex()
        if place == _NODES and "rdf:ID" in attributes and "rdf:about" not in attributes:
            attributes["rdf:about"] = "#" + attributes.pop("rdf:ID")
        if attributes.get("rdf:parseType") == "Literal":
            del attributes["rdf:parseType"]
            return _TEXT
        return _PROPERTIES if place == _NODES or attributes.get("rdf:parseType") == "Resource" else _NODES

    def _end(self, name: str) -> None:
        if self.open.pop() != _MARKUP:
            self._write(f"</{name}>")

    def _characters(self, text: str) -> None:
        self.text.append(text)
        self.text_length += len(text)
        if self.text_length > MAX_STATEMENT_BYTES:
            raise self._error(TOO_LONG)

    def _write(self, tag: str) -> None:
        text = "".join(self.text).strip()
        piece = (escape(text) + tag if text else tag).encode()
        self.text, self.text_length, self.bytes_without_tag = [], 0, 0
        self.bytes_written += len(piece)
        if tag[1] == "/" and self.pieces:  # Each piece costs the parser a call.
            self.pieces[-1][1].extend(piece)
        else:
            self.pieces.append((self.parser.CurrentLineNumber, bytearray(piece)))
        if self.bytes_written > MAX_XML_GROWTH * self.bytes_read + MAX_STATEMENT_BYTES:
            raise self._error(f"its DTD expands the file over the limit of {MAX_XML_GROWTH} times its size.")

    def _check_root(self, name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2] == "Ontology" and not any(key.endswith(":about") for key in attributes):
            raise GraphError(f"{self.path} is in OWL/XML syntax, which is not RDF. {CONVERT_OWL}")
        if RDF not in attributes.values():
            raise GraphError(f"{self.path} is not RDF/XML: it begins with <{name}>, and not with <rdf:RDF>.")

    def _declare_entity(self, name: str, is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value is None or is_parameter:
            raise self._error(_NOT_SELF_CONTAINED)
        # References count too, which bounds the depth, and the work that empty entities cause.
        length = len(value)
        for other in _REFERENCE.findall(value):
            if other not in self.entity_lengths:
                raise self._error(f"the XML entity {name} uses {other}, which must be declared before it.")
            length += self.entity_lengths[other]
        if length > MAX_ENTITY_LENGTH:
            raise self._error(
                f"the XML entity {name} expands over the limit of {MAX_ENTITY_LENGTH:,} characters."
            )
        self.entity_lengths[name] = length

    def _refuse_external(self) -> int:
        raise self._error(_NOT_SELF_CONTAINED)

    def _error(self, problem: str) -> GraphError:
        return line_error(self.path, self.parser.CurrentLineNumber, problem)
