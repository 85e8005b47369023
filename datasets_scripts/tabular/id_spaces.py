"""Neo4j's id spaces, in which person 1 is not movie 1. Ids stay as written unless two spaces share one."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..fragment import Fragment

_MARK = "\0"  # No label can hold it.


def in_space(space: str, id_: str) -> str:
    """A stand-in for the id, until `settle_id_spaces` has seen all the files."""
    return f"{space}{_MARK}{id_}"


def settle_id_spaces(fragments: Sequence[Fragment]) -> None:
    marked, spaced = [], set()
    for fragment in fragments:
        ids = pa.array(fragment.entity_ids, pa.string())
        if found := ids.filter(pc.match_substring(ids, _MARK)).to_pylist():
            marked.append(fragment)
            spaced.update(found)
    settled = {id_: id_.partition(_MARK)[2] for id_ in spaced}
    if len(set(settled.values())) < len(settled):
        settled = {id_: id_.replace(_MARK, ":") for id_ in spaced}
        marked[0].notes.append(
            f"Id spaces share some ids, so every id begins with its space, as in {min(settled.values())}."
        )
    for fragment in marked:
        fragment.entity_ids = [settled.get(id_, id_) for id_ in pa.array(fragment.entity_ids).to_pylist()]
        fragment.entity_text = {
            kind: {settled.get(id_, id_): text for id_, text in by_id.items()}
            for kind, by_id in fragment.entity_text.items()
        }
