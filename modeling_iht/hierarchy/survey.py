"""What is counted once from a hierarchy and its terms' texts, for any pair of terms to be compared with."""

import numpy as np
import torch

from .hierarchy import Hierarchy
from .matrices import Matrix, RowPairs, as_shares, at, binary, flipped, identity, sizes, with_values
from .texts import Texts

# One word is taken to imply another once it has led to it this often, and in this share of its names.
LEAST_IMPLYING, LEAST_IMPLIED_SHARE = 2, 0.15
LEAST_CONTRASTS = 2


class Tally:
    """How often each of some numbers occurs."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.counts = np.unique(np.r_[keys, np.iinfo(np.int64).max], return_counts=True)

    def of(self, keys: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.keys, keys)
        return np.where(self.keys[places] == keys, self.counts[places], 0)


class WordRule:
    """ "A term with this word in its name lies under that term", for any word and term.

    Attributes:
        held: [terms, words], how many of the terms under each have the word.
        trials: like a name's own words, how many other terms with a parent have each.
        trials_elsewhere: the same without the term's own branch, which goes wherever the term does.
    """

    def __init__(self, hierarchy: Hierarchy, words: Matrix) -> None:
        self.held = hierarchy.below @ words
        is_placed = (sizes(hierarchy.above) > 0).astype(np.float32)
        terms = np.repeat(np.arange(words.shape[0]), sizes(words))
        trials = (is_placed @ words)[words.indices] - is_placed[terms]
        self.trials = with_values(words, trials)
        self.trials_elsewhere = with_values(words, (trials - at(self.held, terms, words.indices)).clip(min=0))


class Survey:
    """
    Attributes:
        mean_child, mean_parent, mean_below: [terms, width], the direction of those terms' vectors.
        inherited: the stems of a term's labels and of its ancestors' names.
        implied: [stems, stems], how often a name with the one has an ancestor with the other.
        named_after_parents: [terms], how much of its parents' names is in a term's own.
        children_above: the share of a term's children that lie under another term.
        edits: for each way that two names can differ, how many such pairs are "alike" at all, how many are
            "linked", how many have the second "above" the first, and how many are "siblings".
        linked_types: how many links join each pair of entity types.
        contrasts: the words that the hierarchy's own siblings show to exclude a name's.
    """

    def __init__(self, hierarchy: Hierarchy, texts: Texts) -> None:
        self.hierarchy, self.texts = hierarchy, texts
        parents, children, above = hierarchy.parents, hierarchy.children, hierarchy.above
        self.mean_child, self.mean_parent, self.mean_below = (
            torch.nn.functional.normalize(torch.from_numpy(matrix @ texts.vectors.numpy()))
            for matrix in (children, parents, hierarchy.below)
        )
        ancestors_words = binary(above @ texts.stems)
        self.inherited = binary(texts.labels + ancestors_words)
        self.implied = _implied(texts.stems, binary(ancestors_words - texts.stems))
        self.children_words = as_shares(children) @ texts.stems
        self.named_after_parents = ((as_shares(parents) @ texts.shares) * texts.labels).sum(1)
        self.children_above = as_shares(children) @ above
        self.at_or_above = binary(above + identity(len(hierarchy)))
        self.word_rules = {
            kind: WordRule(hierarchy, getattr(texts, kind))
            for kind in ("words", "stems", "noun", "word_pairs")
        }
        alike = texts.alike[sizes(above)[texts.alike[:, 0]] > 0]
        is_above = at(above, *alike.T) > 0
        are_siblings = (RowPairs(*alike.T).dot(parents, parents) > 0) & ~is_above
        self.edits = {
            "alike": Tally(texts.edits(*alike.T)),
            "linked": Tally(texts.edits(*parents.nonzero())),
            "above": Tally(texts.edits(*above.nonzero())),
            "siblings": Tally(texts.edits(*alike[are_siblings].T)),
        }
        self.linked_types = Tally(texts.type_pairs(*parents.nonzero()))
        apart, nested = (texts.swapped_words(alike[chosen]) for chosen in (are_siblings, is_above))
        contrasts = binary(binary(apart >= LEAST_CONTRASTS) - nested - flipped(nested))
        self.contrasts = texts.words_opposed_by(contrasts)


def _implied(own: Matrix, inherited: Matrix) -> Matrix:
    together = flipped(own) @ inherited
    shares = together.data / np.repeat(1 + own.sum(0), sizes(together))
    is_kept = (together.data >= LEAST_IMPLYING) & (shares >= LEAST_IMPLIED_SHARE)
    implied = with_values(together, shares * is_kept)
    implied.eliminate_zeros()
    return implied
