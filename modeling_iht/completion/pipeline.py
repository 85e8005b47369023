"""The `link-prediction` pipeline."""

from collections.abc import Mapping
from typing import Any

from transformers import Pipeline

from ..models.errors import IHTError

QUERY_KEYS = ("head", "relation", "tail")


class LinkPredictionPipeline(Pipeline):
    """Takes a mapping of `relation` and either `head` or `tail`, a list of those, or the same as keywords.

    Returns what `model.predict` does, and takes its `top_k` and `include_known`.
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

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, {name: options[name] for name in ("top_k", "include_known") if name in options}, {}

    def preprocess(self, query: Any) -> dict[str, Any]:
        if not isinstance(query, Mapping):
            raise IHTError('A query is a mapping, such as {"head": "dog", "relation": "hypernym"}.')
        return {key: query.get(key) for key in QUERY_KEYS}

    def _forward(self, query: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {"rows": self.model.predict(**query, **options)}

    def postprocess(self, output: dict[str, Any]) -> list[dict[str, Any]]:
        return output["rows"]
