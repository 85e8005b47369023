"""The numbers by which a pair is judged. None belongs to one graph, so one network serves them all.

"Ours" is the term that may lack a parent, and "theirs" the candidate.
"""

import numpy as np
import torch

from ..kernels.fast import FAST
from ..models.edges import places_in_runs
from .matrices import Overlap, RowPairs, as_shares, at, binary, flipped, sizes, with_values
from .proposals import Proposals
from .survey import Survey

Features = dict[str, np.ndarray]
# Each of these is also given as its distance from the best among the term's candidates.
COMPARED = (
    "meaning.cosine",
    "meaning.their_children",
    "name.theirs_in_our_labels",
    "name.cosine",
    "definition.opens_with_theirs",
    "neighbors.parent_by_meaning",
    "neighbors.parent_by_name",
    "rule.words",
)


class Pairs:
    """The `proposals`, ready to be looked up in matrices of all terms, or of the asked ones alone."""

    def __init__(self, survey: Survey, proposals: Proposals) -> None:
        self.proposals, self.asked, self.rows = proposals, proposals.asked, proposals.rows
        self.ours, self.theirs = proposals.terms, proposals.candidates
        self.forward, self.backward = RowPairs(self.ours, self.theirs), RowPairs(self.theirs, self.ours)
        self.asked_forward, self.asked_backward = (
            RowPairs(self.rows, self.theirs),
            RowPairs(self.theirs, self.rows),
        )
        branches = as_shares(survey.hierarchy.below[self.asked])
        self.branch_under_them = at(branches @ survey.hierarchy.above, self.rows, self.theirs)
        self._places = places_in_runs(np.bincount(self.rows))
        self._slots = np.zeros((len(self.asked), self._places.max(initial=0) + 1), dtype=np.int64)
        self._slots[self.rows, self._places] = self.theirs

    def cosines(self, ours: torch.Tensor, theirs: torch.Tensor) -> np.ndarray:
        found = FAST.vectors.chosen("dot", ours[self.asked], theirs, torch.from_numpy(self._slots))
        return found.numpy()[self.rows, self._places]

    def best_of_term(self, values: np.ndarray) -> np.ndarray:
        best = np.full(len(self.asked), -np.inf, dtype=values.dtype)
        np.maximum.at(best, self.rows, values)
        return best[self.rows]


def describe(survey: Survey, proposals: Proposals) -> Features:
    """By "group.name", a number for each pair."""
    pairs, features = Pairs(survey, proposals), {}
    for group in (_meaning, _name, _definition, _contrast, _edit, _rule, _neighbors, _branch, _size):
        for name, values in group(survey, pairs).items():
            features[f"{group.__name__[1:]}.{name}"] = values.astype(np.float32)
    return features | {
        f"{name}_lag": pairs.best_of_term(features[name]) - features[name] for name in COMPARED
    }


def _meaning(survey: Survey, pairs: Pairs) -> Features:
    vectors, asked = survey.texts.vectors, pairs.asked
    present_fit = (vectors[asked] * survey.mean_parent[asked]).sum(1).numpy()[pairs.rows]
    return {
        "cosine": pairs.cosines(vectors, vectors),
        "their_children": pairs.cosines(vectors, survey.mean_child),
        "their_branch": pairs.cosines(vectors, survey.mean_below),
        "their_parents": pairs.cosines(vectors, survey.mean_parent),
        "our_parents": pairs.cosines(survey.mean_parent, vectors),
        "our_children": pairs.cosines(survey.mean_child, vectors),
        "both_parents": pairs.cosines(survey.mean_parent, survey.mean_parent),
        "present_fit": present_fit,
        "their_fit": torch.linalg.vecdot(vectors, survey.mean_child).numpy()[pairs.theirs],
    }


