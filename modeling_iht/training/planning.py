"""Making a run's plan, from its arguments, its graph and the state that it resumes."""

import hashlib
import logging
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from datasets_scripts import KnowledgeGraph

from ..evaluation.matching import first_difference
from ..evaluation.validation import ValidationSet
from ..models.ancestry import graph_of
from ..models.checkpoint import GRAPH_FILE, locate
from ..models.errors import IHTError
from ..models.model_graph import ModelGraph
from ..models.text_encoder import fetch_architecture, public_name
from ..recipes.encoder_choice import with_encoder_for
from ..recipes.families import family_of
from ..recipes.iht_recipe import is_inductive
from ..recipes.pretraining import with_members_as_ancestors
from ..recipes.recipe import RECIPE_FILES, TRANSFORMER, Recipe, encoder_rate_factor, read_recipe
from ..recipes.transfer import checkpoint_config, continued_settings, continues, required_settings
from .arguments import TrainingArguments
from .plan import Choices, RunPlan
from .run_state import RunState

# And every name that ends so. All but the first two are there for a run that has run out of memory.
MAY_CHANGE_ON_RESUME = (
    *("max_minutes", "learning_rate", "gradient_checkpointing", "gradient_accumulation_steps"),
    *("batch_size", "batch_entities", "negatives"),
)

logger = logging.getLogger(__name__)


def make_plan(
    arguments: TrainingArguments, graph: KnowledgeGraph, on_gpu: bool, saved: RunState | None
) -> tuple[RunPlan, ModelGraph, ValidationSet]:
    """The plan, and all that the run needs of the graph."""
    given, chosen = _asked_for(arguments)
    choices = replace(saved.plan.choices if saved else Choices(), **given)
    model_graph, unused = _training_graph(graph, choices)
    fingerprint = hashlib.sha256(model_graph.fingerprint.encode() + graph.validation.tobytes()).hexdigest()
    about: dict[str, Any] = {"dataset": graph.summary(), "source_files": graph.source_files()}
    if saved:
        if saved.plan.fingerprint != fingerprint:
            raise IHTError(
                f"The run in {arguments.output_dir} was on another graph than {graph.name}, or on another "
                "split of it. Finish it with the data and the release that began it, or start anew with "
                "--overwrite."
            )
        recipe = _same_recipe(saved.plan.choices, saved.plan.recipe, given, chosen)
        plan = replace(saved.plan, choices=choices, recipe=recipe, **about)
        if choices.max_minutes != saved.plan.choices.max_minutes:  # a new limit counts from now
            plan = replace(plan, seconds_before_limit=saved.seconds)
    else:
        recipe, is_continued = _new_recipe(choices, chosen, graph, model_graph, on_gpu)
        # Now, while a folder can still be told from a repository.
        sources = {"init_from": choices.init_from, "text_encoder": recipe.text_encoder}
        names = {name: source and public_name(source) for name, source in sources.items()}
        plan = RunPlan(choices, recipe, fingerprint, public_names=names, continues=is_continued, **about)
    # A named recipe's own settings are not the user's to leave out.
    recipe.require_effect(arguments.settings if arguments.recipe in RECIPE_FILES else chosen)
    model_graph = _with_ancestry(with_members_as_ancestors(model_graph), plan)
    return plan, model_graph, ValidationSet.of(graph, model_graph, unused)


def _training_graph(graph: KnowledgeGraph, choices: Choices) -> tuple[ModelGraph, np.ndarray]:
    """And the training triples that `--train_fraction` leaves unused."""
    count = max(1, round(choices.train_fraction * len(graph.train)))
    if count >= len(graph.train):
        return ModelGraph.from_knowledge_graph(graph), graph.train[:0]
    rows, others = np.split(np.random.default_rng(choices.seed).permutation(len(graph.train)), [count])
    return ModelGraph.from_knowledge_graph(graph, rows), graph.train[others]


