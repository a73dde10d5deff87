"""Folders of images, and the folders and files that could hold their labels."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..containers.pictures.decode import Raster, decode
from ..folders import name_some
from ..sample import Sample
from .names import folded, gist, split_of_path
from .stems import Matches, match_by_ending, match_entries


@dataclass(frozen=True, eq=False)
class Files:
    """The files of one kind in one folder. `parts` lead from the data set's root to them."""

    path: Path
    parts: tuple[str, ...]
    files: list[Path]

    @property
    def split(self) -> str | None:
        return split_of_path(self.parts)


class Likelihood(IntEnum):
    """How plainly a folder's name says that it holds the set's images. The likeliest sorts first."""

    CALLED_IMAGES = 0
    CALLED_SIMILARLY = 1
    UNNAMED = 2


@dataclass(frozen=True, eq=False)
class Images(Files):
    likelihood: Likelihood = Likelihood.CALLED_IMAGES


@dataclass(frozen=True, eq=False)
class Source(Files):
    """A folder of label files, or one file that lists many images. That file's stem is the last of `parts`."""

    format: str = "mask"
    entries: list[Path] | None = None  # the images that the file lists

    def candidates(self, images: Images) -> list["Candidate"]:
        if self.entries is not None:
            ways = {"": match_entries(images.files, self.entries)}
        else:
            ways = match_by_ending(images.files, self.files)
        # An annotation file has exactly its image's stem.
        kept = {ending: matches for ending, matches in ways.items() if self.format == "mask" or not ending}
        return [Candidate(self, ending, matches) for ending, matches in kept.items() if matches]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to give a folder of images their labels."""

    source: Source
    ending: str
    matches: Matches

    def __str__(self) -> str:
        source, ending = self.source, self.written_ending
        title = f" ({FORMATS[source.format].title})" if source.format in FORMATS else ""
        return f"{source.path}{f'/*{ending}' if ending else ''}{title}"

    @property
    def files(self) -> list[Path]:
        return [file for found in self.matches.values() for file in found]

    @property
    def written_ending(self) -> str:
        """The ending in the letter case of the files."""
        return self.files[0].stem[-len(self.ending) :].lstrip(" _.-") if self.ending else ""

    def answers_to(self, which: str) -> bool:
        """`which` is a folder's name or a stem's ending. A split in it stands for any: train_B names test_B too."""
        wanted, parts = folded(which).strip("/\\ _.-"), [folded(part) for part in self.source.parts]
        return (
            f"/{wanted}/" in f"/{'/'.join(parts)}/"
            or wanted in (folded(self.source.path.name), self.source.format if self.source.format != "mask" else None)
            or any(f"_{self.ending}".endswith(separator + wanted) for separator in " _.-")
            or (split_of_path([which]) is not None and gist(which) in filter(None, map(gist, self.source.parts)))
        )

    def sample_of(self, image: Path) -> Sample:
        source, found = self.source, self.matches[image]
        if len(found) > 1:
            raise InputError(f"{image}: has {len(found)} masks in {source.path}: {name_some(found)}")
        if source.entries is not None:
            return Sample(image, source.path, source.format, found[0].as_posix())
        return Sample(image, found[0], source.format)


def look_like_masks(files: Sequence[Path], least: float = 0.75) -> bool | None:
    """Whether that share of their pixels is even. None if no file can be read."""
    shares = []
    for path in files[:: len(files) // 3 + 1]:
        with contextlib.suppress(InputError):
            shares.append(_even_share(decode(path)))
    return bool(np.mean(shares) > least) if shares else None


def _even_share(raster: Raster) -> float:
    """In a mask, unlike in a photograph, most pixels equal their neighbour, or are black or white but for noise."""
    pixels = np.atleast_3d(raster.pixels)[::8]
    if raster.has_alpha and np.ptp(pixels[..., -1]):
        pixels = pixels[..., -1:]
    is_extreme = ((pixels < 8) | (pixels > 247)).all(axis=2) if pixels.dtype == np.uint8 else False
    return float(np.mean((pixels == np.roll(pixels, 1, axis=1)).all(axis=2) | is_extreme))
