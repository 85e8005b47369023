"""What each column of a table is for."""

from dataclasses import dataclass, field

from ..errors import GraphError

Column = str | int
FLAGS = {"head": "--head_column", "relation": "--relation_column", "tail": "--tail_column"}


class UnknownColumns(GraphError):
    """Nothing in a table says that it holds edges or nodes."""


@dataclass(frozen=True)
class ColumnChoice:
    """The user's column flags. A column is a name or a number from 1."""

    head_column: Column | None = None
    relation_column: Column | None = None
    tail_column: Column | None = None
    relation: str | None = None

    def __post_init__(self) -> None:
        if self.relation is not None and self.relation_column is not None:
            raise GraphError("Give --relation or --relation_column, not both.")
        if self.relation is not None and not self.relation.strip():
            raise GraphError("--relation must not be empty.")
        for role, column in self.columns.items():
            if column < 1 if isinstance(column, int) else not column.strip():
                raise GraphError(f"{FLAGS[role]} takes a column's name or its number from 1, not {column!r}.")

    @property
    def columns(self) -> dict[str, Column]:
        """By role, those that were given. Digits are always a number."""
        given = {"head": self.head_column, "relation": self.relation_column, "tail": self.tail_column}
        return {
            role: int(column) if isinstance(column, str) and column.isdecimal() else column
            for role, column in given.items()
            if column is not None
        }


@dataclass(frozen=True)
class IdColumn:
    """A column of ids, with those that hold their text.

    Attributes:
        text: Column numbers by "name", "description", "type" or "text".
        space: Neo4j's id space.
        type: The type of all its entities, where a convention implies one.
        no_text: What the publisher writes in place of a missing text.
    """

    index: int
    text: dict[str, int] = field(default_factory=dict)
    space: str = ""
    type: str = ""
    no_text: str = ""


@dataclass(frozen=True)
class EdgeColumns:
    """`relation` is a column, or the one relation of every row. `negation` marks the rows that are false."""

    head: IdColumn
    relation: IdColumn | str
    tail: IdColumn
    negation: int | None = None


@dataclass(frozen=True)
class Layout:
    """With both `edges` and `nodes`, a row is a node if it names no other end."""

    edges: EdgeColumns | None = None
    nodes: IdColumn | None = None
    describes_relations: bool = False
    follows_flags: bool = False
    notes: tuple[str, ...] = ()

    @property
    def id_columns(self) -> list[IdColumn]:
        edges = (self.edges.head, self.edges.relation, self.edges.tail) if self.edges else ()
        return [column for column in (*edges, self.nodes) if isinstance(column, IdColumn)]

    @property
    def used(self) -> dict[int, bool]:
        """The columns to read, and whether each holds ids."""
        others = [index for column in self.id_columns for index in column.text.values()]
        if self.edges and self.edges.negation is not None:
            others.append(self.edges.negation)
        return dict.fromkeys(others, False) | {column.index: True for column in self.id_columns}
