"""Two releases of one ontology: what its curators added, and what they took away."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from datasets_scripts import load_graph
from datasets_scripts.ontologies import obo_syntax

from ..hierarchy.structure import Structure
from ..hierarchy.terms import Terms
from ..models.vocabulary import Vocabulary
from ..no_training.cache import Cache
from ..no_training.model import encoded_model


class Release:
    """An ontology's file, with the pre-trained model of it."""

    def __init__(self, path: Path) -> None:
        self.path, self.model = path, encoded_model(load_graph(path), None, Cache.of_user())
        self.entities, self.relations = self.model.graph.entities, self.model.graph.relations
        self.structure = Structure(self.model.graph.known, self.relations)

    def terms(self) -> Terms:
        return Terms(self.structure, self.entities, self.model.encodings())

    def numbered(self, rows: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """The [n, 3] numbers of some rows' head, relation and tail. An id that the release lacks is -1."""
        columns = []
        for part, labels in (("head", self.entities), ("relation", self.relations), ("tail", self.entities)):
            found = labels.ids.rows_of_each({row[part] for row in rows})
            columns.append([found.get(row[part], [-1])[0] for row in rows])
        return np.array(columns, dtype=np.int64).T


class ReleasePair:
    """`later[row]` is what an old entity has become in the new release, or -1. So for `later_relations`."""

    def __init__(self, old: Release, new: Release) -> None:
        self.old, self.new = old, new
        self.later = _successors(old.entities, new.entities, _merged_ids(new.path))
        self.later_relations = _successors(old.relations, new.relations, {})

    @classmethod
    def in_folder(cls, folder: Path) -> "ReleasePair":
        """Of its files old.* and new.*"""
        return cls(*(Release(next(folder.glob(f"{age}.*"))) for age in ("old", "new")))

    def confirms(self, triples: np.ndarray) -> np.ndarray:
        """For [n, 3] rows of the old release: whether the new states or entails each, and the old did not."""
        return np.array(
            [
                min(*old, *later) >= 0
                and self.new.structure.entails(*later)
                and not self.old.structure.entails(*old)
                for old, later in zip(triples.tolist(), self.translated(triples).tolist(), strict=True)
            ],
            dtype=bool,
        )

    def translated(self, triples: np.ndarray) -> np.ndarray:
        heads, relations, tails = triples.T
        return np.column_stack([self.later[heads], self.later_relations[relations], self.later[tails]])

    def new_entities(self) -> np.ndarray:
        """Rows of the new release that no old entity has become."""
        return np.setdiff1d(np.arange(len(self.new.entities)), self.later)


def _successors(old: Vocabulary, new: Vocabulary, merged: dict[str, str]) -> np.ndarray:
    """By id, else by the id that it was merged into, else by a name that only a new id has."""

    def bare(id_: str) -> str:
        return id_.replace("https://", "http://", 1)

    rows, old_ids = {bare(id_): row for row, id_ in enumerate(new.ids)}, set(map(bare, old.ids))
    named = defaultdict(list)
    for id_, row in rows.items():
        if id_ not in old_ids:
            named[new.names[row]].append(row)
    found = []
    for id_, name in zip(old.ids, old.names, strict=True):
        by_name = named[name][0] if len(named[name]) == 1 else -1
        found.append(rows.get(bare(id_), rows.get(merged.get(id_, ""), by_name)))
    return np.array(found)


def _merged_ids(path: Path) -> dict[str, str]:
    """Each former id of an OBO file, with the id that stands for it now."""
    merged: dict[str, str] = {}
    for _, _, clauses in obo_syntax.read_frames(path, "UTF-8") if ".obo" in path.suffixes else ():
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for _, tag, value in clauses:
            if tag in ("id", "alt_id", "replaced_by"):
                ids[tag] += obo_syntax.ids(value)[:1]
        for own in ids["id"]:
            merged |= dict.fromkeys(ids["alt_id"], own)
            if ids["replaced_by"]:
                merged[own] = ids["replaced_by"][0]
    return merged
