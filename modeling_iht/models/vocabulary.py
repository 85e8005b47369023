"""Ids, names and descriptions of entities or relations, and lookup by what a user types."""

import difflib
import heapq
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np

from .errors import IHTError

COLUMNS = ("id", "name", "description")
MAX_CANDIDATES_SHOWN = 20
STRINGS_PER_BLOCK = 1 << 16
# Of more labels than this, a near match must start or end like what was typed.
MAX_LABELS_COMPARED = 200_000


class Strings:
    """Strings held as UTF-8 bytes and offsets, so that millions load without an object each."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data = data
        self.offsets = offsets

    @classmethod
    def from_arrow(cls, column: Any) -> "Strings":
        """From the buffers of a pyarrow column of type `string`."""
        data, lengths = [np.empty(0, dtype=np.uint8)], [np.zeros(1, dtype=np.int64)]
        for chunk in filter(len, column.chunks):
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

    def __getitem__(self, row: int) -> str:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), STRINGS_PER_BLOCK):
            offsets = self.offsets[first : first + STRINGS_PER_BLOCK + 1]
            data = self.data[offsets[0] : offsets[-1]].tobytes()
            yield from (
                data[start:stop].decode() for start, stop in pairwise((offsets - offsets[0]).tolist())
            )

    def rows_of(self, string: str) -> list[int]:
        wanted = string.encode(errors="surrogatepass")
        rows = np.flatnonzero(np.diff(self.offsets) == len(wanted))
        for place in reversed(range(len(wanted))):  # ids share their beginnings more than their ends
            rows = rows[self.data[self.offsets[rows] + place] == wanted[place]]
        return rows.tolist()

    def rows_of_each(self, wanted: Collection[str]) -> dict[str, list[int]]:
        """The rows of those that occur, in one pass however many are wanted. `wanted` is a set or a dict."""
        found: dict[str, list[int]] = {}
        for row, string in enumerate(self if wanted else ()):
            if string in wanted:
                found.setdefault(string, []).append(row)
        return found


class Vocabulary:
    """The rows of one table. `kind` is "entity" or "relation"."""

    def __init__(self, kind: str, columns: Mapping[str, Strings]) -> None:
        self.kind = kind
        self.columns = columns
        self.ids, self.names, self.descriptions = (columns[column] for column in COLUMNS)

    def __len__(self) -> int:
        return len(self.ids)

    def text(self, row: int, form: str) -> str:
        """What an encoder reads. With no description, it is the name in every form."""
        name, description = self.names[row], "" if form == "names" else self.descriptions[row]
        return f"{name}, {description}" if description and form == "full" else description or name

    def texts(self, form: str) -> Iterator[str]:
        return (self.text(row, form) for row in range(len(self)))

    def find(self, label: str, advice: str = "") -> int:
        """The row of an id, else of a name, else of a name whatever its case, spacing and underscores.

        `advice` ends the message about a label that is none of these.
        """
        if not isinstance(label, str):
            raise IHTError(f"Ids and names are strings, but the {self.kind} {label!r} is not.")
        rows = self.ids.rows_of(label) or self.names.rows_of(label) or self._rows_named_loosely(fold(label))
        return self._only(label, rows, advice)

    def find_exactly(self, labels: Sequence[str]) -> np.ndarray:
        """The row of each id, else exact name. What goes into a graph is never matched loosely."""
        rows = self.ids.rows_of_each(set(labels))
        rows |= self.names.rows_of_each(set(labels) - rows.keys())
        advice = f"A triple names each {self.kind} by its id or its exact name."
        return np.array([self._only(label, rows.get(label, []), advice) for label in labels], dtype=np.int64)

    def _only(self, label: str, rows: list[int], advice: str) -> int:
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise IHTError(f"The {self.kind} name {label!r} is ambiguous. Use an id:{self._listing(rows)}")
        near = self._near_matches(label)
        raise IHTError(
            f"Unknown {self.kind} {label!r}. "
            + (f"Near matches:{self._listing(near)}" if near else "No id or name is close to it.")
            + (advice and f"\n{advice}")
        )

    @cached_property
    def _name_hashes(self) -> np.ndarray:
        return np.fromiter((_checksum(fold(name)) for name in self.names), np.uint32, len(self))

    def _rows_named_loosely(self, folded: str) -> list[int]:
        rows = np.flatnonzero(self._name_hashes == _checksum(folded)).tolist()
        return [row for row in rows if fold(self.names[row]) == folded]

    def _near_matches(self, label: str) -> list[int]:
        def closest(typed: str, labels: Iterable[str], **options: Any) -> list[str]:
            if len(self) > MAX_LABELS_COMPARED:
                labels = (text for text in labels if text.startswith(typed[:4]) or text.endswith(typed[-4:]))
            return difflib.get_close_matches(typed, set(islice(labels, MAX_LABELS_COMPARED)), **options)

        folded = fold(label)
        containing = (name for name in map(fold, self.names) if folded and folded in name)
        names = closest(folded, map(fold, self.names), n=5) + heapq.nsmallest(5, containing, key=len)
        rows = [row for name in names for row in self._rows_named_loosely(name)]
        rows += [row for id_ in closest(label, self.ids, cutoff=0.8) for row in self.ids.rows_of(id_)]
        if not rows and len(self) <= MAX_CANDIDATES_SHOWN:
            rows = list(range(len(self)))
        return list(dict.fromkeys(rows))

    def _listing(self, rows: list[int]) -> str:
        lines = [
            f"\n  {self.ids[row]}  {self.names[row]}  {self.descriptions[row][:70]}".rstrip()
            for row in rows[:MAX_CANDIDATES_SHOWN]
        ]
        if len(rows) > MAX_CANDIDATES_SHOWN:
            lines.append(f"\n  ... and {len(rows) - MAX_CANDIDATES_SHOWN:,} more")
        return "".join(lines)


def is_nameless(id_: str, name: str) -> bool:
    """A reader names an entity after its id, but one such as "HP:0000118" or "1028" says nothing."""
    return name == id_ and not any(map(str.isalpha, re.split("[:/#_]", id_)[-1]))


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
