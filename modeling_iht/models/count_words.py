"""The words of names and descriptions: who has which, and how far two entities' words overlap.

A word is two *terms*: itself without a plural's ending, and its first letters. A term's *share* of a name or
a description grows with its rarity, and the shares of one form add up to 1.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from .edges import find_sorted, mix_bits, places_in_runs, sorted_unique
from .kernels import loop_helper
from .label_search import fold
from .word_bags import MOST_CHARACTERS, TEXTS_PER_BLOCK, WORD
from .writing_systems import cut_unspaced

NAME, DESCRIPTION = FIELDS = range(2)
FORMS, STEM_LETTERS = 2, 5
MOST_WORDS = (16, 40)  # of each field
# The columns of `overlaps`, for each form. "Ours" is the source's, and "theirs" the candidate's.
(
    THEIR_NAME_IN_OUR_NAME,
    OUR_NAME_IN_THEIR_NAME,
    THEIR_NAME_IN_OUR_DESCRIPTION,
    OUR_NAME_IN_THEIR_DESCRIPTION,
    THEIR_NAME_EARLY,
    OUR_NAME_EARLY,
    DESCRIPTIONS_ALIKE,
    NAMES_END_ALIKE,
) = range(OVERLAPS := 8)


class Words(NamedTuple):
    """The terms of field f of text i are those from `starts[2 * i + f]` on. Each is there once.

    Attributes:
        terms: a place among the index's hashes, or -1.
        places: how many words come before it in a description, or after it in a name.
    """

    starts: np.ndarray
    terms: np.ndarray
    forms: np.ndarray
    places: np.ndarray
    shares: np.ndarray


class Postings(NamedTuple):
    """The entities with term t in field f are those from `starts[2 * t + f]` on."""

    starts: np.ndarray
    entities: np.ndarray
    shares: np.ndarray
    places: np.ndarray


@dataclass(frozen=True)
class WordIndex:
    """
    Attributes:
        hashes, rarities: of each term, ascending by hash.
        name_sums: [entities], the sum of the hashes of a name's words. Two pairs of names differ by the same
            words if their sums differ by the same amount.
    """

    hashes: np.ndarray
    rarities: np.ndarray
    words: Words
    postings: Postings
    name_sums: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[tuple[str, str]], count: int) -> "WordIndex":
        """From `count` pairs of a name and a description."""
        bags, hashes, places = _split(texts)
        distinct, terms = np.unique(hashes, return_inverse=True)
        holders = np.bincount(sorted_unique(terms * count + bags // 2) // count, minlength=len(distinct))
        rarities = np.log((count + 1) / holders).astype(np.float32)
        words = _weighed(bags, hashes, places, terms, rarities[terms], count)
        order = np.argsort(keys := 2 * terms + bags % 2, kind="stable")
        starts = np.searchsorted(keys[order], np.arange(2 * len(distinct) + 1))
        entities = (bags // 2).astype(np.int32)
        postings = Postings(starts, entities[order], words.shares[order], words.places[order])
        return cls(distinct, rarities, words, postings, _name_sums(bags, hashes, count))

    def read(self, texts: list[tuple[str, str]]) -> tuple[Words, np.ndarray]:
        """The words and the name sums of texts that are no entity's."""
        bags, hashes, places = _split(texts)
        terms = find_sorted(self.hashes, hashes)
        rarities = np.append(self.rarities, np.log(np.float32(len(self.name_sums) + 1)))[terms]
        return _weighed(bags, hashes, places, terms, rarities, len(texts)), _name_sums(
            bags, hashes, len(texts)
        )

    def take(self, entities: np.ndarray) -> tuple[Words, np.ndarray]:
        """What `read` gives for those entities' texts."""
        bags = (2 * entities[:, None] + FIELDS).ravel()
        starts, *columns = self.words
        counts = starts[bags + 1] - starts[bags]
        found = np.repeat(starts[bags], counts) + places_in_runs(counts)
        words = Words(np.r_[0, counts.cumsum()], *(column[found] for column in columns))
        return words, self.name_sums[entities]

    def name_lengths(self, words: Words, texts: np.ndarray) -> np.ndarray:
        return (words.starts[2 * texts + 1] - words.starts[2 * texts]) / FORMS


