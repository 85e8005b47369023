"""What the judge reads of the terms: their vectors, and their words as rows of sparse matrices."""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

import numpy as np
import regex
import torch

from ..models.edges import find_sorted, mix_bits, places_in_runs, sorted_unique
from ..models.label_search import fold
from ..models.vocabulary import Vocabulary, is_nameless
from ..models.word_bags import MOST_CHARACTERS, WORD
from ..models.writing_systems import cut_unspaced
from .matrices import Matrix, as_shares, binary, flipped, marked_pairs, marks, sizes, with_values
from .opposites import NEGATIONS, opposite_words

STEM_LETTERS, NAME_WORDS, DEFINITION_WORDS, MOST_SYNONYMS = 5, 16, 40, 8
CAMEL_HUMP = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})")
LOOSE_NON = regex.compile(r"\bnon[- ]")  # so that "non-motile" does not contain "motile"
CITED_ID = regex.compile(r"\(\w+[:_]\d+\)")  # as in "A leaf (PO:0025034) that ..."
NUMBER = regex.compile(r".*\d.*|.|[ivx]+")
# The noun of "fracture of the arm" stands before one of these, and that of "arm fracture" at the end.
PREPOSITIONS = frozenset({"of", "in", "with", "to", "by", "for", "from", "on", "due", "used", "without"})
ARTICLES = frozenset({"a", "an", "the"})
NAMES_ALIKE = 12  # each name is compared with this many others that have the same words but one or two


