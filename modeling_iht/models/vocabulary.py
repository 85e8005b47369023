"""What a model knows of its entities or relations, and lookup by what a user types."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .errors import IHTError
from .label_search import LabelSearch, fold, likeness
from .strings import StringLists, Strings

COLUMNS = ("id", "name", "description")
# No encoder reads these, nor the synonyms. Only entities have a type, and only relations an IRI.
OPTIONAL_COLUMNS = ("type", "iri")
MAX_CANDIDATES_SHOWN, UNKNOWN_LABELS_EXPLAINED = 20, 10
LEAST_LIKENESS_OF_IDS = 0.8

Matches = dict[int, str]  # row -> the synonym by which it was found, or ""


class Vocabulary:
    """The rows of one table. `kind` is "entity" or "relation".

    `ids`, `names`, `descriptions`, `types` and `iris` give a row's string, which may be empty.
    `synonyms` gives its list.
    """

    def __init__(
        self, kind: str, columns: Mapping[str, Strings], synonyms: StringLists | None = None
    ) -> None:
        rows = len(columns["id"])
        self.kind = kind
        self.columns = {column: Strings.blank(rows) for column in OPTIONAL_COLUMNS} | dict(columns)
        self.ids, self.names, self.descriptions = (self.columns[column] for column in COLUMNS)
        self.types, self.iris = self.columns["type"], self.columns["iri"]
        self.synonyms = StringLists.blank(rows) if synonyms is None else synonyms
        self._name_search, self._synonym_search = LabelSearch(self.names), LabelSearch(self.synonyms.values)

    @classmethod
    def from_arrow(cls, kind: str, table: Any) -> "Vocabulary":
        """From a `KnowledgeGraph`'s table of entities or of relations."""
        present = [column for column in COLUMNS + OPTIONAL_COLUMNS if column in table.column_names]
        synonyms = StringLists.from_arrow(table["synonyms"]) if "synonyms" in table.column_names else None
        return cls(kind, {column: Strings.from_arrow(table[column]) for column in present}, synonyms)

    @classmethod
    def from_arrays(cls, kind: str, arrays: Mapping[str, np.ndarray]) -> "Vocabulary":
        """From what `to_arrays` gave."""

        def strings(column: str) -> Strings:
            return Strings(arrays[f"{kind}.{column}.utf8"], arrays[f"{kind}.{column}.offsets"])

        saved = [column for column in OPTIONAL_COLUMNS if f"{kind}.{column}.utf8" in arrays]
        starts = arrays.get(f"{kind}.synonyms.starts")
        synonyms = None if starts is None else StringLists(strings("synonyms"), starts)
        return cls(kind, {column: strings(column) for column in (*COLUMNS, *saved)}, synonyms)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """What is optional and empty is left out, and so is no part of a graph's fingerprint."""
        saved = {name: column for name, column in self.columns.items() if name in COLUMNS or len(column.data)}
        arrays = {}
        if len(self.synonyms.values):
            saved["synonyms"] = self.synonyms.values
            arrays[f"{self.kind}.synonyms.starts"] = self.synonyms.starts
        for column, strings in saved.items():
            arrays[f"{self.kind}.{column}.utf8"] = strings.data
            arrays[f"{self.kind}.{column}.offsets"] = strings.offsets
        return arrays

    def extended(self, rows: Sequence[Mapping[str, Any]]) -> "Vocabulary":
        """With these rows after its own. Each maps some columns to strings, and "synonyms" to a list."""
        columns = {
            column: strings.extended(row.get(column, "") for row in rows)
            for column, strings in self.columns.items()
        }
        return Vocabulary(self.kind, columns, self.synonyms.extended([row["synonyms"] for row in rows]))

    def __len__(self) -> int:
        return len(self.ids)

    def row(self, row: int) -> dict[str, Any]:
        """As `extended` takes it."""
        return {name: strings[row] for name, strings in self.columns.items()} | {
            "synonyms": self.synonyms[row]
        }

    def text(self, row: int, form: str) -> str:
        """What an encoder reads. With no description, it is the name in every form."""
        name, description = self.names[row], "" if form == "names" else self.descriptions[row]
        return f"{name}, {description}" if description and form == "full" else description or name

    def texts(self, form: str) -> Iterator[str]:
        return (self.text(row, form) for row in range(len(self)))

    def find(self, label: str, advice: str = "") -> int:
        """The row of an id, else of a name, else of a synonym.

        A name or a synonym is tried as it stands, and then whatever its case, spacing and underscores.
        `advice` ends the message about a label that is none of these.
        """
        if not isinstance(label, str):
            raise IHTError(f"Ids and names are strings, but the {self.kind} {label!r} is not.")
        return self._only(label, self._matches_of([label])[label], advice)

    def finder(self, labels: Iterable[Any]) -> Callable[..., int]:
        """A `find` for which these labels have been looked up together, which is far quicker."""
        matches = self._matches_of({label for label in labels if isinstance(label, str)})
        explained: dict[tuple[str, str], str] = {}

        def find(label: Any, advice: str = "") -> int:
            if not isinstance(label, str) or label not in matches:
                return self.find(label, advice)
            if matches[label]:
                return self._only(label, matches[label], advice)
            # Searching for near matches can take seconds.
            if (label, advice) not in explained and len(explained) < UNKNOWN_LABELS_EXPLAINED:
                explained[label, advice] = self._unknown(label, advice)
            raise IHTError(explained.get((label, advice), f"Unknown {self.kind} {label!r}."))

        return find

    def rows_of_type(self, wanted: str) -> np.ndarray:
        """Ascending. "gene" finds the type "Gene", and also "biolink:Gene|biolink:Protein"."""
        if not isinstance(wanted, str):
            raise IHTError(f"candidate_type must be a string, but {wanted!r} is not.")
        found = [
            rows
            for kind, rows in self._rows_by_type.items()
            if fold(wanted) in map(fold, (kind, *kind.split("|"), *re.split("[|:]", kind)))
        ]
        if found:
            return np.sort(np.concatenate(found))
        if not self._rows_by_type:
            raise IHTError(f"This graph's entities have no types, so none is of the type {wanted!r}.")
        commonest = sorted(self._rows_by_type, key=lambda kind: -len(self._rows_by_type[kind]))
        listed = ", ".join(map(repr, commonest[:MAX_CANDIDATES_SHOWN]))
        raise IHTError(f"No entity is of the type {wanted!r}. The commonest types are {listed}.")

    @cached_property
    def _rows_by_type(self) -> dict[str, np.ndarray]:
        found: dict[str, list[int]] = {}
        for row, kind in enumerate(self.types):
            found.setdefault(kind, []).append(row)
        return {kind: np.array(rows) for kind, rows in found.items() if kind}

    def _matches_of(self, labels: Collection[str]) -> dict[str, Matches]:
        rows = self.ids.rows_of_each(set(labels))
        rows |= self.names.rows_of_each(set(labels) - rows.keys())
        for label in set(labels) - rows.keys():
            rows[label] = self._name_search.loosely(label)
        unnamed = {label for label in labels if not rows[label]}
        places = self.synonyms.values.rows_of_each(unnamed)
        return {label: dict.fromkeys(rows[label], "") for label in labels} | {
            label: self._owners(places.get(label) or self._synonym_search.loosely(label)) for label in unnamed
        }

    def find_exactly(self, labels: Sequence[str]) -> np.ndarray:
        """The row of each id, else exact name.

        What goes into a graph is never matched loosely, nor by a synonym, which is often a broader or merely
        related term.
        """
        rows = self.ids.rows_of_each(set(labels))
        rows |= self.names.rows_of_each(set(labels) - rows.keys())
        advice = f"A triple names each {self.kind} by its id or its exact name."
        found = [self._only(label, dict.fromkeys(rows.get(label, []), ""), advice) for label in labels]
        return np.array(found, dtype=np.int64)

    def _owners(self, synonym_places: list[int]) -> Matches:
        matches: Matches = {}
        for place in synonym_places:
            matches.setdefault(self.synonyms.row_of_value(place), self.synonyms.values[place])
        return matches

    def _only(self, label: str, matches: Matches, advice: str) -> int:
        if len(matches) == 1:
            return next(iter(matches))
        if matches:
            what = "synonym" if any(matches.values()) else "name"
            listing = self._listing(matches)
            raise IHTError(f"The {self.kind} {what} {label!r} is ambiguous. Use an id:{listing}")
        raise IHTError(self._unknown(label, advice))

    def _unknown(self, label: str, advice: str) -> str:
        near = self._near_matches(label)
        return (
            f"Unknown {self.kind} {label!r}. "
            + (f"Near matches:{self._listing(near)}" if near else "No id or name is close to it.")
            + (advice and f"\n{advice}")
        )

    def _near_matches(self, label: str) -> Matches:
        matches = dict.fromkeys(self._name_search.nearly(label), "")
        for row, synonym in self._owners(self._synonym_search.nearly(label)).items():
            matches.setdefault(row, synonym)
        for row in LabelSearch(self.ids).nearly(label, LEAST_LIKENESS_OF_IDS):
            matches.setdefault(row, "")
        if not matches and len(self) <= MAX_CANDIDATES_SHOWN:
            return dict.fromkeys(range(len(self)), "")

        def closeness(row: int) -> float:
            return max(likeness(label, text) for text in (self.ids[row], self.names[row], matches[row]))

        return {row: matches[row] for row in sorted(matches, key=closeness, reverse=True)}

    def _listing(self, matches: Matches) -> str:
        lines = []
        for row, synonym in list(matches.items())[:MAX_CANDIDATES_SHOWN]:
            name = f"{self.names[row]} (also {synonym!r})" if synonym else self.names[row]
            lines.append(f"\n  {self.ids[row]}  {name}  {self.descriptions[row][:70]}".rstrip())
        if len(matches) > MAX_CANDIDATES_SHOWN:
            lines.append(f"\n  ... and {len(matches) - MAX_CANDIDATES_SHOWN:,} more")
        return "".join(lines)


def is_nameless(id_: str, name: str) -> bool:
    """A reader names an entity after its id, but one such as "HP:0000118" or "1028" says nothing."""
    return name == id_ and not any(map(str.isalpha, re.split("[:/#_]", id_)[-1]))
