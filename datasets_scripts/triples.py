"""Triples as int32 arrays [n, 3] of head, relation and tail row numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from .errors import GraphError

Triples = NDArray[np.int32]


def no_triples() -> Triples:
    return np.empty((0, 3), np.int32)


def number_triples(
    splits: Mapping[str, Iterable[Sequence[str]]], more_entities: Iterable[str] = ()
) -> tuple[list[str], list[str], dict[str, Triples]]:
    """Stream (head, relation, tail) ids into (entity ids, relation ids, arrays), at 12 bytes a triple.

    Ids are sorted, so row numbers do not depend on the order of the input.
    """
    entities: defaultdict[str, int] = defaultdict(count().__next__)
    relations: defaultdict[str, int] = defaultdict(count().__next__)
    arrays = {}
    for split, rows in splits.items():
        flat = array("i")
        for head, relation, tail in rows:
            flat.extend((entities[head], relations[relation], entities[tail]))
        arrays[split] = np.frombuffer(flat, np.int32).reshape(-1, 3)
    entity_ids, relation_ids = sorted({*entities, *more_entities}), sorted(relations)
    entity_rows = np.argsort([entities[id_] for id_ in entity_ids])
    relation_rows = np.argsort([relations[id_] for id_ in relation_ids])
    for triples in arrays.values():
        for column, new_rows in enumerate((entity_rows, relation_rows, entity_rows)):
            triples[:, column] = new_rows[triples[:, column]]
    return entity_ids, relation_ids, arrays


def triple_keys(triples: Triples, num_entities: int, num_relations: int) -> NDArray[np.int64]:
    """One integer per triple, equal only for equal triples."""
    if num_entities**2 * num_relations >= 2**63:
        raise GraphError(
            f"{num_entities:,} entities with {num_relations:,} relations is over the size limit."
        )
    head, relation, tail = triples.T
    keys: NDArray[np.int64] = (head.astype(np.int64) * num_relations + relation) * num_entities + tail
    return keys


def first_occurrences(triples: Triples, num_entities: int, num_relations: int) -> NDArray[np.intp]:
    """The ascending rows that repeat no earlier one."""
    keys = triple_keys(triples, num_entities, num_relations)
    ordered = np.sort(keys)  # Several times faster than `unique`, which must keep track of the rows.
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(keys))
    order = np.argsort(keys)
    return np.sort(np.minimum.reduceat(order, np.flatnonzero(np.diff(ordered, prepend=-1))))


def drop_duplicates(triples: Triples, num_entities: int, num_relations: int) -> Triples:
    """The first of each triple, in the order given."""
    first = first_occurrences(triples, num_entities, num_relations)
    return triples if len(first) == len(triples) else triples[first]


def in_fixed_order(triples: Triples, num_entities: int) -> Triples:
    """By tail, relation and head, whatever their order was."""
    num_relations = int(triples[:, 1].max()) + 1
    rest, heads = np.divmod(np.sort(triple_keys(triples[:, ::-1], num_entities, num_relations)), num_entities)
    tails, relations = np.divmod(rest, num_relations)
    return np.stack([heads, relations, tails], axis=1, dtype=np.int32)
