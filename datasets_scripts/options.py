"""The flags that say how to read a source. Every command that reads files takes them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from .errors import GraphError

Column = str | int
Setting = Literal["transductive", "inductive"]  # Held-out links among known entities, or held-out entities.
IdSpaces = Literal["shared", "separate"]
Spellings = Literal["merge", "keep"]
COLUMN_FLAGS = {"head": "--head_column", "relation": "--relation_column", "tail": "--tail_column"}
ID_SPACES = get_args(IdSpaces)
SPELLINGS = get_args(Spellings)


@dataclass(frozen=True)
class ReadOptions:
    """Where one of the last three is None and the files are ambiguous, they are refused."""

    head_column: Column | None = None  # A name, or a number from 1.
    relation_column: Column | None = None
    tail_column: Column | None = None
    relation: str | None = None  # That of every row that has none.
    language: str = "en"  # The tag of the text to prefer in RDF.
    encoding: str = "UTF-8"  # Of text files that have no byte-order mark.
    header: bool | None = None  # Whether a table's first row names its columns.
    id_spaces: IdSpaces | None = None  # Whether grower 1 is plot 1.
    spellings: Spellings | None = None  # Whether "Elm" is "elm". "keep" tidies no id at all.

    def __post_init__(self) -> None:
        if self.relation is not None and self.relation_column is not None:
            raise GraphError("Give --relation or --relation_column, not both.")
        if self.relation is not None and not self.relation.strip():
            raise GraphError("--relation must not be empty.")
        for role, column in self.columns.items():
            if column < 1 if isinstance(column, int) else not column.strip():
                flag = COLUMN_FLAGS[role]
                raise GraphError(f"{flag} takes a column's name or its number from 1, not {column!r}.")
        for name, choices in (("id_spaces", ID_SPACES), ("spellings", SPELLINGS)):
            if getattr(self, name) not in (None, *choices):
                raise GraphError(f"--{name} takes {' or '.join(choices)}, not {getattr(self, name)!r}.")
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError) as error:
            raise GraphError(f"--encoding takes a name such as cp1252, not {self.encoding!r}.") from error

    @property
    def columns(self) -> dict[str, Column]:
        """By role, those that were given. Digits are always a number."""
        given = {"head": self.head_column, "relation": self.relation_column, "tail": self.tail_column}
        return {
            role: int(column) if isinstance(column, str) and column.isdecimal() else column
            for role, column in given.items()
            if column is not None
        }


def choose_setting(source: object, held: Sequence[Setting], wanted: Setting | None) -> Setting:
    """The one to read. Never guesses between two, since their figures are not comparable."""
    if wanted is None and len(held) > 1:
        raise GraphError(
            f"{source} holds both a transductive and an inductive split. Choose one with "
            "`iht prepare --split transductive|inductive`, or with `split=` in Python."
        )
    if wanted == "transductive" and wanted not in held:
        raise GraphError(f"{source} has no transductive split, only the inductive one.")
    # `load_graph` makes an inductive split where there is none.
    return wanted if wanted and wanted in held else held[0]
