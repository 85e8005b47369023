"""Settling every option of a run, from its arguments, its graph and the state that it resumes."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from accelerate import Accelerator

from datasets_scripts import KnowledgeGraph

from ..models.errors import IHTError
from ..models.kge_config import NO_TEXT, WORD_AVERAGE
from ..models.model_graph import ModelGraph
from ..models.text_encoder import fetch_architecture, public_name
from .arguments import TrainingArguments
from .families import family_of
from .recipe import Recipe, encoder_rate_factor, read_recipe

DEFAULTS: dict[str, Any] = {
    "model": "iht",
    "recipe": "default",
    "seed": 0,
    "train_fraction": 1.0,
    "max_steps": None,
    "max_minutes": None,
}
MAY_CHANGE_ON_RESUME = ("max_minutes", "learning_rate")  # and every name that ends so


def resolve_options(
    arguments: TrainingArguments,
    graph: KnowledgeGraph,
    accelerator: Accelerator,
    saved: dict[str, Any] | None,
    say: Callable[[str], None],
) -> tuple[dict[str, Any], ModelGraph]:
    """The options, with the whole recipe under "settings", and the graph as the model will know it."""
    given, chosen = _asked_for(arguments)
    options = (saved or DEFAULTS) | given
    if saved:
        recipe = _same_recipe(saved, given, chosen)
    else:
        on_gpu = accelerator.device.type == "cuda"
        recipe = family_of(options["model"]).resolve(options["recipe"], chosen, graph, on_gpu, say)
        needs_no_change = recipe.text_encoder in (Recipe.text_encoder, NO_TEXT, WORD_AVERAGE)
        if options["recipe"] == "default" and not needs_no_change and "encoder_learning_rate" not in chosen:
            encoder, _ = fetch_architecture(recipe.text_encoder, recipe.entity_layers or None)
            factor = encoder_rate_factor(encoder.num_hidden_layers, encoder.hidden_size)
            recipe = replace(recipe, encoder_learning_rate=factor * recipe.encoder_learning_rate)

    count = max(1, round(options["train_fraction"] * len(graph.train)))
    rows = np.random.default_rng(options["seed"]).permutation(len(graph.train))[:count]
    model_graph = ModelGraph.from_knowledge_graph(graph, rows)
    fingerprint = hashlib.sha256(model_graph.fingerprint.encode() + graph.validation.tobytes()).hexdigest()
    if saved and saved["graph"] != fingerprint:
        raise IHTError(f"The run in {arguments.output_dir} was on another graph than {graph.name}.")
    return options | {"settings": asdict(recipe), "graph": fingerprint}, model_graph


def check_same_run(arguments: TrainingArguments, graph: KnowledgeGraph, record: dict[str, Any]) -> None:
    """`--resume` on a finished run has nothing to do, provided that it names that run."""
    given, chosen = _asked_for(arguments)
    if "text_encoder" in chosen:
        chosen["text_encoder"] = public_name(str(chosen["text_encoder"]))
    _same_recipe(record, given, chosen)
    if any(record["dataset"][count] != graph.summary()[count] for count in ("entities", "triples")):
        raise IHTError(f"The run in {arguments.output_dir} was on another graph than {graph.name}.")


def _asked_for(arguments: TrainingArguments) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options and the recipe settings that the user has named."""
    given = {name: value for name in DEFAULTS if (value := getattr(arguments, name)) is not None}
    from_file: dict[str, Any] = {}
    if arguments.recipe is not None:
        given["recipe"], from_file = read_recipe(str(arguments.recipe))
    return given, from_file | arguments.settings


def _same_recipe(before: dict[str, Any], given: dict[str, Any], chosen: dict[str, Any]) -> Recipe:
    """The recipe that a run began with, and the few changes that resuming allows."""
    _check_unchanged(before, given)
    recipe = family_of(before["model"]).recipe_class(**before["settings"]).updated(chosen)
    _check_unchanged(before["settings"], asdict(recipe))
    return recipe


def _check_unchanged(before: dict[str, Any], now: dict[str, Any]) -> None:
    for name, value in now.items():
        if value != before[name] and not name.endswith(MAY_CHANGE_ON_RESUME):
            raise IHTError(
                f"The run began with {name} {before[name]}, so it cannot resume with {value}. "
                "Leave the option out, or start anew with --overwrite."
            )
