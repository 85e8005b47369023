"""What each command calls. Each imports what only it needs, to keep `iht predict` quick."""

import json
import logging
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import AutoConfig, AutoModel

from datasets_scripts import KnowledgeGraph, load_graph, read_questions, read_triples
from datasets_scripts.options import ReadOptions
from datasets_scripts.prepared import is_prepared

from ..devices import claim_hardware
from ..models.base_config import LinkPredictorConfig
from ..models.checkpoint import read_current
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.questions import OPTION_KEYS, QUERY_KEYS
from ..ranks import Ranks
from ..recipes.iht_recipe import IHTRecipe
from ..recipes.kge_recipe import KGERecipe
from ..training.arguments import TrainingArguments
from ..training.run_state import STATE_FOLDER
from . import tables

SETTINGS = IHTRecipe.settings() | KGERecipe.settings()
SUGGESTING = ("relation", "top_k", "include_implied", "per_entity", "max_questions")
READING = tuple(field.name for field in fields(ReadOptions))

logger = logging.getLogger(__name__)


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
    record = train(partial(_read_graph, arguments), training, arguments.started)
    if arguments.json and Ranks.current().index == 0:
        print(json.dumps(record))


def evaluate(arguments: Namespace) -> None:
    from accelerate import PartialState

    from ..evaluation.classification import classify_triples
    from ..evaluation.link_prediction import evaluate_model

    device, ranks = PartialState(cpu=claim_hardware() == "cpu").device, Ranks.current()
    read_graph = cache(partial(_read_graph, arguments))
    ranks.on_first(lambda: _warn(read_graph()))
    model, split = _load(arguments).to(device), arguments.split
    if arguments.task == "classification":
        result = ranks.on_first(lambda: classify_triples(model, read_graph(), split, arguments.seed))
    else:
        graph, baselines = None if ranks.index else read_graph(), not arguments.no_baselines
        result = evaluate_model(model, graph, split, baselines, arguments.max_triples, ranks)
    if ranks.index == 0:
        _show(arguments, result, tables.evaluation if arguments.task == "ranking" else tables.classification)


def predict(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in OPTION_KEYS}
    asked = {name: getattr(arguments, name) for name in QUERY_KEYS if getattr(arguments, name) is not None}
    if arguments.queries is None and arguments.output_file is None:
        _show(arguments, _load(arguments).predict(**asked, **options), tables.predictions)
        return
    from ..completion.answer_files import check_answer_file, write_predictions

    if arguments.queries is not None and asked.keys() - {"relation"}:
        raise IHTError("Give --queries or a single question, not both.")
    questions = (
        [asked] if arguments.queries is None else read_questions(arguments.queries, **_reading(arguments))
    )
    model = _load(arguments).to(claim_hardware())
    if arguments.output_file:
        check_answer_file(
            model, arguments.output_file, arguments.overwrite, filter(None, [arguments.queries])
        )
    with _progress(len(questions), "questions") as bar:
        if arguments.queries is None:
            results = [model.predict(**asked, **options)]
        else:
            results = model.predict_many(questions, **options, on_progress=bar.update)
    _count_failures([rows[0] if rows else {} for rows in results], "question")
    if arguments.output_file:
        write_predictions(questions, results, arguments.output_file)
    shown = results[0] if arguments.queries is None else results
    _show_unless_written(arguments, shown, partial(tables.many_predictions, questions))


def score(arguments: Namespace) -> None:
    from ..completion.answer_files import check_answer_file, write_scores

    triples = None if arguments.triples is None else read_triples(arguments.triples, **_reading(arguments))
    model = _load(arguments).to(claim_hardware())
    if arguments.output_file:
        check_answer_file(
            model, arguments.output_file, arguments.overwrite, filter(None, [arguments.triples])
        )
    relation = arguments.relation if triples is None else None
    everything = None if relation else (len(model.graph.edges) + len(model.graph.held_out)) // 2
    with _progress(everything if triples is None else len(triples), "triples") as bar:
        rows = model.score_triples(triples, relation=relation, on_progress=bar.update)
    _count_failures(rows, "triple")
    if arguments.output_file:
        write_scores(rows, arguments.output_file)
    _show_unless_written(arguments, rows, tables.scores)


def vectors(arguments: Namespace) -> None:
    from ..completion.vectors import export_vectors

    model = _load(arguments)
    export_vectors(model, arguments.output_file, arguments.overwrite)
    result = {"entities": len(model.graph.entities), "width": model.table_width}
    _show(arguments, result, lambda _: "Wrote {entities:,} vectors of width {width:,}.".format(**result))


def _progress(total: int | None, things: str) -> tqdm:
    return tqdm(total=total, unit=f" {things}", delay=2, leave=False, disable=None)


def _count_failures(rows: list[dict], thing: str) -> None:
    """With one row for each input. If all have failed, no file is to be written."""
    if errors := {number: row["error"] for number, row in enumerate(rows, 1) if "error" in row}:
        number, message = next(iter(errors.items()))
        if len(errors) == len(rows):
            raise IHTError(f"No {thing} has a result. The first: {message}")
        logger.warning(
            f"{len(errors):,} of {len(rows):,} {thing}s have an error in place of a result. "
            f"The first is {thing} {number:,}: {message}"
        )


def _show_unless_written(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    if arguments.json or not arguments.output_file:
        _show(arguments, result, as_text)
    if arguments.output_file:
        logger.info(f"Wrote {arguments.output_file}.")


def suggest(arguments: Namespace) -> None:
    from ..completion import outputs, suggestions

    model = _load(arguments).to(claim_hardware())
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
        logger.info(f"note: {note}")
    figures = {key: value for key, value in found.assessment.items() if key != "calibration"}
    result = {"suggestions": found.rows, "meaning": found.meaning, "notes": found.notes, **figures}
    _show(arguments, result, tables.suggestions)
    logger.info(f"Wrote {' and '.join(filter(None, files))}.")


def add(arguments: Namespace) -> None:
    from ..training.adding import add_files

    result = add_files(
        lambda: _load(arguments).to(claim_hardware()),
        arguments.entities,
        arguments.triples,
        Path(arguments.output_dir),
        arguments.overwrite,
        **_reading(arguments),
    )
    for note in result["notes"]:
        logger.info(f"note: {note}")
    _show(arguments, result, tables.additions)


def push(arguments: Namespace) -> None:
    from ..hub.publishing import push

    result = push(arguments.directory, arguments.repo_id, arguments.public)
    _show(arguments, result, lambda pushed: pushed["url"])


def _read_graph(arguments: Namespace, **options: Any) -> KnowledgeGraph:
    options |= {"entities": arguments.entities, "relations": arguments.relations, **_reading(arguments)}
    return load_graph(*arguments.dataset, **options)


def _reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in READING}


def _warn(graph: KnowledgeGraph) -> None:
    for warning in graph.warnings():
        logger.warning(warning)


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))


def _load(arguments: Namespace) -> LinkPredictor:
    """With the installed classes, so that no code from the checkpoint runs, but for a trusted scorer."""
    source, is_trusted = arguments.model, arguments.trust_remote_code
    try:
        config = read_current(source, partial(AutoConfig.from_pretrained, trust_remote_code=False))
        if not isinstance(config, LinkPredictorConfig):
            raise IHTError(f"{source} holds a {config.model_type} model, not one that `iht train` saved.")
        config.name_or_path = source
        return AutoModel.from_pretrained(
            source, config=config, dtype=torch.float32, trust_remote_code=is_trusted
        )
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
