"""From a picture file to upright pixels at their stored depth."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from ...errors import InputError

MAX_PIXELS = 160_000_000

# Pillow picks a decoder by content, and some of its rarer ones start other programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B"}
_QUARTER_TURNS = {5, 6, 7, 8}
_warning_filters = threading.Lock()


@dataclass(frozen=True)
class Raster:
    pixels: np.ndarray  # (H, W) or (H, W, 2..4), of any number type
    palette: np.ndarray | None = None  # (256, 4) RGBA, where the pixels are indices
    lossy: bool = False


@dataclass(frozen=True)
class Header:
    width: int  # once upright
    height: int
    turned: bool  # stored on its side, with an EXIF tag that says so


def decode(path: str | Path) -> Raster:
    with _opened(Path(path)) as source:
        if isinstance(source, tifffile.TiffPage):
            pixels = source.asarray()
            if source.axes == "SYX":
                pixels = np.moveaxis(pixels, 0, -1)
            return Raster(_upright(pixels, _orientation(source)))
        if _has_deep_colour(source):
            return Raster(_decode_deep_colour(Path(path), source))
        return from_pillow(source, lossy=_is_lossy(Path(path), source))


def read_header(path: str | Path) -> Header:
    with _opened(Path(path)) as source:
        width, height = _stored_size(source)
        turned = _orientation(source) in _QUARTER_TURNS
        return Header(height, width, True) if turned else Header(width, height, False)


def from_pillow(image: Image.Image, lossy: bool = False) -> Raster:
    image.load()
    if image.format != "TIFF":  # Pillow turns those as it loads them.
        image = ImageOps.exif_transpose(image) or image
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.mode in ("PA", "RGBa") else "RGB")
    if image.mode != "P":
        return Raster(np.asarray(image), lossy=lossy)
    swatch = image.crop((0, 0, 256, 1))
    swatch.frombytes(bytes(range(256)))
    return Raster(np.asarray(image), palette=np.asarray(swatch.convert("RGBA"))[0])


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile | tifffile.TiffPage]:
    """Opens the header alone, and names the file in whatever a decoder raises inside the block."""
    try:
        with path.open("rb") as file:
            source = _open_header(file)
            width, height = _stored_size(source)
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield source
    except Image.DecompressionBombError:
        raise InputError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a PNG, JPEG, TIFF, BMP, WebP, GIF or PNM image") from None
    except Exception as error:  # On damaged files the decoders raise nearly every built-in type.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{path}: can't be read: {cause}") from error


def _open_header(file: BinaryIO) -> ImageFile | tifffile.TiffPage:
    """Pillow has the most codecs, but knows neither CVC-ClinicDB's three "grey" samples a pixel nor 64 bits."""
    is_tiff = file.read(4) in _TIFF_SIGNATURES
    try:
        with _warning_filters, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about sizes below our limit, and damage that becomes an error anyway
            image = Image.open(file, formats=_FORMATS)
        if not (is_tiff and _has_deep_planes(image)):
            return image
    except UnidentifiedImageError:
        if not is_tiff:
            raise
    file.seek(0)
    page = tifffile.TiffFile(file).pages.first
    if page.axes not in ("YX", "YXS", "SYX") or page.samplesperpixel > 4:
        raise ValueError(f"a TIFF of shape {page.shape} is neither grey nor RGB")
    return page


def _has_deep_planes(tiff: ImageFile) -> bool:
    """Pillow and OpenCV both scramble 16-bit colour that is stored one plane after another."""
    tags = tiff.getexif()
    is_planar = len(tiff.getbands()) > 1 and tags.get(ExifTags.Base.PlanarConfiguration) == 2
    return is_planar and np.max(tags[ExifTags.Base.BitsPerSample]) > 8


def _stored_size(source: ImageFile | tifffile.TiffPage) -> tuple[int, int]:
    if isinstance(source, tifffile.TiffPage):
        return source.imagewidth, source.imagelength
    if source.format == "TIFF":  # Whether `size` is already turned depends on Pillow's version.
        tags = source.getexif()
        return tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
    return source.size


def _orientation(source: ImageFile | tifffile.TiffPage) -> int:
    if isinstance(source, tifffile.TiffPage):
        return int(source.tags.valueof("Orientation", 1))
    # The PNG plugin's own getexif() decodes the whole picture in search of a late tag.
    return Image.Image.getexif(source).get(ExifTags.Base.Orientation, 1)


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


def _decode_deep_colour(path: Path, image: ImageFile) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("the file is damaged")
    pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    # OpenCV turns a TIFF upright by itself.
    return _upright(pixels, 1 if image.format == "TIFF" else _orientation(image))


def _is_lossy(path: Path, image: Image.Image) -> bool:
    if image.format == "WEBP":
        with path.open("rb") as file:
            return b"VP8L" not in file.read(4096)
    return image.format in ("JPEG", "MPO") or "jpeg" in str(image.info.get("compression"))
