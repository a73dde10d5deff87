"""Folders of images, and the folders and files that could hold their labels."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..annotations.coco import open_coco
from ..containers.pictures.decode import Raster, decode
from ..folders import name_some
from ..sample import Sample
from .names import folded, gist, split_of_path, stem_of
from .stems import Matches, match_by_ending


@dataclass(frozen=True, eq=False)
class Files:
    """Of one kind, in one folder. `parts` lead from the data set's root to them."""

    path: Path
    parts: tuple[str, ...]
    files: list[Path]

    @property
    def split(self) -> str | None:
        return split_of_path(self.parts)


@dataclass(frozen=True, eq=False)
class Images(Files):
    doubt: int = 0  # 0 for a folder called images, 1 for one called something like it, 2 for any other


@dataclass(frozen=True, eq=False)
class Source(Files):
    """For COCO, `path` is the file, and its stem is the last of `parts`."""

    format: str = "mask"

    @property
    def labels(self) -> list[Path]:
        """One for each image that it knows. For COCO they are the entries' file names."""
        coco = open_coco(self.path) if self.format == "coco" else None
        return list(map(Path, coco.images)) if coco else self.files

    def candidates(self, images: Sequence[Path]) -> list["Candidate"]:
        ways = (
            {"": _match_entries(images, self.labels)} if self.format == "coco" else match_by_ending(images, self.files)
        )
        # An annotation file has exactly its image's stem.
        kept = {ending: matches for ending, matches in ways.items() if self.format == "mask" or not ending}
        return [Candidate(self, ending, matches) for ending, matches in kept.items() if matches]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to give a folder of images their labels."""

    source: Source
    ending: str
    matches: Matches

    @property
    def files(self) -> list[Path]:
        return [found[0] for found in self.matches.values()]

    @property
    def written_ending(self) -> str:
        """In the letter case of the files."""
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

    def pairs(self) -> list[Sample]:
        source = self.source
        for image, found in self.matches.items():
            if len(found) > 1:
                raise InputError(f"{image}: has {len(found)} masks in {source.path}: {name_some(found)}")
        if source.format == "coco":
            return [Sample(image, source.path, "coco", found[0].as_posix()) for image, found in self.matches.items()]
        return [Sample(image, found[0], source.format) for image, found in self.matches.items()]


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


def _match_entries(images: Sequence[Path], listed: Sequence[Path]) -> Matches:
    """A file_name may have folders in front, from the annotator's machine or to tell equal names apart."""
    by_stem = defaultdict(list)
    for entry in listed:
        by_stem[stem_of(entry)].append(entry)
    matches = {}
    for image in images:
        if entries := by_stem.get(stem_of(image)):
            best = max(shared_tail(entry.parts, image.parts) for entry in entries)
            matches[image] = [entry for entry in entries if shared_tail(entry.parts, image.parts) == best]
    return matches


def shared_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """How many names two paths have in common at their ends."""
    differ = (folded(a) != folded(b) for a, b in zip(reversed(first), reversed(second), strict=False))
    return next((count for count, differs in enumerate(differ) if differs), min(len(first), len(second)))
