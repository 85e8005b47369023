"""What the report says of a model, its graph and its suggestions."""

import hashlib
import json
import re
from collections import Counter
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from ..hierarchy.structure import Structure
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph

if TYPE_CHECKING:
    from .suggestions import Suggestions

RUN_KEYS = ("title", "hardware", "seconds", "steps", "history")
# Older checkpoints record no release, and a model from a user's own loop has no record at all.
UNKNOWN_SOURCE = {"name": "graph", "license": "", "credit": "", "release": "", "release_date": ""}
LOCAL_PART = re.compile(r"[^:/#]*$")


def report_content(
    model: LinkPredictor, found: "Suggestions", record: dict[str, Any] | None
) -> dict[str, Any]:
    """`record` is the training run's, if the checkpoint has it."""
    dataset = record["dataset"] if record else {}
    source = {key: dataset.get(key, unknown) for key, unknown in UNKNOWN_SOURCE.items()}
    files = list(dict.fromkeys(count["file"] for count in dataset.get("rows", ())))
    key = graph_key(source["name"], model.graph, dataset.get("ids_are_iris", False))
    return {
        "task": found.task,
        "made": date.today().isoformat(),
        "graph": source | {"files": files, "key": key} | _profile(model.graph),
        "run": {key: record[key] for key in RUN_KEYS} if record and record["steps"] else None,
        "refitted": model.config.assessment is not None,
        "verdict": found.verdict,
        "quality": found.assessment["quality"],
        "reliability": found.assessment["reliability"],
        "meaning": found.meaning,
        "notes": found.notes,
        "suggestions": found.rows,
    }


def graph_key(name: str, graph: ModelGraph, is_ontology: bool) -> str:
    """What a browser keeps the graph's decisions under. It stays the same when links are added.

    An ontology's ids mean the same in every release, so its usual prefix is enough. Two unrelated tables
    may both be edges.csv and number their entities alike, so there every entity counts.
    """
    entities = graph.entities
    if is_ontology:
        marks = [Counter(LOCAL_PART.sub("", id_) for id_ in entities.ids).most_common(1)[0][0]]
    else:
        marks = sorted(f"{id_}\t{label}" for id_, label in zip(entities.ids, entities.names, strict=True))
    return hashlib.sha256(json.dumps([name, marks]).encode()).hexdigest()[:16]


def _profile(graph: ModelGraph) -> dict[str, Any]:
    known, relations = graph.known, graph.relations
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
