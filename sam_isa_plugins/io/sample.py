"""The record of one sample: an image or one plane of a container, its labels if it has any, and its group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from .annotations.categories import draw_labels, objects_of_drawing
from .annotations.formats import FORMATS
from .annotations.mask_files import draw_mask_files
from .annotations.shapes import Drawing
from .containers import Container, open_container
from .containers.pictures.decode import Raster, read_header
from .containers.pictures.images import AS_STORED
from .intensity import Intensity
from .labels.classes import BINARY, IGNORE, MaskClasses
from .labels.codes import CodedMask, codes_of
from .labels.masks import foreground_and_valid, read_labels, read_mask_and_valid
from .labels.regions import objects_of_mask
from .ledger import Item
from .objects import Objects
from .parallel import map_on_all_cores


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
        siblings: the files of the image's further channels.
    """

    image: Path
    mask: Path | None = None
    format: str = "mask"
    entry: str = ""
    frame: int | None = None
    group: str = field(default="", compare=False)
    parts: tuple[tuple[str, Path], ...] = ()
    siblings: tuple[Path, ...] = ()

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
    def container(self) -> Container:
        """The opened file. That a sample has a frame says that a stack's unnamed axis is depth."""
        return open_container(self.image, self.siblings, "channels" if self.frame is None else "depth")

    @property
    def shape(self) -> tuple[int, int]:
        """The upright image's height and width, from its header."""
        return self.container.shape

    @property
    def items(self) -> list[Item]:
        """The files and entries that it uses, for a ledger."""
        frames = [] if self.frame is None else [Item(self.image, f"frame {self.frame}")]
        entries = [Item(self.label_path, self.entry)] if self.entry else []
        is_folder = self.is_drawn and self.label_path.is_dir()
        labels = [path for _, path in self.parts] if is_folder else [self.label_path]
        return [*map(Item, (self.image, *self.siblings, *labels)), *frames, *entries]

    def with_paths(self, change: Callable[[Path], Path]) -> "Sample":
        """The same sample, with `change` applied to each of its paths."""
        parts, siblings = tuple((name, change(path)) for name, path in self.parts), tuple(map(change, self.siblings))
        mask = self.mask and change(self.mask)
        return replace(self, image=change(self.image), mask=mask, parts=parts, siblings=siblings)

    def pixels(self, intensity: Intensity = AS_STORED) -> np.ndarray:
        """The image as uint8 RGB (H, W, 3)."""
        return self.container.pixels(self.frame, intensity)

    def raster(self, least_side: int | None = None) -> Raster:
        """The image at its stored depth. With `least_side` it may come out smaller, down to that, which is faster."""
        return self.container.raster(self.frame, least_side)

    def labels(self, classes: MaskClasses | None = None) -> np.ndarray:
        """Class indices as uint8 (H, W), with IGNORE where a pixel is unlabelled."""
        if not self.is_drawn:
            return read_labels(self.codes(), classes)
        labels = draw_labels(self.drawing(), classes or BINARY, self.label_path)
        if (valid := self.container.valid(self.frame)) is not None and valid.shape == labels.shape:
            labels[~valid] = IGNORE
        return labels

    def foreground(self, classes: MaskClasses | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The foreground from 0 to 255, with its soft edges, and the pixels that count: None where all do."""
        if self.is_drawn:
            return foreground_and_valid(self.labels(classes))
        return read_mask_and_valid(self.codes(), classes)

    def objects(self, classes: MaskClasses, boxes: bool | None = None) -> Objects:
        """`boxes` asks for boxes alone, or with False for masks. None goes by what this sample's labels have."""
        if self.is_drawn:
            return objects_of_drawing(self.drawing(), classes, self.label_path, boxes)
        return objects_of_mask(self.codes(), classes)

    def mask_raster(self) -> Raster:
        """The mask's values as they are stored, placed on the image."""
        return self.container.read_labels(self.label_path, self.frame)

    def codes(self) -> CodedMask:
        return codes_of(self.mask_raster(), self.label_path)

    def drawing(self) -> Drawing:
        """The shapes of a sample that `is_drawn`."""
        if self.format == "masks":
            return draw_mask_files(self.parts, self.shape[::-1])
        return FORMATS[self.format].read(self.label_path, self.entry, self.image, lambda: self.shape[::-1])


def check_shapes(pairs: Iterable[Sample], advice: str = "") -> None:
    """A mask may have another scale than its image, or be a few pixels off. Of masks, only headers are read."""
    problems = [problem for problem in map_on_all_cores(shape_problem, pairs) if problem]
    if problems:
        raise InputError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else "") + advice)


def shape_problem(sample: Sample, drawing: Drawing | None = None) -> str | None:
    shape, path = sample.shape, sample.label_path
    mask_shape = (drawing or sample.drawing()).size[::-1] if sample.is_drawn else sample.container.label_shape(path)
    if _same_shape(shape, mask_shape):
        return None
    problem = (
        f"{path}: its shape, {mask_shape[1]}×{mask_shape[0]}, is not that of {sample.image}, {shape[1]}×{shape[0]}"
    )
    if sample.container.kind != "picture" or not _same_shape(shape[::-1], mask_shape):
        return problem
    is_turned = read_header(sample.image).turned
    if is_turned and sample.format in FORMATS:
        return (
            f"{problem}, which an EXIF tag turns; if the shapes were drawn on the upright image, swap its width and "
            "height in this file, and otherwise remove the tag"
        )
    if is_turned != (not sample.is_drawn and read_header(path).turned):
        return f"{problem}; only one of them has an EXIF rotation, so turn the mask to match the upright image"
    # A PNG may have its EXIF tag after the pixels.
    mask_shape = mask_shape if sample.is_drawn else sample.mask_raster().pixels.shape[:2]
    return None if _same_shape(sample.raster().pixels.shape[:2], mask_shape) else problem


def _same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether they are up to 4 pixels apart, or within 3 % (or a pixel) once at the smaller one's scale."""
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) <= 4:
        return True
    small, large = sorted((first, second), key=max)
    long_side = 0 if small[0] >= small[1] else 1
    expected = large[1 - long_side] * small[long_side] / large[long_side]
    return abs(small[1 - long_side] - expected) <= max(1, 0.03 * expected)
