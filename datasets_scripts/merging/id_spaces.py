"""Two kinds of thing that share ids, as grower 1 and plot 1 do, must not become one entity."""

from collections.abc import Sequence
from itertools import combinations

import pyarrow.compute as pc

from ..arrays import is_among, joined, matches
from ..errors import GraphError, excerpt
from ..fragment import SPACE_MARK, ColumnIds, Fragment
from ..options import ReadOptions
from ..tables.conventions import INTEGER

_Column = tuple[str, ColumnIds]  # with where it stands


def settle_id_spaces(fragments: Sequence[Fragment], options: ReadOptions) -> None:
    """With a flag, the table reader has settled it already."""
    if options.id_spaces:
        return
    sources = [fragment for fragment in fragments if not fragment.only_text]
    _check_kinds([(fragment.where, column) for fragment in sources for column in fragment.id_columns])
    _check_names([(fragment.where, fragment.id_columns[0]) for fragment in sources if fragment.is_node_table])
    for fragment in sources:
        _check_names([(fragment.where, column) for column in fragment.id_columns])
        # An id with two types, and with two names or nothing but a number to know it by.
        has_names, two_names = "name" in fragment.entity_text, fragment.conflicts.get("name", ())
        for id_ in sorted(filter(_is_local, fragment.conflicts.get("type", ()))):
            if id_ in two_names if has_names else id_.isdecimal():
                raise _shared(f"In {fragment.where}, the id {excerpt(id_)} has two types.")
    _settle_neo4j_spaces(fragments)


def _check_kinds(columns: Sequence[_Column]) -> None:
    """Columns such as grower_id and plot_id that hold the same plain numbers."""
    by_kind: dict[str, list[_Column]] = {}
    for where, column in columns:
        if column.kind and matches(column.ids, INTEGER).mean() > 0.5:
            by_kind.setdefault(column.kind, []).append((where, column))
    for kind, other in combinations(by_kind, 2):
        both = by_kind[kind] + by_kind[other]
        ids, others = (joined(column.ids for _, column in by_kind[one]) for one in (kind, other))
        if all(column.names for _, column in both):  # Then the names decide.
            _check_names(both)
        elif len(ids := ids.filter(is_among(ids, others))):
            files = " and ".join(dict.fromkeys(where for where, _ in both))
            raise _shared(f"In {files}, the id {ids[0]} stands for both {kind} and {other}.")


def _check_names(columns: Sequence[_Column]) -> None:
    """Columns that give most of their common ids other names."""
    seen: dict[str, tuple[str, str]] = {}
    for where, column in columns if len(columns) > 1 else ():
        common = list(filter(_is_local, column.names.keys() & seen.keys()))
        clashes = [id_ for id_ in common if seen[id_][0].casefold() != column.names[id_].casefold()]
        if 2 * len(clashes) > len(common):
            id_, (name, first) = min(clashes), seen[min(clashes)]
            other = column.names[id_]
            raise _shared(f"The id {id_} is {excerpt(name)} in {first}, and {excerpt(other)} in {where}.")
        seen.update((id_, (name, where)) for id_, name in column.names.items())


def _is_local(id_: str) -> bool:
    """An id such as HP:1 or an IRI is one thing anywhere."""
    return ":" not in id_ and "/" not in id_


def _shared(problem: str) -> GraphError:
    return GraphError(f"{problem} Pass --id_spaces separate for two things, or --id_spaces shared for one.")


def _settle_neo4j_spaces(fragments: Sequence[Fragment]) -> None:
    """Its ids stay as they are written, unless two spaces share one."""
    ids = joined(fragment.entity_ids for fragment in fragments)
    spaced = ids.filter(pc.match_substring(ids, SPACE_MARK)).to_pylist()
    settled = {id_: id_.partition(SPACE_MARK)[2] for id_ in spaced}
    if len(set(settled.values())) < len(settled):
        settled = {id_: id_.replace(SPACE_MARK, ":") for id_ in settled}
        fragments[0].notes.append(f"Id spaces share some ids, so ids are such as {min(settled.values())}.")
    for fragment in fragments:
        fragment.rename("entity", settled)
