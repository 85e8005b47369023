"""Settling every option of a run, from its arguments, its graph and the state that it resumes."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph

from ..evaluation.matching import first_difference
from ..evaluation.validation import ValidationSet
from ..models.checkpoint import GRAPH_FILE, locate
from ..models.errors import IHTError
from ..models.kge_config import NO_TEXT, WORD_AVERAGE
from ..models.model_graph import ModelGraph
from ..models.text_encoder import fetch_architecture, public_name
from ..recipes.encoder_choice import with_encoder_for
from ..recipes.families import family_of
from ..recipes.recipe import Recipe, encoder_rate_factor, read_recipe
from ..recipes.transfer import count_already_seen, inherited_settings
from .arguments import TrainingArguments

DEFAULTS: dict[str, Any] = {
    "model": "iht",
    "recipe": "default",
    "init_from": None,
    "seed": 0,
    "train_fraction": 1.0,
    "max_steps": None,
    "max_minutes": None,
    "refit": False,
}
MAY_CHANGE_ON_RESUME = ("max_minutes", "learning_rate")  # and every name that ends so


def resolve_options(
    arguments: TrainingArguments,
    graph: KnowledgeGraph,
    accelerator: Accelerator,
    saved: dict[str, Any] | None,
    say: Callable[[str], None],
) -> tuple[dict[str, Any], ModelGraph, ValidationSet]:
    """The options, with the whole recipe under "settings", and all that the run needs of the graph."""
    given, chosen = _asked_for(arguments)
    options = (saved or DEFAULTS) | given
    count = max(1, round(options["train_fraction"] * len(graph.train)))
    rows, unused = None, graph.train[:0]
    if count < len(graph.train):
        rows, others = np.split(np.random.default_rng(options["seed"]).permutation(len(graph.train)), [count])
        unused = graph.train[others]
    model_graph = ModelGraph.from_knowledge_graph(graph, rows)
    fingerprint = hashlib.sha256(model_graph.fingerprint.encode() + graph.validation.tobytes()).hexdigest()
    if saved and saved["graph"] != fingerprint:
        raise IHTError(
            f"The run in {arguments.output_dir} was on another graph than {graph.name}, or on another split "
            "of it. Finish it with the data and the release that began it, or start anew with --overwrite."
        )
    if saved:
        recipe = _same_recipe(saved, given, chosen)
    else:
        recipe = _new_recipe(options, chosen, graph, accelerator.device.type == "cuda", say)
        if options["recipe"] == "default":
            recipe = _suited_to_text(recipe, options, chosen, model_graph, say)
        if not recipe.random_init and (seen := count_already_seen(recipe.text_encoder, graph)):
            say(
                f"warning: {recipe.text_encoder} was trained on {seen:,} of the validation and test triples "
                "of this graph, so a model that starts from it gets figures that are too high."
            )
        # Now, while a folder can still be told from a repository.
        sources = {"init_from": options["init_from"], "text_encoder": recipe.text_encoder}
        options["public_names"] = {name: source and public_name(source) for name, source in sources.items()}
    options |= {"settings": asdict(recipe), "graph": fingerprint, "dataset": graph.summary()}
    return options, model_graph, ValidationSet.of(graph, model_graph, unused)


def _new_recipe(
    options: dict[str, Any],
    chosen: dict[str, Any],
    graph: KnowledgeGraph,
    on_gpu: bool,
    say: Callable[[str], None],
) -> Recipe:
    source, family = options["init_from"], family_of(options["model"])
    inherited = inherited_settings(source, options["model"], chosen) if source else {}
    # Beside --max_steps the minutes are only a limit, and say nothing of how long the run is.
    minutes = options["max_minutes"] if options["max_steps"] is None else None
    recipe = family.resolve(options["recipe"], inherited | chosen, graph, on_gpu, say, minutes)
    for name, value in inherited.items():
        if getattr(recipe, name) != value:
            raise IHTError(f"The weights of {source} were made for {name} {value}. Leave that setting out.")
    if source and options["recipe"] == "paper" and "entity_layers" not in chosen:
        recipe = replace(recipe, entity_layers=fetch_architecture(source, None)[0].num_hidden_layers)
    return recipe


def _suited_to_text(
    recipe: Recipe,
    options: dict[str, Any],
    chosen: dict[str, Any],
    graph: ModelGraph,
    say: Callable[[str], None],
) -> Recipe:
    """The default recipe with an encoder that reads the graph, and a rate for that encoder's size."""
    if recipe.text_encoder in (NO_TEXT, WORD_AVERAGE):
        return recipe
    if "text_encoder" not in chosen and not options["init_from"]:
        recipe = with_encoder_for(graph.entities, recipe, say)
    if recipe.text_encoder == Recipe.text_encoder or "encoder_learning_rate" in chosen:
        return recipe
    encoder, _ = fetch_architecture(recipe.text_encoder, recipe.entity_layers or None)
    factor = encoder_rate_factor(encoder.num_hidden_layers, encoder.hidden_size)
    return replace(recipe, encoder_learning_rate=factor * recipe.encoder_learning_rate)


