"""What the configs of both model families share."""

from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .checkpoint import FORMAT_VERSION
from .errors import IHTError

TEXT_FORMS = ("full", "names", "descriptions")


class LinkPredictorConfig(PreTrainedConfig):
    """
    Args:
        encoder_config: the text encoder, a BERT-like config.
        base_encoder: the name of the encoder that it was taken from.
        num_relations: the graph's relations.
        max_tokens: tokens of an entity's text, special ones included.
        entity_text: "full" is "name, description"; "names" and "descriptions" are the one alone.
        pooling: a text's vector is the "cls" token's state, or the "mean" of all.
        dropout: 0 switches off the encoder's own.
        assessment: the held-out figures and the calibration from before a refit on all edges.
        added_entities, added_triples: how many the graph has gained since training.
    """

    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    choices: ClassVar[dict[str, Any]] = {"pooling": ("cls", "mean"), "entity_text": TEXT_FORMS}
    _auto_class = "AutoConfig"

    encoder_config: Any = None
    base_encoder: str = ""
    num_relations: int = 1
    max_tokens: int = 27
    entity_text: str = "full"
    pooling: str = "cls"
    dropout: float = 0.1
    assessment: dict | None = None
    added_entities: int = 0
    added_triples: int = 0
    graph_fingerprint: str = ""
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        for name, choices in self.choices.items():
            if (value := getattr(self, name)) not in choices:
                raise IHTError(f"{name} must be {' or '.join(map(str, choices))}, not {value!r}.")
        super().__post_init__(**kwargs)

    def to_diff_dict(self) -> dict[str, Any]:
        """Saves every setting of the encoder, so a later change of defaults cannot alter a checkpoint."""
        if self.encoder_config is None:
            return super().to_diff_dict()
        encoder = self.encoder_config.to_dict()
        encoder.pop("_name_or_path", None)
        return super().to_diff_dict() | {"encoder_config": encoder}
