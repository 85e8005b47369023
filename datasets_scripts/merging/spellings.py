"""One thing written in two ways must not become two: 7 and 7.0, "Shades" and "shades", id and name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from ..arrays import Strings, is_among, joined, matches, repeated
from ..errors import GraphError, excerpt
from ..fragment import Fragment
from ..options import ReadOptions
from ..tables.conventions import GUARDED_FORMULA
from .id_spaces import settle_id_spaces

_SPACE = r"(.*\x00|\pL[\pL_]*:)?"  # what may stand before a number to say its kind
_LONGEST_SYMBOL = 5  # letters, such as a gene has
_MIN_IDS_TO_OVERLAP = 5


def match_ids(fragments: Sequence[Fragment], options: ReadOptions) -> None:
    """Renames the fragments' ids, so that equal ids are the same thing and different ids are not."""
    may_tidy = options.spellings != "keep" and not all(fragment.is_ontology for fragment in fragments)
    if may_tidy:
        _compose_accents(fragments)
        _undo_floats(fragments)
        _undo_formula_guards(fragments)
    settle_id_spaces(fragments, options)
    if may_tidy:
        _merge_lookalikes(fragments, "entity", options)
        _merge_lookalikes(fragments, "relation", options)


def join_node_tables(fragments: Sequence[Fragment], options: ReadOptions) -> None:
    """Edges that have none of a node table's ids may use its names. And Excel drops the zeros of 007."""
    edges = [fragment for fragment in fragments if len(fragment.triples)]
    if not (tables := [(f, f.ids("entity").to_pylist()) for f in fragments if f.is_node_table]):
        return
    ends = set(pc.unique(joined(fragment.entity_ids for fragment in edges)).to_pylist())
    unlisted, apart = ends.difference(*(ids for _, ids in tables)), []
    for table, ids in tables:
        aliases = [(id_.lstrip("0"), id_) for id_ in ids if id_.isdecimal() and options.spellings != "keep"]
        if is_apart := ends.isdisjoint(ids):
            aliases += [(name, id_) for id_, name in table.entity_text.get("name", {}).items()]
        aliases = [(alias, id_) for alias, id_ in set(aliases) if alias in unlisted]
        if twice := [alias for alias, count in Counter(alias for alias, _ in aliases).items() if count > 1]:
            raise GraphError(f"The edges' {excerpt(min(twice))} stands for two ids of {table.where}.")
        _rename(edges, "entity", dict(aliases))
        if is_apart and not (aliases or table.only_text):
            apart.append((table.where, ids))
    if apart and options.id_spaces == "separate":
        advice = (
            "Name its kind alike, as in grower_id for growers.csv. A table named nodes goes by its types."
        )
    elif len(apart) == len(tables) and min(len(ends), len(apart[0][1])) >= _MIN_IDS_TO_OVERLAP:
        advice = "Write them alike, or leave that table out."
    else:
        return
    theirs, ours = excerpt(apart[0][1][0]), excerpt(min(ends, default=""))
    raise GraphError(f"No edge has an id of {apart[0][0]}, such as {theirs}. The edges have {ours}. {advice}")


def _compose_accents(fragments: Sequence[Fragment]) -> None:
    """macOS writes "é" as "e" and an accent."""
    for fragment in (
        fragment for fragment in fragments if not (fragment.is_ontology or fragment.is_suggested)
    ):
        for kind in ("entity", "relation"):
            ids = fragment.ids(kind)
            accented = ids.filter(pc.invert(pc.string_is_ascii(ids))).to_pylist()
            composed = {id_: unicodedata.normalize("NFC", id_) for id_ in accented}
            fragment.rename(kind, {old: new for old, new in composed.items() if old != new})


def _undo_floats(fragments: Sequence[Fragment]) -> None:
    """pandas writes a column of whole numbers as 1.0, 2.0 once it has a gap.

    But in a column that also has other ids, such as 1.5 or 3, they are ids in their own right.
    """
    floats, others = list[str](), list[Strings]()
    for fragment in fragments:
        for column in fragment.id_columns:
            is_float = matches(column.ids, rf"{_SPACE}-?\d+\.0")
            if is_float.any() and (is_float | matches(column.ids, "nan")).all() and not fragment.is_suggested:
                floats += column.ids.filter(is_float).to_pylist()
            else:
                others.append(column.ids)
    if not floats:
        return
    kept = set(joined(others).to_pylist())
    whole = {id_: id_.removesuffix(".0") for id_ in floats if id_ not in kept}
    if not kept or not kept.isdisjoint(whole.values()):  # Else nothing has fallen apart.
        _rename(fragments, "entity", whole)


