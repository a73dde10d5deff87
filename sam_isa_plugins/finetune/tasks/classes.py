"""Training for a class at each pixel."""

from typing import Any

from ...checkpoints.description import Description
from ..geometry import choose_scale
from ..recipes import Recipe
from .base import Step, TrainingTask

_HEADLINES = {None: "Dice@0.5", "polyp": "Dice@0.5", "camouflage": "Sm", "shadow": "BER"}


class ClassesTraining(TrainingTask):
    @property
    def headline(self) -> str:
        return "mIoU" if len(self.manifest.classes) > 2 else _HEADLINES[self.settings.task]

    def choose_scale(self, recipe: Recipe, side: int) -> tuple[float | None, str]:
        return choose_scale(self.shapes, side) if recipe.follows_the_data else (None, "as in SAM-Adapter")

    def head(self, recipe: Recipe, base: str, tiled: bool) -> dict[str, Any]:
        classes = self.manifest.classes
        overlap = {"type": "SoftIoULoss", **({} if classes.has_background else {"with_first_class": True})}
        losses = [{"type": "CrossEntropyLoss", "avg_non_ignore": True}, overlap]
        if self.settings.task == "shadow" and len(classes) == 2:
            losses = [{"type": "BalancedBCELoss"}]
        head = recipe.class_head(base, self.manifest.shares, tiled)
        return {**head, "num_classes": len(classes), "loss_decode": losses}

    def pipeline(self, recipe: Recipe, description: Description) -> list[Step]:
        reading = [{"type": "ReadImage"}, {"type": "ReadMask"}, *description.preparation]
        return [{"type": "Remember", "transforms": reading}, *recipe.augmentation(description), {"type": "PackView"}]

    def metric(self, description: Description) -> dict[str, Any]:
        return {"type": "ForegroundMetric"}
