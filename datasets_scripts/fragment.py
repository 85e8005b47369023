"""What one of a user's files adds to a graph."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .schema import Ids, Text
from .triples import Triples, no_triples


@dataclass
class Fragment:
    """Each row of the file is one of `triples`, or is counted in one of the numbers below.

    Attributes:
        entity_ids, relation_ids: Distinct. An entity need not have an edge.
        triples: Positions in those, with the file's duplicates still in.
        entity_text, relation_text: May also describe ids that only another file has.
        obsolete: Entities that leave the graph with their edges, whichever file has them.
        text_rows: Rows that were kept for an entity or its text, and not as an edge.
        conflicts: Ids that the file gives more than one text.
        dropped: How many rows were left out, by reason.
        repeated_text_rows: Rows of a node table that repeat an id. They are not among `text_rows`.
        sheet: The part of a file that has several, each of which is a fragment.
    """

    path: Path
    entity_ids: Ids = ()
    relation_ids: Ids = ()
    triples: Triples = field(default_factory=no_triples)
    entity_text: Text = field(default_factory=dict)
    relation_text: Text = field(default_factory=dict)
    obsolete: set[str] = field(default_factory=set)
    text_rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    conflicts: set[str] = field(default_factory=set)
    repeated_text_rows: int = 0
    sheet: str = ""
