"""Pretrain-KGE's Table 6, and the settings that it leaves to the code of RotatE and QuatE."""

import math
from typing import Any

from datasets_scripts import KnowledgeGraph

from ..models.errors import IHTError

# Table 5: entities, relations and training triples. Each tuple further down has a value for each, in order.
BENCHMARKS = {
    "FB15k": (14951, 1345, 483142),
    "FB15k-237": (14541, 237, 272115),
    "WN18": (40943, 18, 141442),
    "WN18RR": (40943, 11, 86835),
}
EVERY_MODEL = {
    "text_encoder": "google-bert/bert-base-uncased",
    "freeze_word_embeddings": False,
    "entity_text": ("names", "names", "full", "full"),  # the paper has definitions for WordNet alone
    "max_tokens": 64,
    "pooling": "cls",
    "dropout": 0.1,
    "stages": "encoder,table",
    "norm": 1,
    "reciprocal": False,
    "anchor_edges": 0,
    "negative_sampling": "own",
    "encoder_batches": "queries",
    "split_batches": True,
    "stretch": 1,
    "warmup": 0,
    "weight_decay": 0,
    "max_grad_norm": 0,
    "keep": "last",
}
_ADVERSARIAL = {
    "dimension": (1000, 1000, 500, 500),
    "text_negatives": 3,
    "negatives": (256, 256, 512, 512),
    "text_batch_size": 8,
    "batch_size": (1024, 1024, 512, 512),
    "encoder_learning_rate": 5e-6,
    "text_steps": (150_000, 150_000, 80_000, 80_000),
    "steps": (150_000, 150_000, 80_000, 80_000),
    "optimizer": "adam",
    "loss": "self_adversarial",
    "frequency_weights": True,
    "schedule": "drop",
}
_DISTANCE = _ADVERSARIAL | {
    "margin": (24, 9, 12, 6),
    "adversarial_temperature": (1, 1, 0.5, 0.5),
    "regularization": 0,
}
_ROTATION = _DISTANCE | {"learning_rate": (1e-4, 1e-3, 1e-4, 5e-5)}
_BILINEAR = _ADVERSARIAL | {
    "gamma": (500, 200, 200, 200),
    "margin": 0,  # their gamma sets the range alone
    "adversarial_temperature": 1,
    "regularization": (2e-6, 1e-5, 1e-5, 5e-6),
    "learning_rate": (1e-3, 5e-5, 1e-3, 2e-3),
}
TABLE_6: dict[str, dict[str, Any]] = {
    "transe": _DISTANCE | {"learning_rate": (1e-4, 5e-5, 1e-4, 5e-5)},
    "distmult": _BILINEAR | {"dimension": (2000, 2000, 1000, 1000)},
    "complex": _BILINEAR,
    "rotate": _ROTATION,
    "protate": _ROTATION,
    "quate": {
        "dimension": (250, 100, 250, 100),
        "text_negatives": 10,
        "negatives": (20, 10, 20, 20),
        "text_batch_size": (4, 6, 1, 8),
        "batches": (50, 10, 10, 10),
        "encoder_learning_rate": 1e-5,
        "learning_rate": 0.1,
        "text_steps": (40_000, 200_000, 200_000, 60_000),
        "text_steps_with_definitions": (40_000, 200_000, 300_000, 10_000),
        "passes": (5000, 15000, 1500, 40000),
        "optimizer": "adagrad",
        "loss": "softplus",
        "regularization": (0.05, 0.3, 0.05, 0.1),
        "schedule": "constant",
        "vector_range": 0.2,
        "init_range": 0.005,
    },
}


def nearest_benchmark(graph: KnowledgeGraph) -> str:
    """The one most like this graph in triples per entity and in relations. For a benchmark, itself."""

    def shape(entities: int, relations: int, triples: int) -> tuple[float, float]:
        return math.log(triples / entities), math.log(relations) / 2

    own = shape(graph.num_entities, graph.num_relations, len(graph.train))
    return min(BENCHMARKS, key=lambda name: math.dist(own, shape(*BENCHMARKS[name])))


def paper_settings(scorer: str, benchmark: str, triples: int, chosen: dict[str, Any]) -> dict[str, Any]:
    """A row of Table 6. What follows from the dimension, the margin or the text follows the `chosen` ones."""
    if scorer not in TABLE_6:
        raise IHTError(f"The paper has no settings for {scorer}. Use the default recipe, or a recipe file.")
    column = list(BENCHMARKS).index(benchmark)
    row: dict[str, Any] = {
        name: value[column] if isinstance(value, tuple) else value
        for name, value in (EVERY_MODEL | TABLE_6[scorer]).items()
    } | chosen
    row["projection_learning_rate"] = row["encoder_learning_rate"]
    if "batches" in row:
        batches, with_definitions = row.pop("batches"), row.pop("text_steps_with_definitions")
        row |= {"batch_size": math.ceil(triples / batches), "steps": batches * row.pop("passes")}
        return row | ({"text_steps": with_definitions} if row["entity_text"] == "full" else {})
    extent = (row.pop("gamma", row["margin"]) + 2) / row["dimension"]
    return row | {"vector_range": extent, "init_range": extent}
