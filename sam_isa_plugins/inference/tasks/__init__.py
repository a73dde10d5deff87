"""The half of each task that needs no PyTorch. `finetune/tasks` has the half that trains."""

from ...checkpoints.description import Description
from ...errors import InputError
from .base import Record, Task
from .classes import ClassesTask
from .objects import BoxesTask, ObjectsTask

__all__ = ["TASKS", "Record", "Task", "task_of"]

TASKS: dict[str, type[Task]] = {
    "classes": ClassesTask,
    "objects": ObjectsTask,
    "boxes": BoxesTask,
}


def task_of(description: Description) -> Task:
    if description.task not in TASKS:
        raise InputError(f"the model's task, {description.task!r}, is unknown: upgrade sam-isa-plugins")
    return TASKS[description.task](description)