def _name(survey: Survey, pairs: Pairs) -> Features:
    texts, forward, backward = survey.texts, pairs.forward, pairs.backward
    roots, inherited = texts.shares.sqrt(), survey.inherited[pairs.asked]
    implied = texts.stems[pairs.asked] @ survey.implied
    implied = with_values(implied, implied.data.clip(max=1)).maximum(inherited)
    explained = pairs.asked_forward.overlap(implied, texts.shares)
    shared_words, our_synonyms = forward.dot(texts.words, texts.words), _synonym_pairs(survey, pairs.ours)
    their_synonyms = _synonym_pairs(survey, pairs.theirs)

    def best_synonym(synonyms: tuple[np.ndarray, np.ndarray], others: np.ndarray) -> np.ndarray:
        best, (places, rows) = np.zeros(len(others), np.float32), synonyms
        np.maximum.at(best, places, RowPairs(others[places], rows).dot(texts.labels, texts.synonym_shares))
        return best

    return {
        "cosine": forward.dot(roots, roots),
        "their_words_in_ours": forward.dot(texts.words, texts.word_shares),
        "our_words_in_theirs": forward.dot(texts.word_shares, texts.words),
        "theirs_in_ours": forward.dot(texts.stems, texts.shares),
        "ours_in_theirs": forward.dot(texts.shares, texts.stems),
        "theirs_in_our_labels": forward.dot(texts.labels, texts.shares),
        "ours_in_their_labels": forward.dot(texts.shares, texts.labels),
        "their_synonym_in_ours": best_synonym(their_synonyms, pairs.ours),
        "our_synonym_in_theirs": best_synonym(our_synonyms, pairs.theirs),
        "theirs_inherited": pairs.asked_forward.dot(inherited, texts.shares),
        "ours_inherited": backward.dot(survey.inherited, texts.shares),
        "theirs_implied": explained.total,
        "their_least_implied": explained.least,
        "only_theirs": np.log1p(sizes(texts.words)[pairs.theirs] - shared_words),
        "only_ours": np.log1p(sizes(texts.words)[pairs.ours] - shared_words),
        "their_word_pairs": forward.dot(texts.word_pairs, as_shares(texts.word_pairs)),
        "same_noun": forward.dot(texts.noun, texts.noun),
        "their_noun_in_ours": forward.dot(texts.labels, texts.noun),
        "their_noun_inherited": pairs.asked_forward.dot(implied, texts.noun),
        "our_noun_in_theirs": forward.dot(texts.noun, texts.labels),
        "ours_among_their_children": backward.dot(survey.children_words, texts.shares),
        "theirs_among_our_children": forward.dot(survey.children_words, texts.shares),
        "theirs_among_their_children": (survey.children_words * texts.shares).sum(1)[pairs.theirs],
        "our_parents_in_ours": survey.named_after_parents[pairs.ours],
        "our_noun_among_their_children": backward.dot(survey.children_words, texts.noun),
    }


