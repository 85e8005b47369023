"""Columns of text held as UTF-8 bytes and offsets, so that millions of rows load without an object each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, pairwise
from typing import Any

import numpy as np

STRINGS_PER_BLOCK = 1 << 16
FEW_STRINGS = 32  # searching for each of these is quicker than decoding every row


class Strings(Sequence[str]):
    """Row i is the bytes of `data` from `offsets[i]` up to `offsets[i + 1]`."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data = data
        self.offsets = offsets

    @classmethod
    def blank(cls, rows: int) -> "Strings":
        return cls(np.empty(0, dtype=np.uint8), np.zeros(rows + 1, dtype=np.int64))

    @classmethod
    def from_arrow(cls, column: Any) -> "Strings":
        """From the buffers of a pyarrow column of type `string`."""
        return cls.from_arrow_arrays(column.chunks)

    @classmethod
    def from_arrow_arrays(cls, chunks: Iterable[Any]) -> "Strings":
        data, lengths = [np.empty(0, dtype=np.uint8)], [np.zeros(1, dtype=np.int64)]
        for chunk in filter(len, chunks):
            _, ends, utf8 = chunk.buffers()
            offsets = np.frombuffer(ends, np.int32, len(chunk) + 1, 4 * chunk.offset)
            data.append(np.frombuffer(utf8 or b"", np.uint8)[offsets[0] : offsets[-1]])
            lengths.append(np.diff(offsets))
        return cls(np.concatenate(data), np.concatenate(lengths).cumsum())

    def extended(self, strings: Iterable[str]) -> "Strings":
        encoded = [string.encode() for string in strings]
        ends = self.offsets[-1] + np.fromiter(map(len, encoded), np.int64).cumsum()
        return Strings(
            np.r_[self.data, np.frombuffer(b"".join(encoded), np.uint8)], np.r_[self.offsets, ends]
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: Any) -> Any:
        """A string, or for a slice a list of them."""
        if isinstance(row, slice):
            return [self[one] for one in range(len(self))[row]]
        row = range(len(self))[row]  # counts a negative one from the end, and refuses one outside
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes().decode()

    def __contains__(self, string: object) -> bool:
        return isinstance(string, str) and bool(self.rows_of(string))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Strings | list | tuple) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Strings({self[:5]}{f' and {len(self) - 5:,} more' if len(self) > 5 else ''})"

    def __iter__(self) -> Iterator[str]:
        for block in self.blocks():
            data = block.data.tobytes()
            yield from (data[start:stop].decode() for start, stop in pairwise(block.offsets.tolist()))

    def blocks(self) -> Iterator["Strings"]:
        """All rows in order, some thousands at a time."""
        for first in range(0, len(self), STRINGS_PER_BLOCK):
            offsets = self.offsets[first : first + STRINGS_PER_BLOCK + 1]
            yield Strings(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def hashes(self, rows: np.ndarray) -> np.ndarray:
        """A uint64 for each of these rows, which is the same wherever and whenever that string is hashed."""
        is_wanted = np.zeros(len(self), dtype=bool)
        is_wanted[rows] = True
        data, starts, stops = self.data.data, self.offsets[:-1][is_wanted], self.offsets[1:][is_wanted]
        digests = bytearray()
        for start, stop in zip(starts, stops, strict=True):
            digests += blake2b(data[start:stop], digest_size=8).digest()
        return np.frombuffer(digests, "<u8")[is_wanted.cumsum()[rows] - 1]

    def rows_of(self, string: str) -> list[int]:
        wanted = string.encode(errors="surrogatepass")
        rows = np.flatnonzero(np.diff(self.offsets) == len(wanted))
        for place in reversed(range(len(wanted))):  # ids share their beginnings more than their ends
            rows = rows[self.data[self.offsets[rows] + place] == wanted[place]]
        return rows.tolist()

    def rows_of_each(self, wanted: Collection[str]) -> dict[str, list[int]]:
        """The rows of those that occur, in one pass however many are wanted. `wanted` is a set or a dict."""
        if len(wanted) <= FEW_STRINGS:
            return {string: rows for string in wanted if (rows := self.rows_of(string))}
        found: dict[str, list[int]] = {}
        for row, string in enumerate(self):
            if string in wanted:
                found.setdefault(string, []).append(row)
        return found


class StringLists(Sequence[list[str]]):
    """A list of strings in each row: row i has those of `values` from `starts[i]` up to `starts[i + 1]`."""

    def __init__(self, values: Strings, starts: np.ndarray) -> None:
        self.values = values
        self.starts = starts

    @classmethod
    def blank(cls, rows: int) -> "StringLists":
        return cls(Strings.blank(0), np.zeros(rows + 1, dtype=np.int64))

    @classmethod
    def from_arrow(cls, column: Any) -> "StringLists":
        """From the buffers of a pyarrow column of type `list<string>`."""
        chunks = [chunk for chunk in column.chunks if len(chunk)]
        counts = [np.diff(chunk.offsets.to_numpy()) for chunk in chunks]
        starts = np.concatenate([np.zeros(1, dtype=np.int64), *counts]).cumsum()
        return cls(Strings.from_arrow_arrays(chunk.flatten() for chunk in chunks), starts)

    def extended(self, lists: Sequence[Sequence[str]]) -> "StringLists":
        ends = self.starts[-1] + np.fromiter(map(len, lists), np.int64).cumsum()
        return StringLists(self.values.extended(chain.from_iterable(lists)), np.r_[self.starts, ends])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[one] for one in range(len(self))[row]]
        row = range(len(self))[row]
        return self.values[self.starts[row] : self.starts[row + 1]]

    def row_of_value(self, place: int) -> int:
        """The row whose list has `values[place]`."""
        return int(np.searchsorted(self.starts, place, side="right")) - 1
