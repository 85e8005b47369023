"""A recipe: every setting of the model and of its training. Each is a flag, and a key in a recipe file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import yaml

from ..models.errors import IHTError

STAGE_KINDS = ("paper", "encode_once", "table")


def setting(default: Any, help: str, low: float = 0, high: float = math.inf, choices: tuple = ()) -> Any:
    return field(default=default, metadata={"help": help, "range": (low, high), "choices": choices})


@dataclass(frozen=True)
class Recipe:
    """The values here are the default recipe's on a CPU."""

    text_encoder: str = setting("sentence-transformers/all-MiniLM-L6-v2", "BERT-like Hub model or folder")
    entity_layers: int = setting(0, "how many of its first layers to keep; 0 is all")
    random_init: bool = setting(False, "take the encoder's shape and tokenizer, but not its weights")
    freeze_word_embeddings: bool = setting(True, "leave pre-trained word embeddings as they are")
    entity_text: str = setting("full", "name and description, or names only", choices=("full", "names"))
    max_tokens: int = setting(24, "tokens of an entity's text", low=3)
    pooling: str = setting("mean", "how token states become an entity's vector", choices=("cls", "mean"))
    similarity: str = setting("cosine", "how queries and entities are compared", choices=("dot", "cosine"))
    num_neighbors: int = setting(8, "neighbours in a query's context; 0 is iHT-E", high=512)
    early_fusion: bool = setting(False, "give the entity Transformer the relation too")
    context_layers: int = setting(2, "layers of the context Transformer", low=1)
    context_width: int = setting(192, "its width; 0 is the encoder's")
    residual_query: bool = setting(True, "start a query from its source's vector")
    neighbor_bonus: bool = setting(True, "learn a bonus for the source's own neighbours")
    dropout: float = setting(0.0, "in the context Transformer; 0 also switches off the encoder's", high=0.9)

    stages: str = setting("encode_once,table", f"comma-separated, of {', '.join(STAGE_KINDS)}")
    epochs: float = setting(10.0, "paper stage: passes over the triples, in both directions")
    batch_size: int = setting(128, "paper stage: queries per batch and device", low=1)
    total_batch_size: int = setting(0, "paper stage: queries per step, reached by accumulation; 0 is none")
    negatives: int = setting(1000, "paper stage: negatives that a batch shares", low=1)
    encode_once_epochs: float = setting(2.0, "encode-once stage: passes over the triples, roughly")
    batch_entities: int = setting(256, "encode-once stage: entities per batch and device", low=4)
    cluster_size: int = setting(16, "encode-once stage: entities per connected cluster", low=2)
    table_epochs: float = setting(3.0, "table stage: passes over the triples, in both directions")
    table_batch_size: int = setting(256, "table stage: queries per batch and device", low=1)
    table_negatives: int = setting(8192, "table stage: negatives that a batch shares", low=1)
    min_steps: int = setting(100, "a stage that trains the encoder takes this many, a table stage 4 times")
    stretch: float = setting(
        20.0, "how many times its usual length a run may take to fill --max_minutes", low=1
    )

    learning_rate: float = setting(1e-3, "for weights that start at random")
    encoder_learning_rate: float = setting(
        3e-4, "for pre-trained weights; unless set, less for a larger encoder"
    )
    bonus_learning_rate: float = setting(2e-2, "for the bonus, and at most for the scale of the cosine")
    warmup: float = setting(0.1, "share of a stage over which rates rise, before falling to zero", high=1)
    weight_decay: float = setting(0.01, "AdamW's, on matrices")
    max_grad_norm: float = setting(1.0, "clip the gradient to this norm; 0 is never")
    keep: str = setting("best", "the weights that validate best, or the last", choices=("best", "last"))

    @property
    def stage_kinds(self) -> list[str]:
        return [kind.strip() for kind in self.stages.split(",")]

    def updated(self, settings: Mapping[str, Any]) -> "Recipe":
        """A copy with `settings`, which are checked, and may be given as text."""
        recipe = replace(self, **{name: _checked(name, value) for name, value in settings.items()})
        if unknown := set(recipe.stage_kinds) - set(STAGE_KINDS):
            raise IHTError(f"Unknown stage {min(unknown)!r}. The stages are {', '.join(STAGE_KINDS)}.")
        return recipe


