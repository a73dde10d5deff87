"""What differs in training between classes, objects and boxes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from ...checkpoints.description import Description
from ...io import Manifest
from ..geometry import Shapes
from ..recipes import Budget, Recipe
from ..settings import Settings

Step = dict[str, Any]


@dataclass(frozen=True)
class TrainingTask(ABC):
    manifest: Manifest
    shapes: Shapes
    settings: Settings

    @property
    @abstractmethod
    def headline(self) -> str:
        """The measure that the run is summed up by."""

    @abstractmethod
    def choose_scale(self, recipe: Recipe, side: int) -> tuple[float | None, str]:
        """The scale for tiles, or None for whole images of about `side`² pixels; and the reason, for the user."""

    @abstractmethod
    def head(self, recipe: Recipe, base: str, tiled: bool) -> dict[str, Any]:
        """The config of the model's `decode_head`."""

    @abstractmethod
    def pipeline(self, recipe: Recipe, description: Description) -> list[Step]:
        """The training pipeline, from a sample to the network's input and targets."""

    @abstractmethod
    def metric(self, description: Description) -> dict[str, Any]:
        """The config of the metric that gives the headline during training."""

    def default_model(self, usual: str, on_a_cpu: bool, tiled: bool) -> str:
        return usual

    def may_be_turned(self, tiled: bool) -> bool:
        """Whether views are turned by quarters when the user hasn't said. Pixels don't tell whether data has an up."""
        return False

    def budget(self, usual: Budget, scale: float | None) -> Budget:
        return usual

    def decoding(self, description: Description) -> dict[str, Any]:
        """The settings that the model keeps for its task's decoder."""
        return {}
