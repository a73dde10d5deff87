"""Reads the predictions in an output folder back, as they were saved."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io import MaskClasses, Sample, read_map
from ..io.containers.masks import stored_values
from ..io.manifest import absolute
from .prediction import Prediction
from .writers import KINDS
from .writers.contents import read_index, read_sources, stored_classes
from .writers.objects import read_candidates


@dataclass(frozen=True)
class SavedResults:
    """What the model that last wrote to an output folder has there. Names are those of the inputs' results.

    Attributes:
        files: the paths of each name's files, below the folder.
        inputs: the input that each name stands for.
        leftovers: the names that only other models, or other options, have files for.
        edited: the files that have been changed since they were written.
    """

    folder: Path
    classes: MaskClasses
    task: str
    files: dict[str, list[str]]
    inputs: dict[str, str]
    leftovers: list[str]
    edited: list[str]

    @classmethod
    def around(cls, place: Path) -> "SavedResults | None":
        """None unless `place` is an output folder, or the folder of one of its kinds."""
        folder = absolute(place).parent if absolute(place).name in KINDS and not stored_classes(place) else place
        if (classes := stored_classes(folder)) is None:
            return None
        sources, files, others = read_sources(folder), defaultdict(list), set()
        for path, written in sources.files.items():
            if written.name is not None and (folder / path).exists():
                files[written.name].append(path) if written.source == sources.latest else others.add(written.name)
        if not files:
            raise InputError(f"{place}: holds no predictions")
        scored = (path for paths in files.values() for path in paths if path.startswith(("masks/", "maps/")))
        edited = [path for path in scored if sources.is_edited(folder, path)]
        task = sources.models[sources.latest].task if sources.latest in sources.models else "classes"
        return cls(folder, classes, task, dict(files), read_index(folder), sorted(others - files.keys()), edited)


def files_of_plane(folder: Path, places: Iterable[str], frame: int | None) -> dict[str, Path]:
    """Of one input's files, the one of each kind that holds that plane."""
    files = {}
    for place in places:
        kind = place.partition("/")[0]
        if frame is None or kind != "candidates" or place.endswith(f"/{frame:06}.npz"):
            files[kind] = folder / place
    return files


def read_prediction(files: Mapping[str, Path], classes: MaskClasses, frame: int | None = None) -> Prediction:
    """`files` are a plane's, by kind. The labels are the mask's, since that follows --threshold and --min-area."""
    if "candidates" in files:
        return read_candidates(files["candidates"])
    levels = read_map(files["maps"]) if "maps" in files and frame is None else None
    if "masks" in files:
        labels = read_saved_labels(files["masks"], classes, frame)
        return Prediction(labels, (labels > 0).astype(np.float32) if levels is None else levels / np.float32(255))
    assert levels is not None
    return Prediction((levels >= 128).view(np.uint8), levels / np.float32(255))


def read_saved_labels(path: Path, classes: MaskClasses, frame: int | None) -> np.ndarray:
    sample = Sample(path, path, frame=frame)
    if sample.container.keeps_geometry:
        classes = MaskClasses(classes.names, tuple(stored_values(classes)))
    return sample.labels(classes)
