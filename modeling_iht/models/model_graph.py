"""The graph that a model carries with it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .edges import EdgeIndex
from .neighborhood import pair_keep_rate
from .vocabulary import COLUMNS, Strings, Vocabulary


@dataclass(frozen=True)
class ModelGraph:
    """`edges` are the training edges. `held_out` edges mark a link as known, and are never context."""

    entities: Vocabulary
    relations: Vocabulary
    edges: EdgeIndex
    held_out: EdgeIndex
    pair_keep_rate: float

    @classmethod
    def from_knowledge_graph(cls, graph: Any, train_rows: np.ndarray | None = None) -> "ModelGraph":
        """Takes a `datasets_scripts.KnowledgeGraph`. Training triples outside `train_rows` are held out."""
        kept = np.zeros(len(graph.train), dtype=bool)
        kept[slice(None) if train_rows is None else train_rows] = True
        held_out = np.concatenate([graph.train[~kept], graph.validation, graph.test])
        entities, relations = (
            Vocabulary(kind, {column: Strings.pack(table[column].to_pylist()) for column in COLUMNS})
            for kind, table in (("entity", graph.entities), ("relation", graph.relations))
        )
        sizes = len(entities), len(relations)
        edges = EdgeIndex.from_triples(graph.train[kept], *sizes)
        keep_rate = pair_keep_rate(edges, graph.validation)
        return cls(entities, relations, edges, EdgeIndex.from_triples(held_out, *sizes), keep_rate)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "ModelGraph":
        def strings(name: str) -> Strings:
            return Strings(arrays[f"{name}.utf8"], arrays[f"{name}.offsets"])

        entities, relations = (
            Vocabulary(kind, {column: strings(f"{kind}.{column}") for column in COLUMNS})
            for kind in ("entity", "relation")
        )
        sizes = len(entities), len(relations)
        edges, held_out = (EdgeIndex(arrays[name], *sizes) for name in ("edges", "held_out"))
        return cls(entities, relations, edges, held_out, arrays["pair_keep_rate"].item())

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"edges": self.edges.codes, "held_out": self.held_out.codes}
        arrays["pair_keep_rate"] = np.array([self.pair_keep_rate])
        for vocabulary in (self.entities, self.relations):
            for column, strings in vocabulary.columns.items():
                arrays[f"{vocabulary.kind}.{column}.utf8"] = strings.data
                arrays[f"{vocabulary.kind}.{column}.offsets"] = strings.offsets
        return arrays

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(self.to_arrays().items()):
            digest.update(f"{name} {len(array)}".encode())
            digest.update(array.data)
        return digest.hexdigest()

    @cached_property
    def trained_entities(self) -> np.ndarray:
        """The entities that have a training edge. No other entity takes any part in training."""
        return np.flatnonzero(np.diff(self.edges.starts))
