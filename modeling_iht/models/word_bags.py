"""The words of texts as weighted bags, and the cosines between those.

A text has three *fields*: its name, the opening of its description, and the rest. A word is two *terms*:
itself, and its stem. Each term is a hash, whose last bit says which of the two it is.
"""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .edges import places_in_runs, sorted_unique
from .vocabulary import fold

FIELDS, FORMS = 3, 2
COSINES = FORMS * FIELDS * FIELDS
STEM_LETTERS, OPENING_WORDS, MOST_WORDS, MOST_CHARACTERS = 4, 5, 48, 1024
TERM_BITS, BUCKETS = 33, 1 << 18
# A term in more of the training texts says little, and would link most entities to most others.
MOST_TRAINED_TEXTS = 512
# Texts that training never saw can make a rare term common. Past this, it is not followed.
LONGEST_RUN = 16 * MOST_TRAINED_TEXTS
WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Bags:
    """Text `rows[i]` has `terms[i]` in `fields[i]`. A field's `weights` of one form have length 1."""

    rows: np.ndarray
    fields: np.ndarray
    terms: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str], rarities: np.ndarray) -> "Bags":
        """By ascending row."""
        rows, fields, terms = _terms(texts)
        weights = rarities[terms % BUCKETS]
        rows, fields, terms, weights = (array[weights > 0] for array in (rows, fields, terms, weights))
        bags = (rows * FIELDS + fields) * FORMS + terms % FORMS
        lengths = np.sqrt(np.bincount(bags, weights**2))
        return cls(rows, fields.astype(np.int8), terms, (weights / lengths[bags]).astype(np.float32))

    def take(self, rows: np.ndarray) -> "Bags":
        """Those rows' bags, numbered by their place in `rows`."""
        places, found = _matches(rows, self.rows)
        return Bags(places, self.fields[found], self.terms[found], self.weights[found])

    @cached_property
    def by_term(self) -> "Bags":
        order = np.argsort(self.terms)
        return Bags(self.rows[order], self.fields[order], self.terms[order], self.weights[order])

    def overlaps(self, candidates: "Bags") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of ours and of theirs that share a term, and their [pairs, COSINES] cosines.

        Those go by form, then by our field, then by theirs.
        """
        theirs = candidates.by_term
        mine, found = _matches(self.terms, theirs.terms, LONGEST_RUN)
        pairs, pair_of = np.unique(self.rows[mine] << 32 | theirs.rows[found], return_inverse=True)
        kinds = ((self.terms % FORMS * FIELDS + self.fields) * FIELDS)[mine] + theirs.fields[found]
        cosines = np.zeros(len(pairs) * COSINES, dtype=np.float32)
        np.add.at(cosines, pair_of * COSINES + kinds, self.weights[mine] * theirs.weights[found])
        return pairs >> 32, pairs & 0xFFFFFFFF, cosines.reshape(-1, COSINES)


def term_rarities(texts: Iterable[str], count: int) -> np.ndarray:
    """[BUCKETS]: the inverse document frequency among `count` texts, or 0 where a term is too common."""
    rows, _, terms = _terms(texts)
    holders = np.bincount(sorted_unique(rows * BUCKETS + terms % BUCKETS) % BUCKETS, minlength=BUCKETS)
    return (np.log((count + 1) / holders.clip(min=1)) * (holders <= MOST_TRAINED_TEXTS)).astype(np.float32)


def _terms(texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct (row, field, term) of texts of the form "name, description", ascending."""
    numbers: dict[str, int] = {}
    words, counts = [], []
    for text in texts:
        name, _, description = fold(text[:MOST_CHARACTERS]).partition(", ")
        named, described = (WORD.findall(part)[:MOST_WORDS] for part in (name, description))
        for field in (named, described[:OPENING_WORDS], described[OPENING_WORDS:]):
            words += [numbers.setdefault(word, len(numbers)) for word in field]
            counts.append(len(field))
    hashes = [zlib.crc32(form.encode()) for word in numbers for form in (word, word[:STEM_LETTERS])]
    terms = np.array(hashes, dtype=np.int64).reshape(-1, FORMS) * FORMS + np.arange(FORMS)
    places = np.repeat(np.arange(len(counts)), counts)
    codes = sorted_unique(places[:, None] << TERM_BITS | terms[words])
    rows, fields = np.divmod(codes >> TERM_BITS, FIELDS)
    return rows, fields, codes & (1 << TERM_BITS) - 1


def _matches(
    wanted: np.ndarray, ascending: np.ndarray, most: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The places in both arrays of each pair of equal values, but for a value with over `most` matches."""
    starts = np.searchsorted(ascending, wanted)
    counts = np.searchsorted(ascending, wanted, side="right") - starts
    counts[counts > most] = 0
    places = np.repeat(np.arange(len(wanted)), counts)
    return places, starts[places] + places_in_runs(counts)
