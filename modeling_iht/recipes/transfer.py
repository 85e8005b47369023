"""Starting from a checkpoint of another graph (section 4 of the iHT paper), or of one that has grown."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from ..evaluation.matching import as_arrow
from ..models.ancestry import graph_of
from ..models.base_config import LinkPredictorConfig
from ..models.checkpoint import FORMAT_VERSION, RECORD_FILE, WEIGHTS_FILE, locate, read_tensors
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.model_graph import ModelGraph
from ..models.overwriting import read_json
from ..models.text_encoder import fetch_config, load_tokenizer
from ..models.vocabulary import Vocabulary

# The settings that a checkpoint's weights were made for. How much it sees of a graph is not among them.
SHAPING_SETTINGS = {
    "iht": ("pooling", "similarity", "context_layers", "context_width", "residual_query"),
    "pretrain_kge": ("pooling", "dimension", "reciprocal", "vector_range"),
}
# How an embedding model's tables were trained. Vectors of its size may not bear the default's rate.
OF_A_TABLE_STAGE = (
    "optimizer",
    "learning_rate",
    "negative_sampling",
    "negatives",
    "frequency_weights",
    "anchor_edges",
)
OF_A_LOSS = ("margin", "regularization", "negative_sampling", "negatives", "anchor_edges")


def checkpoint_config(source: str, model: str, chosen: dict[str, Any]) -> LinkPredictorConfig:
    """That of `--init_from`, if it suits `--model` and the settings that the user has `chosen`."""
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
    if (kind := getattr(config, "scorer", "iht")) != model:
        raise IHTError(
            f"{source} is a checkpoint of --model {kind}. Pass that, or give it as --text_encoder "
            f"to start {model} from its encoder alone."
        )
    if "text_encoder" in chosen or chosen.get("random_init"):
        raise IHTError("--init_from brings the encoder's weights, so leave out text_encoder and random_init.")
    return config


def required_settings(source: str, config: LinkPredictorConfig) -> dict[str, Any]:
    """What the checkpoint's weights decide."""
    encoder = config.base_encoder if config.encoder_config is None else source
    return _settings_of(config, SHAPING_SETTINGS[config.model_type]) | {"text_encoder": encoder}


def continued_settings(
    source: str, config: LinkPredictorConfig, names: Collection[str], chosen: dict[str, Any]
) -> dict[str, Any]:
    """The defaults of a run that goes on with the checkpoint's own graph, so that it starts as that ended.

    `names` are all the recipe's settings.
    """
    settings = _settings_of(config, [entry.name for entry in fields(config) if entry.name in names])
    if config.model_type == "pretrain_kge":
        settings |= _recorded_settings(source, OF_A_TABLE_STAGE)
        if chosen.get("loss", config.loss) != config.loss:  # it brings its own
            settings = {name: value for name, value in settings.items() if name not in OF_A_LOSS}
        return settings | {"stages": "table"}  # the others only serve to start the tables
    if not settings["num_neighbors"]:  # iHT-E becomes iHT-G wherever it can
        del settings["num_neighbors"]
    return settings


def _recorded_settings(source: str, names: Collection[str]) -> dict[str, Any]:
    """Empty, if a user's own loop made the checkpoint."""
    try:
        recorded = read_json(Path(locate(source, RECORD_FILE, {}))).get("settings", {})
    except IHTError:
        return {}
    return {name: recorded[name] for name in names if name in recorded}


def _settings_of(config: LinkPredictorConfig, names: Collection[str]) -> dict[str, Any]:
    """A recipe says 0 where a config says None."""
    return {name: 0 if (value := getattr(config, name)) is None else value for name in names}


def known_rows(old: Vocabulary, new: Vocabulary) -> np.ndarray:
    """For each new row, the old one that has its id, name and description, or -1."""
    rows = pc.index_in(as_arrow(new.ids), as_arrow(old.ids))
    is_same = pc.is_valid(rows)
    for column in ("name", "description"):
        is_same = pc.and_(
            is_same, pc.equal(as_arrow(new.columns[column]), as_arrow(old.columns[column]).take(rows))
        )
    return pc.if_else(is_same, rows, None).fill_null(-1).to_numpy().astype(np.int64)


def continues(parent: ModelGraph, graph: ModelGraph) -> bool:
    """Whether they are versions of one graph: they share most of the smaller's entities and relations."""
    return all(
        2 * (known_rows(old, new) >= 0).sum() > min(len(old), len(new))
        for old, new in ((parent.entities, graph.entities), (parent.relations, graph.relations))
    )


@dataclass(frozen=True)
class Inheritance:
    """A checkpoint's weights, for a new model.

    Attributes:
        old_rows, old_counts: by kind, the checkpoint's row for each of ours or -1, and how many it has.
    """

    weights: dict[str, torch.Tensor]
    old_rows: dict[str, np.ndarray]
    old_counts: dict[str, int]
    continues: bool

    @classmethod
    def of(cls, model: LinkPredictor, source: str) -> "Inheritance":
        parent, graph = graph_of(source), model.graph
        assert parent is not None
        rows = {
            "entity": known_rows(parent.entities, graph.entities),
            "relation": known_rows(parent.relations, graph.relations),
        }
        counts = {"entity": len(parent.entities), "relation": len(parent.relations)}
        if getattr(model.config, "num_words", 0):
            old, new = load_tokenizer(source, None, {}).get_vocab(), model.tokenizer.get_vocab()
            rows["word"] = np.array([old.get(word, -1) for word in sorted(new, key=new.get)])
            counts["word"] = len(old)
        if model.config.encoder_config is None and not any((found >= 0).any() for found in rows.values()):
            raise IHTError(f"{source} has no text encoder, so all that it knows is bound to its own graph.")
        # Read and not mapped, since the run may outlive the file.
        weights, _ = read_tensors(locate(source, WEIGHTS_FILE, {}), backend="pread")
        return cls(weights, rows, counts, continues(parent, graph))

    def fill_shared(self, model: LinkPredictor) -> None:
        """Copies each weight that both models have, unless it belongs to a graph. Then it lets go of them."""
        shared = self.weights.keys() - model.graph_weights().keys()
        model.load_state_dict({name: self.weights.pop(name) for name in shared}, strict=False)

    def fill_known_rows(
        self, model: LinkPredictor, kinds: Collection[str] = ("entity", "relation", "word")
    ) -> None:
        """Copies the rows of each entity, relation or word that both models have."""
        own = model.state_dict()
        for name, (kind, blocks) in model.graph_weights().items():
            if kind and kind in kinds and name in own and name in self.weights:
                rows = torch.from_numpy(self.old_rows[kind])
                old = self.weights[name].view(blocks, self.old_counts[kind], -1)
                new = own[name].view(blocks, len(rows), -1)
                new[:, rows >= 0] = old[:, rows[rows >= 0]].to(new)
