"""Files of millions of lines, read as Arrow arrays of many lines each."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from .archives import READ_ERRORS, is_archive, members
from .errors import GraphError, excerpt, line_error, unreadable

BLOCK_BYTES = 1 << 24


@dataclass(frozen=True)
class LineBlock:
    """Consecutive lines, without the tabs and spaces at their ends. Blank lines are empty strings."""

    path: Path
    first_number: int
    lines: pa.StringArray

    def matching(self, pattern: str, expected: str) -> pa.StringArray:
        """The lines that are not blank. One that does not match the RE2 `pattern` is an error."""
        filled = pc.not_equal(self.lines, "")
        index = pc.index(pc.and_not(filled, pc.match_substring_regex(self.lines, pattern)), True).as_py()
        if index >= 0:
            problem = f"expected {expected}, but found {excerpt(self.lines[index].as_py())}."
            raise line_error(self.path, self.first_number + index, problem)
        return self.lines.filter(filled)


def read_line_blocks(path: Path, member: str) -> Iterator[LineBlock]:
    """The lines of a plain or gzipped UTF-8 file, or of the file `member` if `path` is an archive."""
    try:
        if not is_archive(path):
            with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as plain:
                yield from _blocks(path, plain)
            return
        found = False
        for name, file in members(path):
            if name == member:
                found = True
                yield from _blocks(path / member, file)
        if not found:
            raise GraphError(f"{path} holds no {member}.")
    except READ_ERRORS as error:
        raise unreadable(path, error) from error


def _blocks(path: Path, file: IO[bytes] | gzip.GzipFile) -> Iterator[LineBlock]:
    # Not pyarrow.csv: rows here differ in their number of tabs, and errors need a line number.
    number = 1
    while block := file.read(BLOCK_BYTES) + file.readline():
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            text = block.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            number += error.object.count(b"\n", 0, error.start)
            raise line_error(path, number, "this is not UTF-8 text. Save the file as UTF-8.") from error
        if b"\0" in block:
            number += block.count(b"\n", 0, block.index(b"\0"))
            raise line_error(path, number, "found a NUL byte. Save the file as UTF-8 text.")
        lines = pc.split_pattern(pa.array([text]), "\n").flatten()
        yield LineBlock(path, number, pc.ascii_rtrim(lines, " \t"))
        number += len(lines) - 1
