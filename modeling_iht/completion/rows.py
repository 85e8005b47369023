"""A list of links, and what each row says beside its figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..hierarchy.structure import Structure, Triple
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph
from ..models.path_evidence import labelled

MAX_ROWS = 100_000
MOST_LINKS_SHOWN = 10


@dataclass(frozen=True)
class Suggestions:
    """What `suggest` or `place` found, as the `task` says.

    Attributes:
        rows: best first. Those of one new term stand together.
        verdict: how many rows to expect to be right, and on what grounds.
        assessment: the model's checks on held-out links.
        meaning: what the two probabilities are.
        notes: caveats.
    """

    rows: list[dict[str, Any]]
    assessment: dict[str, Any]
    meaning: dict[str, str]
    notes: list[str]
    verdict: dict[str, Any]
    task: str = "suggest"


def require_counts(top_k: int, **optional: int | None) -> None:
    for name, value in {"top_k": top_k, **{k: v for k, v in optional.items() if v is not None}}.items():
        if not isinstance(value, int | np.integer) or value < 1:
            raise IHTError(f"{name} must be a whole number of at least 1, not {value}.")
    if top_k > MAX_ROWS:
        raise IHTError(f"top_k is over the limit of {MAX_ROWS:,}.")


def listed_rows(
    graph: ModelGraph, structure: Structure, triples: np.ndarray, details: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """`details` has each link's figures and evidence."""

    def shown(links: list[Triple]) -> list[dict[str, str]]:
        return labelled(graph, np.array(links[:MOST_LINKS_SHOWN]))

    return [
        {
            "rank": rank,
            **labels,
            **own,
            "decision": "",
            "head_description": graph.entities.descriptions[triple[0]],
            "tail_description": graph.entities.descriptions[triple[2]],
            "present": shown(structure.present_links(*triple)),
            "makes_redundant": shown(structure.made_redundant(*triple)),
            "duplicate_of": own.get("duplicate_of", []),
        }
        for rank, (triple, labels, own) in enumerate(
            zip(triples.tolist(), labelled(graph, triples), details, strict=True), 1
        )
    ]
