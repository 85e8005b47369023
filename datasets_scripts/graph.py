"""The `KnowledgeGraph` that every reader makes and every model reads."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from . import prepared
from .accounting import RowCount
from .arrays import Ids
from .errors import GraphError
from .schema import ENTITY_SCHEMA, RELATION_SCHEMA, Text, id_table, with_text
from .source_form import EdgeTable, OwlForm
from .triples import Triples, drop_duplicates, no_triples, number_triples, triple_keys

if TYPE_CHECKING:
    from datasets import DatasetDict

# With fewer held-out triples than this, the standard error of an MRR is above about .03.
MIN_TRIPLES_TO_JUDGE = 100

CandidateRule = Literal["all", "seen_so_far", "own_split"]


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """Entities and relations with their text, and three splits of triples between them.

    Get one from `load_graph` or `KnowledgeGraph.from_triples`.

    Attributes:
        entities: The strings id, name, description and type, and the list synonyms. Nothing is null.
        relations: The strings id, name, description and iri. Nothing is null.
        train, validation, test: int32 [n, 3] row numbers of head, relation and tail, without duplicates.
        name: The source's base name.
        validation_negatives, test_negatives: Triples known to be false; empty if the source has none.
        duplicates_dropped: How many rows of the source repeated an earlier row of their split.
        notes: What the reader wants the user to know. They are part of `warnings()`, and are not saved.
        license, credit: The data's terms and its makers, as plain text; "" when unknown.
        candidate_rule: Which entities a held-out query is ranked against. "seen_so_far" is Daza et al.'s
            protocol: those of train and validation for validation, and all for test. "own_split" is
            inductive Wikidata5M's: those of the query's split alone.
        ids_are_iris: Whether RDF or OBO was read, so that an id such as PO:0009005 stands for an IRI.
        split_is_given: Whether the split is the source's own. If not, iHT drew it.
        release, release_date: The source's own version, and its day as in 2026-01-09; "" when unknown.
        owl_forms: By id, the relations that the source writes as OWL's object properties. None if unknown.
        edge_tables: The columns of the source's tables of edges, the longest table first.
        rows: What became of the rows of each file. They are not saved.
        prepared_from: In a graph that was saved, its `source_files()`.
    """

    entities: pa.Table
    relations: pa.Table
    train: Triples
    validation: Triples = field(default_factory=no_triples)
    test: Triples = field(default_factory=no_triples)
    name: str = "graph"
    validation_negatives: Triples = field(default_factory=no_triples)
    test_negatives: Triples = field(default_factory=no_triples)
    duplicates_dropped: int = 0
    notes: tuple[str, ...] = ()
    license: str = ""
    credit: str = ""
    candidate_rule: CandidateRule = "all"
    ids_are_iris: bool = False
    split_is_given: bool = True
    release: str = ""
    release_date: str = ""
    owl_forms: dict[str, OwlForm] | None = None
    edge_tables: list[EdgeTable] = field(default_factory=list)
    rows: tuple[RowCount, ...] = ()
    prepared_from: tuple[tuple[str, int], ...] = ()

    def __post_init__(self) -> None:
        _check_table("entities", self.entities, ENTITY_SCHEMA)
        _check_table("relations", self.relations, RELATION_SCHEMA)
        sizes = (self.num_entities, self.num_relations, self.num_entities)
        for split in prepared.TRIPLE_TABLES:
            triples = getattr(self, split)
            if triples.dtype != np.int32 or triples.shape[1:] != (3,):
                raise GraphError(f"{split} must be an int32 array of shape [n, 3].")
            if len(triples) and (triples.min() < 0 or (triples.max(axis=0) >= sizes).any()):
                raise GraphError(f"{split} holds an entity or relation number that is out of range.")
        if not len(self.train):
            raise GraphError("The train split is empty.")
        if self.candidate_rule not in get_args(CandidateRule):
            raise GraphError(f"candidate_rule must be one of {', '.join(get_args(CandidateRule))}.")

    @classmethod
    def from_triples(
        cls,
        train: Iterable[Sequence[str]],
        validation: Iterable[Sequence[str]] = (),
        test: Iterable[Sequence[str]] = (),
        names: Mapping[str, str] | None = None,
        descriptions: Mapping[str, str] | None = None,
    ) -> KnowledgeGraph:
        """A graph from (head, relation, tail) strings. `names` and `descriptions` are by entity id."""
        splits = {"train": train, "validation": validation, "test": test}
        graph = cls.from_arrays(*number_triples({key: _checked(key, rows) for key, rows in splits.items()}))
        return graph.with_text(entities={"name": names or {}, "description": descriptions or {}})

    @classmethod
    def from_arrays(cls, entity_ids: Ids, relation_ids: Ids, splits: Mapping[str, Triples]) -> KnowledgeGraph:
        """A graph without text, from row numbers. Duplicates within a split are dropped and counted."""
        unique: dict[str, Any] = {
            split: drop_duplicates(triples, len(entity_ids), len(relation_ids))
            for split, triples in splits.items()
        }
        return cls(
            id_table(entity_ids, ENTITY_SCHEMA),
            id_table(relation_ids, RELATION_SCHEMA),
            duplicates_dropped=sum(len(splits[split]) - len(unique[split]) for split in splits),
            **unique,
        )

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> KnowledgeGraph:
        """Read a folder that `save` wrote, and check it."""
        fields = prepared.read_folder(Path(directory))
        try:
            return cls(**fields)
        except GraphError as error:
            raise prepared.damaged(Path(directory), str(error)) from error

    def save(self, directory: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a folder of Parquet files that `load_graph` and plain `load_dataset` read.

        Another graph already there is replaced only with `overwrite`. Other files are never touched.
        """
        fields = vars(self) | {"prepared_from": self.source_files()}
        prepared.write_folder(fields, Path(directory), overwrite, [count.path for count in self.rows])

    def source_files(self) -> list[tuple[str, int]]:
        """The base name and size of each file that it came from. No output may replace such a file."""
        paths = (count.path for count in self.rows)
        return [*self.prepared_from, *((path.name, path.stat().st_size) for path in paths if path.is_file())]

    def to_datasets(self) -> dict[str, DatasetDict]:
        """By config ("triples", "entities", ...), what `load_dataset` gives for the saved folder."""
        from datasets import Dataset, DatasetDict, DatasetInfo  # Takes seconds, and little else needs it.

        tables = prepared.to_tables(vars(self))
        info = DatasetInfo(description=json.dumps({key: getattr(self, key) for key in prepared.ALL_DETAILS}))
        return {
            config: DatasetDict({split: Dataset(tables[table], info) for split, table in splits.items()})
            for config, splits in prepared.configs(tables).items()
        }

    def with_text(self, entities: Text | None = None, relations: Text | None = None) -> KnowledgeGraph:
        """A copy with text supplied or replaced, as in `entities={"name": {"Q42": "Douglas Adams"}}`."""
        return replace(
            self,
            entities=with_text(self.entities, entities or {}),
            relations=with_text(self.relations, relations or {}),
        )

    @property
    def num_entities(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @property
    def splits(self) -> dict[str, Triples]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    def candidates(self, split: str) -> NDArray[np.int64] | None:
        """The ascending entity rows to rank against in "validation" or "test". None stands for all."""
        if split not in ("validation", "test"):
            raise GraphError(f"Only validation and test have candidates, not {split!r}.")
        if self.candidate_rule == "all" or (self.candidate_rule, split) == ("seen_so_far", "test"):
            return None
        is_candidate = np.zeros(self.num_entities, bool)
        is_candidate[self.splits[split][:, ::2]] = True
        if self.candidate_rule == "seen_so_far":
            is_candidate[self.train[:, ::2]] = True
        return np.flatnonzero(is_candidate).astype(np.int64)

    def summary(self) -> dict[str, Any]:
        """The graph's counts and terms, ready for JSON."""
        counts = {split: len(triples) for split, triples in self.splits.items()}
        return {
            "name": self.name,
            "entities": self.num_entities,
            "relations": self.num_relations,
            "triples": sum(counts.values()),
            **counts,
            "duplicates_dropped": self.duplicates_dropped,
            "held_out_in_training": {split: len(seen) for split, seen in self._held_out_in_training.items()},
            "false_triples": {"validation": len(self.validation_negatives), "test": len(self.test_negatives)},
            "candidate_rule": self.candidate_rule,
            "ids_are_iris": self.ids_are_iris,
            "split_is_given": self.split_is_given,
            "release": self.release,
            "release_date": self.release_date,
            "owl_forms": self.owl_forms,
            "license": self.license,
            "credit": self.credit,
            "rows": [count.summary() for count in self.rows],
        }

    def warnings(self) -> list[str]:
        """Sentences about whatever may surprise the user or flatter a model."""
        found = list(self.notes)
        for split, seen in self._held_out_in_training.items():
            if len(seen):
                head, relation, tail = seen[0].tolist()
                ids = self.entities["id"][head], self.relations["id"][relation], self.entities["id"][tail]
                found.append(
                    f"{len(seen):,} of the {split} triples also occur in training, such as "
                    f"({', '.join(id_.as_py() for id_ in ids)}). They are left out of its figures."
                )
        if self.duplicates_dropped:
            found.append(f"Dropped duplicate triples: {self.duplicates_dropped:,}.")
        if min(len(self.validation), len(self.test)) < MIN_TRIPLES_TO_JUDGE:
            found.append(
                f"The graph is too small to judge a model by: it has {len(self.validation):,} validation "
                f"and {len(self.test):,} test triples, where {MIN_TRIPLES_TO_JUDGE} of each are needed."
            )
        return found

    @cached_property
    def _held_out_in_training(self) -> dict[str, Triples]:
        sizes = self.num_entities, self.num_relations
        train_keys = np.sort(triple_keys(self.train, *sizes))
        seen = {}
        for split, triples in (("validation", self.validation), ("test", self.test)):
            keys = triple_keys(triples, *sizes)
            seen[split] = triples[train_keys.take(train_keys.searchsorted(keys), mode="clip") == keys]
        return seen

    def __repr__(self) -> str:
        splits = ", ".join(f"{len(triples):,} {split}" for split, triples in self.splits.items())
        sizes = f"{self.num_entities:,} entities, {self.num_relations:,} relations"
        return f"<KnowledgeGraph {self.name!r}: {sizes}; {splits} triples>"


def _check_table(what: str, table: pa.Table, schema: pa.Schema) -> None:
    if not table.schema.equals(schema) or any(column.null_count for column in table.columns):
        raise GraphError(f"{what} must have the columns {', '.join(schema.names)}, without nulls.")
    ids = table["id"]
    is_ascending = pc.all(pc.less(ids[:-1], ids[1:])).as_py()  # Spares a big graph the hash table.
    if not is_ascending and pc.count_distinct(ids).as_py() != len(ids):
        raise GraphError(f"{what} lists an id twice.")


def _checked(split: str, rows: Iterable[Sequence[str]]) -> Iterator[Sequence[str]]:
    for index, row in enumerate(rows):
        is_triple = isinstance(row, tuple | list | np.ndarray) and len(row) == 3
        if not (is_triple and all(isinstance(id_, str) and id_ for id_ in row)):
            raise GraphError(f"{split}[{index}] must be three strings (head, relation, tail), not {row!r}.")
        yield row
