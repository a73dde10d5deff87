"""Training for separate objects, from their masks or from their boxes alone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...checkpoints.description import Description
from ...io import Sample
from ...io.objects import Objects
from ...io.parallel import map_on_all_cores
from ...measures.object_overlaps import mask_overlaps
from ..geometry import SCALES, whole_unless_squashed
from ..recipes import Budget, Recipe
from ..recipes.base import random_view
from .base import Step, TrainingTask

# In the network's pixels, a small object should have the first size, and must have the second.
_AMPLE_SIZE, _LEAST_SIZE = 12, 6
_ENLARGEMENTS = (1.4, 2.0)
# A tile holds this many large objects in a row, so that seams seldom cut one from all of its tiles.
_OBJECTS_ACROSS = 2.5
_LEAST_TILE = 128
# Even on a few images, the head needs some hundred steps before its scores reach the threshold.
_MOST_EPOCHS = 400
_SAMPLED_IMAGES = 64
# An object lies within another if that covers the first share of it. The second share of a class must hold one.
_WITHIN, _LEAST_HOLDING = 0.9, 0.25


@dataclass(frozen=True)
class ObjectSizes:
    """In the images' own pixels, and as shares of their sides."""

    small: float  # A fifth of the objects of the smallest class are smaller.
    large: float  # One object in twenty is longer.
    small_share: float

    @classmethod
    def of(cls, images: Sequence[Objects]) -> "ObjectSizes":
        classes = np.concatenate([objects.classes for objects in images])
        sides = np.concatenate([np.sqrt(objects.areas) for objects in images])
        shares = np.concatenate([np.sqrt(objects.areas / math.prod(objects.shape)) for objects in images])
        boxes = np.concatenate([objects.boxes for objects in images])
        small, small_share = (
            min(float(np.percentile(sizes[classes == label], 20)) for label in np.unique(classes))
            for sizes in (sides, shares)
        )
        return cls(small, float(np.percentile((boxes[:, 2:] - boxes[:, :2]).max(1), 95)), small_share)


def classes_that_hold_others(images: Sequence[Objects]) -> list[int]:
    """Those whose masks go on under smaller objects, as a facade's does under its windows."""
    holding: dict[int, list[bool]] = defaultdict(list)
    for objects in images:
        outer, inner, shared = mask_overlaps(objects, objects)
        areas = objects.areas
        is_within = (areas[inner] < areas[outer]) & (shared >= _WITHIN * areas[inner])
        holds = np.bincount(outer[is_within], minlength=len(objects)) > 0
        for label, does_hold in zip(objects.classes.tolist(), holds.tolist(), strict=True):
            holding[label].append(does_hold)
    return sorted(label for label, cases in holding.items() if np.mean(cases) >= _LEAST_HOLDING)


class ObjectsTraining(TrainingTask):
    has_masks: ClassVar[bool] = True

    @property
    def headline(self) -> str:
        return "mask AP" if self.has_masks else "box AP"

    @cached_property
    def examples(self) -> list[Objects]:
        """The objects, without crowds, of some training images that have any."""

        def read(sample: Sample) -> Objects:
            objects = sample.objects(self.manifest.classes, boxes=not self.has_masks).resized(sample.shape)
            return objects.select(~objects.crowds & (objects.areas > 0))

        samples = self.manifest.splits["train"]
        stride = math.ceil(len(samples) / _SAMPLED_IMAGES)
        # In a set of mostly empty images, the first ones that are tried may show nothing.
        tries = (list(filter(len, map_on_all_cores(read, samples[first::stride]))) for first in range(stride))
        return next(filter(None, tries), [])

    @cached_property
    def sizes(self) -> ObjectSizes | None:
        return ObjectSizes.of(self.examples) if self.examples else None

    def choose_scale(self, recipe: Recipe, side: int) -> tuple[float | None, str]:
        if (sizes := self.sizes) is None:
            return None, "the training images show no object"
        whole = side / self.shapes.typical_side
        reason = f"in a whole image, the small objects would be {sizes.small_share * side:.0f} pixels across"
        if sizes.small_share * side < _AMPLE_SIZE:
            wanted = [scale for scale in SCALES if sizes.small * scale >= _AMPLE_SIZE]
            wanted += [scale for scale in (1.0, *_ENLARGEMENTS) if sizes.small * scale >= _LEAST_SIZE]
            scale = min(wanted, default=_ENLARGEMENTS[-1])
            # The large objects must still fit into a tile.
            fitting = max((other for other in (*SCALES, *_ENLARGEMENTS) if sizes.large * other <= side / 2), default=0)
            if fitting >= scale or fitting > whole:
                return min(scale, fitting), reason
            reason += ", but the large ones would not fit into a tile"
        return whole_unless_squashed(self.shapes, side, reason)

    def default_model(self, usual: str, on_a_cpu: bool, tiled: bool) -> str:
        """Small objects and tight boxes need more steps than a ViT can take in a CPU's minutes."""
        return "fast" if on_a_cpu and (tiled or not self.has_masks) else usual

    def may_be_turned(self, tiled: bool) -> bool:
        """Small objects are mostly seen from above. With one class, no turn can make one look like another kind."""
        return tiled and len(self.manifest.classes) == 2

    def budget(self, usual: Budget, scale: float | None) -> Budget:
        """Small objects get small tiles, and so more steps in the same time."""
        side = usual.side
        if scale and self.sizes:
            side = min(max(round(_OBJECTS_ACROSS * self.sizes.large * scale), side // 2, _LEAST_TILE), side)
        views = round(usual.views * (usual.side / side) ** 2)
        return replace(usual, side=side, views=views, most_epochs=_MOST_EPOCHS)

    def head(self, recipe: Recipe, base: str, tiled: bool) -> dict[str, Any]:
        own = {"num_classes": len(self.manifest.classes), "typical_size": 20 if tiled else 48}
        return {"type": "ObjectHead", **recipe.features(tiled), **own}

    def pipeline(self, recipe: Recipe, description: Description) -> list[Step]:
        reading = [{"type": "ReadImage"}, *description.preparation, {"type": "ReadObjects", "masks": self.has_masks}]
        view = random_view(description)
        if description.tile:
            view |= {"exact": 0.5, "on_objects": 0.7}
        if not self.has_masks:  # The box of a turned object can't be known from its old box.
            view |= {"degrees": 0}
        light = {"type": "Relight", "tint": not description.intensity.neighbours}  # Slices have no colour.
        return [{"type": "Remember", "transforms": reading}, view, light, {"type": "PackObjects"}]

    def metric(self, description: Description) -> dict[str, Any]:
        return {"type": "ObjectMetric", "masks": self.has_masks, **description.decoding}

    def decoding(self, description: Description) -> dict[str, Any]:
        holders = classes_that_hold_others(self.examples) if self.has_masks else []
        return {"holders": [description.classes.names[label] for label in holders]} if holders else {}


class BoxesTraining(ObjectsTraining):
    has_masks = False