class Texts:
    """Each matrix has a row for each term. A *stem* is a word's first letters.

    Attributes:
        vectors: centred and of length 1, or 0 for a term with no text.
        words, stems, noun, word_pairs: those of the name.
        labels: the stems of the name and the synonyms together.
        synonyms: a row of stems for each synonym. A term's are those from `synonym_starts[term]` on.
        opening: the definition's stems, weighing less the later they come.
        name_sums: two pairs of names differ by the same words if these differ by the same amount.
        alike: [pairs, 2], the terms whose names differ by a word or two, in both orders.
    """

    def __init__(self, entities: Vocabulary, rows: np.ndarray, vectors: torch.Tensor) -> None:
        """Of some `rows` of the entities, whose `vectors` these are."""
        self.has_text = np.array([not is_nameless(entities.ids[r], entities.text(r, "full")) for r in rows])
        self.vectors = _centred(vectors.float().cpu(), self.has_text)
        names = [
            words_of(entities.names[row] * int(is_named), NAME_WORDS)
            for row, is_named in zip(rows, self.has_text, strict=True)
        ]
        definitions = [
            words_of(CITED_ID.sub("", entities.descriptions[row]), DEFINITION_WORDS) for row in rows
        ]
        synonyms = [entities.synonyms[row][:MOST_SYNONYMS] for row in rows]
        self._types = np.unique(["", *(entities.types[row] for row in rows)], return_inverse=True)[1][1:]
        self._numbers: dict[str, int] = {}
        named = self._numbered(names)
        self.vocabulary = list(self._numbers)
        nouns = self._numbered(map(_noun, names))
        defined = self._numbered(definitions)
        also_named = self._numbered(words_of(text, NAME_WORDS) for texts in synonyms for text in texts)
        stems, self.stem_of = np.unique([word[:STEM_LETTERS] for word in self._numbers], return_inverse=True)

        def stem_matrix(numbered: tuple[np.ndarray, np.ndarray], height: int = len(rows)) -> Matrix:
            return marks(numbered[0], self.stem_of[numbered[1]], (height, len(stems) + 1))

        self.words = marks(*named, (len(rows), len(self.vocabulary) + 1))
        self.stems, self.noun, self.definition = map(stem_matrix, (named, nouns, defined))
        self.word_pairs, self.defining_pairs = _word_pairs(names, definitions)
        self.synonym_starts = np.cumsum([0, *map(len, synonyms)])
        owners = np.repeat(np.arange(len(rows)), np.diff(self.synonym_starts))
        self.synonyms = stem_matrix(also_named, len(owners))
        self.labels = binary(self.stems + stem_matrix((owners[also_named[0]], also_named[1])))
        self.opening = self._opening(*defined)
        self._weigh_words()
        self._mark_contrasts()
        self.name_sums = _sums(named[0], _hashes(named[1]), len(rows))
        self._by_name_sum = np.argsort(self.name_sums, kind="stable")
        self.alike = _alike_names(*named, self.name_sums)

    def __len__(self) -> int:
        return len(self.has_text)

    def edits(self, terms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Equal for two pairs whose names differ by the same words."""
        return self.name_sums[terms] - self.name_sums[others]

    def type_pairs(self, terms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A number for each pair of two different entity types, such as OBO's namespaces. Else 0."""
        ours, theirs = self._types[terms], self._types[others]
        return (ours * len(self) + theirs) * ((ours != theirs) & (ours > 0) & (theirs > 0))

    def named_by(self, name_sums: np.ndarray) -> np.ndarray:
        """For each, a term whose name has that sum, or -1."""
        places = find_sorted(self.name_sums[self._by_name_sum], name_sums)
        return np.where(places >= 0, self._by_name_sum[places], -1)

    def _numbered(self, texts: Iterable[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        """For each word in turn, its text's place and its own number."""
        lengths, numbers = [], []
        for words in texts:
            lengths.append(len(words))
            numbers += [self._numbers.setdefault(word, len(self._numbers)) for word in words]
        return np.repeat(np.arange(len(lengths)), lengths), np.array(numbers, dtype=np.int64)

    def _opening(self, terms: np.ndarray, words: np.ndarray) -> Matrix:
        """A definition tends to begin with its parent."""
        stems, places = self.stem_of[words], places_in_runs(np.bincount(terms))
        _, firsts = np.unique(terms * self.stems.shape[1] + stems, return_index=True)
        weights = (4 / (4 + places[firsts])).astype(np.float32)
        return Matrix((weights, (terms[firsts], stems[firsts])), shape=self.stems.shape)

    def _weigh_words(self) -> None:
        """A word's share of a text grows with its rarity."""

        def shares(matrix: Matrix, holders: Matrix) -> Matrix:
            rarities = 1 + np.log((1 + len(self)) / (1 + holders.sum(0)))
            return as_shares(with_values(matrix, rarities[matrix.indices] ** 2))

        any_text = binary(self.labels + self.definition)
        self.word_shares = shares(self.words, self.words)
        self.shares, self.synonym_shares, self.definition_shares = (
            shares(matrix, any_text) for matrix in (self.stems, self.synonyms, self.definition)
        )

    def _mark_contrasts(self) -> None:
        width = self.words.shape[1]
        pairs = np.array([*opposite_words(self.vocabulary)], dtype=np.int64).reshape(-1, 2)
        self.opposites = self.words_opposed_by(marked_pairs(pairs, (width, width)))
        is_number = np.array([*(bool(NUMBER.fullmatch(word)) for word in self.vocabulary), False])
        self.numbers = binary(with_values(self.words, is_number[self.words.indices]))
        self.is_negated = self.words @ np.array([*(w in NEGATIONS for w in self.vocabulary), False]) > 0

    def words_opposed_by(self, contrasts: Matrix) -> Matrix:
        """For each name, the words that contrast with one of its own, and that it does not have too."""
        return binary(binary(self.words @ contrasts) - self.words)

    def swapped_words(self, pairs: np.ndarray) -> Matrix:
        """[words, words]: how many of these pairs of names differ in just those two."""
        difference = self.words[pairs[:, 0]] - self.words[pairs[:, 1]]
        first, second = binary(difference), binary(-difference)
        is_swap = (sizes(first) == 1) & (sizes(second) == 1)
        return flipped(first[is_swap]) @ second[is_swap]


def words_of(text: str, most: int) -> list[str]:
    """In lower case, without articles or a plural's ending. "MusicEvents" is "music" and "event"."""
    words = WORD.findall(LOOSE_NON.sub("non", fold(CAMEL_HUMP.sub(" ", text[:MOST_CHARACTERS]))))
    # The "A" of "type A" is no article.
    words = [word for word in words[:-1] if word not in ARTICLES] + words[-1:]
    return [_singular(word) for word in islice(cut_unspaced(words), most)]


def _singular(word: str) -> str:
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


def _noun(name: list[str]) -> list[str]:
    end = next((place for place, word in enumerate(name) if place and word in PREPOSITIONS), len(name))
    return [word for word in name[:end] if not NUMBER.fullmatch(word)][-1:]


def _word_pairs(names: list[list[str]], definitions: list[list[str]]) -> list[Matrix]:
    """The neighbouring words of each name, and those of any name that each definition has."""
    numbers = {
        pair: number for number, pair in enumerate({pair: 0 for name in names for pair in pairwise(name)})
    }
    matrices = []
    for texts in (names, definitions):
        found = [
            (row, numbers[pair])
            for row, text in enumerate(texts)
            for pair in pairwise(text)
            if pair in numbers
        ]
        matrices.append(
            marked_pairs(np.array(found, dtype=np.int64).reshape(-1, 2), (len(names), len(numbers) + 1))
        )
    return matrices


def _centred(vectors: torch.Tensor, has_text: np.ndarray) -> torch.Tensor:
    mask = torch.from_numpy(has_text)[:, None]
    centre = (vectors * mask).sum(0) / max(1, has_text.sum())
    return torch.nn.functional.normalize(vectors - centre) * mask


def _hashes(words: np.ndarray) -> np.ndarray:
    return mix_bits(words + 1).view(np.int64)


def _sums(terms: np.ndarray, hashes: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count, dtype=np.int64)
    np.add.at(sums, terms, hashes)
    return sums


def _alike_names(terms: np.ndarray, words: np.ndarray, name_sums: np.ndarray) -> np.ndarray:
    """Two names are alike if the same is left once each has lost no word, one, or two in a row."""
    hashes, has_next, count = _hashes(words), terms[1:] == terms[:-1], len(name_sums)
    less_one = name_sums[terms] - hashes
    rests = np.r_[name_sums, less_one, (less_one[:-1] - hashes[1:])[has_next]]
    owners = np.r_[np.arange(count), terms, terms[:-1][has_next]][rests != 0]
    rests = rests[rests != 0]
    order = np.argsort(rests, kind="stable")  # a whole name comes first among those that contain it
    rests, owners = rests[order], owners[order]
    firsts, seconds = [owners[np.searchsorted(rests, rests)]], [owners]
    for step in range(1, NAMES_ALIKE + 1):
        is_same = rests[step:] == rests[:-step]
        firsts.append(owners[step:][is_same])
        seconds.append(owners[:-step][is_same])
    left, right = np.concatenate(firsts + seconds), np.concatenate(seconds + firsts)
    return np.column_stack(np.divmod(sorted_unique((left * count + right)[left != right]), count))
