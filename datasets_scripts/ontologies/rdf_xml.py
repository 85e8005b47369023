"""Any RDF/XML as plain UTF-8 XML, by way of expat.

The RDF parser's own XML reader takes a cut-off file for a whole one, gives no line numbers, and refuses CDATA
and other encodings.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from ..errors import GraphError, line_error
from .rdf_limits import (
    MAX_ENTITY_LENGTH,
    MAX_NESTING,
    MAX_STATEMENT_BYTES,
    MAX_XML_GROWTH,
    TOO_DEEP,
    TOO_LONG,
)
from .rdf_vocabulary import RDF

CONVERT_OWL = "Save it as RDF/XML or Turtle, in Protégé or with `robot convert`."

_BLOCK_BYTES = 1 << 18
_REFERENCE = re.compile(r"&([^#;&\s]+);")
_NOT_SELF_CONTAINED = "external DTDs and entities are never read. Write their content into the file."


def plain_xml(path: Path, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield (line number, a tag with the text before it), with entities expanded."""
    rewriter = _Rewriter(path)
    while True:
        block = file.read(_BLOCK_BYTES)
        yield from rewriter.rewrite(block)
        if not block:
            return


class _Rewriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pieces: list[tuple[int, bytes]] = []
        self.text: list[str] = []
        self.depth = self.text_length = self.bytes_without_tag = self.bytes_read = self.bytes_written = 0
        self.entity_lengths = dict.fromkeys(("amp", "lt", "gt", "quot", "apos"), 1)
        self.parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        parser.EntityDeclHandler = self._declare_entity
        parser.NotStandaloneHandler = self._refuse_external  # Else unknown entities would vanish unseen.

    def rewrite(self, block: bytes) -> list[tuple[int, bytes]]:
        """An empty block ends the file."""
        self.pieces = []
        self.bytes_read += len(block)
        self.bytes_without_tag += len(block)
        try:
            self.parser.Parse(block, not block)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code) if block else "the file is cut off"
            raise line_error(self.path, error.lineno, f"this is not valid XML ({problem}).") from error
        except GraphError:
            raise
        except (LookupError, ValueError) as error:
            raise self._error("this encoding is not read. Save the file as UTF-8.") from error
        if self.bytes_without_tag > MAX_STATEMENT_BYTES:
            raise self._error(TOO_LONG)
        return self.pieces

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self.depth:
            self._check_root(name, attributes)
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self._error(TOO_DEEP)
        self._write(f"<{name}{''.join(f' {key}={quoteattr(value)}' for key, value in attributes.items())}>")

    def _end(self, name: str) -> None:
        self.depth -= 1
        self._write(f"</{name}>")

    def _characters(self, text: str) -> None:
        self.text.append(text)
        self.text_length += len(text)
        if self.text_length > MAX_STATEMENT_BYTES:
            raise self._error(TOO_LONG)

    def _write(self, tag: str) -> None:
        piece = (escape("".join(self.text)) + tag).encode()
        self.pieces.append((self.parser.CurrentLineNumber, piece))
        self.text, self.text_length, self.bytes_without_tag = [], 0, 0
        self.bytes_written += len(piece)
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
