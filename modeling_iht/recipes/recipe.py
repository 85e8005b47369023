"""A recipe: every setting of a model and of its training. Each is a flag, and a key in a recipe file."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import yaml

from ..models.base_config import TEXT_FORMS
from ..models.errors import IHTError
from ..models.kge_config import NO_TEXT, WORD_AVERAGE
from ..models.settings import Need, plain, setting

RECIPES = ("default", "paper")
RECIPE_FILES = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}


TEXT = Need("a text encoder", lambda recipe: recipe.text_encoder != NO_TEXT)
TRANSFORMER = Need(
    "a BERT-like text encoder", lambda recipe: recipe.text_encoder not in (NO_TEXT, WORD_AVERAGE)
)
TRAINED_ENCODER = Need("a stage that trains the encoder", lambda recipe: recipe.trains_encoder)
PRETRAINED_ENCODER = Need(
    "a stage that trains a pre-trained encoder",
    lambda recipe: recipe.trains_encoder and not recipe.random_init,
)
CLUSTERS = Need("a stage that encodes each text once", lambda recipe: recipe.draws_clusters)
ADAMW = Need("a stage that AdamW trains", lambda recipe: recipe.uses_adamw)


def stage_of(*kinds: str) -> Need:
    return Need(f"the stage {' or '.join(kinds)}", lambda recipe: set(kinds) & set(recipe.stage_kinds))


@dataclass(frozen=True)
class Recipe:
    """The settings that both model families have. The values are the default recipe's on a CPU."""

    family: ClassVar[str]
    known_stages: ClassVar[tuple[str, ...]]

    text_encoder: str = setting("sentence-transformers/all-MiniLM-L6-v2", "BERT-like Hub model or folder")
    entity_layers: int = setting(0, "how many of its first layers to keep; 0 is all", needs=TRANSFORMER)
    random_init: bool = setting(
        False, "take the encoder's shape and tokenizer, but not its weights", needs=TRANSFORMER
    )
    freeze_word_embeddings: bool = setting(
        True, "leave pre-trained word embeddings as they are", needs=PRETRAINED_ENCODER
    )
    entity_text: str = setting(
        "full", "name and description, or the one alone", choices=TEXT_FORMS, needs=TEXT
    )
    max_tokens: int = setting(24, "tokens of an entity's text", low=3, needs=TEXT)
    text_prefix: str = setting("", 'put before every text, such as e5\'s "query: "', needs=TRANSFORMER)
    pooling: str = setting(
        "mean", "how token states become an entity's vector", choices=("cls", "mean"), needs=TRANSFORMER
    )
    dropout: float = setting(0.0, "in iHT's context Transformer; 0 also switches off the encoder's", high=0.9)

    stages: str = ""
    batch_entities: int = setting(
        256, "entities per batch and device, where each is encoded once", low=4, needs=CLUSTERS
    )
    cluster_size: int = setting(16, "entities per connected cluster of such a batch", low=2, needs=CLUSTERS)
    gradient_accumulation_steps: int = setting(1, "batches per step and device", low=1)
    gradient_checkpointing: bool = setting(
        False, "recompute the encoder's activations, even where they fit", needs=TRAINED_ENCODER
    )
    validation_candidates: int = setting(200_000, "of more entities, a run validates among a sample", low=2)
    stretch: float = setting(
        20.0, "how many times its usual length a run may take to fill --max_minutes", low=1
    )

    encoder_learning_rate: float = setting(
        3e-4, "for pre-trained weights; unless set, less for a larger encoder", needs=PRETRAINED_ENCODER
    )
    schedule: str = setting(
        "linear",
        "after the warm-up, rates fall to zero, drop tenfold at half time, or stay",
        choices=("linear", "drop", "constant"),
    )
    warmup: float = setting(0.1, "share of a stage over which rates rise", high=1)
    weight_decay: float = setting(0.01, "AdamW's, on matrices", needs=ADAMW)
    max_grad_norm: float = setting(1.0, "clip AdamW's gradient to this norm; 0 is never", needs=ADAMW)
    keep: str = setting("best", "the weights that validate best, or the last", choices=("best", "last"))

    @classmethod
    def settings(cls) -> dict[str, Field]:
        return {entry.name: entry for entry in fields(cls) if entry.metadata}

    @property
    def title(self) -> str:
        """The name of the model that it trains."""
        raise NotImplementedError

    @property
    def stage_kinds(self) -> list[str]:
        return [kind.strip() for kind in self.stages.split(",")]

    @property
    def trains_encoder(self) -> bool:
        raise NotImplementedError

    @property
    def draws_clusters(self) -> bool:
        raise NotImplementedError

    @property
    def uses_adamw(self) -> bool:
        return True

    @property
    def counts_graph(self) -> bool:
        """Whether its model reads counts of the graph, with which it can answer before any step."""
        return False

    def for_refit(self) -> Self:
        """The same, but that its last stage trains on every edge."""
        return self

    def idle_settings(self, names: Iterable[str]) -> dict[str, Need]:
        """Those that have no effect here, with what each lacks. Turning off what is absent does no harm."""
        needs = {name: self.settings()[name].metadata["needs"] for name in names}
        return {
            name: need
            for name, need in needs.items()
            if need and not need.holds(self) and getattr(self, name) is not False
        }

    def require_effect(self, names: Iterable[str]) -> None:
        if idle := self.idle_settings(names):
            reasons = "; ".join(f"{name} has no effect without {need.words}" for name, need in idle.items())
            raise IHTError(
                f"{reasons}. This run trains {self.title} in the stages {self.stages}. "
                f"Leave {'that setting' if len(idle) == 1 else 'those settings'} out."
            )

    def updated(self, settings: Mapping[str, Any]) -> Self:
        """A copy with `settings`, which are checked, and may be given as text."""
        known = self.settings()
        if unknown := settings.keys() - known.keys():
            raise IHTError(
                f"Unknown setting {min(map(str, unknown))!r} for {self.family}. "
                "`iht train --help` lists each model's."
            )
        recipe = replace(self, **{name: _checked(known[name], value) for name, value in settings.items()})
        if unknown := set(recipe.stage_kinds) - set(self.known_stages):
            raise IHTError(f"Unknown stage {min(unknown)!r}. The stages are {', '.join(self.known_stages)}.")
        return recipe

    def config_settings(self, config_class: type) -> dict[str, Any]:
        names = {entry.name for entry in fields(config_class)}
        return {name: value for name, value in asdict(self).items() if name in names}

    def rate_factor(self, progress: float) -> float:
        """The share of their peak that the learning rates have, this far into a stage."""
        if progress < self.warmup:
            return progress / self.warmup
        if self.schedule == "linear":
            return max(0.0, 1 - progress) / max(1 - self.warmup, 1e-9)
        return 0.1 if self.schedule == "drop" and progress >= 0.5 else 1.0


