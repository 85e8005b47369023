"""What each command calls. Each imports what only it needs, to keep `iht predict` quick."""

import json
import logging
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from datasets_scripts import KnowledgeGraph, read_decisions, read_new_terms, read_questions, read_triples
from datasets_scripts.prepared import is_prepared

from ..devices import claim_hardware
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor
from ..models.questions import OPTION_KEYS, QUERY_KEYS
from ..ranks import Ranks
from ..recipes.iht_recipe import IHTRecipe
from ..recipes.kge_recipe import KGERecipe
from ..training.arguments import TrainingArguments
from . import inputs, tables

SETTINGS = IHTRecipe.settings() | KGERecipe.settings()
SUGGESTING = ("relation", "top_k", "include_implied", "per_entity", "max_questions")

logger = logging.getLogger(__name__)


def prepare(arguments: Namespace) -> None:
    output = Path(arguments.output_dir)
    is_in_place = any(Path(source).resolve() == output.resolve() for source in arguments.dataset)
    if is_in_place and arguments.overwrite and is_prepared(output):
        raise IHTError(f"Saving would replace {output}, an input. Use another folder.")
    graph = inputs.read_graph(arguments, seed=arguments.seed, split=arguments.split)
    graph.save(output, overwrite=arguments.overwrite)
    _warn(graph)
    _show(arguments, graph.summary(), tables.graph_summary)


def train(arguments: Namespace) -> None:
    from ..training.run import train

    given = vars(arguments)
    options = {field.name: given[field.name] for field in fields(TrainingArguments) if field.name in given}
    if arguments.graphs and arguments.recipe is None:
        options["recipe"] = "pretraining"
    training = TrainingArguments(
        settings={name: given[name] for name in SETTINGS if name in given}, **options
    )
    record = train(inputs.training_source(arguments), training, arguments.started)
    if arguments.json and Ranks.current().index == 0:
        print(json.dumps(record))


def evaluate(arguments: Namespace) -> None:
    from accelerate import PartialState

    from ..evaluation.classification import classify_triples
    from ..evaluation.link_prediction import evaluate_model

    inputs.refuse_beside_model(arguments, *inputs.OF_A_PRETRAINED_MODEL)
    device, ranks = PartialState(cpu=claim_hardware() == "cpu").device, Ranks.current()
    read_graph = cache(partial(inputs.read_graph, arguments))
    ranks.on_first(lambda: _warn(read_graph()))
    if arguments.model is None:
        model = inputs.pretrained(arguments, read_graph())
    else:
        model = inputs.load_checkpoint(arguments)
    model, split = model.to(device), arguments.split
    if arguments.task == "classification":
        result = ranks.on_first(lambda: classify_triples(model, read_graph(), split, arguments.seed))
    else:
        graph, baselines = None if ranks.index else read_graph(), not arguments.no_baselines
        result = evaluate_model(model, graph, split, baselines, arguments.max_triples, ranks)
    if ranks.index == 0:
        _show(arguments, result, tables.evaluation if arguments.task == "ranking" else tables.classification)


def predict(arguments: Namespace) -> None:
    inputs.require_one_model(arguments)
    options = {name: getattr(arguments, name) for name in OPTION_KEYS}
    asked = {name: getattr(arguments, name) for name in QUERY_KEYS if getattr(arguments, name) is not None}
    if arguments.queries is None and arguments.output_file is None:
        _show(arguments, inputs.model_to_ask(arguments).predict(**asked, **options), tables.predictions)
        return
    from ..completion.answer_files import write_predictions

    if arguments.queries is not None and asked.keys() - {"relation"}:
        raise IHTError("Give --queries or a single question, not both.")
    questions = [asked]
    if arguments.queries is not None:
        questions = inputs.read_questions_with(read_questions, arguments.queries, arguments)
    model = _model_to_answer(arguments, arguments.queries)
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
    from ..completion.answer_files import write_scores
    from ..completion.doubts import doubt_links

    inputs.require_one_model(arguments)
    triples = None
    if arguments.triples is not None:
        triples = inputs.read_questions_with(read_triples, arguments.triples, arguments)
    model = _model_to_answer(arguments, arguments.triples)
    with _progress(None if triples is None else len(triples), "triples") as bar:
        if triples is None:
            rows = doubt_links(model, arguments.relation, bar.update)
        else:
            rows = model.score_triples(triples, on_progress=bar.update)
    _count_failures(rows, "triple")
    if arguments.output_file:
        write_scores(rows, arguments.output_file)
    _show_unless_written(arguments, rows, tables.scores)


