"""What every container offers, so that its users need not know one format from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from ...errors import InputError, MissingDependencyError
from ..intensity import Intensity
from ..intensity_of_set import Brightness
from ..text import cause_of
from .pictures.decode import Raster, decode, read_header
from .pictures.images import as_rgb, pick_channels, rgb_and_remark

UNLABELLED = -1
Bounds = tuple[float, float, float, float]  # west, south, east, north
Palette = Sequence[tuple[int, int, int]]  # a colour for each value from 0 on


@dataclass(frozen=True)
class Plane:
    """One picture, slice, frame, or window of a scene, as a model sees it.

    Attributes:
        pixels: uint8 (H, W, 3).
        frame: its number in a volume or video, from 0.
        time: in seconds from the start of a video.
        valid: bool (H, W), False where there is no data. None where all pixels have data.
        pixel_size: the area or volume of one pixel, in the container's `unit`.
        corner: the row and column at which `pixels` start in a scene.
        core: the part of `pixels` that this window answers for. The rest is a margin that gives the model context.
        remark: a line for the user, where the values don't suit the model's range.
        has_neighbours: whether red and blue are the slices on either side.
    """

    pixels: np.ndarray
    frame: int | None = None
    time: Fraction | None = None
    valid: np.ndarray | None = None
    pixel_size: float | None = None
    corner: tuple[int, int] = (0, 0)
    core: tuple[slice, slice] = (slice(0, None), slice(0, None))
    remark: str | None = None
    has_neighbours: bool = False

    @property
    def shown(self) -> np.ndarray:
        """The plane as people should see it."""
        return np.repeat(self.pixels[..., 1:2], 3, axis=2) if self.has_neighbours else self.pixels


Write = Callable[[Plane, np.ndarray], None]


class Container(ABC):
    """A sequence of planes. Opening one reads only headers. `frame` is None unless it `is_sequence`.

    Attributes:
        siblings: the files of its further channels.
        spacing: the distances between a volume's slices, rows and columns, in millimetres, where the file has them.
        unit: that of `Plane.pixel_size`.
    """

    kind: ClassVar[str]
    is_sequence: ClassVar[bool] = False
    keeps_geometry: ClassVar[bool] = False  # Whether results go into a file of its own kind, through `writing`.

    def __init__(self, path: Path, siblings: Sequence[Path] = ()) -> None:
        self.path, self.siblings = path, tuple(siblings)
        self.spacing: tuple[float, ...] | None = None
        self.unit: str | None = None

    def __len__(self) -> int:
        return 1

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The height and width of each plane."""

    @property
    def is_windowed(self) -> bool:
        """Whether it is too large to be read whole, so that `planes` gives windows."""
        return False

    @property
    def footprint(self) -> Bounds | None:
        """Where it lies on the Earth, in degrees."""
        return None

    @property
    def left_out(self) -> str | None:
        """Says what the file holds beyond the planes that are read."""
        return None

    @abstractmethod
    def raster(self, frame: int | None = None, least_side: int | None = None) -> Raster:
        """A plane at its stored depth. With `least_side` it may come out smaller, where that is faster."""

    def valid(self, frame: int | None = None) -> np.ndarray | None:
        """Which pixels of a plane have data. None where all do."""
        return None

    def pixels(self, frame: int | None, intensity: Intensity) -> np.ndarray:
        """A plane as uint8 (H, W, 3)."""
        return as_rgb(self.raster(frame), intensity, str(self.path))

    def planes(self, intensity: Intensity) -> Iterator[Plane]:
        """All planes in their order, each read when it is asked for."""
        rgb, remark = rgb_and_remark(self.raster(), intensity, str(self.path))
        yield Plane(rgb, remark=remark)

    def brightness(self, raster: Raster, channels: tuple[int, ...] | None, mask: Path | None) -> Brightness | None:
        """What `settle_intensity` needs to know of the plane `raster`. None for 8 bits, which are taken as they are."""
        picked = pick_channels(raster, channels, str(self.path))
        if picked.dtype in (np.uint8, bool):
            return None
        return Brightness.measure(self.path, self.kind, picked, raster.no_data)

    def read_labels(self, mask: Path, frame: int | None = None) -> Raster:
        """The values of a mask file on one plane. They are UNLABELLED where the image or the mask has no data."""
        return decode(mask)

    def label_shape(self, mask: Path) -> tuple[int, int]:
        """The shape of what `read_labels` gives, from headers alone."""
        header = read_header(mask)
        return header.height, header.width

    def result_name(self, stem: str) -> str:
        """The name of the file that holds its mask."""
        return f"{stem}.png"

    def writing(
        self, path: Path, dtype: DTypeLike, no_data: int | None = None, palette: Palette | None = None
    ) -> AbstractContextManager[Write]:
        """Gives a function that takes each plane with a value for each pixel, and writes one file of this kind."""
        raise TypeError(f"a {self.kind} has no geometry to write results in")

    def writing_overlay(self, path: Path) -> AbstractContextManager[Write]:
        """Gives a function that takes each frame with an RGB picture, and writes a video with this one's timing."""
        raise TypeError(f"a {self.kind} is no video")


def require_library(library: str, extra: str, path: Path) -> Any:
    try:
        return import_module(library)
    except ModuleNotFoundError:
        raise MissingDependencyError(
            f"{path}: reading it needs the extra '{extra}'. Run: pip install {library}"
        ) from None


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into one line that names the file."""
    try:
        yield
    except (InputError, MissingDependencyError):
        raise
    except Exception as error:
        raise InputError(f"{path}: can't be read: {cause_of(error.__cause__ or error)}") from error