def _synonym_pairs(survey: Survey, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each synonym of each of the `terms`, that term's place and the synonym's row."""
    starts = survey.texts.synonym_starts
    counts = starts[terms + 1] - starts[terms]
    places = np.repeat(np.arange(len(terms)), counts)
    return places, starts[terms][places] + places_in_runs(counts)


def _definition(survey: Survey, pairs: Pairs) -> Features:
    texts, forward, backward = survey.texts, pairs.forward, pairs.backward
    anywhere = binary(survey.inherited[pairs.asked] + texts.definition[pairs.asked])
    opening, roots = forward.overlap(texts.opening, texts.shares), texts.definition_shares.sqrt()
    return {
        "has_theirs": forward.dot(texts.definition, texts.shares),
        "opens_with_theirs": opening.total,
        "their_last_word": opening.least,
        "opens_with_their_noun": forward.dot(texts.opening, texts.noun),
        "has_their_word_pairs": forward.dot(texts.defining_pairs, as_shares(texts.word_pairs)),
        "theirs_has_our_word_pairs": forward.dot(as_shares(texts.word_pairs), texts.defining_pairs),
        "theirs_has_ours": backward.dot(texts.definition, texts.shares),
        "theirs_opens_with_ours": backward.dot(texts.opening, texts.shares),
        "theirs_anywhere": pairs.asked_forward.dot(anywhere, texts.shares),
        "their_definition_anywhere": pairs.asked_forward.dot(anywhere, texts.definition_shares),
        "cosine": forward.dot(roots, roots),
    }


def _contrast(survey: Survey, pairs: Pairs) -> Features:
    texts, forward = survey.texts, pairs.forward
    shared_numbers = forward.dot(texts.numbers, texts.numbers)
    return {
        "opposite": forward.dot(texts.opposites, texts.words) * forward.dot(texts.words, texts.opposites) > 0,
        "as_siblings": forward.dot(survey.contrasts, texts.words) * forward.dot(texts.words, survey.contrasts)
        > 0,
        "their_number": sizes(texts.numbers)[pairs.theirs] > shared_numbers,
        "our_number": sizes(texts.numbers)[pairs.ours] > shared_numbers,
        "negated": texts.is_negated[pairs.ours] != texts.is_negated[pairs.theirs],
    }


def _edit(survey: Survey, pairs: Pairs) -> Features:
    edits = survey.texts.edits(pairs.ours, pairs.theirs)
    # Equal names differ in no way that could be a pattern.
    counts = {kind: tally.of(edits) * (edits != 0) for kind, tally in survey.edits.items()}
    counts["below"] = survey.edits["above"].of(-edits) * (edits != 0)
    tried = 1 + np.maximum(counts["alike"], counts["above"])
    return {kind: np.log1p(count) for kind, count in counts.items()} | {
        "above_share": counts["above"] / tried,
        "sibling_share": counts["siblings"] / tried,
        **_one_level_up(survey, pairs, edits),
    }


def _one_level_up(survey: Survey, pairs: Pairs, edits: np.ndarray) -> Features:
    """Whether the same edit leads from one of our parents to one of their ancestors, and how those two stand.

    "Short thumb" belongs under "Abnormal thumb" as "Short finger" does under "Abnormal finger".
    """
    texts, above = survey.texts, survey.hierarchy.above
    places, parents = survey.hierarchy.parents[pairs.ours].nonzero()
    edited = texts.named_by(texts.name_sums[parents] - edits[places])
    is_named = (edited >= 0) & (edits[places] != 0)
    places, parents, edited = places[is_named], parents[is_named], edited[is_named]
    is_theirs, is_ours = at(above, pairs.theirs[places], edited) > 0, at(above, parents, edited) > 0
    found = {"parallel": is_theirs & is_ours, "parallel_apart": is_theirs & ~is_ours, "of_parent": is_ours}
    return {name: np.bincount(places[flags], minlength=len(edits)) > 0 for name, flags in found.items()}


def _rule(survey: Survey, pairs: Pairs) -> Features:
    """Where some of our branch lies under the candidate, it is among the hits, and so among the trials."""
    features = {"our_branch_under_them": pairs.branch_under_them}
    for kind, rule in survey.word_rules.items():
        everywhere, elsewhere = (
            np.array(pairs.backward.overlap(rule.held, with_values(trials, 1 / (1 + trials.data))))
            for trials in (rule.trials, rule.trials_elsewhere)
        )
        found = Overlap(*np.where(pairs.branch_under_them > 0, everywhere, elsewhere))
        features[kind], features[f"{kind}_in_all"] = found.most, np.log1p(found.total)
    return features


def _neighbors(survey: Survey, pairs: Pairs) -> Features:
    proposals, hierarchy = pairs.proposals, survey.hierarchy
    features: Features = {}
    for kind, near, votes in (
        ("meaning", proposals.by_meaning, proposals.votes_by_meaning),
        ("name", proposals.by_name, proposals.votes_by_name),
    ):
        features |= {
            f"parent_by_{kind}": pairs.asked_backward.dot(hierarchy.children, votes),
            f"ancestor_by_{kind}": pairs.asked_backward.dot(hierarchy.below, votes),
            f"many_by_{kind}": pairs.asked_backward.dot(hierarchy.below, as_shares(binary(near))),
            f"nearest_child_by_{kind}": pairs.asked_backward.overlap(hierarchy.children, near).most,
            f"itself_by_{kind}": at(votes, pairs.rows, pairs.theirs),
            f"its_siblings_by_{kind}": pairs.asked_forward.dot(votes @ hierarchy.parents, hierarchy.parents),
            f"its_ancestors_by_{kind}": pairs.asked_forward.dot(
                votes @ survey.at_or_above, as_shares(hierarchy.parents)
            ),
        }
    return features


def _branch(survey: Survey, pairs: Pairs) -> Features:
    hierarchy, forward, ours, theirs = survey.hierarchy, pairs.forward, pairs.ours, pairs.theirs
    parents, above = hierarchy.parents, hierarchy.above
    common, theirs_over_us = forward.dot(above, above), forward.dot(above, parents)
    ours_over_them = forward.dot(parents, above)
    siblings_above = pairs.asked_backward.overlap(
        flipped(survey.children_above), as_shares(parents[pairs.asked])
    )
    other_above, texts = hierarchy.otherwise_above, survey.texts
    type_pairs = texts.type_pairs(ours, theirs)
    # Of what kinds the wholes are that the most similar terms are part of.
    usual_kinds = pairs.proposals.votes_by_meaning @ as_shares(parents) @ hierarchy.supertypes
    return {
        "siblings": forward.dot(parents, parents) > 0,
        "their_parents_over_us": np.log1p(theirs_over_us),
        "their_other_parents": np.log1p(sizes(parents)[theirs] - theirs_over_us),
        "our_parents_over_them": np.log1p(ours_over_them),
        "our_other_parents": np.log1p(sizes(parents)[ours] - ours_over_them),
        "new_ancestors": np.log1p(sizes(above)[theirs] - common),
        "our_other_ancestors": np.log1p(sizes(above)[ours] - common),
        "common_share": common / sizes(above)[theirs].clip(min=1),
        "our_siblings_under_them": np.sqrt(siblings_above.total),
        "most_siblings_under_them": np.sqrt(siblings_above.most),
        "our_children_under_them": at(survey.children_above, ours, theirs),
        "their_children_under_us": at(survey.children_above, theirs, ours),
        "kinds_in_common": np.log1p(forward.dot(hierarchy.supertypes, hierarchy.supertypes)),
        "their_kinds_usual": pairs.asked_forward.dot(usual_kinds, as_shares(hierarchy.supertypes)),
        "new_pair_of_types": (survey.linked_types.of(type_pairs) == 0) & (type_pairs != 0),
        "otherwise_above": at(other_above, ours, theirs) > at(above, ours, theirs),
        "otherwise_below": at(other_above, theirs, ours),
        "otherwise_linked": at(hierarchy.other_links, ours, theirs),
        "other_links_shared": np.log1p(forward.dot(hierarchy.other_links, hierarchy.other_steps)),
        "their_other_steps_ours": forward.dot(other_above, as_shares(hierarchy.other_steps)),
    }


def _size(survey: Survey, pairs: Pairs) -> Features:
    hierarchy, texts = survey.hierarchy, survey.texts
    families = sizes(hierarchy.children).astype(np.float32)
    of_terms = {
        "children": families,
        "descendants": sizes(hierarchy.below),
        "parents": sizes(hierarchy.parents),
        "ancestors": sizes(hierarchy.above),
        "siblings": hierarchy.parents @ families,
        "parents_of_children": as_shares(hierarchy.children) @ sizes(hierarchy.parents),
        "words": sizes(texts.words),
        "is_defined": sizes(texts.definition) > 0,
    }
    features = {"is_part": np.full(len(pairs.ours), hierarchy.kinds.nnz > 0)}
    for name, values in of_terms.items():
        features[f"our_{name}"] = np.log1p(values[pairs.ours], dtype=np.float32)
        features[f"their_{name}"] = np.log1p(values[pairs.theirs], dtype=np.float32)
    return features
