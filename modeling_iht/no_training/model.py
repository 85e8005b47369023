"""The model that the default recipe starts from, which predicts with no training."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from datasets_scripts import KnowledgeGraph, load_graph

from ..devices import claim_hardware
from ..kernels.precision import encoding_precision, fastest_precision
from ..models.checkpoint import read_current
from ..models.errors import IHTError
from ..models.iht import IHTForLinkPrediction
from ..models.model_graph import ModelGraph
from ..training.arguments import TrainingArguments
from ..training.plan import RunPlan
from ..training.planning import make_plan
from .cache import Cache
from .remembering import fill_counts, fill_table

logger = logging.getLogger(__name__)


def pretrained_model(
    source: Any,
    *more_sources: Any,
    text_encoder: str | Path | None = None,
    all_edges: bool = False,
    use_cache: bool = True,
    **reading: Any,
) -> IHTForLinkPrediction:
    """A model of any graph, with no training. `iht train --max_steps 0` saves the same one on a CPU.

    Args:
        source, more_sources, reading: a `KnowledgeGraph`, or the arguments of `load_graph`.
        text_encoder: a BERT-like Hub model or folder. By default a small one that reads the graph's language.
        all_edges: take the validation and test triples as training edges, even in a split that you gave.
            No link is then left to evaluate the model by, or to calibrate its suggestions.
        use_cache: keep the encoded texts and the counts on disk, and take them from there.
    """
    graph = _graph_of(source, more_sources, reading)
    cache = Cache.of_user() if use_cache else Cache(None)
    model = encoded_model(with_nothing_held_out(graph) if all_edges else graph, text_encoder, cache)
    fill_counts(model, cache)
    return model


def encoded_model(
    graph: KnowledgeGraph, text_encoder: str | Path | None, cache: Cache
) -> IHTForLinkPrediction:
    """The same, before it has counted the graph. The judge of hierarchies needs no counts."""
    settings: dict[str, Any] = {"graph_counts": True}
    if text_encoder is not None:
        settings["text_encoder"] = str(text_encoder)
    arguments = TrainingArguments(output_dir="", settings=settings, max_steps=0)
    # The recipe for a CPU, wherever it runs: the shipped weights were made with that encoder.
    plan, model_graph, _ = make_plan(arguments, graph, on_gpu=False, saved=None)
    device = claim_hardware()
    model = _built(plan, model_graph).to(device).eval()

    allows_int8 = getattr(plan.recipe, "int8_encoding", False)
    precision = encoding_precision(model, fastest_precision(device == "cuda"), allows_int8)
    fill_table(model, precision, cache)
    return model


def _graph_of(source: Any, more_sources: tuple, reading: dict[str, Any]) -> KnowledgeGraph:
    if not isinstance(source, KnowledgeGraph):
        graph = load_graph(source, *more_sources, **reading)
        for note in graph.notes:
            logger.warning(note)
        return graph
    if more_sources or reading:
        what = f"{min(reading)}=" if reading else "another source"
        raise IHTError(
            f"A KnowledgeGraph has been read already, so it takes no {what}. Give that to load_graph."
        )
    return source


def with_nothing_held_out(graph: KnowledgeGraph) -> KnowledgeGraph:
    triples = np.unique(np.concatenate([*graph.splits.values()]), axis=0)
    return replace(graph, train=triples, validation=triples[:0], test=triples[:0])


def _built(plan: RunPlan, graph: ModelGraph) -> Any:
    """With the record of a run of no steps, which tells a report and an export about the graph."""

    def build(_folder: str) -> Any:
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers go on as they would have
            torch.default_generator.manual_seed(plan.choices.seed)
            return plan.family.build_model(plan.recipe, graph)

    model = read_current(plan.recipe.text_encoder, build)
    plan.mark(model.config)
    model._record = plan.public_record() | {"steps": 0, "validation": None, "history": []}
    return model
