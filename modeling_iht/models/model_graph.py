"""The graph that a model carries with it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from .checkpoint import read_tensors
from .edges import EdgeIndex, Queries, find_sorted, mix_bits, sorted_unique
from .errors import IHTError
from .neighborhood import pair_keep_rate
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class ModelGraph:
    """`edges` are the training edges. `held_out` edges mark a link as known, and are never context.

    Of those, the `validation` and `test` triples, int32 [n, 3], also serve to judge and calibrate the model.
    `ancestral` has the ascending `triple_hashes` of what else trained the models that this one started from.
    """

    entities: Vocabulary
    relations: Vocabulary
    edges: EdgeIndex
    held_out: EdgeIndex
    pair_keep_rate: float
    validation: np.ndarray
    test: np.ndarray
    ancestral: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    @classmethod
    def from_knowledge_graph(cls, graph: Any, train_rows: np.ndarray | None = None) -> "ModelGraph":
        """Takes a `datasets_scripts.KnowledgeGraph`. Training triples outside `train_rows` are held out."""
        kept = np.zeros(len(graph.train), dtype=bool)
        kept[slice(None) if train_rows is None else train_rows] = True
        held_out = np.concatenate([graph.train[~kept], graph.validation, graph.test])
        entities = Vocabulary.from_arrow("entity", graph.entities)
        relations = Vocabulary.from_arrow("relation", graph.relations)
        sizes = len(entities), len(relations)
        edges = EdgeIndex.from_triples(graph.train[kept], *sizes)
        keep_rate = pair_keep_rate(edges, graph.validation)
        splits = map(np.ascontiguousarray, (graph.validation, graph.test))
        return cls(entities, relations, edges, EdgeIndex.from_triples(held_out, *sizes), keep_rate, *splits)

    @classmethod
    def open(cls, path: str | Path) -> "ModelGraph":
        """Maps a saved graph into memory, so that it is read as needed and processes share one copy."""
        tensors, marks = read_tensors(path)
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        try:
            entities, relations = (Vocabulary.from_arrays(kind, arrays) for kind in ("entity", "relation"))
            sizes = len(entities), len(relations)
            edges, held_out = (EdgeIndex(arrays[name], *sizes) for name in ("edges", "held_out"))
            splits = (arrays[name].reshape(-1, 3) for name in ("validation", "test"))
            graph = cls(entities, relations, edges, held_out, arrays["pair_keep_rate"].item(), *splits)
            graph = replace(graph, ancestral=arrays.get("ancestral", graph.ancestral))
            vars(edges)["starts"] = arrays["starts"]
            runs = EdgeIndex(arrays["runs"], *sizes)
            vars(runs)["starts"] = arrays["run_starts"]
            vars(graph).update(
                fingerprint=marks["graph"], runs=runs, trained_entities=arrays["trained_entities"]
            )
        except KeyError as error:
            raise IHTError(f"{path} is damaged: it lacks {error}.") from error
        vars(graph)["_file"] = Path(path).absolute(), Path(path).stat().st_mtime_ns
        return graph

    def with_entities(self, rows: Sequence[Mapping[str, Any]]) -> "ModelGraph":
        """A new graph with these entities after its own. They have no edges."""
        entities = self.entities.extended(rows)
        edges, held_out = (index.widened(len(entities)) for index in (self.edges, self.held_out))
        return replace(self, entities=entities, edges=edges, held_out=held_out)

    def with_relations(self, rows: Sequence[Mapping[str, Any]]) -> "ModelGraph":
        """A new graph with these relations after its own. They have no edges."""
        relations = self.relations.extended(rows)
        sizes = len(self.entities), len(relations)
        edges, held_out = (index.widened(*sizes) for index in (self.edges, self.held_out))
        return replace(self, relations=relations, edges=edges, held_out=held_out)

    def with_edges(self, triples: np.ndarray) -> "ModelGraph":
        """A new graph in which these [n, 3] rows are training edges, and no longer held out.

        A held-out triple whose two ends they join stays known, but judges no more: they may give it away.
        """
        added = EdgeIndex.from_triples(triples, len(self.entities), len(self.relations))
        validation, test = (split[added.links_between(split) == 0] for split in (self.validation, self.test))
        edges, held_out = self.edges.union(added), self.held_out.without(added)
        return replace(self, edges=edges, held_out=held_out, validation=validation, test=test)

    def not_in_training(self, triples: np.ndarray) -> np.ndarray:
        """Those of some held-out [n, 3] rows that trained neither the model nor any that it started from."""
        tail_queries = Queries.from_triples(triples)[: len(triples)]
        triples = triples[self.edges.positions(tail_queries) < 0]
        return triples[find_sorted(self.ancestral, self.triple_hashes(triples)) < 0]

    def descended_from(self, parent: "ModelGraph") -> "ModelGraph":
        """This graph, for a model that starts from the weights of a model of `parent`."""
        seen = sorted_unique(np.r_[self.ancestral, parent.ancestral, parent._training_hashes()])
        return replace(self, ancestral=seen[find_sorted(self._training_hashes(), seen) < 0])

    def triple_hashes(self, triples: np.ndarray) -> np.ndarray:
        """[n, 3] rows -> [n] int64. They depend on the ids alone, so they are the same in any graph."""
        hashes = np.zeros(len(triples), dtype=np.uint64)
        for rows, vocabulary in zip(triples.T, (self.entities, self.relations, self.entities), strict=True):
            hashes = mix_bits(hashes ^ vocabulary.ids.hashes(rows))
        return hashes.view(np.int64)

    def _training_hashes(self) -> np.ndarray:
        triples = [
            block[block.relations % 2 == 0].triples().astype(np.int32) for block in self.edges.blocks()
        ]
        return np.sort(self.triple_hashes(np.concatenate(triples)))

    def save(self, path: Path) -> None:
        arrays = self._arrays() | {"starts": self.edges.starts, "trained_entities": self.trained_entities}
        arrays |= {"runs": self.runs.codes, "run_starts": self.runs.starts}
        save_file(
            {name: torch.from_numpy(a) for name, a in arrays.items()}, path, {"graph": self.fingerprint}
        )

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A loader's worker maps the file again, where it would otherwise be sent a copy."""
        path, written = vars(self).get("_file", (None, None))
        if path and path.exists() and path.stat().st_mtime_ns == written:
            return type(self).open, (path,)
        return super().__reduce_ex__(protocol)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"edges": self.edges.codes, "held_out": self.held_out.codes}
        arrays |= {"validation": self.validation.flatten(), "test": self.test.flatten()}
        arrays["pair_keep_rate"] = np.array([self.pair_keep_rate])
        if len(self.ancestral):
            arrays["ancestral"] = self.ancestral
        return arrays | self.entities.to_arrays() | self.relations.to_arrays()

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(self._arrays().items()):
            digest.update(f"{name} {len(array)}".encode())
            digest.update(array.data)
        return digest.hexdigest()

    @cached_property
    def known(self) -> EdgeIndex:
        """The edges of every split."""
        return self.edges.union(self.held_out) if len(self.held_out) else self.edges

    @cached_property
    def runs(self) -> EdgeIndex:
        return self.edges.runs()

    @cached_property
    def trained_entities(self) -> np.ndarray:
        """The entities that have a training edge. No other entity takes any part in training."""
        return np.flatnonzero(np.diff(self.edges.starts))
