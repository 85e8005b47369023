"""Bytes to lines of text, one at a time. `line_blocks` does the same in bulk."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .errors import line_error
from .files.unpacking import open_unpacked

MAX_LINE_LENGTH = 1_000_000

# "surrogateescape" turns bad bytes into these, which lets an error name the line; strict decoding
# fails on a whole buffer instead.
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for the lines that are not blank."""
    for number, line in enumerate(every_line(path), 1):
        if not line.isspace():
            yield number, line.removesuffix("\n")


def every_line(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, compressed or not, each with its ending as LF.

    Only LF, CRLF and CR end a line, so a label may hold U+2028 and the like.
    """
    with open_unpacked(path) as stream, io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if not line.isascii() and _UNDECODED.search(line):
                raise line_error(path, number, "this is not UTF-8 text. Save the file as UTF-8.")
            if "\0" in line:
                raise line_error(path, number, "found a NUL byte. Save the file as UTF-8 text.")
            if len(line) > MAX_LINE_LENGTH and not line.endswith("\n"):
                raise line_error(path, number, f"over the limit of {MAX_LINE_LENGTH:,} characters a line.")
            yield line
