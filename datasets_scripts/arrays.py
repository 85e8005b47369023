"""Small questions about Arrow arrays of strings, which spare big graphs a Python object for each id."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Strings = pa.StringArray | pa.ChunkedArray
type Ids = Sequence[str] | Strings
Mask = NDArray[np.bool_]


def strings(ids: Ids) -> Strings:
    return ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, pa.string())


def joined(parts: Iterable[Ids]) -> pa.ChunkedArray:
    arrays = map(strings, parts)
    return pa.chunked_array([chunk for a in arrays for chunk in getattr(a, "chunks", [a])], pa.string())


def matches(values: Strings, pattern: str) -> Mask:
    """Which of the values are, as a whole and in any case, of this RE2 pattern."""
    return np.asarray(pc.match_substring_regex(values, f"(?is)^(?:{pattern})$"), bool)


def is_blank(values: Strings) -> Mask:
    return np.asarray(pc.binary_length(values)) == 0


def is_among(values: Strings, others: Ids) -> Mask:
    return np.asarray(pc.is_in(values, strings(others)), bool)


def numbered(values: Strings) -> tuple[pa.StringArray, NDArray[np.int32]]:
    """The distinct values as they first occur, and the place of each occurrence among them."""
    chunks = joined([values]).dictionary_encode().chunks
    if not chunks:
        return strings([]), np.empty(0, np.int32)
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def repeated(values: Strings) -> Mask:
    """Which of the values occur more than once."""
    _, places = numbered(values)
    return np.bincount(places)[places] > 1
