"""Pipeline steps that make a new training view of an image each time."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from ..io import IGNORE
from ..io.labels.codes import count_codes

# Even a view of the whole image moves by this share of its side.
_LEAST_SHIFT = 0.06
# Enough pixels to find a rare class among, in a mask of any size.
_SEARCHED_PIXELS = 2**16


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """A crop of `size`, zoomed, turned and mirrored in one resampling. Past its edge the image is reflected.

    Args:
        size: a side, or (height, width).
        zoom: the least and the most magnification.
        degrees: half of the views are turned, by up to this.
        mirror: whether half of the views are mirrored.
        upright: False also turns views by quarters, or by halves if they aren't square.
        exact: the share of views that are neither zoomed nor turned, and so keep the finest detail.
        on_objects: the share of views that are placed on a class drawn at random, so that rare ones are seen.

    It leaves the 2×3 matrix from a pixel of the view to one of the image in `to_source`, for labels of other kinds.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        zoom: Sequence[float] = (0.8, 1.35),
        degrees: float = 15,
        mirror: bool = True,
        exact: float = 0.0,
        on_objects: float = 0.0,
        upright: bool = True,
    ) -> None:
        self.size = (size, size) if isinstance(size, int) else tuple(size)
        self.zoom, self.degrees, self.mirror = zoom, degrees, mirror
        self.exact, self.on_objects, self.upright = exact, on_objects, upright

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        random, view = np.random, np.array(self.size[::-1])
        zoom = math.exp(random.uniform(*np.log(self.zoom)))
        angle = math.radians(random.uniform(-self.degrees, self.degrees)) * random.randint(2)
        if is_exact := random.random() < self.exact:
            zoom, angle = 1, 0
        if not self.upright:
            angle += random.choice((0, 1, 2, 3) if view[0] == view[1] else (0, 2)) * math.pi / 2
        side = -1 if self.mirror and random.randint(2) else 1
        turn = np.array([[math.cos(angle) * side, -math.sin(angle)], [math.sin(angle) * side, math.cos(angle)]]) / zoom
        centre = self._centre(results["gt_seg_map"], view / zoom)
        to_source = np.column_stack([turn, centre - 0.5 - turn @ (view - 1) / 2])
        to_source = to_source.round() if is_exact else to_source
        # A reflection is a mirror image too, so without those it has no labels.
        for key, sampling, border in (
            ("img", cv2.INTER_LINEAR, cv2.BORDER_REFLECT),
            ("gt_seg_map", cv2.INTER_NEAREST, cv2.BORDER_REFLECT if self.mirror else cv2.BORDER_CONSTANT),
        ):
            flags = sampling | cv2.WARP_INVERSE_MAP
            results[key] = cv2.warpAffine(results[key], to_source, view.tolist(), None, flags, border, (IGNORE,))
        return {**results, "img_shape": self.size, "to_source": to_source}

    def _centre(self, labels: np.ndarray, extent: np.ndarray) -> np.ndarray:
        """As (x, y), where the view stays inside a larger image and holds a smaller one."""
        middle = np.array(labels.shape[::-1]) / 2
        reach = np.maximum(np.abs(middle - extent / 2), _LEAST_SHIFT * extent)
        if np.random.random() < self.on_objects and (point := _on_some_class(labels)) is not None:
            return (point + np.random.uniform(-0.4, 0.4, 2) * extent).clip(middle - reach, middle + reach)
        return middle + np.random.uniform(-1, 1, 2) * reach


@TRANSFORMS.register_module()
class Relight(BaseTransform):
    """Changes gamma and exposure by a factor of up to exp(`strength`). `tint` changes the colours by a quarter."""

    def __init__(self, strength: float = 0.2, tint: bool = True) -> None:
        self.strength, self.tint = strength, tint

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        gamma, exposure, *balance = np.exp(
            self.strength * np.random.uniform(-1, 1, 5) * (1, 1, *[0.25 * self.tint] * 3)
        )
        table = 255 * np.linspace(0, 1, 256)[:, None, None] ** gamma * exposure * np.array(balance)
        return {**results, "img": cv2.LUT(results["img"], table.clip(0, 255).round().astype(np.uint8))}


def _on_some_class(labels: np.ndarray) -> np.ndarray | None:
    """A pixel of a class other than the first, as (x, y). Each class in the mask is as likely as any other."""
    step = int(math.sqrt(labels.size / _SEARCHED_PIXELS)) + 1
    top, left = np.random.randint(np.minimum(step, labels.shape))
    for (y, x), stride in (((top, left), step), ((0, 0), 1)):  # A speck may fall between the pixels searched first.
        searched = np.ascontiguousarray(labels[y::stride, x::stride])
        if present := [label for label in count_codes(searched) if label not in (0, IGNORE)]:
            places = np.argwhere(searched == np.random.choice(present))
            return (places[np.random.randint(len(places))] * stride + (y, x))[::-1]
    return None
