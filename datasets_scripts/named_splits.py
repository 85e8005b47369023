"""Files or sheets named train, valid and test, whose split must not be lost."""

import re
from collections.abc import Sequence

from .errors import GraphError
from .files.unpacking import unpacked_name
from .fragment import Fragment

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FALSE_TRIPLES = {"neg", "negative", "negatives"}


def named_splits(fragments: Sequence[Fragment]) -> list[str] | None:
    """The split of each fragment, or None if their names give none and they are to be split here."""
    words = [_words(fragment) for fragment in fragments]
    splits = [next((_SPLITS[word] for word in reversed(name) if word in _SPLITS), None) for name in words]
    with_edges = [index for index, fragment in enumerate(fragments) if len(fragment.triples)]
    named = {splits[index] for index in with_edges} - {None}
    # Beside other files, "blood_test.csv" is no split, but "test.csv" is one.
    is_plainly_held_out = any(len(words[i]) == 1 and splits[i] in ("validation", "test") for i in with_edges)
    if len(with_edges) < 2 or (len(named) < 2 and not is_plainly_held_out):
        return None
    for index in with_edges:
        if not splits[index] or _FALSE_TRIPLES.intersection(words[index]):
            raise GraphError(
                f"The other files are named as splits, but {_title(fragments[index])} is not plainly train, "
                "valid or test. Leave it out, or name it after its split. To split all of them anew, "
                "rename the others."
            )
    if missing := [split for split in ("train", "validation", "test") if split not in named]:
        titles = ", ".join(_title(fragments[index]) for index in with_edges)
        raise GraphError(
            f"{titles} are named as splits, but there is no {missing[0]} split. Add it to keep theirs, "
            "or rename them to split all the edges anew."
        )
    return [split or "train" for split in splits]


def _words(fragment: Fragment) -> list[str]:
    """Those of the sheet's name if it names a split, or else of the file's."""
    sheet, file = (
        re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        for name in (fragment.sheet, unpacked_name(fragment.path).stem)
    )
    return sheet if _SPLITS.keys() & sheet else file


def _title(fragment: Fragment) -> str:
    return f"{fragment.path} ({fragment.sheet!r})" if fragment.sheet else str(fragment.path)
