"""One recipe for each family of presets, so that no other code asks which family it has."""

from ...models.presets import preset_named
from .base import Budget, Recipe
from .fast import FastRecipe
from .lora import LoraRecipe
from .sam import SamRecipe

__all__ = ["RECIPES", "Budget", "Recipe", "recipe_for"]

# Each recipe is listed under the registered type of its backbone.
RECIPES: dict[str, type[Recipe]] = {"TimmEncoder": LoraRecipe, "SAMAdapterViT": SamRecipe, "ConvEncoder": FastRecipe}


def recipe_for(model: str) -> Recipe:
    preset = preset_named(model)
    return RECIPES[preset.backbone](preset)
