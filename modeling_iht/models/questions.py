"""What a user asks, in any of its forms, checked and turned into row numbers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any

import numpy as np

from .additions import require_text
from .edges import sorted_unique
from .errors import IHTError
from .model_graph import ModelGraph
from .settings import plain
from .vocabulary import Vocabulary

TRIPLE_KEYS = ("head", "relation", "tail")
QUERY_KEYS = (*TRIPLE_KEYS, "head_text", "tail_text")
TEXT_ADVICE = "For an entity that the graph lacks, give its text with --{0}_text ({0}_text in Python)."
HOW_TO_ASK = (
    "Give a relation, and either a head or a tail, by id or name or else as text. "
    "To rank relations, give a head and a tail by id or name, and no relation."
)


@dataclass(frozen=True)
class Options:
    """Those of `predict`. Questions with equal ones are answered together."""

    top_k: int = 10
    include_known: bool = False
    paths: int = 0
    candidates: frozenset[str] | None = None
    candidate_type: str | None = None

    def __post_init__(self) -> None:
        require_count("top_k", self.top_k, 1)
        require_count("paths", self.paths, 0)
        if not isinstance(self.candidate_type, str | None):
            raise IHTError(f"candidate_type must be a string, but {self.candidate_type!r} is not.")
        if not isinstance(self.include_known, int | np.bool_):
            raise IHTError(f"include_known must be True or False, not {self.include_known!r}.")
        if not isinstance(self.candidates, frozenset | None):
            if isinstance(self.candidates, str) or not isinstance(self.candidates, Iterable):
                raise IHTError(f"candidates must be a list of ids or names, but {self.candidates!r} is not.")
            labels = list(map(plain, self.candidates))
            for label in labels:
                require_text(label, "A candidate")
            object.__setattr__(self, "candidates", frozenset(labels))


OPTION_KEYS = tuple(field.name for field in fields(Options))


@dataclass(frozen=True)
class Question:
    """(source, directed relation, ?), where the source may be a `text`. Or (source, ?, tail)."""

    options: Options
    source: int = -1
    relation: int = -1
    tail: int = -1
    text: str | None = None


class Reader:
    """Reads the questions of one call, whose names it looks up together."""

    def __init__(self, graph: ModelGraph, rows: list[Mapping[str, Any]], reads_text: bool) -> None:
        self.find_entity = graph.entities.finder(row.get(end) for row in rows for end in ("head", "tail"))
        self.find_relation = graph.relations.finder(row.get("relation") for row in rows)
        self.reads_text = reads_text

    def question(self, row: Mapping[str, Any], options: Options) -> Question:
        if own := {key: row[key] for key in OPTION_KEYS if row.get(key) is not None}:
            options = replace(options, **own)
        given = {key for key in QUERY_KEYS if row.get(key) is not None}
        if given == {"head", "tail"}:
            if options.candidate_type is not None:
                raise IHTError("Relations have no types, so candidate_type cannot choose among them.")
            return Question(options, self.find_entity(row["head"]), tail=self.find_entity(row["tail"]))
        if len(given) != 2 or "relation" not in given:
            raise IHTError(HOW_TO_ASK)
        (end,) = given - {"relation"}
        directed = 2 * self.find_relation(row["relation"]) + end.startswith("tail")
        if not end.endswith("_text"):
            advice = TEXT_ADVICE.format(end) if self.reads_text else ""
            return Question(options, self.find_entity(row[end], advice), directed)
        require_text(row[end], end)
        if not row[end].strip():
            raise IHTError(f'{end} is empty. Give a text such as "axolotl, a Mexican salamander".')
        return Question(options, relation=directed, text=row[end])

    def triple(self, row: Mapping[str, Any]) -> tuple[int, int, int]:
        if missing := [key for key in TRIPLE_KEYS if row.get(key) is None]:
            raise IHTError(f"This triple has no {missing[0]}.")
        return (
            self.find_entity(row["head"]),
            self.find_relation(row["relation"]),
            self.find_entity(row["tail"]),
        )


class Shortlists:
    """Turns the `candidates` and `candidate_type` of one call's options into rows of one vocabulary."""

    def __init__(self, vocabulary: Vocabulary, options: Iterable[Options]) -> None:
        named = {chosen.candidates for chosen in options if chosen.candidates}
        self.vocabulary, self.find = vocabulary, vocabulary.finder(chain.from_iterable(named))

    def allowed_by(self, options: Options) -> np.ndarray | None:
        """Ascending. None stands for all."""
        allowed = None
        if options.candidates is not None:
            allowed = sorted_unique(
                np.array([self.find(label) for label in sorted(options.candidates)], np.int64)
            )
        if options.candidate_type is not None:
            typed = self.vocabulary.rows_of_type(options.candidate_type)
            allowed = typed if allowed is None else np.intersect1d(allowed, typed)
        return allowed


