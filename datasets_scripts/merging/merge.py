"""The fragments of a source into one split graph, whatever the order of their rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..accounting import RowCount, by_file
from ..arrays import is_among, joined, matches, numbered
from ..errors import GraphError
from ..fragment import Fragment
from ..graph import KnowledgeGraph
from ..options import ReadOptions
from ..schema import ENTITY_SCHEMA, RELATION_SCHEMA, Text
from ..source_form import EdgeTable, OwlForm, Release
from ..splits import split_triples
from ..triples import Triples, first_occurrences
from .given_splits import name_splits, not_plainly_a_split, unless_unrelated
from .readable_ids import named_table
from .spellings import join_node_tables, match_ids
from .text import first_text, notes_of, with_text_files

OBSOLETE = "names an obsolete entity"
_HELD_OUT = ("validation", "test")


def merge(fragments: Sequence[Fragment], name: str, seed: int, options: ReadOptions) -> KnowledgeGraph:
    is_given = name_splits(fragments)
    relations = joined(fragment.relation_ids for fragment in fragments if fragment.split)
    fragments = [unless_unrelated(fragment, relations) for fragment in fragments]
    # False triples are of use only beside held-out true ones, to tell them from.
    fragments = [f if f.split in _HELD_OUT else without_false_triples(f) for f in fragments]
    match_ids(fragments, options)
    join_node_tables(fragments, options)
    sources = [fragment for fragment in fragments if not fragment.only_text]

    obsolete = sorted(set().union(*(fragment.obsolete for fragment in sources)))
    entity_ids, entity_rows = _numbered_in_order(sources, "entity", obsolete)
    live = [_live_triples(fragment, rows) for fragment, rows in zip(sources, entity_rows, strict=True)]
    relation_ids = _number_relations(sources, live)
    splits, kept = _distinct_by_split(sources, live, len(entity_ids), len(relation_ids))
    if "train" not in splits:
        raise no_edges(sources, " once those of obsolete entities are gone" * bool(obsolete))
    notes = notes_of(sources)
    if lacking := tuple(split for split in _HELD_OUT if not len(splits.get(split, ()))):
        splits |= split_triples(splits["train"], entity_ids, seed, lacking)
        notes += [f"The missing {split} split is drawn from training." for split in lacking if is_given]

    # Best text first: that of ontologies, then of node tables, then what stands beside edges.
    by_text = sorted(sources, key=lambda fragment: (not fragment.is_ontology, not fragment.is_node_table))
    entity_text = first_text(by_text, "entity")
    text_files = [fragment for fragment in fragments if fragment.only_text]
    if not any(len(fragment.entity_ids) for fragment in text_files):
        notes += _bare_entity_notes(entity_ids, entity_text)
    release = next((fragment.release for fragment in sources if any(fragment.release)), Release())
    graph = KnowledgeGraph(
        named_table(entity_ids, ENTITY_SCHEMA, entity_text),
        named_table(relation_ids, RELATION_SCHEMA, first_text(by_text, "relation")),
        name=name,
        duplicates_dropped=sum(len(live[i]) - kept[i] for i in range(len(live)) if not sources[i].is_extra),
        notes=tuple(notes),
        ids_are_iris=any(fragment.is_ontology for fragment in sources),
        split_is_given=is_given,
        release=release.version,
        release_date=release.date,
        owl_forms=_owl_forms(sources),
        edge_tables=_edge_tables(sources),
        rows=by_file(map(_count, sources, live, kept, entity_rows)),
        **splits,
    )
    return with_text_files(graph, text_files)


def without_false_triples(fragment: Fragment) -> Fragment:
    if not fragment.why_false:
        return fragment
    fragment.notes.append(fragment.dropped_note(len(fragment.triples), fragment.why_false))
    return fragment.without_edges(fragment.why_false)


def no_edges(fragments: Sequence[Fragment], when: str = "") -> GraphError:
    files = ", ".join(dict.fromkeys(str(fragment.path) for fragment in fragments))
    dropped = +sum((fragment.dropped for fragment in fragments), Counter[str]())
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
    reasons = f" Rows were dropped ({reasons})." if dropped else ""
    return GraphError(f"There are no edges in {files}{when}.{reasons}")


def _owl_forms(fragments: Sequence[Fragment]) -> dict[str, OwlForm]:
    """Where two files differ, "restriction" sorts last and wins."""
    return dict(sorted(pair for fragment in fragments for pair in fragment.owl_forms.items()))


def _edge_tables(fragments: Sequence[Fragment]) -> list[EdgeTable]:
    tables: list[EdgeTable] = []
    for fragment in sorted(fragments, key=lambda fragment: -len(fragment.triples)):
        if fragment.edge_table and fragment.edge_table not in tables:
            tables.append(fragment.edge_table)
    return tables


def _numbered_in_order(
    fragments: Sequence[Fragment], kind: str, without: Sequence[str] = ()
) -> tuple[pa.StringArray, list[NDArray[np.int32]]]:
    """The distinct ids in order, and for each fragment the rows of its own. Those left out have -1."""
    ids, places = numbered(joined(fragment.ids(kind) for fragment in fragments))
    order = pc.sort_indices(ids).to_numpy()
    order = order[~is_among(ids, without)[order]]
    rows = np.full(len(ids), -1, np.int32)
    rows[order] = np.arange(len(order))
    return ids.take(order), np.split(rows[places], np.cumsum([len(f.ids(kind)) for f in fragments])[:-1])


def _live_triples(fragment: Fragment, entity_rows: NDArray[np.int32]) -> Triples:
    """Those whose ends are still entities, with the ends as rows of the graph."""
    triples = fragment.triples.astype(np.int32)
    triples[:, ::2] = entity_rows[triples[:, ::2]]
    return triples[(triples[:, ::2] >= 0).all(axis=1)] if (entity_rows < 0).any() else triples


def _number_relations(fragments: Sequence[Fragment], live: Sequence[Triples]) -> pa.StringArray:
    """The relations that have a triple. `live` comes to hold their rows."""
    ids, relation_rows = _numbered_in_order(fragments, "relation")
    is_used = np.zeros(len(ids), bool)
    for triples, rows in zip(live, relation_rows, strict=True):
        is_used[rows[np.flatnonzero(np.bincount(triples[:, 1]))]] = True
    new_rows = (is_used.cumsum() - 1).astype(np.int32)
    for triples, rows in zip(live, relation_rows, strict=True):
        triples[:, 1] = new_rows[rows][triples[:, 1]]
    return ids.filter(is_used)


def _distinct_by_split(
    fragments: Sequence[Fragment], live: Sequence[Triples], *sizes: int
) -> tuple[dict[str, Any], list[int]]:
    """By the graph's field, the triples that repeat no earlier one. And how many each fragment keeps."""
    members: dict[str, list[int]] = {}
    for index, fragment in enumerate(fragments):
        if len(live[index]):
            members.setdefault(fragment.split + "_negatives" * bool(fragment.why_false), []).append(index)
    extras, splits, kept = members.pop("", []), {}, [0] * len(fragments)
    for split, indices in members.items():
        triples = np.concatenate([live[index] for index in indices])
        first = first_occurrences(triples, *sizes)
        splits[split] = triples if len(first) == len(triples) else triples[first]
        counts = np.diff(first.searchsorted(np.cumsum([0, *(len(live[index]) for index in indices)])))
        for index, count in zip(indices, counts.tolist(), strict=True):
            kept[index] = count
    for index in extras:  # Such as all.txt, which is harmless if the splits have all its triples.
        together = np.concatenate([*splits.values(), live[index]])
        if first_occurrences(together, *sizes)[-1] >= len(together) - len(live[index]):
            raise not_plainly_a_split(fragments[index])
    return splits, kept


def _count(fragment: Fragment, live: Triples, kept: int, entity_rows: NDArray[np.int32]) -> RowCount:
    lost_nodes = int((entity_rows < 0).sum()) if fragment.is_node_table else 0
    return RowCount(
        fragment.path,
        kept=kept + fragment.text_rows - lost_nodes,
        duplicate=len(live) - kept + fragment.repeated_rows,
        dropped=fragment.dropped + Counter({OBSOLETE: len(fragment.triples) - len(live) + lost_nodes}),
    )


def _bare_entity_notes(entity_ids: pa.StringArray, text: Text) -> list[str]:
    """Where only some entities have text, a file is probably missing."""
    described = list(set().union(*text.values()))
    if not described and matches(entity_ids, r"\d+").all():
        return ["The entities are only numbers. To name them, give a table of nodes with --entities."]
    if not described or not len(bare := entity_ids.filter(~is_among(entity_ids, described))):
        return []
    return [
        f"{len(bare):,} of the {len(entity_ids):,} entities, such as {bare[0].as_py()}, have no text in any "
        "source, and are named after their ids. Add their ontology or a table of nodes to name them."
    ]
