"""What the report says of a model, its graph and its suggestions."""

from typing import Any

import numpy as np

from ..hub.cards import is_only_pretrained
from ..models.link_predictor import LinkPredictor
from .assessment import known_edges
from .structure import Structure
from .suggestions import Suggestions

RUN_KEYS = ("title", "hardware", "seconds", "steps", "history")


def report_content(model: LinkPredictor, found: Suggestions, record: dict[str, Any] | None) -> dict[str, Any]:
    """`record` is the training run's, if the checkpoint has it."""
    dataset = record["dataset"] if record else {"name": "graph", "license": "", "credit": ""}
    return {
        "graph": {key: dataset[key] for key in ("name", "license", "credit")}
        | found.assessment["splits"]
        | _profile(model),
        "run": {key: record[key] for key in RUN_KEYS} if record and record["steps"] else None,
        "untrained": record is not None and is_only_pretrained(model, record),
        "refitted": model.config.assessment is not None,
        **{key: found.assessment[key] for key in ("quality", "reliability", "backtest")},
        "meaning": found.meaning,
        "notes": found.notes,
        "suggestions": found.rows,
    }


def _profile(model: LinkPredictor) -> dict[str, Any]:
    graph = model.graph
    known, relations = known_edges(graph), graph.relations
    runs, degrees, structure = known.runs()[:], np.diff(known.starts), Structure(known, relations)
    ends, edges = (
        np.bincount(runs.relations, weights, 2 * len(relations)) for weights in (None, runs.answers + 1)
    )
    by_bit_length = np.bincount(np.frexp(degrees)[1])
    return {
        "entities": len(graph.entities),
        "relations": len(relations),
        "triples": len(known) // 2,
        "with_description": int(np.count_nonzero(np.diff(graph.entities.descriptions.offsets))),
        "without_edges": int(by_bit_length[0]),
        "degrees": [
            {"from": 2**bits // 2, "to": 2**bits - 1, "entities": count}
            for bits, count in enumerate(by_bit_length.tolist())
        ],
        "by_relation": [
            {
                "id": relations.ids[r],
                "name": relations.names[r],
                "triples": int(edges[2 * r]),
                "heads": int(ends[2 * r]),
                "tails": int(ends[2 * r + 1]),
                "kind": structure.kind(r),
            }
            for r in np.argsort(-edges[::2], kind="stable").tolist()
        ],
    }
