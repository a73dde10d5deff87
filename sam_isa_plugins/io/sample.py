"""The record of one sample: an image or one plane of a container, its labels if it has any, and its group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from .annotations.categories import draw_labels
from .annotations.coco import open_coco
from .annotations.labelme import labelme_drawing
from .annotations.shapes import Drawing
from .annotations.yolo import yolo_drawing
from .containers.pictures.decode import Header, Raster, decode, read_header
from .containers.pictures.images import AS_STORED, read_image
from .intensity import Intensity
from .labels.classes import BINARY, MaskClasses
from .labels.masks import foreground_and_valid, read_labels, read_mask_and_valid
from .ledger import Item
from .parallel import map_on_all_cores

FORMATS = ("mask", "coco", "yolo", "labelme")


@dataclass(frozen=True)
class Sample:
    """Says where a sample is. Its methods read it, so that no other code needs to know how it is stored.

    Args:
        mask: the file with its labels, or their folder where it has several files or none.
        format: "mask", "masks" for several mask files, or the name of an annotation format.
        entry: what the image is called in an annotation file that serves many images.
        frame: which plane of a volume, stack or video it is.
        group: its patient, clip or scene. A group is never divided between training and validation.
        parts: for the format "masks", each mask file after the name of its class, which may be empty.
    """

    image: Path
    mask: Path | None = None
    format: str = "mask"
    entry: str = ""
    frame: int | None = None
    group: str = field(default="", compare=False)
    parts: tuple[tuple[str, Path], ...] = ()

    def __str__(self) -> str:
        return str(self.image) if self.frame is None else f"{self.image}, frame {self.frame}"

    @property
    def label_path(self) -> Path:
        """`mask`, for code that needs the sample to have labels."""
        if self.mask is None:
            raise InputError(f"{self}: has no labels")
        return self.mask

    @property
    def is_drawn(self) -> bool:
        """Whether its labels are named shapes, and not one raster of values."""
        return self.format != "mask"

    @property
    def shape(self) -> tuple[int, int]:
        """The upright image's height and width, from its header."""
        header = read_header(self.image)
        return header.height, header.width

    @property
    def items(self) -> list[Item]:
        """The files and entries that it uses, for a ledger."""
        if self.is_drawn and self.label_path.is_dir():
            return [Item(self.image), *(Item(path) for _, path in self.parts)]
        return [Item(self.image), Item(self.label_path), Item(self.label_path, self.entry)]

    def with_paths(self, change: Callable[[Path], Path]) -> "Sample":
        """The same sample, with `change` applied to each of its paths."""
        parts = tuple((name, change(path)) for name, path in self.parts)
        return replace(self, image=change(self.image), mask=self.mask and change(self.mask), parts=parts)

    def pixels(self, intensity: Intensity = AS_STORED) -> np.ndarray:
        """The image as uint8 RGB (H, W, 3)."""
        return read_image(self.image, intensity)

    def raster(self, least_side: int | None = None) -> Raster:
        """The image at its stored depth. With `least_side` it may come out smaller, down to that, which is faster."""
        return decode(self.image, least_side)

    def labels(self, classes: MaskClasses | None = None) -> np.ndarray:
        """Class indices as uint8 (H, W), with IGNORE where a pixel is unlabelled."""
        if self.is_drawn:
            return draw_labels(self.drawing(), classes or BINARY, self.label_path)
        return read_labels(self.label_path, classes)

    def foreground(self, classes: MaskClasses | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The foreground from 0 to 255, with its soft edges, and the pixels that count: None where all do."""
        if self.is_drawn:
            return foreground_and_valid(self.labels(classes))
        return read_mask_and_valid(self.label_path, classes)

    def mask_raster(self) -> Raster:
        """The mask's values as they are stored."""
        return decode(self.label_path)

    def drawing(self) -> Drawing:
        if self.format == "labelme":
            return labelme_drawing(self.label_path, self.image)
        if self.format == "yolo":
            return yolo_drawing(self.label_path, self.shape[::-1])
        if (coco := open_coco(self.label_path)) is None:
            raise InputError(f"{self.mask}: is no COCO file, which has images, annotations and categories")
        return coco.drawing(self.entry)


def check_shapes(pairs: Iterable[Sample], advice: str = "") -> None:
    """A mask may have another scale than its image, or be a few pixels off. Of masks, only headers are read."""
    problems = [problem for problem in map_on_all_cores(shape_problem, pairs) if problem]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else "") + advice)


def shape_problem(pair: Sample, drawing: Drawing | None = None) -> str | None:
    image = read_header(pair.image)
    mask = read_header(pair.label_path) if pair.format == "mask" else Header(*(drawing or pair.drawing()).size)
    size, mask_size = (image.width, image.height), (mask.width, mask.height)
    if _same_shape(size, mask_size):
        return None
    problem = f"{pair.mask}: its shape, {mask.width}×{mask.height}, is not that of {pair.image}, {size[0]}×{size[1]}"
    if not _same_shape(size[::-1], mask_size):
        return problem
    if image.turned != mask.turned:
        return f"{problem}; only one of them has an EXIF rotation, so turn the mask to match the upright image"
    # A PNG may have its EXIF tag after the pixels.
    mask_shape = pair.mask_raster().pixels.shape[:2] if pair.format == "mask" else mask_size[::-1]
    return None if _same_shape(decode(pair.image).pixels.shape[:2], mask_shape) else problem


def _same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether they are up to 4 pixels apart, or within 3 % (or a pixel) once at the smaller one's scale."""
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) <= 4:
        return True
    small, large = sorted((first, second), key=max)
    long_side = 0 if small[0] >= small[1] else 1
    expected = large[1 - long_side] * small[long_side] / large[long_side]
    return abs(small[1 - long_side] - expected) <= max(1, 0.03 * expected)
