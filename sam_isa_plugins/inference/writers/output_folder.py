"""Writes the predictions for many images into one folder."""

import json
import os
import shutil
import zlib
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from ...io import MaskClasses, save_labels
from ...io.atomic import open_atomically
from ...io.discover.names import folded
from ...io.folders import IMAGE_SUFFIXES, walk
from ...io.inputs import DistinctNames
from ...io.text import read_json
from ...report.overlay import overlay_with_legend
from ..prediction import Prediction
from ..predictor import BasePredictor
from .annotation_files import CocoWriter, read_unedited, write_labelme
from .probability_file import saving_probabilities

KINDS = ("masks", "maps", "overlays")
ALL_KINDS = (*KINDS, "cutouts", "probabilities", "coco", "labelme")
INDEX, CLASSES, COCO_FILE = "index.json", "mask-classes.json", "annotations.json"
_SUFFIXES = dict.fromkeys(ALL_KINDS, frozenset({".png"})) | {
    "overlays": frozenset({".jpg", ".png"}),
    "probabilities": frozenset({".npy"}),
    "coco": IMAGE_SUFFIXES,
    "labelme": IMAGE_SUFFIXES | {".json"},
}
_LONGEST_JPEG_SIDE = 65500


class OutputFolder:
    """A folder for each kind of result; which image each name there stands for; and the model's classes.

    Predicting an image again replaces its files. A folder that has any others there is refused.
    """

    def __init__(
        self, folder: Path, images: Iterable[tuple[Path, str]], classes: MaskClasses, kinds: Collection[str] = KINDS
    ) -> None:
        """`images` pairs each file with the name that it would like."""
        if "cutouts" in kinds and not classes.has_background:
            raise InputError(f"cutouts need a background, and this model's first class is {classes.names[0]}")
        self.kinds = kinds
        self.folder = folder
        self.classes = classes
        self.names: dict[Path, str] = {}
        index = read_index(folder)
        self._require_only_predictions(index)
        self._coco = CocoWriter(folder / "coco" / COCO_FILE, classes) if "coco" in kinds else None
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

    def __enter__(self) -> "OutputFolder":
        return self

    def __exit__(self, *_: object) -> None:
        if self._coco:  # After an interruption too, with the images that are done.
            self._coco.save()

    def path(self, kind: str, image: Path, suffix: str = ".png") -> Path:
        return self.folder / kind / f"{self.names[image]}{suffix}"

    def predict(self, predictor: BasePredictor, image: Path, pixels: np.ndarray) -> Callable[[], Prediction]:
        """Runs the network. What is left needs none, so it can go on in another thread while the next image runs."""
        blocks, shape = predictor.blocks(pixels), (pixels.shape[0], pixels.shape[1])
        if "probabilities" in self.kinds:  # They are never whole in memory.
            path = self._new_file("probabilities", image, ".npy")
            blocks = saving_probabilities(blocks, path, (len(self.classes), *shape))
        prediction = cache(partial(Prediction.of, blocks, shape, predictor.threshold))
        if predictor.segmenter.tile:
            prediction()
        return prediction

    def write(self, image: Path, pixels: np.ndarray, prediction: Prediction) -> None:
        labels = prediction.labels
        if "masks" in self.kinds:
            save_labels(self._new_file("masks", image), labels, self.classes)
        if "maps" in self.kinds:
            Image.fromarray(prediction.map).save(self._new_file("maps", image), compress_type=zlib.Z_RLE)
        if "overlays" in self.kinds:
            self._write_overlay(image, pixels, labels)
        if "cutouts" in self.kinds:
            Image.fromarray(_cut_out(pixels, prediction)).save(
                self._new_file("cutouts", image), compress_type=zlib.Z_RLE
            )
        if "labelme" in self.kinds:
            path = self._new_file("labelme", image, ".json")
            write_labelme(path, self._copy(image, pixels, "labelme").name, labels, self.classes)
        if self._coco:
            self._coco.add(self._copy(image, pixels, "coco").relative_to(self.folder / "coco").as_posix(), labels)

    def _new_file(self, kind: str, image: Path, suffix: str = ".png") -> Path:
        (path := self.path(kind, image, suffix)).parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write_overlay(self, image: Path, pixels: np.ndarray, labels: np.ndarray) -> None:
        overlay = overlay_with_legend(pixels, labels, self.classes)
        suffix = ".jpg" if max(overlay.size) <= _LONGEST_JPEG_SIDE else ".png"
        overlay.save(self._new_file("overlays", image, suffix), quality=90)

    def _copy(self, image: Path, pixels: np.ndarray, kind: str) -> Path:
        """Annotation tools and `finetune` look for a picture beside its annotations."""
        if image.suffix.lower() in IMAGE_SUFFIXES:
            return shutil.copyfile(image, self._new_file(kind, image, image.suffix))
        Image.fromarray(pixels).save(path := self._new_file(kind, image))
        return path

    def _require_only_predictions(self, index: dict[str, str]) -> None:
        """Whatever their format: predictions among a set's true masks would later be trained on and scored against."""
        names = set(map(folded, index))
        for folder in (self.folder / kind for kind in dict.fromkeys([*KINDS, *self.kinds])):
            for path in (path for _, files in (walk(folder) if folder.exists() else ()) for path in files):
                is_ours = path.suffix.lower() in _SUFFIXES[folder.name] and _name_in(folder, path) in names
                if not is_ours and path != self.folder / "coco" / COCO_FILE:
                    raise InputError(f"{path} exists and is no earlier prediction: choose another --out")
                if folder.name == "labelme" and path.suffix == ".json":
                    read_unedited(path)


def _name_in(folder: Path, path: Path) -> str:
    return folded(path.relative_to(folder).with_suffix("").as_posix())


def _cut_out(pixels: np.ndarray, prediction: Prediction) -> np.ndarray:
    """Along the outline the probability softens the alpha. What is cut away is blanked, not only hidden."""
    alpha = (prediction.labels > 0) * np.uint8(255)
    cv2.copyTo(prediction.map, cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), alpha)
    cutout = np.dstack([pixels, alpha])
    cutout *= (alpha > 0)[..., None]
    return cutout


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


def predictions_in(out: Path) -> Callable[[Path], bool]:
    """Tells whether a file, by its real path, is an earlier result in `out`."""
    folders = {kind: Path(os.path.realpath(out / kind)) for kind in ALL_KINDS}
    names = set(map(folded, read_index(out)))

    def is_result(path: Path) -> bool:
        inside = (kind for kind, folder in folders.items() if path.is_relative_to(folder))
        # A folder called coco may well be the user's own.
        return any(kind in KINDS or _name_in(folders[kind], path) in names for kind in inside)

    return is_result