def _split(texts: Iterable[tuple[str, str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct term of each field, ascending: 2 x its text + its field, its hash, and its place."""
    texts, blocks = iter(texts), [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int8))]
    while block := list(islice(texts, TEXTS_PER_BLOCK)):
        numbers: dict[str, int] = {}
        words, counts = [], []
        for field in _fields(block):
            words += [numbers.setdefault(word, len(numbers)) for word in field]
            counts.append(len(field))
        hashes = [zlib.crc32(form.encode()) for word in numbers for form in _forms(word)]
        terms = np.array(hashes, dtype=np.int64).reshape(-1, FORMS) * FORMS + np.arange(FORMS)
        bags = np.repeat(np.arange(len(counts)), counts)
        codes, firsts = np.unique(bags[:, None] << 33 | terms[words], return_index=True)
        places = places_in_runs(np.array(counts))[firsts // FORMS].astype(np.int8)
        first_bag = 2 * TEXTS_PER_BLOCK * (len(blocks) - 1)
        blocks.append((first_bag + (codes >> 33), codes & (1 << 33) - 1, places))
    all_bags, all_hashes, all_places = map(np.concatenate, zip(*blocks, strict=True))
    return all_bags, all_hashes, all_places


def _fields(texts: list[tuple[str, str]]) -> Iterator[list[str]]:
    """A name's words come last to first, as the last one usually says what kind of thing it is."""
    for pair in texts:
        for field, text in enumerate(pair):
            words = WORD.findall(fold(text[:MOST_CHARACTERS]))
            words = list(islice(words if text.isascii() else cut_unspaced(words), MOST_WORDS[field]))
            yield words[::-1] if field == NAME else words


def _forms(word: str) -> tuple[str, str]:
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-3] + "y" if word.endswith("ies") else word[:-1]
    return word, word[:STEM_LETTERS]


def _weighed(
    bags: np.ndarray,
    hashes: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
    rarities: np.ndarray,
    count: int,
) -> Words:
    forms, weights = hashes % FORMS, rarities**2
    shares = weights / np.bincount(FORMS * bags + forms, weights)[FORMS * bags + forms]
    starts = np.searchsorted(bags, np.arange(2 * count + 1))
    return Words(starts, terms.astype(np.int32), forms.astype(np.int8), places, shares.astype(np.float32))


def _name_sums(bags: np.ndarray, hashes: np.ndarray, count: int) -> np.ndarray:
    sums, is_counted = np.zeros(count, dtype=np.int64), (bags % 2 == NAME) & (hashes % FORMS == 0)
    np.add.at(sums, bags[is_counted] // 2, mix_bits(hashes[is_counted]).view(np.int64))
    return sums


@loop_helper
def earliness(place: int) -> float:
    """A definition tends to begin with its parent."""
    return 3.0 / (3.0 + int(place))


def overlaps(ours: Words, theirs: Words, terms: int, shortlists: np.ndarray) -> np.ndarray:
    """[queries, slots, FORMS, OVERLAPS], between each of `ours` and each entity on its shortlist."""
    found = np.zeros((shortlists.shape[0], shortlists.shape[1], FORMS, OVERLAPS))
    our_words = np.full((terms + 1, 2), -1, np.int32)  # the last row takes the terms that are -1
    for row in range(len(shortlists)):
        for field in range(2):
            for word in range(ours.starts[2 * row + field], ours.starts[2 * row + field + 1]):
                our_words[ours.terms[word], field] = word
        for slot in range(shortlists.shape[1]):
            entity = shortlists[row, slot]
            if entity < 0:
                continue
            for word in range(theirs.starts[2 * entity], theirs.starts[2 * entity + 2]):
                in_name, in_description = our_words[theirs.terms[word], 0], our_words[theirs.terms[word], 1]
                if in_name < 0 and in_description < 0:
                    continue
                sums, share = found[row, slot, theirs.forms[word]], theirs.shares[word]
                is_of_name = word < theirs.starts[2 * entity + 1]
                if is_of_name and in_name >= 0:
                    sums[THEIR_NAME_IN_OUR_NAME] += share
                    sums[OUR_NAME_IN_THEIR_NAME] += ours.shares[in_name]
                    if theirs.places[word] == 0 and ours.places[in_name] == 0:
                        sums[NAMES_END_ALIKE] = 1.0
                if is_of_name and in_description >= 0:
                    sums[THEIR_NAME_IN_OUR_DESCRIPTION] += share
                    sums[THEIR_NAME_EARLY] += float(share) * earliness(ours.places[in_description])
                if not is_of_name and in_name >= 0:
                    sums[OUR_NAME_IN_THEIR_DESCRIPTION] += ours.shares[in_name]
                    sums[OUR_NAME_EARLY] += float(ours.shares[in_name]) * earliness(theirs.places[word])
                if not is_of_name and in_description >= 0:
                    sums[DESCRIPTIONS_ALIKE] += np.sqrt(share * ours.shares[in_description])
        for word in range(ours.starts[2 * row], ours.starts[2 * row + 2]):
            our_words[ours.terms[word], 0] = our_words[ours.terms[word], 1] = -1
    return found
