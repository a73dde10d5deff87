"""Writes the predictions for many images into one folder."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import InputError
from ..io import MaskClasses, save_labels
from ..io.atomic import open_atomically
from ..io.inputs import DistinctNames
from ..report import draw_overlay
from .prediction import Prediction

_KINDS = {"masks": ".png", "maps": ".png", "overlays": ".jpg"}


class PredictionFolder:
    """`masks/`, `maps/` and `overlays/`, and `index.json`, which says which image each name there stands for.

    Predicting an image again replaces its files. No other file is ever replaced.
    """

    def __init__(self, folder: Path, images: Iterable[tuple[Path, str]], classes: MaskClasses) -> None:
        """`images` pairs each file with the name that it would like."""
        self.folder = folder
        self.classes = classes
        self.names: dict[Path, str] = {}
        index = self._read_index()
        earlier = {source: name for name, source in index.items()}
        distinct = DistinctNames(index)
        for image, wish in images:
            source = str(image.absolute())
            if source not in earlier:
                earlier[source] = self._unused(distinct.take(wish))
                index[earlier[source]] = source
            self.names[image] = earlier[source]
        folder.mkdir(parents=True, exist_ok=True)
        with open_atomically(folder / "index.json", "w") as file:
            json.dump(index, file, indent=2)

    def path(self, kind: str, image: Path) -> Path:
        return self._path(kind, self.names[image])

    def write(self, image: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        for kind in _KINDS:
            self.path(kind, image).parent.mkdir(parents=True, exist_ok=True)
        save_labels(self.path("masks", image), prediction.labels, self.classes)
        Image.fromarray(prediction.probability).save(self.path("maps", image))
        overlay = draw_overlay(pixels, prediction.labels, self.classes)
        Image.fromarray(overlay).save(self.path("overlays", image), quality=90)

    def _path(self, kind: str, name: str) -> Path:
        return self.folder / kind / f"{name}{_KINDS[kind]}"

    def _unused(self, name: str) -> str:
        for kind in _KINDS:
            if self._path(kind, name).exists():
                raise InputError(f"{self._path(kind, name)} exists and is no earlier prediction: choose another --out")
        return name

    def _read_index(self) -> dict[str, str]:
        path = self.folder / "index.json"
        try:
            index = json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError:
            index = None
        if not isinstance(index, dict) or not all(
            isinstance(source, str) and Path(source).is_absolute() and not {"..", "/"} & set(Path(name).parts)
            for name, source in index.items()
        ):
            raise InputError(f"{path} exists and is no index of earlier predictions: choose another --out")
        return index


def is_prediction(path: Path, out: Path) -> bool:
    return any(path.is_relative_to((out / kind).resolve()) for kind in _KINDS)
