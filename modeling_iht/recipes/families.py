"""What differs between the model families. All else in this folder serves both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..models.link_predictor import LinkPredictor
from . import iht_recipe, iht_stages, kge_recipe, kge_stages
from .recipe import Recipe
from .stage import Stage


@dataclass(frozen=True)
class Family:
    recipe_class: type[Recipe]
    resolve: Callable[..., Recipe]
    build_model: Callable[..., LinkPredictor]
    build_stages: Callable[..., list[Stage]]
    # Past this share of a budget for encoding the graph, a shallower encoder leaves more for learning.
    max_encoding_share: float


def family_of(model: str) -> Family:
    """For a value of `--model`."""
    if model == "iht":
        return Family(
            iht_recipe.IHTRecipe,
            iht_recipe.resolve_recipe,
            iht_stages.build_model,
            iht_stages.build_stages,
            0.6,
        )
    resolve = partial(kge_recipe.resolve_recipe, model)
    return Family(kge_recipe.KGERecipe, resolve, kge_stages.build_model, kge_stages.build_stages, 0.75)