def question_rows(queries: Any) -> list[Mapping[str, Any]]:
    """From mappings, or from a table, whose other columns do not matter."""
    if is_table(queries):
        return _table_rows(queries, QUERY_KEYS + OPTION_KEYS)
    rows = _listed(queries, 'mappings such as {"head": "dog", "relation": "hypernym"}')
    for row in rows:
        if not isinstance(row, Mapping):
            raise IHTError('A query is a mapping, such as {"head": "dog", "relation": "hypernym"}.')
        require_known_keys(row, QUERY_KEYS + OPTION_KEYS)
    return [{key: _cell(key, value) for key, value in row.items()} for row in rows]


def triple_rows(triples: Any) -> list[Mapping[str, Any]]:
    """From (head, relation, tail) sequences, from mappings, or from a table."""
    if is_table(triples):
        return _table_rows(triples, TRIPLE_KEYS)
    rows = _listed(triples, "(head, relation, tail) triples")
    for row in rows:
        if not isinstance(row, Mapping) and not (
            isinstance(row, tuple | list | np.ndarray) and len(row) == 3
        ):
            raise IHTError(
                f"A triple is a head, a relation and a tail, but {row!r} is not. Give a list of them."
            )
    cells = (map(row.get, TRIPLE_KEYS) if isinstance(row, Mapping) else row for row in rows)
    return [dict(zip(TRIPLE_KEYS, map(_cell, TRIPLE_KEYS, values), strict=True)) for values in cells]


def is_table(value: Any) -> bool:
    """A DataFrame, a Dataset or an Arrow table."""
    return hasattr(value, "shape") and (hasattr(value, "column_names") or hasattr(value, "columns"))


def require_known_keys(given: Mapping[str, Any], allowed: tuple[str, ...]) -> None:
    if unknown := given.keys() - set(allowed):
        raise IHTError(f"A query does not know {min(map(repr, unknown))}. It takes {', '.join(allowed)}.")


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise IHTError(f"{name} must be a whole number of at least {least}, not {value}.")


def _listed(values: Any, expected: str) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise IHTError(f"Give a DataFrame, a Dataset, or a list of {expected}.")
    return list(values)


def _table_rows(table: Any, keys: tuple[str, ...]) -> list[Mapping[str, Any]]:
    names = list(table.column_names if hasattr(table, "column_names") else table.columns)
    if isinstance(table, Mapping) or sum(key in names for key in QUERY_KEYS if key in keys) < 2:
        wanted = ", ".join(key for key in QUERY_KEYS if key in keys)
        raise IHTError(f"The table's columns must be named from {wanted}, but they are {names[:20]}.")
    columns = {key: [_cell(key, value) for value in _column(table, key)] for key in keys if key in names}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _column(table: Any, name: str) -> list[Any]:
    column = table[name]
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column[:])


def _cell(key: str, value: Any) -> Any:
    """As `load_graph` reads a frame: one missing value makes floats of a column of whole numbers."""
    value = plain(value)
    if _is_missing(value):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if key in QUERY_KEYS and isinstance(value, int | float) else value


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    is_pandas_na = type(value).__name__ == "NAType"  # by name, since a checkpoint's code may lack pandas
    return is_pandas_na or (isinstance(value, float) and math.isnan(value))
