"""A split that the source gives, in a column or in the names of its files, sheets or folders."""

from collections.abc import Sequence

from ..errors import GraphError
from ..files.unpacking import unpacked_name
from ..fragment import Fragment
from ..tables.conventions import SPLIT_WORDS
from ..tables.header import words_in

_FALSE_WORDS = {"neg", "negative", "negatives", "false", "rejected"}
_FILLER_WORDS = {"ind", "edges", "links", "triples", "samples", "examples", "facts", "graph", "kg"}
# Edges that a benchmark gives as known beside its training split, often around the held-out entities.
_CONTEXT_WORDS = {"msg", "inference", "facts", "background", "support", "aux"}


def has_known_part(name: str) -> bool:
    """Does this name say nothing else than a split, that its triples are false, or that they are context?"""
    words = set(words_in(name))
    known = {*SPLIT_WORDS, *_FALSE_WORDS, *_CONTEXT_WORDS}
    return not words.isdisjoint(known) and words <= known | _FILLER_WORDS


def name_splits(fragments: Sequence[Fragment]) -> bool:
    """Gives each fragment of edges the split that its name says. Returns whether the source has a split."""
    edges = [fragment for fragment in fragments if len(fragment.triples) and not fragment.is_extra]
    in_several_folders = len({fragment.path.parent for fragment in edges}) > 1
    is_plainly_held_out = False
    for fragment in edges:
        names = (
            fragment.sheet,
            unpacked_name(fragment.path).stem,
            fragment.path.parent.name * in_several_folders,
        )
        words = next(
            (words for words in map(words_in, names) if SPLIT_WORDS.keys() & words),
            words_in(names[0] or names[1]),
        )
        fragment.split = fragment.split or next(
            (SPLIT_WORDS[word] for word in words[::-1] if word in SPLIT_WORDS), ""
        )
        # "gram_negative.csv" holds facts, and beside other files "blood_test.csv" is no split.
        if _FALSE_WORDS.intersection(words) and (fragment.split or has_known_part(" ".join(words))):
            fragment.why_false = fragment.why_false or "in a file of false triples"
        is_plainly_held_out |= len(words) == 1 and fragment.split in ("validation", "test")
    true = [fragment for fragment in edges if not fragment.why_false]
    named = {fragment.split for fragment in true} - {""}
    if len(true) < 2 or (len(named) < 2 and not is_plainly_held_out):
        for fragment in edges:
            fragment.split = "train"
        return False
    for fragment in true:
        if not fragment.split and not _CONTEXT_WORDS.intersection(
            words_in(fragment.sheet or fragment.path.name)
        ):
            raise not_plainly_a_split(fragment)
        fragment.split = fragment.split or "train"
    if not any(fragment.split == "train" for fragment in true):
        raise GraphError(
            f"{true[0].where} is named as a split, but there is no train split. Add it to keep theirs, or "
            "rename the files to split all the edges anew."
        )
    return True


def not_plainly_a_split(fragment: Fragment) -> GraphError:
    return GraphError(
        f"The other files are named as splits, but {fragment.where} is not plainly train, valid or test. "
        "Leave it out, or name it after its split, as in train-2. To split all anew, rename the others."
    )
