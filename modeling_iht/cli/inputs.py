"""What a command works on: a graph, a checkpoint, or the pre-trained model of a graph."""

import logging
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel

from datasets_scripts import GraphError, KnowledgeGraph, load_graph, mix_graphs
from datasets_scripts.files.paths import is_there
from datasets_scripts.options import COLUMN_FLAGS, ReadOptions

from ..completion.destinations import check_not_among
from ..models.base_config import LinkPredictorConfig
from ..models.checkpoint import read_current
from ..models.errors import IHTError
from ..models.link_predictor import LinkPredictor

READING = tuple(field.name for field in fields(ReadOptions))
# What fits one table says nothing of another.
OF_ONE_TABLE = (*(flag.removeprefix("--") for flag in COLUMN_FLAGS.values()), "header")
OF_A_PRETRAINED_MODEL = ("text_encoder", "no_cache")

logger = logging.getLogger(__name__)


def reading(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in READING}


def read_graph(arguments: Namespace, **options: Any) -> KnowledgeGraph:
    given = {"entities": arguments.entities, "relations": arguments.relations, **reading(arguments)}
    return load_graph(*arguments.dataset, **given | options)


def training_source(arguments: Namespace) -> Callable[[], KnowledgeGraph]:
    """What reads `--dataset`, or the mixture of `--graphs`."""
    if bool(arguments.dataset) == bool(arguments.graphs):
        raise IHTError("Give either one graph as --dataset, or several to pre-train on as --graphs.")
    if arguments.dataset:
        if arguments.leave_out_ids:
            raise IHTError("--leave_out_ids is for --graphs, and has no effect on --dataset. Leave it out.")
        return partial(read_graph, arguments)
    if arguments.entities or arguments.relations:
        raise IHTError(
            "--entities and --relations describe one graph. Give them to `iht prepare`, and list the "
            "prepared folder among --graphs."
        )
    graphs = (load_graph(source, **reading(arguments)) for source in arguments.graphs)
    return cache(partial(mix_graphs, graphs, arguments.leave_out_ids))


def read_questions_with(read: Callable[..., list], path: str, arguments: Namespace) -> list:
    """Beside `--dataset`, the options that name columns are for that."""
    try:
        return read(path, **reading(arguments) | dict.fromkeys(OF_ONE_TABLE if arguments.dataset else ()))
    except GraphError as error:
        if not arguments.dataset or "column" not in str(error):
            raise
        raise IHTError(
            f"{error} Beside --dataset, the column options describe the graph's files. "
            f"So call the columns of {path} head, relation and tail."
        ) from error


def require_one_model(arguments: Namespace, reads_questions: bool = True) -> None:
    """For a command that takes MODEL or `--dataset`."""
    if arguments.model is None and not arguments.dataset:
        raise IHTError(
            "Give a MODEL, or your graph as --dataset to use the pre-trained model with no training."
        )
    if arguments.model is not None and arguments.dataset:
        raise IHTError(
            f"Give MODEL ({arguments.model}) or --dataset, not both: a checkpoint holds its own graph. "
            "For a graph in several files, repeat --dataset before each."
        )
    refuse_beside_model(arguments, "entities", "relations", *OF_A_PRETRAINED_MODEL)
    if not reads_questions:
        usual = asdict(ReadOptions()) | {"relation": arguments.relation}
        if arguments.decisions:
            usual["encoding"] = arguments.encoding
        if arguments.model is not None and (
            changed := [n for n in READING if getattr(arguments, n) != usual[n]]
        ):
            raise _not_for_a_checkpoint(changed[0])


def refuse_beside_model(arguments: Namespace, *options: str) -> None:
    for option in options:
        if arguments.model is not None and getattr(arguments, option):
            raise _not_for_a_checkpoint(option)


def _not_for_a_checkpoint(option: str) -> IHTError:
    return IHTError(
        f"--{option} has no effect on a MODEL, which holds its own graph and encoder. Leave it out."
    )


def model_to_ask(arguments: Namespace) -> LinkPredictor:
    """MODEL, or the pre-trained model of `--dataset`. It refuses outputs that are the graph's own files."""
    if arguments.model is not None:
        return load_checkpoint(arguments)
    graph = _graph_to_ask(arguments)
    files = [
        *arguments.dataset,
        *arguments.entities,
        arguments.relations,
        *(count.path for count in graph.rows),
    ]
    for output in filter(None, [arguments.output_file, getattr(arguments, "report", None)]):
        check_not_among(output, filter(None, files))
    for note in graph.notes:
        logger.warning(note)
    if arguments.command == "predict" or getattr(arguments, "triples", None):
        # A split that the user never asked for must not keep their edges from being evidence.
        return pretrained(arguments, graph, all_edges=not graph.split_is_given)
    return _pretrained_for_review(arguments, graph)


def _pretrained_for_review(arguments: Namespace, graph: KnowledgeGraph) -> LinkPredictor:
    """Counting a graph takes time, which a command that needs only the judge of hierarchies is spared."""
    from ..completion.assessment import answered_relations
    from ..hierarchy.structure import Structure
    from ..no_training.cache import Cache
    from ..no_training.model import encoded_model, with_nothing_held_out
    from ..no_training.remembering import fill_counts

    if arguments.command == "score":
        graph = with_nothing_held_out(graph)
    cache = Cache(None) if arguments.no_cache else Cache.of_user()
    model = encoded_model(graph, arguments.text_encoder, cache)
    if arguments.command != "place" and answered_relations(
        model, Structure(model.graph.known, model.graph.relations)
    ):
        fill_counts(model, cache)
    return model


def _graph_to_ask(arguments: Namespace) -> KnowledgeGraph:
    """`--relation` says what is asked for. It also names the edges, but only if none has a relation."""
    try:
        return read_graph(arguments, relation=None)
    except GraphError as error:
        graph = None
        if arguments.relation is not None:
            with suppress(GraphError):
                graph = read_graph(arguments)
        if graph is None:
            raise
        if graph.num_relations > 1:
            raise IHTError(
                f"{error} But here --relation says what to ask for, and this graph has other relations too. "
                "Read it with `iht prepare --relation`, and give that folder as --dataset."
            ) from error
        return graph


def pretrained(arguments: Namespace, graph: KnowledgeGraph, all_edges: bool = False) -> LinkPredictor:
    from ..no_training.model import pretrained_model

    return pretrained_model(
        graph, text_encoder=arguments.text_encoder, all_edges=all_edges, use_cache=not arguments.no_cache
    )


def load_checkpoint(arguments: Namespace) -> LinkPredictor:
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
        from ..training.run_state import STATE_FOLDER  # which imports all of training

        if (Path(source) / STATE_FOLDER).is_dir():
            raise IHTError(
                f"The run in {source} is unfinished. Continue it with `iht train --resume`."
            ) from error
        cause = str(error).splitlines()[0]
        if not is_there(Path(source)):
            raise IHTError(f"{source} is neither a folder nor a reachable Hub repository. {cause}") from error
        raise IHTError(f"{source} is not a whole checkpoint. {cause}") from error
