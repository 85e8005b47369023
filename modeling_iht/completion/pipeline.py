"""The `link-prediction` pipeline."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from torch.utils.data import Dataset, IterableDataset
from transformers import Pipeline

from ..models.answering import BATCH_SIZE
from ..models.questions import (
    OPTION_KEYS,
    QUERY_KEYS,
    is_table,
    question_rows,
    require_count,
    require_known_keys,
)


class LinkPredictionPipeline(Pipeline):
    """Takes a query as a mapping or as keywords, or many as a list, a DataFrame, a Dataset or an iterator.

    One query gets what `model.predict` returns, and many what `predict_many` does. It takes their options.
    """

    _load_tokenizer = _load_processor = _load_image_processor = False
    _load_video_processor = _load_feature_extractor = False

    def __call__(
        self, inputs: Any = None, batch_size: int | None = None, num_workers: Any = None, **options: Any
    ) -> Any:
        """A query is no tensor to pad, so the model does the batching. It needs no workers."""
        if inputs is None:
            inputs = {key: options.pop(key) for key in QUERY_KEYS if key in options}
        if isinstance(inputs, Mapping | str):
            return super().__call__(inputs, batch_size=1, **options)
        options = self._forward_params | self._sanitize_parameters(**options)[1]
        options["batch_size"] = (self._batch_size or BATCH_SIZE) if batch_size is None else batch_size
        require_count("batch_size", options["batch_size"], 1)
        if isinstance(options.get("candidates"), Iterator):  # each batch needs them again
            options["candidates"] = list(options["candidates"])
        if hasattr(inputs, "select_columns") and not is_table(inputs):  # a streamed Dataset
            wanted = QUERY_KEYS + OPTION_KEYS
            return self._as_they_come(({k: row[k] for k in wanted if k in row} for row in inputs), options)
        if isinstance(inputs, Dataset) and not isinstance(inputs, IterableDataset):
            return self._as_they_come(map(inputs.__getitem__, range(len(inputs))), options)  # type: ignore[arg-type]
        if isinstance(inputs, Iterable) and not isinstance(inputs, list | tuple) and not is_table(inputs):
            return self._as_they_come(iter(inputs), options)
        return self.model.predict_many(inputs, **options)

    def _as_they_come(self, queries: Iterator, options: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
        while batch := list(islice(queries, options["batch_size"])):
            yield from self.model.predict_many(batch, **options)

    def save_pretrained(self, save_directory: str | Path, **options: Any) -> None:
        """Saves the model alone. A pipeline's code in a checkpoint would make every load ask for trust."""
        self.model.save_pretrained(save_directory, **options)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        require_known_keys(options, OPTION_KEYS)
        return {}, options, {}

    def preprocess(self, query: Any) -> dict[str, Any]:
        return {key: value for key, value in question_rows([query])[0].items() if value is not None}

    def _forward(self, query: dict[str, Any], **options: Any) -> dict[str, Any]:
        return {"rows": self.model.predict(**options | query)}

    def postprocess(self, output: dict[str, Any]) -> list[dict[str, Any]]:
        return output["rows"]
