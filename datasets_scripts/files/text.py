"""The one place where bytes become text. A byte-order mark names the encoding, or else the user does."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import line_error
from . import limits
from .unpacking import open_unpacked

CHUNK_LENGTH = 1 << 22
# UTF-32's marks come first, since one of them begins with one of UTF-16's.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "UTF-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16",
    (codecs.BOM_UTF8,): "UTF-8-sig",
}
# Strict decoding fails on a whole buffer. A NUL in place of the bad bytes lets the error name the line.
codecs.register_error("iht_nul", lambda error: ("\0", getattr(error, "end", 0)))


def text_chunks(path: Path, encoding: str, limit: int | None = None) -> Iterator[tuple[int, str]]:
    """Yield (number of its first line, text) for a file, compressed or not. Every line ends in LF."""
    with open_unpacked(path, limit or limits.MAX_UNPACKED_BYTES) as stream:
        start = stream.peek(4)
        encoding = next((name for marks, name in _MARKS.items() if start.startswith(marks)), encoding)
        file, number = io.TextIOWrapper(stream, encoding, "iht_nul"), 1
        while text := file.read(CHUNK_LENGTH):
            if "\0" in text:
                raise line_error(
                    path,
                    number + text.count("\n", 0, text.index("\0")),
                    f"this is not {encoding.removesuffix('-sig')} text, or it holds a NUL. Save the file as "
                    "UTF-8, or name its encoding, as in --encoding cp1252.",
                )
            yield number, text
            number += text.count("\n")


def line_blocks(path: Path, encoding: str) -> Iterator[tuple[int, pa.StringArray]]:
    """Yield (number of the first, lines without their endings). A label may hold U+2028 and the like."""
    number, unfinished = 1, ""
    for number, text in text_chunks(path, encoding):
        lines = pc.split_pattern(pa.array([unfinished + text]), "\n").flatten()
        if len(too_long := np.flatnonzero(pc.utf8_length(lines).to_numpy() > limits.MAX_LINE_LENGTH)):
            problem = f"over the limit of {limits.MAX_LINE_LENGTH:,} characters a line."
            raise line_error(path, number + too_long[0], problem)
        yield number, lines[:-1]
        number, unfinished = number + len(lines) - 1, lines[-1].as_py()
    if unfinished:
        yield number, pa.array([unfinished])


def read_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for the lines that are not blank."""
    for first, lines in line_blocks(path, encoding):
        for number, line in enumerate(lines.to_pylist(), first):
            if line and not line.isspace():
                yield number, line


def read_document(path: Path, encoding: str) -> str:
    return "".join(text for _, text in text_chunks(path, encoding, limits.MAX_DOCUMENT_BYTES))
