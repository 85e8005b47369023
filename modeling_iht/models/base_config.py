"""What the configs of both model families share."""

import inspect
import shutil
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from transformers import AutoConfig, PreTrainedConfig

from .checkpoint import FORMAT_VERSION
from .errors import IHTError
from .saving import SavedFolder
from .settings import plain

TEXT_FORMS = ("full", "names", "descriptions")


class LinkPredictorConfig(PreTrainedConfig):
    """
    Args:
        encoder_config: the text encoder, a BERT-like config.
        base_encoder: the name of the encoder that it was taken from.
        num_relations: the graph's relations.
        max_tokens: tokens of an entity's text, special ones included.
        entity_text: "full" is "name, description"; "names" and "descriptions" are the one alone.
        text_prefix: put before every text that the encoder reads, such as e5's "query: ".
        pooling: a text's vector is the "cls" token's state, or the "mean" of all.
        dropout: 0 switches off the encoder's own.
        assessment: the held-out figures and the calibration from before a refit on all edges.
        drew_split: whether iHT drew the split itself. If so, held-out edges are hidden only from evaluation.
        added_entities, added_triples: how many the graph has gained since training.
    """

    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}
    choices: ClassVar[dict[str, Any]] = {"pooling": ("cls", "mean"), "entity_text": TEXT_FORMS}
    _auto_class = "AutoConfig"
    # For `Trainer`. A column of the logits is another entity in each batch, so it keeps the ranks alone.
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["logits"]

    encoder_config: Any = None
    base_encoder: str = ""
    num_relations: int = 1
    max_tokens: int = 27
    entity_text: str = "full"
    text_prefix: str = ""
    pooling: str = "cls"
    dropout: float = 0.1
    assessment: dict | None = None
    drew_split: bool = False
    added_entities: int = 0
    added_triples: int = 0
    graph_fingerprint: str = ""
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.generic):
                setattr(self, field.name, plain(value))
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        for name, choices in self.choices.items():
            if (value := getattr(self, name)) not in choices:
                raise IHTError(f"{name} must be {' or '.join(map(str, choices))}, not {value!r}.")
        super().__post_init__(**kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        result = super().from_dict(config_dict, **kwargs)
        config = result[0] if isinstance(result, tuple) else result
        config._as_read = dict(config_dict)
        return result

    @property
    def test_before_refit(self) -> dict[str, Any] | None:
        """The test figures of a refitted model. Format 1 first had them as its overall quality."""
        assessment = self.assessment or {}
        return assessment.get("test", (assessment.get("quality") or {}).get("overall"))

    def changed_settings(self) -> dict[str, Any]:
        """What the caller has set since this config was read from its file."""
        as_read = getattr(self, "_as_read", {})
        names = {field.name for field in fields(self)} - {field.name for field in fields(PreTrainedConfig)}
        names &= as_read.keys() - self.sub_configs.keys()
        return {name: getattr(self, name) for name in names if getattr(self, name) != as_read[name]}

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(value) for name, value in super().to_dict().items() if name != "_as_read"}

    def save_pretrained(self, save_directory: str | Path, *args: Any, **kwargs: Any) -> None:
        super().save_pretrained(save_directory, *args, **kwargs)
        # transformers has copied saving.py, which only imports the writer from a package that may be absent.
        shutil.copyfile(inspect.getfile(SavedFolder), Path(save_directory, "saving.py"))

    def to_diff_dict(self) -> dict[str, Any]:
        """Saves every setting of the encoder, so a later change of defaults cannot alter a checkpoint."""
        if self.encoder_config is None:
            return super().to_diff_dict()
        encoder = self.encoder_config.to_dict()
        encoder.pop("_name_or_path", None)
        return super().to_diff_dict() | {"encoder_config": encoder}
