"""Searching names or synonyms for what a user typed, in seconds even among tens of millions."""

import difflib
import heapq
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .strings import Strings

# Of more labels than this, a near match must start or end like what was typed.
MAX_LABELS_COMPARED = 200_000
BYTES_AT_AN_END = 4
NEAR_MATCHES = 5

LOWER_CASE = np.frombuffer(bytes(range(256)).lower(), dtype=np.uint8)
IS_SEPARATOR = np.array([byte < 128 and (chr(byte).isspace() or chr(byte) == "_") for byte in range(256)])
# A random number for each byte, the same for both cases of a letter, and 0 for what `fold` tidies away.
BYTE_VALUES = np.random.default_rng(0).integers(2**32, size=256, dtype=np.uint32)[LOWER_CASE] * ~IS_SEPARATOR


def fold(name: str) -> str:
    """What is left of a name when case, spacing, underscores and Unicode form do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def likeness(typed: str, label: str) -> float:
    """From 0 to 1, where they `fold` alike."""
    return difflib.SequenceMatcher(None, fold(label), fold(typed)).ratio()


class LabelSearch:
    """Each search returns rows of `labels`."""

    def __init__(self, labels: Strings) -> None:
        self.labels = labels

    def loosely(self, typed: str) -> list[int]:
        """The labels that `fold` as it does."""
        folded = fold(typed)
        checksum = BYTE_VALUES[_utf8(folded)].sum(dtype=np.uint32)
        rows = np.flatnonzero(self._checksums == checksum).tolist()
        return [row for row in rows if fold(self.labels[row]) == folded]

    def nearly(self, typed: str, least_likeness: float = 0.6) -> list[int]:
        """The labels that are spelt most like it, and then the shortest that contain it."""
        folded = fold(typed)
        rows_by_label: dict[str, list[int]] = {}
        for row in self._worth_comparing(folded):
            rows_by_label.setdefault(fold(self.labels[row]), []).append(row)
        alike = difflib.get_close_matches(folded, rows_by_label, NEAR_MATCHES, least_likeness)
        containing = (label for label in rows_by_label if folded and folded in label)
        shortest = heapq.nsmallest(NEAR_MATCHES, containing, key=len)
        return [row for label in alike + shortest for row in rows_by_label[label]]

    @cached_property
    def _checksums(self) -> np.ndarray:
        """The sum of `BYTE_VALUES` over each folded label."""
        return np.concatenate([np.empty(0, dtype=np.uint32), *map(_folded_checksums, self.labels.blocks())])

    def _worth_comparing(self, folded: str) -> Sequence[int]:
        if len(self.labels) <= MAX_LABELS_COMPARED:
            return range(len(self.labels))
        ends_alike = np.concatenate([_ends_alike(block, _utf8(folded)) for block in self.labels.blocks()])
        rows = np.r_[np.flatnonzero(ends_alike == 2), np.flatnonzero(ends_alike == 1)]
        return rows[:MAX_LABELS_COMPARED].tolist()


def _folded_checksums(labels: Strings) -> np.ndarray:
    """Folding does not change an ASCII label's sum, so only the others need Python."""
    checksums = _sum_by_row(BYTE_VALUES[labels.data], labels)
    others = np.flatnonzero(_sum_by_row(labels.data >= 128, labels))
    folded = Strings.blank(0).extended(fold(labels[row]) for row in others.tolist())
    checksums[others] = _sum_by_row(BYTE_VALUES[folded.data], folded)
    return checksums


def _sum_by_row(byte_values: np.ndarray, labels: Strings) -> np.ndarray:
    """Modulo 2^32."""
    running = np.r_[np.uint32(0), byte_values.cumsum(dtype=np.uint32)]
    return np.diff(running[labels.offsets])


def _ends_alike(labels: Strings, typed: np.ndarray) -> np.ndarray:
    """For each label, whether it starts like `typed`, plus whether it ends like it."""
    width = min(BYTES_AT_AN_END, len(typed))
    rows = np.flatnonzero(np.diff(labels.offsets) >= width)
    counts = np.zeros(len(labels), dtype=np.int8)
    for firsts, wanted in (
        (labels.offsets[rows], typed[:width]),
        (labels.offsets[rows + 1] - width, typed[len(typed) - width :]),
    ):
        found = LOWER_CASE[labels.data[firsts[:, None] + np.arange(width)]]
        counts[rows] += (found == wanted).all(axis=1)
    return counts


def _utf8(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(errors="surrogatepass"), dtype=np.uint8)
