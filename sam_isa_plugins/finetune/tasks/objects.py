"""Training for separate objects, from their masks or from their boxes alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...checkpoints.description import Description
from ...io import Manifest, Sample
from ...io.parallel import map_on_all_cores
from ..geometry import SCALES
from ..recipes import Budget, Recipe
from .base import Step, TrainingTask

# In the network's pixels, a small object should have the first size, and must have the second.
_AMPLE_SIZE, _LEAST_SIZE = 12, 6
_ENLARGEMENTS = (1.4, 2.0)
# A tile holds this many large objects in a row, so that seams seldom cut one from all of its tiles.
_OBJECTS_ACROSS = 2.5
_LEAST_TILE = 128
# Past this ratio of the wider images' shape to the taller ones', no one shape suits them.
_MOST_SQUASHING = 3
_SAMPLED_IMAGES = 64


@dataclass(frozen=True)
class ObjectSizes:
    """In the images' own pixels, and as shares of their sides."""

    small: float  # A fifth of the objects of the smallest class are smaller.
    large: float  # One object in twenty is longer.
    small_share: float

    @classmethod
    def of(cls, manifest: Manifest) -> "ObjectSizes | None":
        """None where the sampled images show no object."""

        def measure(sample: Sample) -> np.ndarray:
            objects = sample.objects(manifest.classes, manifest.task == "boxes").resized(sample.shape)
            sides, lengths = np.sqrt(objects.areas), (objects.boxes[:, 2:] - objects.boxes[:, :2]).max(1)
            shares = sides / math.sqrt(math.prod(objects.shape))
            return np.column_stack([objects.classes, sides, lengths, shares])[~objects.crowds]

        samples = manifest.splits["train"]
        stride = math.ceil(len(samples) / _SAMPLED_IMAGES)
        for first in range(stride):  # In a set of mostly empty images, the first ones may show nothing.
            classes, sides, lengths, shares = np.concatenate(list(map_on_all_cores(measure, samples[first::stride]))).T
            if len(classes):
                small, small_share = (
                    min(float(np.percentile(sizes[classes == label], 20)) for label in np.unique(classes))
                    for sizes in (sides, shares)
                )
                return cls(small, float(np.percentile(lengths, 95)), small_share)
        return None


class ObjectsTraining(TrainingTask):
    has_masks: ClassVar[bool] = True

    @property
    def headline(self) -> str:
        return "mask AP" if self.has_masks else "box AP"

    @cached_property
    def sizes(self) -> ObjectSizes | None:
        return ObjectSizes.of(self.manifest)

    def choose_scale(self, recipe: Recipe, side: int) -> tuple[float | None, str]:
        if (sizes := self.sizes) is None:
            return None, "the training images show no object"
        whole = side / float(np.median(self.shapes.sides))
        reason = f"shrinking them whole leaves the small objects {sizes.small_share * side:.0f} pixels across"
        narrow, wide = np.percentile(self.shapes.aspects, (10, 90))
        if sizes.small_share * side < _AMPLE_SIZE:
            wanted = [scale for scale in SCALES if sizes.small * scale >= _AMPLE_SIZE]
            wanted += [scale for scale in (1.0, *_ENLARGEMENTS) if sizes.small * scale >= _LEAST_SIZE]
            scale = min(wanted, default=_ENLARGEMENTS[-1])
            # The large objects must still fit into a tile.
            fitting = [
                other for other in (*SCALES, *_ENLARGEMENTS) if other <= scale and sizes.large * other <= side / 2
            ]
            if fitting and fitting[-1] > whole:
                return fitting[-1], reason
            reason += ", but the large ones would not fit into a tile"
        if wide / narrow > _MOST_SQUASHING:
            return float(f"{whole:.2g}"), "their shapes differ too much to be stretched to one"
        return None, reason

    def default_model(self, usual: str, on_a_cpu: bool, tiled: bool) -> str:
        """Small objects and tight boxes need more steps than a ViT can take in a CPU's minutes."""
        return "fast" if on_a_cpu and (tiled or not self.has_masks) else usual

    def budget(self, usual: Budget, scale: float | None) -> Budget:
        """Small objects get small tiles, and so more steps in the same time."""
        side = usual.side
        if scale and self.sizes:
            side = min(max(round(_OBJECTS_ACROSS * self.sizes.large * scale), side // 2, _LEAST_TILE), side)
        return replace(usual, side=side, views=round(usual.views * (usual.side / side) ** 2))

    def head(self, recipe: Recipe, base: str, tiled: bool) -> dict[str, Any]:
        own = {"num_classes": len(self.manifest.classes), "typical_size": 20 if tiled else 48}
        return {"type": "ObjectHead", **recipe.features(tiled), **own}

    def pipeline(self, recipe: Recipe, description: Description) -> list[Step]:
        reading = [{"type": "ReadImage"}, *description.preparation, {"type": "ReadObjects", "masks": self.has_masks}]
        view: Step = {"type": "RandomView", "size": description.size, "mirror": description.may_be_mirrored}
        if description.tile:
            view |= {"exact": 0.5, "on_objects": 0.7}
        if not self.has_masks:  # The box of a turned object can't be known from its old box.
            view |= {"degrees": 0}
        return [{"type": "Remember", "transforms": reading}, view, {"type": "Relight"}, {"type": "PackObjects"}]

    def metric(self, description: Description) -> dict[str, Any]:
        return {"type": "ObjectMetric", "masks": self.has_masks}


class BoxesTraining(ObjectsTraining):
    has_masks = False
