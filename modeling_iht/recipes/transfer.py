"""Starting from another graph's checkpoint, as in section 4 of the iHT paper."""

from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..evaluation.matching import find_rows, renumbered
from ..models.base_config import LinkPredictorConfig
from ..models.checkpoint import (
    FORMAT_VERSION,
    GRAPH_FILE,
    WEIGHTS_FILE,
    checkpoint_folder,
    locate,
    read_tensors,
)
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.text_encoder import fetch_config

# The settings that a checkpoint's weights were made for. How much it sees of a graph is not among them.
SHAPING_SETTINGS = {
    "iht": ("pooling", "similarity", "context_layers", "context_width", "residual_query"),
    "pretrain_kge": ("pooling", "dimension", "reciprocal", "vector_range"),
}


def inherited_settings(source: str, model: str, chosen: dict[str, Any]) -> dict[str, Any]:
    """What a checkpoint decides for a run of `--model`, of which the user has `chosen` some settings."""
    try:
        config = fetch_config(source)
    except IHTError as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise IHTError(
            f"--init_from {source} is no checkpoint folder or reachable repository. {cause}"
        ) from error
    if not isinstance(config, LinkPredictorConfig):
        raise IHTError(f"{source} is a plain {config.model_type} model. Give it as --text_encoder.")
    if config.format_version > FORMAT_VERSION:
        raise IHTError(f"{source} was saved by a newer release of iht. Upgrade the package to open it.")
    if config.encoder_config is None:
        raise IHTError(f"{source} has no text encoder, so all that it knows is bound to its own graph.")
    if (kind := getattr(config, "scorer", "iht")) != model:
        raise IHTError(
            f"{source} is a checkpoint of --model {kind}. Pass that, or give it as --text_encoder "
            f"to start {model} from its encoder alone."
        )
    if "text_encoder" in chosen or chosen.get("random_init"):
        raise IHTError("--init_from brings the encoder's weights, so leave out text_encoder and random_init.")
    settings = {name: getattr(config, name) for name in SHAPING_SETTINGS[config.model_type]}
    return {name: 0 if value is None else value for name, value in settings.items()} | {
        "text_encoder": source
    }


def count_already_seen(source: str, graph: KnowledgeGraph) -> int:
    """How many of the graph's held-out triples trained the checkpoint in the folder `source`, by their ids.

    An earlier model of the same data may have had another split, and its weights remember its triples.
    """
    try:
        trained = ModelGraph.open(checkpoint_folder(source).current() / GRAPH_FILE)
    except IHTError:  # a plain encoder, or a repository, whose graph is not worth a download
        return 0
    rows = find_rows(trained.entities, graph.entities), find_rows(trained.relations, graph.relations)
    held_out = renumbered(np.concatenate([graph.validation, graph.test]), *rows)
    shared = held_out[(held_out >= 0).all(axis=1)]
    return len(shared) - len(trained.not_in_training(shared))


def carry_over(model: LinkPredictor, source: str) -> None:
    """Copies each weight that both models have, unless it has a row for each relation or entity."""
    saved, _ = read_tensors(locate(source, WEIGHTS_FILE, {}))
    weights = {name: weight for name, weight in saved.items() if not name.startswith(model.graph_weights)}
    model.load_state_dict(weights, strict=False)
