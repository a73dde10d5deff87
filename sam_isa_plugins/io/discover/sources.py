"""Folders of images, the folders and files that could hold their labels, and the ways in which they could pair."""

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..containers.maps.geojson import SHARED
from ..containers.pictures.decode import Raster, decode
from ..folders import name_some, stem_without_suffix, suffix_of
from ..sample import Sample
from .known_sets import known_as
from .names import folded, gist, role_of, split_of_path, stem_of, without_number
from .places import match_by_place
from .stems import Matches, match_by_ending, match_entries


@dataclass(frozen=True, eq=False)
class Files:
    """The files of one kind in one folder. `parts` lead from the data set's root to them."""

    path: Path
    parts: tuple[str, ...]
    files: list[Path]

    @cached_property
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
    siblings: Mapping[Path, tuple[Path, ...]] = field(default_factory=dict)  # the files of further channels

    @cached_property
    def by_stem(self) -> dict[str, Path]:
        return {stem_of(file): file for file in self.files}


@dataclass(frozen=True, eq=False)
class Source(Files):
    """A folder of label files, or one file that lists many images. That file's stem is the last of `parts`."""

    format: str = "mask"
    entries: list[Path] | None = None  # the images that the file lists

    @property
    def is_called_labels(self) -> bool:
        """Whether more than their looks says that the files are labels."""
        names = [*self.parts[-3:], *(stem_of(file) for file in self.files[:1])]
        is_by_product = any(known_as("by-product", name) for name in self.parts[-2:])
        return self.format != "mask" or ("masks" in map(role_of, names) and not is_by_product)

    def candidates(self, images: Images) -> list["Candidate"]:
        if self.entries is not None:
            ways = {"": match_entries(images.files, self.entries)}
        elif owner := self._image_named(images):
            return [self._as_parts_of(owner)]
        else:
            ways = match_by_ending(images.files, self.files)
        # Annotation tools give a file exactly its image's stem.
        may_differ = self.format in ("mask", "geojson")
        kept = {ending: matches for ending, matches in ways.items() if matches and (may_differ or not ending)}
        may_be_placed = not kept and may_differ and self.files and self.is_called_labels
        if may_be_placed and (matches := match_by_place(images.files, self.files)):
            return [Candidate(self, "", matches, by_place=True)]
        if not kept and self._lies_in_case_of(images):
            return [self._as_parts_of(images.files[0])]
        return [Candidate(self, ending, matches) for ending, matches in kept.items()]

    def _image_named(self, images: Images) -> Path | None:
        """The image whose stem is this folder's name, as for `masks/a/1.png` and `masks/a/2.png`."""
        owner = images.by_stem.get(folded(self.path.name))
        if owner is None or self.format != "mask" or self.path.name == images.path.name:
            return None
        # The images may be numbered like the folders, which then hold a mask for most of them.
        namesakes = sum(stem_of(file) in images.by_stem for file in self.files)
        return None if namesakes > max(len(images.files) / 2, 1) else owner

    def _lies_in_case_of(self, images: Images) -> bool:
        """Whether these are `a/masks/*` for the one image `a/images/a.png`, as in the 2018 Data Science Bowl."""
        is_case = len(images.files) == 1 and folded(self.path.absolute().parent.name) in images.by_stem
        return is_case and self.format == "mask" and role_of(self.path.name) == "masks"

    def _as_parts_of(self, image: Path) -> "Candidate":
        def class_of(file: Path) -> str:
            word = without_number(stem_without_suffix(file).removeprefix(stem_without_suffix(image))).strip(" _.-")
            return "" if any(map(str.isdecimal, word)) or role_of(word) == "masks" else word

        return Candidate(self, "", {image: self.files}, {file: class_of(file) for file in self.files})


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to give a folder of images their labels.

    Attributes:
        classes: where an image may have several mask files, the class of each. It is empty for one without a name.
        joined: the candidates that this one was made of.
        by_place: whether the files were paired by their coordinates, so that one may serve several images.
    """

    source: Source
    ending: str
    matches: Matches
    classes: dict[Path, str] | None = None
    joined: tuple["Candidate", ...] = ()
    by_place: bool = False

    def __str__(self) -> str:
        source, ending = self.source, self.written_ending
        if self.classes is not None:
            return f"{source.path} ({len(self.classes)} mask files, each of a class or an object)"
        title = f" ({FORMATS[source.format].title})" if source.format in FORMATS else ""
        return f"{source.path}{f'/*{ending}' if ending else ''}{title}{', by place' if self.by_place else ''}"

    @property
    def files(self) -> list[Path]:
        return [file for found in self.matches.values() for file in found]

    @cached_property
    def written_ending(self) -> str:
        """The ending in the letter case of the files."""
        return stem_without_suffix(self.files[0])[-len(self.ending) :].lstrip(" _.-") if self.ending else ""

    @property
    def kind(self) -> str:
        """Its annotation format, or else its files' suffix, which tells it from annotation files in its folder."""
        first = next((found[0] for found in self.matches.values() if found), Path())
        return suffix_of(first)[1:] if self.source.format == "mask" else self.source.format

    @property
    def is_numbered(self) -> bool:
        return without_number(self.ending) != self.ending

    @property
    def word(self) -> str:
        """The written ending without its number, which is `cat` for `-cat-2`."""
        return without_number(f"_{self.written_ending}").lstrip("_(")

    def answers_to(self, which: str) -> bool:
        """`which` is a folder's name or a stem's ending. A split in it stands for any: train_B names test_B too."""
        wanted, parts = folded(which).strip("/\\ _.-"), [folded(part) for part in self.source.parts]
        endings = (f"_{self.ending}", f"_{without_number(self.ending)}" if self.is_numbered else "")
        return (
            f"/{wanted}/" in f"/{'/'.join(parts)}/"
            or wanted in (folded(self.source.path.name), self.kind)
            or any(ending.endswith(separator + wanted) for ending in endings for separator in " _.-")
            or (split_of_path([which]) is not None and gist(which) in filter(None, map(gist, self.source.parts)))
        )

    def sample_of(self, image: Path, siblings: tuple[Path, ...]) -> Sample:
        source, found = self.source, self.matches[image]
        if self.classes is not None:
            parts = tuple((self.classes[file], file) for file in found)
            return Sample(image, source.path, "masks", parts=parts, siblings=siblings)
        if len(found) > 1:
            raise InputError(f"{image}: has {len(found)} masks in {source.path}: {name_some(found)}")
        if source.entries is not None:
            return Sample(image, source.path, source.format, found[0].as_posix(), siblings=siblings)
        is_shared = self.by_place and source.format == "geojson" and self._images_served[found[0]] > 1
        return Sample(image, found[0], source.format, SHARED if is_shared else "", siblings=siblings)

    @cached_property
    def _images_served(self) -> Counter[Path]:
        return Counter(self.files)


def join(names: Mapping[Candidate, str | None]) -> Candidate:
    """One candidate that gives each image the files of all. `names` are their classes, or None to keep their own."""
    matches: Matches = defaultdict(list)
    classes: dict[Path, str] = {}
    for candidate, name in names.items():
        classes |= candidate.classes or {} if name is None else dict.fromkeys(candidate.files, name)
        for image, found in candidate.matches.items():
            matches[image] += found
    first = next(iter(names)).source
    folder = Path(os.path.commonpath([candidate.source.path for candidate in names]))
    return Candidate(replace(first, path=folder), "", dict(matches), classes, tuple(names))


def look_like_masks(files: Sequence[Path], least: float = 0.75) -> bool | None:
    """Whether at least that share of their pixels is even. None if no file can be read."""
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
