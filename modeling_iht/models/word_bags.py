"""The words of texts as weighted bags, and the cosines between those.

A text has three *fields*: its name, the opening of its description, and the rest. A word is two *terms*:
itself, and its stem. Each term is a hash, whose last bit says which of the two it is.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import regex

from .edges import places_in_runs, sorted_unique
from .label_search import fold
from .writing_systems import cut_unspaced

FIELDS, FORMS = 3, 2
COSINES = FORMS * FIELDS * FIELDS
STEM_LETTERS, OPENING_WORDS, MOST_WORDS, MOST_CHARACTERS = 4, 5, 48, 1024
MOST_PIECES = 128  # of a field, once its words in a script without spaces are cut
TERM_BITS, BUCKETS = 33, 1 << 18
# A term in more of the training texts says little, and would link most entities to most others.
MOST_TRAINED_TEXTS = 512
# Texts that training never saw can make a rare term common. Past this, it is not followed.
LONGEST_RUN = 4 * MOST_TRAINED_TEXTS
TEXTS_PER_BLOCK = 1 << 13
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")  # `re` would cut Hindi or Tamil at each vowel sign


@dataclass(frozen=True)
class Matches:
    """Texts `rows[i]` and `columns[i]` share a term, which adds `products[i]` to their cosine `kinds[i]`.

    Cosines go by form, then by the row's field, then by the column's.
    """

    rows: np.ndarray
    columns: np.ndarray
    kinds: np.ndarray
    products: np.ndarray

    def __getitem__(self, keep: np.ndarray) -> "Matches":
        places = np.flatnonzero(keep)
        return Matches(*(array[places] for array in vars(self).values()))


@dataclass(frozen=True)
class Bags:
    """Text `rows[i]` has `terms[i]` in `fields[i]`. A field's `weights` of one form have length 1."""

    rows: np.ndarray
    fields: np.ndarray
    terms: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str], rarities: np.ndarray, cuts_unspaced: bool = True) -> "Bags":
        """By ascending row."""
        parts = []
        for first, (rows, fields, terms) in _blocks(texts, cuts_unspaced):
            weights = rarities[terms % BUCKETS]
            rows, fields, terms, weights = (array[weights > 0] for array in (rows, fields, terms, weights))
            bags = (rows * FIELDS + fields) * FORMS + terms % FORMS
            weights /= np.sqrt(np.bincount(bags, weights**2))[bags]
            parts.append((first + rows, fields.astype(np.int8), terms, weights))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Bags":
        """Those rows' bags, numbered by their place in `rows`."""
        places, found = _equal_places(rows, self.rows)
        return Bags(places, self.fields[found], self.terms[found], self.weights[found])

    @cached_property
    def by_term(self) -> "Bags":
        order = np.argsort(self.terms, kind="stable")
        return Bags(self.rows[order], self.fields[order], self.terms[order], self.weights[order])

    def matches(self, candidates: "Bags") -> Matches:
        theirs = candidates.by_term
        mine, found = _equal_places(self.terms, theirs.terms, LONGEST_RUN)
        kinds = ((self.terms % FORMS * FIELDS + self.fields) * FIELDS)[mine] + theirs.fields[found]
        return Matches(self.rows[mine], theirs.rows[found], kinds, self.weights[mine] * theirs.weights[found])


def term_rarities(texts: Iterable[str], count: int, cuts_unspaced: bool = True) -> np.ndarray:
    """[BUCKETS]: the inverse document frequency among `count` texts, or 0 where a term is too common."""
    holders = np.zeros(BUCKETS, dtype=np.int64)
    for _, (rows, _, terms) in _blocks(texts, cuts_unspaced):
        holders += np.bincount(sorted_unique(rows * BUCKETS + terms % BUCKETS) % BUCKETS, minlength=BUCKETS)
    return (np.log((count + 1) / holders.clip(min=1)) * (holders <= MOST_TRAINED_TEXTS)).astype(np.float32)


def _blocks(
    texts: Iterable[str], cuts_unspaced: bool
) -> Iterator[tuple[int, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """Each block's first row, and its `_terms`."""
    texts, first = iter(texts), 0
    while block := list(islice(texts, TEXTS_PER_BLOCK)):
        yield first, _terms(block, cuts_unspaced)
        first += len(block)


def _terms(texts: Iterable[str], cuts_unspaced: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct (row, field, term) of texts of the form "name, description", ascending."""
    numbers: dict[str, int] = {}
    words, counts = [], []
    for text in texts:
        name, _, description = fold(text[:MOST_CHARACTERS]).partition(", ")
        named, described = (WORD.findall(part)[:MOST_WORDS] for part in (name, description))
        for field in (named, described[:OPENING_WORDS], described[OPENING_WORDS:]):
            if cuts_unspaced and not text.isascii():
                field = list(islice(cut_unspaced(field), MOST_PIECES))
            words += [numbers.setdefault(word, len(numbers)) for word in field]
            counts.append(len(field))
    hashes = [zlib.crc32(form.encode()) for word in numbers for form in (word, word[:STEM_LETTERS])]
    terms = np.array(hashes, dtype=np.int64).reshape(-1, FORMS) * FORMS + np.arange(FORMS)
    places = np.repeat(np.arange(len(counts)), counts)
    codes = sorted_unique(places[:, None] << TERM_BITS | terms[words])
    rows, fields = np.divmod(codes >> TERM_BITS, FIELDS)
    return rows, fields, codes & (1 << TERM_BITS) - 1


def _equal_places(
    wanted: np.ndarray, ascending: np.ndarray, most: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The places in both arrays of each pair of equal values, but for a value with over `most` matches."""
    starts = np.searchsorted(ascending, wanted)
    counts = np.searchsorted(ascending, wanted, side="right") - starts
    counts[counts > most] = 0
    places = np.repeat(np.arange(len(wanted)), counts)
    return places, starts[places] + places_in_runs(counts)
