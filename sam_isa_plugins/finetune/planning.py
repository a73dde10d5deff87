"""Fills in what the user left open, from the data and from the kind of machine.

No timing enters here, so a seed gives the same run each time.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from ..engine.machine.choice import Machine
from ..errors import InputError
from ..io import Manifest
from ..models.encoders.timm_trunks import shape_of
from ..models.presets import Preset, preset_named
from .geometry import Shapes, choose_scale
from .settings import WHOLE, Settings

# A planned run validates and saves about four times. Of these numbers it takes the first that fits its views best.
EPOCHS = (4, 3, 5, 2, 6, 7)
# Few images are learnt by heart after this many passes, however they are augmented.
MOST_PASSES = 100
SAM_EPOCHS, SAM_BATCH = 10, 2


@dataclass(frozen=True)
class Budget:
    model: str
    side: int
    batch_size: int
    views: int  # augmented images that the run trains on
    least_passes: int = 2  # over a large set, which takes longer than `views`


# For whole images, and for tiles. Where thin things need tiles, more steps are worth more than a larger encoder.
BUDGETS = {
    "cpu": (Budget("dinov2-s", 280, 4, 1200), Budget("dinov2-s", 224, 4, 2400)),
    "fast cpu": (Budget("dinov2-b", 280, 4, 1200), Budget("dinov2-s", 224, 4, 3800)),
    "gpu": (Budget("dinov2-b", 448, 8, 8000, 10), Budget("dinov2-b", 336, 8, 16000, 10)),
    "large gpu": (Budget("dinov2-l", 518, 8, 12000, 10), Budget("dinov2-l", 448, 8, 16000, 10)),
}
_LARGE_GPU_BYTES = 20e9
_LEAST_BATCH_OF_A_GPU = 2  # for the decoder's batch norms


@dataclass(frozen=True)
class Views:
    """What the network is given."""

    size: tuple[int, int]
    scale: float | None  # None where each image is resized whole to `size`
    mirror: bool
    reason: str

    def __str__(self) -> str:
        shape = f"{self.size[1]}×{self.size[0]}"
        how = f"whole, at {shape}" if self.scale is None else f"in tiles of {shape}, at {self.scale:g} times their size"
        return f"{how} ({self.reason})"


def plan_run(asked: Settings, manifest: Manifest, machine: Machine) -> tuple[Settings, Views]:
    """The settings with nothing left open. Given those, on any machine, it returns them as they are."""
    # Weights that are named without a model are SAM's.
    preset = preset_named(asked.model or "vit-b") if asked.model or asked.base else None
    if preset and preset.is_sam:
        return _as_published(asked, preset, manifest, machine)
    shapes, (whole, tiled) = Shapes.of(manifest), BUDGETS[_kind_of(machine)]
    if asked.scale is None:
        scale, reason = choose_scale(shapes, asked.size or whole.side)
    else:
        scale, reason = None if asked.scale == WHOLE else float(asked.scale), "as asked"
    budget = whole if scale is None else tiled
    model, side = asked.model or budget.model, asked.size or budget.side
    preset = preset_named(model)
    trunk = shape_of(preset.arch)
    if not (base := asked.base or preset.base or (trunk.hub_name and f"hf://{trunk.hub_name}")):
        raise InputError(f"timm names no weights for {preset.arch}: give them with --base")
    patch = trunk.strides[-1]
    size = shapes.whole_size(side, patch) if scale is None else (max(round(side / patch), 1) * patch,) * 2

    images, cover = len(manifest.splits["train"]), _tiles_an_image(shapes, size, scale)
    if asked.epochs:
        epochs, repeats = asked.epochs, asked.repeats or cover
    else:
        views = min(max(budget.views, budget.least_passes * images), MOST_PASSES * images * cover)
        passes = round(views / images)
        epochs = min(EPOCHS, key=lambda count: max(abs(max(round(passes / count), 1) * count / passes - 1), 0.03))
        repeats = max(round(passes / epochs), 1)
    settings = replace(
        asked,
        model=model,
        base=base,
        size=side,
        scale=scale or WHOLE,
        epochs=epochs,
        repeats=repeats,
        batch_size=_batch_size(asked, budget.batch_size, _LEAST_BATCH_OF_A_GPU),
    )
    return settings, Views(size, scale, shapes.may_be_mirrored, reason)


def _as_published(asked: Settings, preset: Preset, manifest: Manifest, machine: Machine) -> tuple[Settings, Views]:
    """SAM takes squares: at its own size on an NVIDIA card, for which a CPU would need hours."""
    side = asked.size or (1024 if machine.device.type == "cuda" else 256)
    scale = None if asked.scale in (None, WHOLE) else float(str(asked.scale))
    settings = replace(
        asked,
        model=asked.model or "vit-b",
        base=asked.base or preset.base,
        size=side,
        scale=scale or WHOLE,
        epochs=asked.epochs or SAM_EPOCHS,
        repeats=asked.repeats or (_tiles_an_image(Shapes.of(manifest), (side, side), scale) if scale else 1),
        batch_size=_batch_size(asked, SAM_BATCH, 1),
    )
    return settings, Views(
        (side, side), scale, len(manifest.classes) == 2, "as asked" if scale else "as in SAM-Adapter"
    )


def _batch_size(asked: Settings, usual: int, least_each: int) -> int:
    """GPUs share the usual batch, so that the run is the same on any number of them, until there are too many."""
    gpus = asked.gpus or 1
    return asked.batch_size or gpus * max(math.ceil(usual / gpus), least_each)


def _tiles_an_image(shapes: Shapes, size: tuple[int, int], scale: float | None) -> int:
    return 1 if scale is None else math.ceil(np.mean((scale * shapes.sides) ** 2) / math.prod(size))


def _kind_of(machine: Machine) -> str:
    if machine.device.type == "cuda":
        is_large = torch.cuda.get_device_properties(machine.device).total_memory >= _LARGE_GPU_BYTES
        return "large gpu" if is_large else "gpu"
    return "cpu" if machine.device.type == "cpu" and machine.dtype == torch.float32 else "fast cpu"
