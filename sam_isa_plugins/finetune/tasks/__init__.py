"""The training half of each task. `inference.tasks` has the half that decodes and scores."""

from .base import TrainingTask
from .classes import ClassesTraining
from .objects import BoxesTraining, ObjectsTraining

__all__ = ["TRAINING_TASKS", "TrainingTask"]

TRAINING_TASKS: dict[str, type[TrainingTask]] = {
    "classes": ClassesTraining,
    "objects": ObjectsTraining,
    "boxes": BoxesTraining,
}