def _undo_formula_guards(fragments: Sequence[Fragment]) -> None:
    """`iht export` writes the id -5 as '-5. Beside a file that has only -5, that is what it stands for."""
    for kind in ("entity", "relation"):
        for fragment in fragments:
            own = fragment.ids(kind)
            quoted = own.filter(pc.starts_with(own, "'"))
            guarded = quoted.filter(pc.match_substring_regex(quoted, GUARDED_FORMULA))
            if not len(guarded):
                continue
            others = joined(other.ids(kind) for other in fragments if other.path != fragment.path)
            is_guard = is_among(pc.utf8_slice_codeunits(guarded, 1), others) & ~is_among(guarded, others)
            _rename([fragment], kind, {id_: id_[1:] for id_ in guarded.filter(is_guard).to_pylist()})


def _merge_lookalikes(fragments: Sequence[Fragment], kind: str, options: ReadOptions) -> None:
    """Spellings that node tables or ontologies list side by side are different things."""
    groups = _lookalikes(fragments, kind, ignores_all_capitals=options.spellings == "merge")
    edges, listed = _uses(fragments, kind, [spelling for group in groups for spelling in group])
    merged: dict[str, str] = {}
    for spellings in groups:
        if len(known := listed.intersection(spellings)) > 1:
            continue
        may_be_comment = spellings[0].startswith("#")
        is_doubtful = len(set(map(_plainly, spellings))) > 1 and (may_be_comment or not known)
        if kind == "entity" and is_doubtful and not options.spellings:
            files = dict.fromkeys(f.where for f in fragments if is_among(f.ids(kind), spellings).any())
            comment = " If that row is a comment, put a space after the #." if may_be_comment else ""
            raise GraphError(
                f"In {' and '.join(files)}, {' and '.join(map(excerpt, spellings[:2]))} are nearly alike. "
                f"Pass --spellings merge for one thing, or --spellings keep for two.{comment}"
            )
        usual = (
            known.pop()
            if known
            else max(spellings, key=lambda id_: (edges[id_], id_ == _plainly(id_), id_.islower()))
        )
        merged |= {spelling: usual for spelling in spellings if spelling != usual}
    _rename(fragments, kind, merged)


def _lookalikes(fragments: Sequence[Fragment], kind: str, ignores_all_capitals: bool) -> list[list[str]]:
    """Arrow finds the few ids whose letters and digits are another's, and Python looks at those."""
    ids = pc.unique(joined(fragment.ids(kind) for fragment in fragments))
    letters = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(ids, "NFKD")), r'[\s\pZ_."#-]', "")
    groups = defaultdict(list)
    for id_ in sorted(ids.filter(repeated(letters) & ~matches(ids, ".*://.*")).to_pylist()):
        key = re.sub(r'^#|^"(.*)"$', r"\1", _plainly(unicodedata.normalize("NFKC", id_)))
        if kind == "relation":
            key = re.sub(r"(?<=[^\W_])[ _-]+(?=[^\W\d_])|(?<=\w\w)\.$", " ", key).strip()
        is_shouted = ignores_all_capitals or (kind == "relation" and key.isupper() and len(key) > 1)
        groups[key.lower() if is_shouted else re.sub(r"[^\W_]{2,}:?", _without_stray_capitals, key)].append(
            id_
        )
    return [group for group in groups.values() if len(group) > 1]


def _without_stray_capitals(match: re.Match[str]) -> str:
    """ "Rot" may be "rot", and "HP:" "hp:". But the human gene SHH is not the mouse's Shh, nor mW MW."""
    word = match[0]
    is_long = word.isupper() and word.isalpha() and len(word) > _LONGEST_SYMBOL
    return word.lower() if word.istitle() or is_long or word.endswith(":") else word


def _plainly(id_: str) -> str:
    return " ".join(unicodedata.normalize("NFC", id_).split())


def _uses(fragments: Sequence[Fragment], kind: str, ids: list[str]) -> tuple[Counter[str], set[str]]:
    """How many edges each of these ids has, and those that a node table, ontology or name vouches for."""
    edges, listed = Counter[str](), set()
    for fragment in fragments if ids else ():
        places = fragment.triples[:, ::2] if kind == "entity" else fragment.triples[:, 1]
        is_wanted = is_among(own := fragment.ids(kind), ids)
        counts = np.bincount(places.ravel(), minlength=len(own))[is_wanted].tolist()
        for id_, count in zip(own.filter(is_wanted).to_pylist(), counts, strict=True):
            edges[id_] += count
            if fragment.is_ontology or not count or id_ in fragment.text(kind).get("name", ()):
                listed.add(id_)
    return edges, listed


def _rename(fragments: Sequence[Fragment], kind: str, new_ids: Mapping[str, str]) -> None:
    if new_ids:
        for fragment in fragments:
            fragment.rename(kind, new_ids)
        old, new = (excerpt(id_.rpartition("\0")[2]) for id_ in min(new_ids.items()))
        fragments[0].notes.append(
            f"Read {len(new_ids):,} of the {kind} ids as others, such as {old} as {new}."
        )