def encoder_rate_factor(layers: int, width: int) -> float:
    """The default rate suits 6 layers of width 384. A larger encoder gets less: BERT-base a quarter."""
    return min(1.0, 6 * 384 / (layers * width))


def read_recipe(name_or_file: str) -> tuple[str, dict[str, Any]]:
    """The name of the recipe to start from, and a recipe file's settings. Its `base` key is that name."""
    if name_or_file in RECIPES:
        return name_or_file, {}
    try:
        with RECIPE_FILES.get(name_or_file, Path(name_or_file)).open("rb") as file:
            settings = yaml.safe_load(file)
    except OSError as error:
        names = ", ".join([*RECIPES, *RECIPE_FILES])
        raise IHTError(
            f"The recipe {name_or_file!r} is not one of {names}, nor a file: {error.strerror}."
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise IHTError(f"The recipe {name_or_file} is not valid YAML or JSON: {error}") from error
    if not isinstance(settings, dict):
        raise IHTError(f"The recipe {name_or_file} must hold `setting: value` pairs.")
    base = settings.pop("base", "default")
    if not isinstance(base, str) or base not in RECIPES:
        raise IHTError(f"{name_or_file}: base must be one of {', '.join(RECIPES)}.")
    return base, settings


def _checked(entry: Field, value: Any) -> Any:
    name, rules = entry.name, entry.metadata
    kind: Any = type(entry.default)
    if name == "stages" and isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    value = plain(value)
    if kind is int and isinstance(value, float) and value.is_integer():  # as in a row of a DataFrame
        value = int(value)
    try:
        if not isinstance(value, str | int | float | Path) or isinstance(value, bool) != (kind is bool):
            raise ValueError
        # By way of text, since YAML reads 1e-3 as a string, and so that 2.5 is no whole number.
        value = value if kind is bool else kind(str(value))
    except ValueError:
        expected = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
        raise IHTError(f"{name} must be {expected}.") from None
    if rules["choices"] and value not in rules["choices"]:
        raise IHTError(f"{name} must be {' or '.join(map(str, rules['choices']))}, not {value!r}.")
    low, high = rules["range"]
    if kind in (int, float) and not (low <= value <= high and math.isfinite(value)):
        raise IHTError(
            f"{name} must be {f'at least {low}' if high == math.inf else f'from {low} to {high}'}."
        )
    return value
