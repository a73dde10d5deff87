"""Picks the container for a file."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import tifffile

from ..folders import VIDEO_SUFFIXES, VOLUME_SUFFIXES, suffix_of
from .base import Container, naming_damage
from .maps.geotiff import GeoTiff, has_place
from .picture import PictureFile
from .pictures.tiff import SIGNATURES
from .video import Video
from .volumes.dicom import is_dicom, open_dicom
from .volumes.itk_file import ItkFile
from .volumes.stack import TiffStack, is_stack
from .volumes.volume import Volume, VolumeFile

Opener = Callable[[Path, tuple[Path, ...], str | None], Container]


def open_container(path: str | Path, siblings: Sequence[Path] = (), axis: str | None = None) -> Container:
    """Opens a picture, TIFF stack, volume, DICOM series (its folder or one of its files), GeoTIFF or video.

    `siblings` are the files of further channels. `axis` is "depth" or "channels", for a TIFF that doesn't say.
    A file that hasn't changed is opened only once, so this may be called for every slice.
    """
    path = Path(path)
    return _open_once(path, tuple(siblings), axis, tuple(map(_version_of, (path, *siblings))))


@lru_cache(maxsize=4096)
def _open_once(path: Path, siblings: tuple[Path, ...], axis: str | None, versions: object) -> Container:
    if opener := OPENERS.get(suffix_of(path)):
        return opener(path, siblings, axis)
    return _open_volume(path, siblings, axis) if path.is_dir() or is_dicom(path) else PictureFile(path, siblings)


def _version_of(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:  # Reading the file will name the cause.
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def _open_volume(path: Path, siblings: tuple[Path, ...], axis: str | None) -> Container:
    return Volume(path, siblings, _open_volume_file)


def _open_volume_file(path: Path) -> VolumeFile:
    if suffix_of(path) in VOLUME_SUFFIXES:
        return ItkFile(path)
    return open_dicom(path) if path.is_dir() or is_dicom(path) else TiffStack(path)


def _open_tiff(path: Path, siblings: tuple[Path, ...], axis: str | None) -> Container:
    if not path.is_file():
        return PictureFile(path, siblings)
    with naming_damage(path), path.open("rb") as file:
        if file.read(4) not in SIGNATURES:
            return PictureFile(path, siblings)
        file.seek(0)
        tiff = tifffile.TiffFile(file)
        if has_place(path, tiff.pages.first):
            return GeoTiff(path, siblings)
        return _open_volume(path, siblings, axis) if is_stack(path, tiff, axis) else PictureFile(path, siblings)


# A file with another suffix is a DICOM file if it begins like one, and otherwise a picture.
OPENERS: dict[str, Opener] = {
    **dict.fromkeys((".tif", ".tiff"), _open_tiff),
    **dict.fromkeys(VOLUME_SUFFIXES, _open_volume),
    **dict.fromkeys(VIDEO_SUFFIXES, lambda path, siblings, axis: Video(path)),
}
