"""Everything that is settled about a run before its first step. A resumed run keeps to it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ..recipes.families import Family, family_of
from ..recipes.recipe import Recipe


@dataclass(frozen=True)
class Choices:
    """The options of `iht train` that shape a run, beside its recipe's settings. These are their defaults."""

    model: str = "iht"
    recipe: str = "default"
    init_from: str | None = None
    seed: int = 0
    train_fraction: float = 1.0
    max_steps: int | None = None
    max_minutes: float | None = None
    refit: bool = False

    @property
    def has_limit(self) -> bool:
        return self.max_steps is not None or self.max_minutes is not None


@dataclass(frozen=True)
class RunPlan:
    """
    Attributes:
        fingerprint: of the graph and its validation split.
        dataset, source_files: the graph's summary, and the names and sizes of its files.
        public_names: `init_from` and `text_encoder` with no local path.
        continues: whether it goes on with the graph of `init_from`, whose weights then count as a result.
        seconds_before_limit: how long it had run when its `max_minutes` were given.
        validation_triples: how many each validation ranks. None until the machine has been timed.
    """

    choices: Choices
    recipe: Recipe
    fingerprint: str
    dataset: dict[str, Any]
    source_files: list
    public_names: dict[str, str | None]
    continues: bool = False
    seconds_before_limit: float = 0.0
    validation_triples: int | None = None

    @property
    def family(self) -> Family:
        return family_of(self.choices.model)

    @property
    def validates_start(self) -> bool:
        """Whether the model can answer before any step, and so is the one to beat."""
        return self.continues or self.recipe.counts_graph

    @property
    def seconds(self) -> float:
        """The run's limit, which may be infinite."""
        return self.seconds_before_limit + 60 * (self.choices.max_minutes or float("inf"))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "RunPlan":
        """From what `dataclasses.asdict` gave."""
        choices = Choices(**saved["choices"])
        recipe = family_of(choices.model).recipe_class(**saved["recipe"])
        return replace(cls(**saved), choices=choices, recipe=recipe)

    def mark(self, config: Any) -> None:
        """Notes in a model's config where its graph came from."""
        config.source_files = self.source_files
        config.drew_split = not self.dataset.get("split_is_given", True)

    def public_record(self) -> dict[str, Any]:
        return {
            "title": self.recipe.title,
            "dataset": self.dataset,
            **asdict(self.choices),
            "init_from": self.public_names["init_from"],
            "settings": asdict(self.recipe) | {"text_encoder": self.public_names["text_encoder"]},
        }
