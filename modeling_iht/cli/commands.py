"""What each command calls. Each imports what only it needs, to keep `iht predict` quick."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from datasets_scripts import KnowledgeGraph, load_graph
from datasets_scripts.options import ReadOptions
from datasets_scripts.prepared import is_prepared

from ..models.base_config import LinkPredictorConfig
from ..models.checkpoint import read_current
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..ranks import Ranks, leave_ranks
from ..recipes.iht_recipe import IHTRecipe
from ..recipes.kge_recipe import KGERecipe
from ..training.arguments import TrainingArguments
from ..training.run_state import STATE_FOLDER
from . import tables

SETTINGS = IHTRecipe.settings() | KGERecipe.settings()
SUGGESTING = ("relation", "top_k", "include_implied", "per_entity", "max_questions")
READING = tuple(field.name for field in fields(ReadOptions))


def prepare(arguments: Namespace) -> None:
    output = Path(arguments.output_dir)
    is_in_place = any(Path(source).resolve() == output.resolve() for source in arguments.dataset)
    if is_in_place and arguments.overwrite and is_prepared(output):
        raise IHTError(f"Saving would replace {output}, an input. Use another folder.")
    graph = _read_graph(arguments, seed=arguments.seed, split=arguments.split)
    graph.save(output, overwrite=arguments.overwrite)
    _warn(graph)
    _show(arguments, graph.summary(), tables.graph_summary)


def train(arguments: Namespace) -> None:
    from ..training.run import train

    given = vars(arguments)
    options = {field.name: given[field.name] for field in fields(TrainingArguments) if field.name in given}
    training = TrainingArguments(
        settings={name: given[name] for name in SETTINGS if name in given}, **options
    )
    with _leaving_ranks():
        record = train(partial(_read_graph, arguments), training, arguments.started)
        if arguments.json and Ranks.current().index == 0:
            print(json.dumps(record))


def evaluate(arguments: Namespace) -> None:
    from accelerate import PartialState

    from ..evaluation.classification import classify_triples
    from ..evaluation.link_prediction import evaluate_model
    from ..training.hardware import uses_gpu

    with _leaving_ranks():
        device, ranks = PartialState(cpu=not uses_gpu()).device, Ranks.current()
        read_graph = cache(partial(_read_graph, arguments))
        ranks.on_first(lambda: _warn(read_graph()))
        model, split = _load(arguments.model).to(device), arguments.split
        if arguments.task == "classification":
            result = ranks.on_first(lambda: classify_triples(model, read_graph(), split, arguments.seed))
        else:
            graph, baselines = None if ranks.index else read_graph(), not arguments.no_baselines
            result = evaluate_model(model, graph, split, baselines, arguments.max_triples, ranks)
    if ranks.index == 0:
        _show(arguments, result, tables.evaluation if arguments.task == "ranking" else tables.classification)


def predict(arguments: Namespace) -> None:
    options = {
        name: getattr(arguments, name)
        for name in ("head", "relation", "tail", "head_text", "tail_text", "top_k", "include_known", "paths")
    }
    _show(arguments, _load(arguments.model).predict(**options), tables.predictions)


def suggest(arguments: Namespace) -> None:
    from tqdm import tqdm

    from ..completion import outputs, suggestions
    from ..training.hardware import uses_gpu

    model = _load(arguments.model).to("cuda" if uses_gpu() else "cpu")
    files = arguments.output_file, arguments.report
    outputs.check_outputs(model, *files, arguments.overwrite)
    options = {name: getattr(arguments, name) for name in SUGGESTING}
    with tqdm(desc="questions", leave=False, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        found = suggestions.suggest(model, on_progress=show, **options)
    outputs.write_outputs(model, found, *files, arguments.overwrite)
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    figures = {key: value for key, value in found.assessment.items() if key != "calibration"}
    result = {"suggestions": found.rows, "meaning": found.meaning, "notes": found.notes, **figures}
    _show(arguments, result, tables.suggestions)
    print(f"Wrote {' and '.join(filter(None, files))}.", file=sys.stderr)


def add(arguments: Namespace) -> None:
    from ..training.adding import add_files
    from ..training.hardware import uses_gpu

    result = add_files(
        lambda: _load(arguments.model).to("cuda" if uses_gpu() else "cpu"),
        arguments.entities,
        arguments.triples,
        Path(arguments.output_dir),
        arguments.overwrite,
        **_reading(arguments),
    )
    for note in result["notes"]:
        print(f"note: {note}", file=sys.stderr)
    _show(arguments, result, tables.additions)


def push(arguments: Namespace) -> None:
    from ..hub.publishing import push

    result = push(
        arguments.directory, arguments.repo_id, arguments.public, say=partial(print, file=sys.stderr)
    )
    _show(arguments, result, lambda pushed: pushed["url"])


@contextmanager
def _leaving_ranks() -> Iterator[None]:
    try:
        yield
    finally:
        leave_ranks()


def _read_graph(arguments: Namespace, **options: Any) -> KnowledgeGraph:
    options |= {"entities": arguments.entities, "relations": arguments.relations, **_reading(arguments)}
    return load_graph(*arguments.dataset, **options)


def _reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in READING}


def _warn(graph: KnowledgeGraph) -> None:
    for warning in graph.warnings():
        print(f"warning: {warning}", file=sys.stderr)


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))


def _load(source: str) -> LinkPredictor:
    """With the installed classes, so that no code from the checkpoint runs."""
    try:
        config = read_current(source, partial(AutoConfig.from_pretrained, trust_remote_code=False))
        if not isinstance(config, LinkPredictorConfig):
            raise IHTError(f"{source} holds a {config.model_type} model, not one that `iht train` saved.")
        config.name_or_path = source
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
