"""Brings an image to the one size that an exported classifier or detector takes, as its test pipeline did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from ..io import Intensity
from ..io.containers.pictures.images import Picture, to_rgb
from .tiling import Shape

_FILTERS = {
    "opencv bilinear": cv2.INTER_LINEAR,
    "opencv bicubic": cv2.INTER_CUBIC,
    "pillow bilinear": Image.Resampling.BILINEAR,
    "pillow bicubic": Image.Resampling.BICUBIC,
}


@dataclass(frozen=True)
class Framing:
    """Says how the network's input, of (height, width) `size`, is made.

    Attributes:
        fit: "stretch" resizes the image to `size`. "crop" resizes its shorter side to `short_side`, and takes the
            middle. "pad" makes it as large as `short_side` and `size` allow, and puts it in the top left corner.
        filter: the library and the interpolation that resize it.
    """

    size: Shape
    fit: str
    filter: str
    short_side: int | None = None

    @classmethod
    def of_steps(cls, steps: Sequence[Mapping[str, Any]], source: object) -> "Framing":
        """From the steps of a test pipeline that change the image."""
        first = steps[0] if steps else {}
        library = "pillow" if first.get("backend") == "pillow" else "opencv"
        filter = f"{library} {first.get('interpolation', 'bilinear')}"
        match list(steps) if filter in _FILTERS else []:
            case [{"type": "Resize", "scale": scale, "keep_ratio": True}]:
                short_side, long_side = sorted(_height_and_width(scale))
                return cls((long_side, long_side), "pad", filter, short_side)
            case [{"type": "Resize", "scale": scale}]:
                return cls(_height_and_width(scale), "stretch", filter)
            case [{"type": "ResizeEdge", "scale": side}, {"type": "CenterCrop", "crop_size": size}] if first.get(
                "edge", "short"
            ) == "short" and side >= max(_height_and_width(size)):
                return cls(_height_and_width(size), "crop", filter, side)
        raise InputError(
            f"{source}: an exported network has one size, so its test pipeline must be a bilinear or bicubic Resize, "
            "or ResizeEdge and CenterCrop"
        )

    def frame(self, rgb: np.ndarray) -> tuple[np.ndarray, Shape]:
        """Returns the network's input, and the height and width that the image takes up in it."""
        height, width = self._resized_shape(rgb.shape[0], rgb.shape[1])
        interpolation: Any = _FILTERS[self.filter]
        if self.filter.startswith("pillow"):
            resized = np.asarray(Image.fromarray(rgb).resize((width, height), interpolation))
        else:
            resized = cv2.resize(rgb, (width, height), interpolation=interpolation)
        rows, columns = self.size
        if self.fit == "crop":
            top, left = round((height - rows) / 2), round((width - columns) / 2)
            return resized[top : top + rows, left : left + columns], self.size
        return np.pad(resized, ((0, rows - height), (0, columns - width), (0, 0))), (height, width)

    def _resized_shape(self, height: int, width: int) -> Shape:
        """The toolboxes round in these two ways, and a pixel more or less would move the crop."""
        if self.short_side is None:
            return self.size
        short, long = sorted((height, width))
        if self.fit == "crop":
            return int(self.short_side * height / short), int(self.short_side * width / short)
        scale = min(self.short_side / short, max(self.size) / long)
        return max(int(height * scale + 0.5), 1), max(int(width * scale + 0.5), 1)


def pictures_to_check(size: Shape, given: Picture | None, intensity: Intensity) -> list[np.ndarray]:
    """Three pictures for comparing an export with PyTorch: wide, tall and small. `given` replaces the first."""
    random, pictures = np.random.default_rng(0), []
    for height, width in ((0.9, 1.4), (1.3, 0.8), (0.5, 0.5)):
        sides = round(width * size[1]), round(height * size[0])
        blotches = [cv2.resize(random.normal(0, 45, (side, side, 3)), sides) for side in (3, 9, 27)]
        pictures.append((128 + np.sum(blotches, axis=0)).clip(0, 255).astype(np.uint8))
    return pictures if given is None else [to_rgb(given, intensity), *pictures[1:]]


def _height_and_width(size: int | Sequence[int]) -> Shape:
    width, height = (size, size) if isinstance(size, int) else size  # The toolboxes give the width first.
    return height, width
