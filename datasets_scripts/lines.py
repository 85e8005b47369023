"""Bytes to lines of text, one at a time. `line_blocks` does the same in bulk."""

import gzip
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .errors import line_error, unreadable

MAX_LINE_LENGTH = 1_000_000

# "surrogateescape" turns bad bytes into these, which lets an error name the line; strict decoding
# fails on a whole buffer instead.
_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for the lines of a UTF-8 or gzipped UTF-8 file that are not blank.

    Only LF, CRLF and CR end a line, so a label may hold U+2028 and the like.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
                line = line.removesuffix("\n")
                if not line.isascii() and _UNDECODED.search(line):
                    raise line_error(path, number, "this is not UTF-8 text. Save the file as UTF-8.")
                if "\0" in line:
                    raise line_error(path, number, "found a NUL byte. Save the file as UTF-8 text.")
                if len(line) > MAX_LINE_LENGTH:
                    raise line_error(
                        path, number, f"over the limit of {MAX_LINE_LENGTH:,} characters a line."
                    )
                if line and not line.isspace():
                    yield number, line
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from error