def _model_to_answer(arguments: Namespace, questions: str | None) -> LinkPredictor:
    """Refuses the `--output_file` as early as it can, since a graph may take minutes to encode."""
    from ..completion import answer_files

    if arguments.output_file:
        answer_files.check_destination(arguments.output_file)
    model = inputs.model_to_ask(arguments).to(claim_hardware())
    if arguments.output_file:
        answer_files.check_answer_file(
            model, arguments.output_file, arguments.overwrite, filter(None, [questions])
        )
    return model


def vectors(arguments: Namespace) -> None:
    from ..completion.vectors import export_vectors

    model = inputs.load_checkpoint(arguments)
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
    from ..completion.suggestions import suggest

    inputs.require_one_model(arguments, reads_questions=False)
    options = {name: getattr(arguments, name) for name in SUGGESTING}
    if arguments.decisions is not None:
        options["decisions"] = read_decisions(arguments.decisions, encoding=arguments.encoding)
    _list_links(arguments, partial(suggest, **options), arguments.decisions)


def place(arguments: Namespace) -> None:
    from ..completion.placing import place

    inputs.require_one_model(arguments)
    sheet, *others = arguments.new_terms
    if others:
        raise IHTError(
            "Here --entities is the one sheet of new terms. Give the graph's own text as --dataset."
        )
    terms = read_new_terms(sheet, encoding=arguments.encoding)
    find = partial(place, entities=terms, relation=arguments.relation, top_k=arguments.top_k)
    _list_links(arguments, find, sheet)


def _list_links(arguments: Namespace, find: Callable, input_file: str | None) -> None:
    from ..completion import outputs
    from ..completion.destinations import check_not_among

    files = arguments.output_file, arguments.report
    outputs.check_destinations(*files)
    for file in filter(None, files):
        check_not_among(file, filter(None, [input_file]))
    model = inputs.model_to_ask(arguments).to(claim_hardware())
    outputs.check_outputs(model, *files, arguments.overwrite)
    with tqdm(desc="questions", leave=False, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        found = find(model, on_progress=show)
    outputs.write_outputs(model, found, *files, arguments.overwrite)
    for note in found.notes:
        logger.info(f"note: {note}")
    result = {
        "suggestions": found.rows,
        "verdict": found.verdict,
        "meaning": found.meaning,
        "notes": found.notes,
    }
    result |= {key: value for key, value in found.assessment.items() if key != "calibration"}
    _show(arguments, result, tables.suggestions)
    logger.info(f"Wrote {' and '.join(filter(None, files))}.")


def add(arguments: Namespace) -> None:
    from ..training.adding import add_files

    result = add_files(
        lambda: inputs.load_checkpoint(arguments).to(claim_hardware()),
        arguments.entities,
        arguments.triples,
        Path(arguments.output_dir),
        arguments.overwrite,
        **inputs.reading(arguments),
    )
    for note in result["notes"]:
        logger.info(f"note: {note}")
    _show(arguments, result, tables.additions)


def push(arguments: Namespace) -> None:
    from ..hub.publishing import push

    result = push(arguments.directory, arguments.repo_id, arguments.public)
    _show(arguments, result, lambda pushed: pushed["url"])


def _warn(graph: KnowledgeGraph) -> None:
    for warning in graph.warnings():
        logger.warning(warning)


def _show(arguments: Namespace, result: Any, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(result) if arguments.json else as_text(result))
