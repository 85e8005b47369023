"""A split that the source gives, in a column or in the names of its files, sheets or folders."""

from collections.abc import Sequence

from ..arrays import Strings, is_among, joined
from ..errors import GraphError, excerpt
from ..files.unpacking import unpacked_name
from ..fragment import Fragment
from ..tables.conventions import SPLIT_WORDS
from ..tables.header import words_in

_FALSE_WORDS = {"neg", "negative", "negatives", "false", "non", "rejected", "removed", "deleted", "corrupted"}
_FILLER_WORDS = {"ind", "kg", "graph", "edges", "links", "triples", "rows", "pairs"}
_FILLER_WORDS |= {"samples", "examples", "suggestions", "hard", "positives"}
# Edges that a benchmark gives as known beside its training split, often around the held-out entities.
_CONTEXT_WORDS = {"msg", "inference", "facts", "background", "support", "aux"}


def has_known_part(words: Sequence[str]) -> bool:
    """Does a name say nothing else than a split, that its triples are false, or that they are context?"""
    known = {*SPLIT_WORDS, *_FALSE_WORDS, *_CONTEXT_WORDS}
    return not known.isdisjoint(words) and set(words) <= known | _FILLER_WORDS


def name_splits(fragments: Sequence[Fragment]) -> bool:
    """Gives each fragment of edges the split that its name says. Returns whether the source has a split."""
    edges = [fragment for fragment in fragments if len(fragment.triples) and not fragment.is_extra]
    in_several_folders = len({fragment.path.parent for fragment in edges}) > 1
    named = [(fragment, _words(fragment, in_several_folders)) for fragment in edges]
    plain_splits = {SPLIT_WORDS.get(words[0]) for _, words in named if len(words) == 1} - {"train", None}
    for fragment, words in named:
        split = next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), "")
        # "gram_negative.csv" holds facts, and so does a file that is the only one.
        if _FALSE_WORDS.intersection(words) and (split or has_known_part(words)) and len(edges) > 1:
            fragment.why_false = fragment.why_false or "in a file of false triples"
        elif split in plain_splits and not has_known_part(words):  # test_predictions.csv beside test.csv
            raise not_plainly_a_split(fragment)
        fragment.split = fragment.split or split
    true = [(fragment, words) for fragment, words in named if not fragment.why_false]
    # Beside other files, "blood_test.csv" is no split, but "test.csv" is one.
    if len(true) < 2 or not (plain_splits or len({fragment.split for fragment, _ in true} - {""}) > 1):
        for fragment in edges:
            fragment.split = "train"
        return False
    for fragment, words in true:
        if not fragment.split and _CONTEXT_WORDS.isdisjoint(words):
            raise not_plainly_a_split(fragment)
        fragment.split = fragment.split or "train"
    _compare_with_training([fragment for fragment, _ in true])
    return True


def unless_unrelated(fragment: Fragment, relations: Strings) -> Fragment:
    """A file beside a benchmark that has none of its relations is about something else, such as results."""
    if (
        not (fragment.is_extra and len(fragment.triples))
        or is_among(fragment.ids("relation"), relations).any()
    ):
        return fragment
    fragment.notes = [f"Skipped {fragment.path.name}, which has none of the splits' relations."]
    return fragment.without_edges("not about this graph")


def not_plainly_a_split(fragment: Fragment) -> GraphError:
    return GraphError(
        f"The other files are named as splits, but {fragment.where} is not plainly train, valid or test. "
        "Leave it out, or name it after its split, as in train-2. To split all anew, rename the others."
    )


def _words(fragment: Fragment, with_folder: bool) -> list[str]:
    """Those of the first of its sheet, file and folder that names a split, or else of its own name."""
    names = [fragment.sheet, unpacked_name(fragment.path).stem, fragment.path.parent.name * with_folder]
    with_split = (words for words in map(words_in, names) if SPLIT_WORDS.keys() & words)
    return next(with_split, words_in(names[0] or names[1]))


def _compare_with_training(fragments: Sequence[Fragment]) -> None:
    if not (training := [fragment for fragment in fragments if fragment.split == "train"]):
        raise GraphError(f"{fragments[0].where} is named as a split, but there is no train split.")
    relations = joined(fragment.relation_ids for fragment in training)
    for fragment in (fragment for fragment in fragments if fragment.split != "train"):
        if (
            not is_among(fragment.ids("relation"), relations).any()
            and is_among(relations, fragment.entity_ids).any()
        ):
            raise GraphError(
                f"{fragment.where} has relations such as {excerpt(str(fragment.relation_ids[0]))}, and the "
                "train split's relations as entities. Put its columns in the same order, or add a header."
            )
