"""Sorts a folder's files into containers, some of which are made of several files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError, MissingDependencyError
from ..folders import CONTAINER_SUFFIXES, DICOM_SUFFIXES, VOLUME_SUFFIXES, stem_without_suffix, suffix_of
from .volumes.dicom import is_dicom, series_in

_CHANNEL_FILE = re.compile(r"(.+)_(00\d\d)")


@dataclass(frozen=True)
class Input:
    """`path` and `siblings` are what `open_container` takes, and `files` are all that it will read."""

    path: Path
    stem: str
    siblings: tuple[Path, ...]
    files: tuple[Path, ...]


def gather_inputs(files: Sequence[Path]) -> list[Input]:
    """The containers among the files of one folder, sorted. Files of other kinds are passed over."""
    slices = [file for file in files if is_dicom(file)]
    others = [file for file in files if suffix_of(file) in CONTAINER_SUFFIXES - DICOM_SUFFIXES]
    found = [*_dicom_series(slices), *_with_channels_joined(others)]
    return sorted(found, key=lambda one: one.path)


def _dicom_series(slices: list[Path]) -> list[Input]:
    if not slices:
        return []
    folder = slices[0].parent
    try:
        every = [tuple(file.path for file in series) for series in series_in(folder)]
    except (InputError, MissingDependencyError):  # Opening the folder raises it again, when its turn comes.
        every = [tuple(slices)]
    given = set(slices)
    # A lone file keeps its own name. A series is known by its folder's, unless it shares the folder.
    if len(every) == 1 and len(every[0]) > 1:
        return [Input(folder, folder.absolute().name, (), every[0])]
    return [Input(min(files), _stem_of_slice(min(files)), (), files) for files in every if given.intersection(files)]


def _stem_of_slice(path: Path) -> str:
    return path.stem if suffix_of(path) in DICOM_SUFFIXES else path.name


def _with_channels_joined(files: list[Path]) -> list[Input]:
    """nnU-Net keeps the channels of a case in `CASE_0000.EXT`, `CASE_0001.EXT` and so on.

    Frames and tiles are numbered alike, so the files count as channels only if every case has the same numbers, and
    they lie in one of nnU-Net's folders or are volumes of several cases.
    """
    cases: defaultdict[str, dict[int, Path]] = defaultdict(dict)
    for file in files:
        if match := _CHANNEL_FILE.fullmatch(stem_without_suffix(file)):
            cases[match[1]][int(match[2])] = file
    separate = [Input(file, stem_without_suffix(file), (), (file,)) for file in files]
    if not cases or sum(map(len, cases.values())) != len(files):
        return separate
    count = max(map(len, cases.values()))
    is_regular = all(sorted(case) == list(range(count)) for case in cases.values())
    are_volumes = all(suffix_of(file) in VOLUME_SUFFIXES for file in files)
    is_nnunet = files[0].absolute().parent.name in ("imagesTr", "imagesTs", "imagesVal")
    if not (is_nnunet or (is_regular and are_volumes and (len(cases) > 1 or count == 1))):
        return separate
    # A case that lacks a channel keeps the missing file's name, so that reading it says which one.
    return [_case(stem, case, count) for stem, case in cases.items()]


def _case(stem: str, present: dict[int, Path], count: int) -> Input:
    example = next(iter(present.values()))
    names = (f"{stem}_{channel:04}{suffix_of(example)}" for channel in range(max(count, max(present) + 1)))
    first, *siblings = (present.get(channel, example.with_name(name)) for channel, name in enumerate(names))
    return Input(first, stem, tuple(siblings), tuple(present.values()))
