"""What each command calls. Each imports what only it needs, to keep `iht predict` quick."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from datasets_scripts import KnowledgeGraph, load_graph

from ..models.base_config import LinkPredictorConfig
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..training.arguments import TrainingArguments
from ..training.iht_recipe import IHTRecipe
from ..training.kge_recipe import KGERecipe
from ..training.run_state import STATE_FOLDER
from . import tables

SETTINGS = IHTRecipe.settings() | KGERecipe.settings()


def prepare(arguments: Namespace) -> None:
    graph = load_graph(
        *arguments.sources, entities=arguments.entities, relations=arguments.relations, seed=arguments.seed
    )
    graph.save(arguments.output_dir, overwrite=arguments.overwrite)
    _warn(graph)
    _show(arguments, graph.summary(), tables.graph_summary)


def train(arguments: Namespace) -> None:
    from ..training.run import train

    given = vars(arguments)
    options = {field.name: given[field.name] for field in fields(TrainingArguments) if field.name in given}
    training = TrainingArguments(
        settings={name: given[name] for name in SETTINGS if name in given}, **options
    )
    try:
        record = train(load_graph(arguments.dataset), training, arguments.started)
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    if arguments.json and os.environ.get("RANK", "0") == "0":
        print(json.dumps(record))


def evaluate(arguments: Namespace) -> None:
    from ..evaluation.classification import classify_triples
    from ..evaluation.link_prediction import evaluate_model

    graph, model = load_graph(arguments.dataset), _load(arguments.model)
    _warn(graph)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    if arguments.task == "classification":
        result = classify_triples(model, graph, arguments.split, arguments.seed)
        _show(arguments, result, tables.classification)
    else:
        result = evaluate_model(model, graph, arguments.split, baselines=not arguments.no_baselines)
        _show(arguments, result, tables.evaluation)


def predict(arguments: Namespace) -> None:
    options = {
        name: getattr(arguments, name) for name in ("head", "relation", "tail", "top_k", "include_known")
    }
    _show(arguments, _load(arguments.model).predict(**options), tables.predictions)


def push(arguments: Namespace) -> None:
    from ..hub.publishing import push

    result = push(
        arguments.directory, arguments.repo_id, arguments.public, say=partial(print, file=sys.stderr)
    )
    _show(arguments, result, lambda pushed: pushed["url"])


def _warn(graph: KnowledgeGraph) -> None:
    for warning in graph.warnings():
        print(f"warning: {warning}", file=sys.stderr)


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))


def _load(source: str) -> LinkPredictor:
    """With the installed classes, so that no code from the checkpoint runs."""
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if not isinstance(config, LinkPredictorConfig):
            raise IHTError(f"{source} holds a {config.model_type} model, not one that `iht train` saved.")
        return AutoModel.from_pretrained(source, config=config, dtype=torch.float32, trust_remote_code=False)
    except IHTError:
        raise
    except (OSError, ValueError) as error:
        if (Path(source) / STATE_FOLDER).is_dir():
            raise IHTError(
                f"The run in {source} is unfinished. Continue it with `iht train --resume`."
            ) from error
        cause = str(error).splitlines()[0]
        if not Path(source).exists():
            raise IHTError(f"{source} is neither a folder nor a reachable Hub repository. {cause}") from error
        raise IHTError(f"{source} is not a whole checkpoint. {cause}") from error
