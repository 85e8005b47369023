"""The `link-prediction` pipeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import Pipeline

from ..models.errors import IHTError

QUERY_KEYS = ("head", "relation", "tail", "head_text", "tail_text")
OPTIONS = ("top_k", "include_known", "paths")


class LinkPredictionPipeline(Pipeline):
    """Takes a mapping of `relation` and either `head` or `tail`, a list of those, or the same as keywords.

    `head_text` or `tail_text` stands for an entity that the graph lacks.
    Returns what `model.predict` does, and takes its `top_k`, `include_known` and `paths`.
    """

    _load_tokenizer = _load_processor = _load_image_processor = False
    _load_video_processor = _load_feature_extractor = False

    def __call__(self, inputs: Any = None, **options: Any) -> Any:
        if inputs is None:
            inputs = {key: options.pop(key) for key in QUERY_KEYS if key in options}
        if isinstance(inputs, list) and not inputs:
            return []
        # A query is no tensor to pad, and one answered alone does not depend on the others.
        return super().__call__(inputs, **options | {"batch_size": 1})

    def save_pretrained(self, save_directory: str | Path, **options: Any) -> None:
        """Saves the model alone. A pipeline's code in a checkpoint would make every load ask for trust."""
        self.model.save_pretrained(save_directory, **options)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, _checked(options, OPTIONS), {}

    def preprocess(self, query: Any) -> dict[str, Any]:
        if not isinstance(query, Mapping):
            raise IHTError('A query is a mapping, such as {"head": "dog", "relation": "hypernym"}.')
        return _checked(query, QUERY_KEYS + OPTIONS)

    def _forward(self, query: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {"rows": self.model.predict(**options | query)}

    def postprocess(self, output: dict[str, Any]) -> list[dict[str, Any]]:
        return output["rows"]


def _checked(given: Mapping[str, Any], allowed: tuple[str, ...]) -> dict[str, Any]:
    if unknown := given.keys() - set(allowed):
        raise IHTError(f"The pipeline does not know {min(unknown)!r}. It takes {', '.join(allowed)}.")
    return dict(given)
