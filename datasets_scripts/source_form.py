"""What a graph remembers of its source, so that new links can be written as the source writes its own."""

from typing import Literal, NamedTuple, TypedDict

# How an ontology uses a relation. "restriction" is `A subClassOf (part_of some B)`, between classes.
# "assertion" is an object property that stands only between individuals. Any other is a plain triple.
OwlForm = Literal["restriction", "assertion"]


class Release(NamedTuple):
    version: str = ""  # As the source writes it.
    date: str = ""  # Such as 2026-01-09.


class EdgeTable(TypedDict):
    """The columns of a table of edges. It is plain JSON, as a prepared folder holds it."""

    header: list[str]  # Empty if there is none.
    roles: list[str]  # For each column "head", "tail.name" and the like, or "" if it was not read.
    fillers: list[str]  # For each column, the cell that makes a row a true edge, such as "yes" or "train".
    separator: str
    relation: str  # That of every row, where no column has one.
    spaces: dict[str, str]  # By role, what `--id_spaces separate` put before its ids, or "*" for their type.