def check_same_run(arguments: TrainingArguments, graph: KnowledgeGraph, record: dict[str, Any]) -> None:
    """`--resume` on a finished run has nothing to do, provided that it names that run."""
    given, chosen = _asked_for(arguments)
    if "text_encoder" in chosen:
        chosen["text_encoder"] = public_name(str(chosen["text_encoder"]))
    if "init_from" in given:
        given["init_from"] = public_name(given["init_from"])
    _same_recipe(record, given, chosen)
    trained = ModelGraph.open(locate(arguments.output_dir, GRAPH_FILE, {}))
    if difference := _other_outline(record["dataset"], graph) or first_difference(trained, graph):
        raise IHTError(
            f"The run in {arguments.output_dir} was on another graph than {graph.name}: {difference}. "
            "Choose another folder, or start anew with --overwrite."
        )


def _other_outline(recorded: dict[str, Any], graph: KnowledgeGraph) -> str | None:
    """By the run's record, since `iht add` and --refit change the graph in the checkpoint."""
    summary = graph.summary()
    for count in ("entities", "relations", "triples"):
        if recorded[count] != summary[count]:
            return f"it had {recorded[count]:,} {count}, not {summary[count]:,}"
    of_split = ["candidate_rule"]
    if graph.split_is_given:
        of_split += ["validation", "test", "held_out_in_training"]
    if any(recorded[key] != summary[key] for key in of_split):
        return "it was split in another way"
    return None


def _asked_for(arguments: TrainingArguments) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options and the recipe settings that the user has named."""
    given = {name: value for name in DEFAULTS if (value := getattr(arguments, name)) is not None}
    from_file: dict[str, Any] = {}
    if "init_from" in given:
        given["init_from"] = str(given["init_from"])
    if arguments.recipe is not None:
        given["recipe"], from_file = read_recipe(str(arguments.recipe))
    return given, from_file | arguments.settings


def _same_recipe(before: dict[str, Any], given: dict[str, Any], chosen: dict[str, Any]) -> Recipe:
    """The recipe that a run began with, and the few changes that resuming allows."""
    _check_unchanged(before, given)
    begun = family_of(before["model"]).recipe_class(**before["settings"])
    recipe = begun.updated(chosen)
    _check_unchanged(asdict(begun), asdict(recipe))
    return recipe


def _check_unchanged(before: dict[str, Any], now: dict[str, Any]) -> None:
    for name, value in now.items():
        if value != before[name] and not name.endswith(MAY_CHANGE_ON_RESUME):
            raise IHTError(
                f"The run began with {name} {before[name]}, so it cannot resume with {value}. "
                "Leave the option out, or start anew with --overwrite."
            )
