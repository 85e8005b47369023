"""Remembering what trained the checkpoint that a model starts from, so that none of it judges the model."""

from .base_config import LinkPredictorConfig
from .checkpoint import GRAPH_FILE, locate
from .kge_config import NO_TEXT, WORD_AVERAGE
from .model_graph import ModelGraph
from .text_encoder import fetch_config


def graph_of(source: str) -> ModelGraph | None:
    """That of a checkpoint. A plain encoder has none."""
    if source in (NO_TEXT, WORD_AVERAGE) or not isinstance(fetch_config(source), LinkPredictorConfig):
        return None
    return ModelGraph.open(locate(source, GRAPH_FILE, {}))


def with_ancestry(graph: ModelGraph, source: str) -> ModelGraph:
    """`graph`, for a model that takes weights from the encoder or checkpoint `source`."""
    parent = graph_of(source)
    return graph if parent is None else graph.descended_from(parent)
