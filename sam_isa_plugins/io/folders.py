"""Lists folders without the files that operating systems leave in them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".avif", ".jp2"}
    | {".pbm", ".pgm", ".ppm", ".pnm"}
)
VOLUME_SUFFIXES = frozenset({".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"})
DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"})
CONTAINER_SUFFIXES = IMAGE_SUFFIXES | VOLUME_SUFFIXES | DICOM_SUFFIXES | VIDEO_SUFFIXES
# Pictures that we can't decode. They are named, so that nobody takes them to have been used.
UNREAD_SUFFIXES = frozenset(
    {".heic", ".heif", ".hif", ".jxl", ".exr", ".psd", ".tga", ".svs", ".czi"}
    | {".nd2", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
)


def list_images(folder: str | Path, recursive: bool = False) -> list[Path]:
    """Sorted, without hidden files (macOS leaves a `._NAME.jpg` beside each picture) and hidden folders."""
    return sorted(path for _, files in walk(Path(folder), recursive) for path in of_kind(files, IMAGE_SUFFIXES))


def walk(folder: Path, recursive: bool = True, above: tuple[Path, ...] = ()) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files, in sorted order. Links are followed, unless they lead back up."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    with os.scandir(folder) as scan:
        entries = sorted((entry.name, _is_folder(entry)) for entry in scan)
    paths = [(path, is_folder) for name, is_folder in entries if not is_stray(path := folder / name)]
    yield folder, [path for path, is_folder in paths if not is_folder]
    above = (*above, folder.resolve())
    for path, is_folder in paths:
        if recursive and is_folder and not any(earlier.is_relative_to(path.resolve()) for earlier in above):
            yield from walk(path, above=above)


def suffix_of(path: Path) -> str:
    """In lower case. `.nii.gz` counts as one suffix."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem_without_suffix(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def of_kind(files: Sequence[Path], suffixes: frozenset[str] | set[str]) -> list[Path]:
    return [path for path in files if suffix_of(path) in suffixes]


def unread_among(files: Sequence[Path]) -> list[Path]:
    """Pictures in other formats, and folders that are closed to us."""
    return [path for path in files if path.suffix.lower() in UNREAD_SUFFIXES or (not path.suffix and path.is_dir())]


def is_stray(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__MACOSX", "@eaDir", "lost+found", "Thumbs.db", "desktop.ini")


def name_some(paths: Sequence[Path]) -> str:
    names = ", ".join(path.name for path in paths[:3])
    return names if len(paths) <= 3 else f"{names} and {len(paths) - 3} more"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir() and os.access(entry, os.R_OK | os.X_OK)
    except OSError:  # A link that leads to itself. It is named when it is read.
        return False
