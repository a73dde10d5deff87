"""Writes the predictions for many images into one folder."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import InputError
from ..io import MaskClasses, save_labels
from ..io.atomic import open_atomically
from ..io.folders import walk
from ..io.inputs import DistinctNames
from ..io.layouts.names import folded
from ..io.text import read_json
from ..report import draw_overlay
from .prediction import Prediction

KINDS = ("masks", "maps", "overlays")
INDEX, CLASSES = "index.json", "mask-classes.json"
_LONGEST_JPEG_SIDE = 65500


class OutputFolder:
    """`masks/`, `maps/` and `overlays/`; which image each name there stands for; and the model's classes.

    Predicting an image again replaces its files. A folder that has any others there is refused.
    """

    def __init__(self, folder: Path, images: Iterable[tuple[Path, str]], classes: MaskClasses) -> None:
        """`images` pairs each file with the name that it would like."""
        self.folder = folder
        self.classes = classes
        self.names: dict[Path, str] = {}
        index = read_index(folder)
        self._require_only_predictions(index)
        earlier = {source: name for name, source in index.items()}
        distinct = DistinctNames(index)
        for image, wish in images:
            source = str(image.absolute())
            if source not in earlier:
                earlier[source] = distinct.take(wish)
                index[earlier[source]] = source
            self.names[image] = earlier[source]
        if stored_classes(folder) not in (None, classes) and index.keys() - self.names.values():
            raise InputError(f"{folder} holds predictions of a model with other classes: choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in ((INDEX, index), (CLASSES, classes.to_dict())):
            with open_atomically(folder / name, "w") as file:
                json.dump(content, file, indent=2)

    def path(self, kind: str, image: Path, suffix: str = ".png") -> Path:
        return self.folder / kind / f"{self.names[image]}{suffix}"

    def write(self, image: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        for kind in KINDS:
            self.path(kind, image).parent.mkdir(parents=True, exist_ok=True)
        save_labels(self.path("masks", image), prediction.labels, self.classes)
        Image.fromarray(prediction.map).save(self.path("maps", image))
        overlay = Image.fromarray(draw_overlay(pixels, prediction.labels, self.classes))
        suffix = ".jpg" if max(overlay.size) <= _LONGEST_JPEG_SIDE else ".png"
        overlay.save(self.path("overlays", image, suffix), quality=90)

    def _require_only_predictions(self, index: dict[str, str]) -> None:
        """Whatever their format: predictions among a set's true masks would later be trained on and scored against."""
        names = set(map(folded, index))
        for folder in (self.folder / kind for kind in KINDS):
            for path in (path for _, files in (walk(folder) if folder.exists() else ()) for path in files):
                is_ours = path.suffix == ".png" or (path.suffix, folder.name) == (".jpg", "overlays")
                if not is_ours or folded(path.relative_to(folder).with_suffix("").as_posix()) not in names:
                    raise InputError(f"{path} exists and is no earlier prediction: choose another --out")


def read_index(folder: Path) -> dict[str, str]:
    """The image that each name stands for."""
    index = read_json(folder / INDEX) if (folder / INDEX).exists() else {}
    if not isinstance(index, dict) or not all(
        isinstance(source, str) and Path(source).is_absolute() and not {"..", "/"} & set(Path(name).parts)
        for name, source in index.items()
    ):
        raise InputError(f"{folder / INDEX} exists and is no index of earlier predictions: choose another --out")
    return index


def stored_classes(folder: Path) -> MaskClasses | None:
    if not (path := folder / CLASSES).is_file():
        return None
    fields = read_json(path)
    try:
        return MaskClasses.from_dict(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def is_prediction(path: Path, out: Path) -> bool:
    return any(path.is_relative_to(os.path.realpath(out / kind)) for kind in KINDS)
