"""Fills in what the user left open, from the data and the kind of machine.

No timing enters here, so a seed gives the same run each time.
"""

import math
from dataclasses import dataclass, replace

import torch

from ..checkpoints.description import HORIZONTAL, VERTICAL, Description
from ..engine.machine.choice import Machine
from ..errors import InputError
from ..io import Manifest
from .geometry import Shapes
from .recipes import Recipe, recipe_for
from .recipes.base import MOST_ENLARGEMENT
from .schedule import Schedule
from .settings import ANY, ATTENTION_RULES, WHOLE, Settings
from .start import with_parts_of
from .tasks import TRAINING_TASKS, TrainingTask

# For whole images, and for tiles. Where thin things need tiles, more steps are worth more than a larger encoder.
DEFAULT_MODELS = {
    "cpu": ("dinov2-s", "dinov2-s"),
    "fast cpu": ("dinov2-b", "dinov2-s"),
    "gpu": ("dinov2-b", "dinov2-b"),
    "large gpu": ("dinov2-l", "dinov2-l"),
}
_LARGE_GPU_BYTES = 20e9


@dataclass(frozen=True)
class Plan:
    settings: Settings  # with nothing left open, so that they give this plan on any machine
    description: Description
    schedule: Schedule
    recipe: Recipe
    task: TrainingTask
    reason: str  # for whole images or for tiles

    def facts(self) -> dict[str, str]:
        settings, schedule, scale = self.settings, self.schedule, self.description.scale
        shape = "×".join(map(str, reversed(self.description.size or ())))
        seen = f"in tiles of {shape}, at {scale:g} times their size" if scale else f"whole, at {shape}"
        unmirrored = "" if self.description.may_be_mirrored else "; never mirrored, since a class keeps to one side"
        turned = "" if self.description.is_upright else "; turned every way"
        processes = f", shared by {settings.gpus} processes" if (settings.gpus or 1) > 1 else ""
        return {
            "Model": f"{self.recipe.preset.title}, from {settings.base}",
            **({"Start": settings.start} if settings.start else {}),
            "Images": f"{seen} ({self.reason}){unmirrored}{turned}",
            "Schedule": f"{schedule.epochs:g} epochs, {schedule.steps} steps of {schedule.batch_size}{processes}",
            "As options": settings.as_options(),
        }


def plan_run(asked: Settings, manifest: Manifest, machine: Machine, start: Description | None = None) -> Plan:
    kind, shapes = _kind_of(machine), Shapes.of(manifest)
    task = TRAINING_TASKS[manifest.task](manifest, shapes, asked)
    named = asked.model or ("vit-b" if asked.base else None)  # Weights that are named without a model are SAM's.
    recipe = recipe_for(named or DEFAULT_MODELS[kind][0])
    if asked.scale is None:
        scale, reason = task.choose_scale(recipe, asked.size or recipe.budgets[kind][0].side)
        if scale is None and shapes.are_of_maps:
            scale = float(f"{min(recipe.budgets[kind][1].side / shapes.typical_side, MOST_ENLARGEMENT):.2g}")
            reason = "a map of any size must be seen at one resolution"
    else:
        scale, reason = None if asked.scale == WHOLE else float(asked.scale), "as asked"
    tiled = scale is not None
    model = named or DEFAULT_MODELS[kind][tiled]
    if not (named or asked.attention):  # The task's own choice may have no attention.
        model = task.default_model(model, machine.device.type == "cpu", tiled)
    recipe = recipe_for(model)
    if not (base := asked.base or recipe.default_base()):
        raise InputError(f"timm names no weights for {recipe.preset.arch}: give them with --base")

    budget = task.budget(recipe.budgets[kind][tiled], scale)
    if not asked.size and recipe.follows_the_data and not tiled:
        budget = budget.for_images_of(shapes.typical_side)
    side = asked.size or budget.side
    size = shapes.input_size(side, recipe.patch, is_square=tiled or not recipe.follows_the_data)
    parts = recipe.parts(base) | {"decode_head": task.head(recipe, base, tiled)}
    if asked.attention:
        if not recipe.has_attention:
            raise InputError(f"--attention {asked.attention}: --model {model} has no attention")
        parts["backbone"]["attention"] = ATTENTION_RULES[asked.attention]
    if start:
        parts = with_parts_of(start, parts)
    if tiled:
        parts |= {"type": "TiledEncoderDecoder", "test_cfg": {"mode": "slide", "crop_size": size}}
    flips = _flips_for(task, recipe, tiled)
    description = Description(
        manifest.classes, manifest.intensity, size, scale, flips, manifest.task, preset=model, parts=parts
    )
    description = replace(description, decoding=task.decoding(description))

    # GPUs share the usual batch, so that the run is the same on any number of them, until there are too many.
    gpus = asked.gpus or 1
    batch_size = asked.batch_size or gpus * max(math.ceil(budget.batch_size / gpus), recipe.least_batch)
    images, tiles = len(manifest.splits["train"]), shapes.tiles_an_image(size, scale)
    schedule = Schedule.of(asked.epochs, budget, images, tiles, batch_size)
    if asked.rounds:  # A run that is resumed keeps its rounds.
        schedule = replace(schedule, rounds=asked.rounds, repeats=asked.repeats or tiles)
    settled = replace(asked, model=model, base=base, size=side, scale=scale or WHOLE, batch_size=batch_size)
    settled = replace(settled, epochs=asked.epochs or schedule.epochs, rounds=schedule.rounds, repeats=schedule.repeats)
    return Plan(settled, description, schedule, recipe, task, reason)


def _flips_for(task: TrainingTask, recipe: Recipe, tiled: bool) -> tuple[str, ...]:
    asked = task.settings.orientation
    if not task.shapes.may_be_mirrored:
        if asked == ANY:
            raise InputError(f"--orientation {ANY}: a class keeps to one side, so a turned view would teach it wrongly")
        return ()
    if asked == ANY and not recipe.follows_the_data:
        raise InputError(f"--orientation {ANY}: the recipe of {recipe.preset.title} doesn't turn its views")
    is_turned = asked == ANY if asked else recipe.follows_the_data and task.may_be_turned(tiled)
    return (HORIZONTAL, VERTICAL) if is_turned else (HORIZONTAL,)


def _kind_of(machine: Machine) -> str:
    if machine.device.type == "cuda":
        is_large = torch.cuda.get_device_properties(machine.device).total_memory >= _LARGE_GPU_BYTES
        return "large gpu" if is_large else "gpu"
    return "cpu" if machine.device.type == "cpu" and machine.dtype == torch.float32 else "fast cpu"
