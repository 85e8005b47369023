"""One thing written in two ways must not become two: 7 and 7.0, "Shades" and "shades", id and name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from ..arrays import Strings, is_among, joined, matches, repeated
from ..errors import GraphError, excerpt
from ..fragment import Fragment
from ..options import ReadOptions

# A word's first letter, a whole word that is too long for a gene's symbol, and a prefix such as "HP:".
_MAY_BE_CAPITALS = re.compile(r"^\w+:|\b[^\W\d_]{6,}\b|\b\w")
_MIN_IDS_TO_OVERLAP = 5


def unify_spellings(fragments: Sequence[Fragment], options: ReadOptions) -> None:
    if options.spellings != "keep" and not all(fragment.is_ontology for fragment in fragments):
        _undo_floats(fragments)
        _merge_lookalikes(fragments, "entity", options)
        _merge_lookalikes(fragments, "relation", options)


def join_node_tables(fragments: Sequence[Fragment], options: ReadOptions) -> None:
    """Edges that have none of a node table's ids may use its names, or have lost the zeros of its ids."""
    edges = [fragment for fragment in fragments if len(fragment.triples)]
    tables = [fragment for fragment in fragments if fragment.is_node_table]
    ends = set(pc.unique(joined(f.entity_ids for f in edges)).to_pylist()) if tables else set()
    apart = []
    for table in tables:
        if not ends.isdisjoint(ids := table.ids("entity").to_pylist()):
            continue
        aliases = [(name, id_) for id_, name in table.entity_text.get("name", {}).items() if name in ends]
        aliases = aliases or [(id_.lstrip("0"), id_) for id_ in ids if id_.lstrip("0") in ends]
        if twice := [alias for alias, count in Counter(alias for alias, _ in aliases).items() if count > 1]:
            raise GraphError(
                f"The edges name {excerpt(twice[0])}, which stands for two ids in {table.where}."
            )
        for fragment in edges:
            fragment.rename("entity", dict(aliases))
        if not (aliases or table.only_text):
            apart.append((table.where, ids))
    if apart and options.id_spaces == "separate":
        advice = "Name the edges' columns after the tables, as in grower_id for growers.csv."
    elif apart and len(apart) == len(tables) and min(len(ends), len(apart[0][1])) >= _MIN_IDS_TO_OVERLAP:
        advice = "Write them alike, or leave that table out."
    else:
        return
    theirs, ours = excerpt(apart[0][1][0]), excerpt(min(ends, default=""))
    raise GraphError(f"No edge has an id of {apart[0][0]}, such as {theirs}. The edges have {ours}. {advice}")


def _undo_floats(fragments: Sequence[Fragment]) -> None:
    """pandas writes a column of whole numbers as 1.0, 2.0 once it has a gap.

    But if any column has 1.5, or both 1 and 2.0, then decimals are ids in their own right.
    """
    floats: list[str] = []
    for fragment in fragments:
        for column in fragment.id_columns:
            is_decimal = matches(column.ids, r"(\pL[\pL_]*:)?-?\d+\.\d+")
            if is_decimal.any() and (fragment.is_suggested or not matches(column.ids, r".*\d\.0").all()):
                return
            floats += column.ids.filter(is_decimal).to_pylist()
    for fragment in fragments:
        fragment.rename("entity", {id_: id_.removesuffix(".0") for id_ in floats})


def _merge_lookalikes(fragments: Sequence[Fragment], kind: str, options: ReadOptions) -> None:
    """Spellings that node tables or ontologies list side by side are different things."""
    ids = pc.unique(joined(fragment.ids(kind) for fragment in fragments))
    keys = _loosely(ids, kind)
    is_alike = repeated(keys) & ~matches(ids, ".*://.*")
    if not is_alike.any():
        return
    alike, groups = ids.filter(is_alike), defaultdict(list)
    for id_, key in zip(alike.to_pylist(), keys.filter(is_alike).to_pylist(), strict=True):
        # "Leaf rot" may be "leaf rot". But the human gene SHH is not the mouse's Shh.
        word = _MAY_BE_CAPITALS.sub(lambda match: match[0].lower(), _plainly(id_).strip('"#'))
        groups[key if kind == "relation" or options.spellings == "merge" else word].append(id_)
    edges, listed, merged = Counter[str](), set[str](), dict[str, str]()
    for fragment in fragments:
        own, places = (
            fragment.ids(kind),
            fragment.triples[:, ::2] if kind == "entity" else fragment.triples[:, 1],
        )
        is_wanted = is_among(own, alike)
        counts = np.bincount(places.ravel(), minlength=len(own))[is_wanted].tolist()
        for id_, count in zip(own.filter(is_wanted).to_pylist(), counts, strict=True):
            edges[id_] += count
            if fragment.is_ontology or not count or id_ in fragment.text(kind).get("name", ()):
                listed.add(id_)
    for spellings in map(sorted, groups.values()):
        if len(known := listed.intersection(spellings)) > 1:
            continue
        is_doubtful = not known or any(spelling.startswith("#") for spelling in spellings)
        if (
            kind == "entity"
            and is_doubtful
            and len(set(map(_plainly, spellings))) > 1
            and not options.spellings
        ):
            files = dict.fromkeys(f.where for f in fragments if is_among(f.ids(kind), spellings).any())
            raise GraphError(
                f"In {' and '.join(files)}, {' and '.join(map(excerpt, spellings[:2]))} are nearly alike. "
                "For one thing, pass --spellings merge. For two, pass --spellings keep."
                + " If that row is a comment, put a space after the #."
                * spellings[0].startswith("#")
            )
        usual = known.pop() if known else max(spellings, key=edges.__getitem__)
        merged |= {spelling: usual for spelling in spellings if spelling != usual}
    for fragment in fragments:
        fragment.rename(kind, merged)
    if merged:
        old, new = map(excerpt, min(merged.items()))
        fragments[0].notes.append(
            f"Merged other spellings of {kind} ids ({len(merged):,}), such as {old} into {new}."
        )


def _loosely(ids: Strings, kind: str) -> Strings:
    """Equal for ids that differ by capitals, spacing, quotes or how their accents are encoded."""
    ids = pc.utf8_lower(pc.utf8_normalize(ids, "NFD"))
    if kind == "relation":
        return pc.utf8_trim(pc.replace_substring_regex(ids, r"([\pL\d])[\s\pZ_-]+(\pL)", r"\1 \2"), ".")
    return pc.utf8_trim(pc.replace_substring_regex(ids, r"[\s\pZ]+", " "), '"#')


def _plainly(id_: str) -> str:
    return " ".join(unicodedata.normalize("NFC", id_).split())
