"""Predictions as COCO or LabelMe files, to be corrected in an annotation tool and trained on.

Each file carries a digest of what was predicted. One that has been edited since is never written over.
"""

import hashlib
import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...io import MaskClasses
from ...io.annotations.outlines import coco_polygons, labelme_polygons
from ...io.atomic import open_atomically
from ...io.text import read_json

_DIGEST = "predictionDigest"


def write_labelme(path: Path, picture: str, labels: np.ndarray, classes: MaskClasses) -> None:
    """`picture` is the name of the image file beside it."""
    shapes = [
        {
            "label": classes.names[label],
            "points": corners.tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {},
        }
        for label, _, corners in labelme_polygons(labels, classes.has_background)
    ]
    image = {"imagePath": picture, "imageData": None, "imageHeight": labels.shape[0], "imageWidth": labels.shape[1]}
    _write(path, {"version": "5.0.1", "flags": {}, "shapes": shapes, **image})


class CocoWriter:
    """Gathers the images of one file. Those that it holds from an earlier run on the same classes stay."""

    def __init__(self, path: Path, classes: MaskClasses) -> None:
        self.path, self.classes = path, classes
        things = list(enumerate(classes.names))[classes.has_background :]
        self._categories = [{"id": self._id_of(label), "name": name} for label, name in things]
        earlier = read_unedited(path)
        if earlier is None or earlier["categories"] != self._categories:
            earlier = {"images": [], "annotations": []}
        by_id = {image["id"]: (image, []) for image in earlier["images"]}  # type: ignore[var-annotated]
        for annotation in earlier["annotations"]:
            by_id[annotation["image_id"]][1].append(annotation)
        self._entries = {image["file_name"]: (image, annotations) for image, annotations in by_id.values()}

    def add(self, picture: str, labels: np.ndarray) -> None:
        annotations = []
        for label, area, corners in coco_polygons(labels, self.classes.has_background):
            low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
            annotations.append(
                {
                    "category_id": self._id_of(label),
                    "segmentation": [corners.ravel().tolist()],
                    "area": area,
                    "bbox": [*low.tolist(), *(high - low).tolist()],
                    "iscrowd": 0,
                }
            )
        image = {"file_name": picture, "height": labels.shape[0], "width": labels.shape[1]}
        self._entries[picture] = image, annotations

    def save(self) -> None:
        entries, numbers = list(enumerate((self._entries[name] for name in sorted(self._entries)), 1)), count(1)
        content = {
            "info": {"description": "Model-labelled by sam-isa predict"},
            "licenses": [],
            "images": [image | {"id": number} for number, (image, _) in entries],
            "annotations": [
                annotation | {"id": next(numbers), "image_id": number}
                for number, (_, annotations) in entries
                for annotation in annotations
            ],
            "categories": self._categories,
        }
        _write(self.path, content)

    def _id_of(self, label: int) -> int:
        return label + (not self.classes.has_background)


def read_unedited(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    content = read_json(path)
    if not isinstance(content, dict) or content.pop(_DIGEST, None) != _digest(content):
        raise InputError(f"{path} has been edited, or is no earlier prediction: choose another --out")
    return content


def _write(path: Path, content: Mapping[str, Any]) -> None:
    read_unedited(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomically(path, "w") as file:
        file.write(json.dumps({**content, _DIGEST: _digest(content)}))


def _digest(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
