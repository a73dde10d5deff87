"""From a picture file to upright pixels at their stored depth."""

import base64
import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from ....allocator import return_freed_memory
from ....errors import InputError
from ...text import cause_of, read_json
from .tiff import SIGNATURES, Tiff

MAX_PIXELS = 160_000_000
# Past this, an image takes more memory than a model does.
LARGE_PIXELS = 25_000_000

# Pillow picks a decoder by content, and some of its rarer ones start other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
_PLAIN_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B"}
_QUARTER_TURNS = {5, 6, 7, 8}
# `warnings.catch_warnings` changes the whole process, so only one thread at a time may be inside it.
WARNING_FILTERS = threading.Lock()


@dataclass(frozen=True)
class Raster:
    pixels: np.ndarray  # (H, W), (H, W, channels) or a volume's (slices, H, W, channels), of any number type
    palette: np.ndarray | None = None  # (256, 4) RGBA, where the pixels are indices
    lossy: bool = False
    has_alpha: bool = False  # whether the last channel is one
    no_data: float | None = None

    @property
    def channels(self) -> int:
        """The number of channels, not counting alpha."""
        return 3 if self.palette is not None else np.atleast_3d(self.pixels).shape[-1] - self.has_alpha


@dataclass(frozen=True)
class Header:
    width: int  # once upright
    height: int
    turned: bool = False  # stored on its side, with an EXIF tag that says so
    orientation: int = 1  # that tag, which is 1 for a picture that is stored upright


class InMemory(io.BytesIO):
    """A picture file's bytes, and what messages call them."""

    def __init__(self, content: bytes | bytearray, title: object) -> None:
        super().__init__(content)
        self.title = title

    def __str__(self) -> str:
        return str(self.title)


def decode(path: str | Path | InMemory, least_side: int | None = None) -> Raster:
    """With `least_side` a JPEG comes out smaller, down to that, which is several times as fast."""
    with _opened(path) as (file, picture, tiff):
        if tiff and tiff.slice_count > 1:
            raise InputError(f"{path}: is a stack of {tiff.slice_count} slices, where one picture is needed")
        if math.prod(_stored_size(tiff or picture)) > LARGE_PIXELS:
            return_freed_memory()
        no_data = tiff.no_data if tiff else None
        if isinstance(picture, Tiff):
            pixels = _upright(picture.pixels(), _orientation(picture))
            return Raster(pixels, has_alpha=picture.has_alpha, no_data=no_data)
        if _has_deep_colour(picture):
            pixels = _decode_deep_colour(file, picture)
            return Raster(pixels, has_alpha=pixels.shape[2] == 4, no_data=no_data)
        if least_side:
            picture.draft(picture.mode, (least_side, least_side))
        return replace(from_pillow(picture), lossy=_is_lossy(file, picture), no_data=no_data)


def read_header(path: str | Path) -> Header:
    with _opened(path) as (_, picture, tiff):
        width, height = _stored_size(tiff or picture)
        orientation = _orientation(tiff or picture)
        if orientation in _QUARTER_TURNS:
            return Header(height, width, True, orientation)
        return Header(width, height, False, orientation if orientation in range(1, 9) else 1)


def count_frames(path: str | Path) -> int:
    """Of an animation, or of a TIFF whose pages are unlike each other. A JPEG's further frames are previews."""
    with _opened(path) as (_, picture, tiff):
        if tiff:
            return tiff.picture_count
        return 1 if getattr(picture, "format", None) == "MPO" else getattr(picture, "n_frames", 1)


def from_pillow(image: Image.Image) -> Raster:
    image.load()
    if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # It turns TIFFs itself.
        image = ImageOps.exif_transpose(image) or image
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.mode in ("PA", "RGBa") else "RGB")
    if image.mode != "P":
        return Raster(np.asarray(image), has_alpha=image.mode in ("LA", "RGBA"))
    swatch = image.crop((0, 0, 256, 1))
    swatch.frombytes(bytes(range(256)))
    return Raster(np.asarray(image), palette=np.asarray(swatch.convert("RGBA"))[0])


@contextmanager
def _opened(path: str | Path | InMemory) -> Iterator[tuple[BinaryIO, ImageFile | Tiff, Tiff | None]]:
    """Opens the header alone, and names the file in whatever a decoder raises inside the block."""
    try:
        with path if isinstance(path, InMemory) else _open_file(Path(path)) as file:
            picture, tiff = _open_header(file)
            width, height = _stored_size(tiff or picture)
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield file, picture, tiff
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        formats = "PNG, JPEG, TIFF, BMP, WebP, GIF, PNM, JPEG 2000 or (if Pillow has it) AVIF"
        raise InputError(f"{path}: not a {formats} image") from None
    except Exception as error:  # On damaged files the decoders raise nearly every built-in type.
        raise InputError(f"{path}: can't be read: {cause_of(error)}") from error


def _open_file(path: Path) -> BinaryIO:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is no file, and holds no images that can be read")
    return _held_picture(path) if path.suffix.lower() == ".json" else path.open("rb")


def _held_picture(labelme: Path) -> BinaryIO:
    content = read_json(labelme)
    if not isinstance(content, dict) or not content.get("imageData"):
        raise InputError(f"{labelme}: holds no picture in imageData, and has none beside it")
    return io.BytesIO(base64.b64decode(content["imageData"]))


def _open_header(file: BinaryIO) -> tuple[ImageFile | Tiff, Tiff | None]:
    """What decodes the file and, for any TIFF, its tags."""
    is_tiff = file.read(4) in SIGNATURES
    file.seek(0)
    tiff = Tiff(tifffile.TiffFile(file).series[0]) if is_tiff else None
    if tiff and not tiff.suits_pillow:
        return tiff, tiff
    Image.init()
    try:
        with WARNING_FILTERS, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about sizes below our limit, and damage that becomes an error anyway
            return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN]), tiff
    except UnidentifiedImageError:
        if tiff is None:
            raise
    return tiff, tiff


def _stored_size(picture: ImageFile | Tiff) -> tuple[int, int]:
    return (picture.length("X"), picture.length("Y")) if isinstance(picture, Tiff) else picture.size


def _orientation(picture: ImageFile | Tiff) -> int:
    if isinstance(picture, Tiff):
        return int(picture.page.tags.valueof("Orientation", 1))
    # The PNG plugin's own getexif() decodes the whole picture in search of a late tag.
    return Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _QUARTER_TURNS:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def _has_deep_colour(image: ImageFile) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which would empty a 0/1 mask."""
    is_colour = image.format in ("PNG", "TIFF") and image.mode in ("RGB", "RGBA")
    return is_colour and any(";16" in str(raw_mode) for *_, raw_mode in image.tile)


def _decode_deep_colour(file: BinaryIO, image: ImageFile) -> np.ndarray:
    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("the file is damaged")
    pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    # OpenCV turns a TIFF upright by itself.
    return _upright(pixels, 1 if image.format == "TIFF" else _orientation(image))


def _is_lossy(file: BinaryIO, image: Image.Image) -> bool:
    if image.format == "WEBP":
        file.seek(0)
        return b"VP8L" not in file.read(4096)
    return image.format in ("JPEG", "MPO", "AVIF") or "jpeg" in str(image.info.get("compression"))
