"""Ids, names and descriptions of entities or relations, and lookup by what a user types."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np

from .errors import IHTError

COLUMNS = ("id", "name", "description")
MAX_CANDIDATES_SHOWN = 20


class Strings:
    """Strings held as UTF-8 bytes and offsets, so that millions load without an object each."""

    def __init__(self, data: np.ndarray, offsets: np.ndarray) -> None:
        self.data = data
        self.offsets = offsets

    @classmethod
    def pack(cls, strings: Iterable[str]) -> "Strings":
        encoded = [string.encode() for string in strings]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(np.frombuffer(bytearray().join(encoded), dtype=np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        data = self.data.tobytes()
        return (data[start:stop].decode() for start, stop in pairwise(self.offsets.tolist()))


class Vocabulary:
    """The rows of one table. `kind` is "entity" or "relation"."""

    def __init__(self, kind: str, columns: Mapping[str, Strings]) -> None:
        self.kind = kind
        self.columns = columns
        self.ids, self.names, self.descriptions = (columns[column] for column in COLUMNS)

    def __len__(self) -> int:
        return len(self.ids)

    def text(self, row: int, form: str) -> str:
        """What an encoder reads: "name, description" in the form "full", else the name."""
        name, description = self.names[row], self.descriptions[row]
        return f"{name}, {description}" if description and form == "full" else name

    def texts(self, form: str) -> Iterator[str]:
        return (self.text(row, form) for row in range(len(self)))

    @cached_property
    def row_of_id(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids)}

    def find(self, label: str) -> int:
        """The row of an id, else of a name, else of a name whatever its case, spacing and underscores."""
        if not isinstance(label, str):
            raise IHTError(f"Ids and names are strings, but the {self.kind} {label!r} is not.")
        if label in self.row_of_id:
            return self.row_of_id[label]
        loose = self._rows_of_name.get(_fold(label), [])
        rows = [row for row in loose if self.names[row] == label] or loose
        if len(rows) == 1:
            return rows[0]
        if rows:
            raise IHTError(f"The {self.kind} name {label!r} is ambiguous. Use an id:{self._listing(rows)}")
        near = self._near_matches(label)
        raise IHTError(
            f"Unknown {self.kind} {label!r}. "
            + (f"Near matches:{self._listing(near)}" if near else "No id or name is close to it.")
        )

    @cached_property
    def _rows_of_name(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.names):
            rows.setdefault(_fold(name), []).append(row)
        return rows

    def _near_matches(self, label: str) -> list[int]:
        folded = _fold(label)
        similar = difflib.get_close_matches(folded, self._rows_of_name, n=5)
        containing = sorted((name for name in self._rows_of_name if folded and folded in name), key=len)
        rows = [row for name in similar + containing[:5] for row in self._rows_of_name[name]]
        rows += [self.row_of_id[id_] for id_ in difflib.get_close_matches(label, self.row_of_id, cutoff=0.8)]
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


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
