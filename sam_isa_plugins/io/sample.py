"""An image with its labels, which are a mask or shapes in an annotation file."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from .annotations.categories import draw_labels
from .annotations.coco import open_coco
from .annotations.labelme import labelme_drawing
from .annotations.shapes import Drawing
from .annotations.yolo import yolo_drawing
from .containers.pictures.decode import Header, decode, read_header
from .labels.classes import BINARY, MaskClasses
from .labels.masks import foreground_and_valid, read_labels, read_mask_and_valid
from .parallel import map_on_all_cores

FORMATS = ("mask", "coco", "yolo", "labelme")


@dataclass(frozen=True)
class Sample:
    image: Path
    mask: Path
    format: str = "mask"
    entry: str = ""  # the image's file_name in a COCO file

    def labels(self, classes: MaskClasses | None = None) -> np.ndarray:
        """As `read_labels` gives them."""
        if self.format == "mask":
            return read_labels(self.mask, classes)
        return draw_labels(self.drawing(), classes or BINARY, self.mask)

    def foreground(self, classes: MaskClasses | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """As `read_mask_and_valid` gives it."""
        if self.format == "mask":
            return read_mask_and_valid(self.mask, classes)
        return foreground_and_valid(self.labels(classes))

    def drawing(self) -> Drawing:
        if self.format == "labelme":
            return labelme_drawing(self.mask, self.image)
        if self.format == "yolo":
            header = read_header(self.image)
            return yolo_drawing(self.mask, (header.width, header.height))
        if (coco := open_coco(self.mask)) is None:
            raise InputError(f"{self.mask}: is no COCO file, which has images, annotations and categories")
        return coco.drawing(self.entry)


def check_shapes(pairs: Iterable[Sample], advice: str = "") -> None:
    """A mask may have another scale than its image, or be a few pixels off. Of masks, only headers are read."""
    problems = [problem for problem in map_on_all_cores(shape_problem, pairs) if problem]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else "") + advice)


def shape_problem(pair: Sample, drawing: Drawing | None = None) -> str | None:
    image = read_header(pair.image)
    mask = read_header(pair.mask) if pair.format == "mask" else Header(*(drawing or pair.drawing()).size)
    size, mask_size = (image.width, image.height), (mask.width, mask.height)
    if _same_shape(size, mask_size):
        return None
    problem = f"{pair.mask}: its shape, {mask.width}×{mask.height}, is not that of {pair.image}, {size[0]}×{size[1]}"
    if not _same_shape(size[::-1], mask_size):
        return problem
    if image.turned != mask.turned:
        return f"{problem}; only one of them has an EXIF rotation, so turn the mask to match the upright image"
    # A PNG may have its EXIF tag after the pixels.
    mask_shape = decode(pair.mask).pixels.shape[:2] if pair.format == "mask" else mask_size[::-1]
    return None if _same_shape(decode(pair.image).pixels.shape[:2], mask_shape) else problem


def _same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether they are up to 4 pixels apart, or within 3 % (or a pixel) once at the smaller one's scale."""
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) <= 4:
        return True
    small, large = sorted((first, second), key=max)
    long_side = 0 if small[0] >= small[1] else 1
    expected = large[1 - long_side] * small[long_side] / large[long_side]
    return abs(small[1 - long_side] - expected) <= max(1, 0.03 * expected)