def _with_ancestry(graph: ModelGraph, plan: RunPlan) -> ModelGraph:
    source = plan.choices.init_from or plan.recipe.text_encoder
    parent = None if plan.recipe.random_init else graph_of(source)
    if parent is None:
        return graph
    descendant, held_out = graph.descended_from(parent), np.concatenate([graph.validation, graph.test])
    if seen := len(graph.not_in_training(held_out)) - len(descendant.not_in_training(held_out)):
        logger.info(
            f"{source}, or a model that it started from, was trained on {seen:,} of this graph's "
            f"{len(held_out):,} validation and test triples. They are left out of every figure."
        )
    return descendant


def _new_recipe(
    choices: Choices, chosen: dict[str, Any], graph: KnowledgeGraph, model_graph: ModelGraph, on_gpu: bool
) -> tuple[Recipe, bool]:
    """And whether the run goes on with the graph of its checkpoint."""
    source, family = choices.init_from, family_of(choices.model)
    required, defaults, is_continued = {}, {}, False
    if source:
        config, parent = checkpoint_config(source, choices.model, chosen), graph_of(source)
        required, defaults = required_settings(source, config), {"text_prefix": config.text_prefix}
        is_continued = parent is not None and continues(parent, model_graph)
        if is_continued and choices.recipe == "default":
            defaults = continued_settings(source, config, family.recipe_class.settings(), chosen)
            if is_inductive(graph):
                defaults.pop("num_neighbors", None)
    # Beside --max_steps the minutes are only a limit, and say nothing of how long the run is.
    minutes = choices.max_minutes if choices.max_steps is None else None
    recipe = family.resolve(choices.recipe, defaults | required | chosen, graph, on_gpu, minutes)
    for name, value in required.items():
        if getattr(recipe, name) != value:
            raise IHTError(f"The weights of {source} were made for {name} {value}. Leave that setting out.")
    if not TRANSFORMER.holds(recipe):
        return recipe, is_continued
    if choices.recipe == "default":
        recipe = _suited_to_text(recipe, chosen, model_graph, may_choose_encoder=not source)
    elif source and "entity_layers" not in chosen:
        recipe = replace(recipe, entity_layers=fetch_architecture(source, None)[0].num_hidden_layers)
    return recipe, is_continued


def _suited_to_text(
    recipe: Recipe, chosen: dict[str, Any], graph: ModelGraph, may_choose_encoder: bool
) -> Recipe:
    """The default recipe with an encoder that reads the graph, and a rate for that encoder's size."""
    if may_choose_encoder and "text_encoder" not in chosen:
        recipe = with_encoder_for(graph.entities, recipe)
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
    begun = Choices(**{entry.name: record[entry.name] for entry in fields(Choices)})
    recipe = family_of(begun.model).recipe_class(**record["settings"])
    _same_recipe(begun, recipe, given, chosen, may_change=MAY_CHANGE_ON_RESUME[:2])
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
    given = {e.name: value for e in fields(Choices) if (value := getattr(arguments, e.name)) is not None}
    from_file: dict[str, Any] = {}
    if "init_from" in given:
        given["init_from"] = str(given["init_from"])
    if arguments.recipe is not None:
        given["recipe"], from_file = read_recipe(str(arguments.recipe))
    return given, from_file | arguments.settings


def _same_recipe(
    choices: Choices,
    begun: Recipe,
    given: dict[str, Any],
    chosen: dict[str, Any],
    may_change: tuple[str, ...] = MAY_CHANGE_ON_RESUME,
) -> Recipe:
    """The recipe that a run began with, and the few changes that resuming allows."""
    _check_unchanged(asdict(choices), given, may_change)
    recipe = begun.updated(chosen)
    _check_unchanged(asdict(begun), asdict(recipe), may_change)
    return recipe


def _check_unchanged(before: dict[str, Any], now: dict[str, Any], may_change: tuple[str, ...]) -> None:
    for name, value in now.items():
        if value != before[name] and not name.endswith(may_change):
            raise IHTError(
                f"The run began with {name} {before[name]}, so it cannot resume with {value}. "
                "Leave the option out, or start anew with --overwrite."
            )
