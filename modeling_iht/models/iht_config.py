"""The settings of an iHT model."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .checkpoint import FORMAT_VERSION
from .errors import IHTError

CHOICES = {"pooling": ("cls", "mean"), "similarity": ("dot", "cosine"), "entity_text": ("full", "names")}


class IHTConfig(PreTrainedConfig):
    """The defaults are the paper's iHT-G.

    Args:
        encoder_config: the entity Transformer, a BERT-like config. By default 9 layers of BERT-base.
        base_encoder: the name of the encoder that it was taken from.
        num_relations: the graph's relations. Each is embedded once per direction.
        max_tokens: tokens of an entity's text, special ones included.
        entity_text: "full" is "name, description"; "names" is the name alone.
        pooling: an entity's vector is the "cls" token's state, or the "mean" of all.
        similarity: "dot" products, or "cosine" times a learned scale.
        num_neighbors: neighbours in a query's context. 0 is iHT-E, which sees no edges.
        early_fusion: a source or neighbour is encoded together with a token for its relation.
        context_layers: layers of the context Transformer.
        context_width: its width, if not the entity Transformer's.
        residual_query: the query starts as the source's own vector, which the context then corrects.
        neighbor_bonus: candidates that the source has an edge to get a learned bonus.
        dropout: in the context Transformer. 0 also switches off the entity Transformer's own.
    """

    model_type = "iht"
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    _auto_class = "AutoConfig"

    encoder_config: Any = None
    base_encoder: str = ""
    num_relations: int = 1
    max_tokens: int = 27
    entity_text: str = "full"
    pooling: str = "cls"
    similarity: str = "dot"
    num_neighbors: int = 5
    early_fusion: bool = False
    context_layers: int = 3
    context_width: int | None = None
    residual_query: bool = False
    neighbor_bonus: bool = False
    dropout: float = 0.1
    graph_fingerprint: str = ""
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config = {"model_type": "bert", "num_hidden_layers": 9}
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise IHTError(f"{name} must be {' or '.join(choices)}, not {getattr(self, name)!r}.")
        super().__post_init__(**kwargs)

    def to_diff_dict(self) -> dict[str, Any]:
        """Saves every setting of the encoder, so a later change of defaults cannot alter a checkpoint."""
        encoder = self.encoder_config.to_dict()
        encoder.pop("_name_or_path", None)
        return super().to_diff_dict() | {"encoder_config": encoder}