SETTINGS = {setting.name: setting for setting in fields(Recipe)}

PAPER = Recipe(
    text_encoder="google-bert/bert-base-uncased",
    entity_layers=9,
    freeze_word_embeddings=False,
    max_tokens=27,
    pooling="cls",
    similarity="dot",
    num_neighbors=5,
    context_layers=3,
    context_width=0,
    residual_query=False,
    neighbor_bonus=False,
    dropout=0.1,
    stages="paper",
    total_batch_size=2048,
    min_steps=1,
    stretch=1.0,
    learning_rate=5e-4,
    encoder_learning_rate=3e-5,
    max_grad_norm=0.0,
    keep="last",
)
RECIPES = {"default": Recipe(), "paper": PAPER}
DEFAULT_ON_GPU = {
    "batch_entities": 1024,
    "encode_once_epochs": 20,
    "table_batch_size": 1024,
    "table_epochs": 6,
}


def default_encoder_rate(layers: int, width: int) -> float:
    """The default rate suits 6 layers of width 384. A larger encoder gets less: BERT-base a quarter."""
    return Recipe.encoder_learning_rate * min(1.0, 6 * 384 / (layers * width))


def read_recipe(name_or_file: str) -> tuple[str, dict[str, Any]]:
    """The name of the recipe to start from, and a recipe file's settings. Its `base` key is that name."""
    if name_or_file in RECIPES:
        return name_or_file, {}
    try:
        with Path(name_or_file).open("rb") as file:
            settings = yaml.safe_load(file)
    except OSError as error:
        raise IHTError(
            f"The recipe {name_or_file!r} is not one of {', '.join(RECIPES)}, nor a file: {error.strerror}."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise IHTError(f"The recipe {name_or_file} is not valid YAML or JSON: {error}") from error
    if not isinstance(settings, dict):
        raise IHTError(f"The recipe {name_or_file} must hold `setting: value` pairs.")
    base = settings.pop("base", "default")
    if not isinstance(base, str) or base not in RECIPES:
        raise IHTError(f"{name_or_file}: base must be one of {', '.join(RECIPES)}.")
    return base, settings


def resolve_recipe(base: str, chosen: Mapping[str, Any], on_gpu: bool, inductive: bool) -> Recipe:
    """Fits a named recipe to the hardware and the graph. What the user has `chosen` always holds."""
    recipe = RECIPES[base].updated(DEFAULT_ON_GPU if on_gpu and base == "default" else {})
    if inductive:
        recipe = replace(recipe, num_neighbors=0)
    if recipe.updated(chosen).early_fusion:
        recipe = replace(recipe, stages="paper")
    recipe = recipe.updated(chosen)
    if recipe.early_fusion and set(recipe.stage_kinds) != {"paper"}:
        raise IHTError("With early fusion a source's vector depends on its query, so stages must be `paper`.")
    if recipe.text_encoder == "none":
        raise IHTError("iHT reads every entity from its text, so it needs a text encoder.")
    return recipe


def _checked(name: str, value: Any) -> Any:
    if name not in SETTINGS:
        raise IHTError(f"Unknown setting {name!r}. `iht train --help` lists them.")
    kind, rules = type(getattr(Recipe, name)), SETTINGS[name].metadata
    if name == "stages" and isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    try:
        if not isinstance(value, str | int | float | Path) or isinstance(value, bool) != (kind is bool):
            raise ValueError
        # By way of text, since YAML reads 1e-3 as a string, and so that 2.5 is no whole number.
        value = value if kind is bool else kind(str(value))
    except ValueError:
        expected = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
        raise IHTError(f"{name} must be {expected}.") from None
    if rules["choices"] and value not in rules["choices"]:
        raise IHTError(f"{name} must be {' or '.join(rules['choices'])}, not {value!r}.")
    low, high = rules["range"]
    if kind in (int, float) and not (low <= value <= high and math.isfinite(value)):
        raise IHTError(
            f"{name} must be {f'at least {low}' if high == math.inf else f'from {low} to {high}'}."
        )
    return value
