"""The fragments of a user's files into one split graph, whatever the order of their rows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .accounting import RowCount, by_file
from .errors import GraphError
from .fragment import Fragment
from .graph import KnowledgeGraph
from .named_splits import named_splits
from .readable_ids import with_readable_names
from .schema import ENTITY_SCHEMA, RELATION_SCHEMA, Ids, Text, id_table, with_text
from .splitting import split_triples
from .triples import Triples, first_occurrences

OBSOLETE = "names an obsolete entity"


def merge(fragments: Sequence[Fragment], name: str, seed: int, ids_are_iris: bool) -> KnowledgeGraph:
    """Where fragments give an id different text, the first wins."""
    obsolete = set().union(*(fragment.obsolete for fragment in fragments))
    entity_ids = _sorted_union((fragment.entity_ids for fragment in fragments), without=obsolete)
    live = [_live_triples(fragment, entity_ids) for fragment in fragments]
    relation_ids = _renumber_relations(fragments, live)
    if not len(relation_ids):
        raise GraphError(
            f"There are no edges in {_files(fragments)} once those of obsolete entities are gone."
        )

    sizes = len(entity_ids), len(relation_ids)
    given = named_splits(fragments)
    splits, kept = {}, np.zeros(len(fragments), int)
    for split in set(given or ["train"]):
        members = [index for index in range(len(fragments)) if not given or given[index] == split]
        triples = np.concatenate([live[index] for index in members])
        first = first_occurrences(triples, *sizes)
        kept[members] = np.diff(first.searchsorted(np.cumsum([0, *(len(live[index]) for index in members)])))
        splits[split] = triples[first]
    if not given:
        splits = split_triples(splits["train"], len(entity_ids), seed)

    entity_text = first_text(fragment.entity_text for fragment in fragments)
    relation_text = first_text(fragment.relation_text for fragment in fragments)
    counts = [
        _count(fragment, len(triples), int(count), obsolete)
        for fragment, triples, count in zip(fragments, live, kept, strict=True)
    ]
    notes = [note for fragment in fragments for note in fragment.notes]
    return KnowledgeGraph(
        named_table(entity_ids, ENTITY_SCHEMA, entity_text),
        named_table(relation_ids, RELATION_SCHEMA, relation_text),
        splits["train"],
        splits["validation"],
        splits["test"],
        name=name,
        duplicates_dropped=sum(map(len, live)) - int(kept.sum()),
        notes=(*notes, *_text_notes(entity_ids, entity_text), *_spelling_notes(relation_ids)),
        ids_are_iris=ids_are_iris,
        split_is_given=bool(given),
        rows=by_file(counts),
    )


def named_table(ids: Ids, schema: pa.Schema, text: Text) -> pa.Table:
    """Ids with their text, and with a name made from the id where `text` has none."""
    return with_text(with_readable_names(id_table(ids, schema)), text)


def _files(fragments: Sequence[Fragment]) -> str:
    return ", ".join(dict.fromkeys(str(fragment.path) for fragment in fragments))


def _sorted_union(id_lists: Iterable[Ids], without: Iterable[str] = ()) -> pa.StringArray:
    ids = pc.unique(pa.chunked_array([pa.array(ids, pa.string()) for ids in id_lists], pa.string()))
    return ids.filter(pc.invert(pc.is_in(ids, pa.array(list(without), pa.string())))).sort()


def _rows_in(ids: Ids, all_ids: pa.StringArray) -> NDArray[np.int32]:
    """-1 for an id that is not there."""
    rows: NDArray[np.int32] = pc.index_in(pa.array(ids, pa.string()), all_ids).fill_null(-1).to_numpy()
    return rows


def _live_triples(fragment: Fragment, entity_ids: pa.StringArray) -> Triples:
    """Those whose ends are among `entity_ids`, with the ends as rows there."""
    triples = fragment.triples.astype(np.int32)
    triples[:, ::2] = _rows_in(fragment.entity_ids, entity_ids)[triples[:, ::2]]
    return triples[(triples[:, 0] >= 0) & (triples[:, 2] >= 0)]


def _renumber_relations(fragments: Sequence[Fragment], live: Sequence[Triples]) -> pa.StringArray:
    """The relations that have a triple. `live` comes to hold their rows."""
    pairs = list(zip(fragments, live, strict=True))
    relation_ids = _sorted_union(
        pa.array(fragment.relation_ids, pa.string()).take(np.flatnonzero(np.bincount(triples[:, 1])))
        for fragment, triples in pairs
    )
    for fragment, triples in pairs:
        triples[:, 1] = _rows_in(fragment.relation_ids, relation_ids)[triples[:, 1]]
    return relation_ids


def first_text(texts: Iterable[Text]) -> Text:
    merged: dict[str, dict[str, str]] = {}
    for text in reversed(list(texts)):
        for kind, by_id in text.items():
            merged.setdefault(kind, {}).update((id_, value) for id_, value in by_id.items() if value)
    return merged


def _count(fragment: Fragment, live: int, kept: int, obsolete: set[str]) -> RowCount:
    is_node_table = not len(fragment.triples) and fragment.text_rows == len(fragment.entity_ids)
    gone = obsolete - fragment.obsolete if is_node_table else set()
    lost_nodes = len(gone and gone.intersection(pa.array(fragment.entity_ids, pa.string()).to_pylist()))
    return RowCount(
        fragment.path,
        kept=kept + fragment.text_rows - lost_nodes,
        duplicate=live - kept + fragment.repeated_text_rows,
        dropped=fragment.dropped + Counter({OBSOLETE: len(fragment.triples) - live + lost_nodes}),
    )


def _spelling_notes(relation_ids: pa.StringArray) -> list[str]:
    """Relations typed by hand drift. Ids are never tidied, so the user must hear of it."""
    spellings: dict[str, str] = {}
    for id_ in relation_ids.to_pylist():
        plain = unicodedata.normalize("NFKC", id_).casefold().replace("_", " ").strip(" .")
        if (other := spellings.setdefault(plain, id_)) != id_:
            return [f"Some relations are nearly alike, such as {other!r} and {id_!r}. They are kept apart."]
    return []


def _text_notes(entity_ids: pa.StringArray, text: Text) -> list[str]:
    """Where only some entities have text, a file is probably missing or spells its ids another way."""
    described = pa.array(list(set().union(*text.values())), pa.string())
    bare = entity_ids.filter(pc.invert(pc.is_in(entity_ids, described)))
    if not len(described) or not len(bare):
        return []
    return [
        f"{len(bare):,} of the {len(entity_ids):,} entities, such as {bare[0].as_py()}, have no text in any "
        "source, and are named after their ids. Add their ontology or a table of nodes to name them."
    ]
