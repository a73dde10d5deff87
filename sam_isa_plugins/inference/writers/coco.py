"""Predictions as one COCO file, to be corrected in an annotation tool and trained on."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...io import IGNORE, MaskClasses
from ...io.annotations.outlines import coco_polygons
from ...io.objects import Objects
from ...io.text import read_json
from .draft import Draft, Result
from .pictures import copy_picture

COCO_FILE = "coco/annotations.json"


def add_to_coco(result: Result, draft: Draft) -> None:
    classes, labels, objects = result.task.classes, result.prediction.labels, result.prediction.objects
    image = {"file_name": copy_picture(result, draft, "coco"), "height": labels.shape[0], "width": labels.shape[1]}
    annotations = _regions(labels, classes) if objects is None else _objects(objects)
    draft.entries[COCO_FILE].append({**image, "annotations": list(annotations)})


def write_coco(
    path: Path, earlier: Path | None, new: Mapping[str, Sequence[Mapping[str, Any]]], classes: MaskClasses | None
) -> None:
    """The images of an `earlier` file on the same classes stay, unless they were predicted again."""
    assert classes is not None
    things = list(enumerate(classes.names))[classes.has_background :]
    categories = [{"id": _category_of(label, classes), "name": name} for label, name in things]
    entries = {entry["file_name"]: entry for entry in _read_entries(earlier, categories)}
    entries |= {entry["file_name"]: entry for of_input in new.values() for entry in of_input}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for _, entry in sorted(entries.items()):
        images.append({key: value for key, value in entry.items() if key != "annotations"} | {"id": len(images) + 1})
        for annotation in entry["annotations"]:
            annotations.append(annotation | {"id": len(annotations) + 1, "image_id": len(images)})
    content = {
        "info": {"description": "Model-labelled by sam-isa predict"},
        "licenses": [],
        "images": images,
        "annotations": annotations,
        "categories": categories,
        "predictionClasses": classes.to_dict(),
    }
    path.write_text(json.dumps(content))


def _read_entries(path: Path | None, categories: list[dict[str, Any]]) -> list[Mapping[str, Any]]:
    if path is None or (content := read_json(path))["categories"] != categories:
        return []
    by_id = {image["id"]: {**image, "annotations": []} for image in content["images"]}
    for annotation in content["annotations"]:
        by_id[annotation["image_id"]]["annotations"].append(annotation)
    return list(by_id.values())


def _regions(labels: np.ndarray, classes: MaskClasses) -> Iterator[dict[str, Any]]:
    for label, area, corners in coco_polygons(labels, classes.has_background):
        if label == IGNORE:
            continue
        low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
        yield {
            "category_id": _category_of(label, classes),
            "segmentation": [corners.ravel().tolist()],
            "area": area,
            "bbox": [*low.tolist(), *(high - low).tolist()],
            "iscrowd": 0,
        }


def _objects(objects: Objects) -> Iterator[dict[str, Any]]:
    """Masks are run lengths, as in COCO's own results, so that they read back pixel for pixel."""
    masks: Iterable[Any] = objects.coco_masks() if objects.has_masks else [[] for _ in range(len(objects))]
    columns = objects.classes.tolist(), objects.areas.round(2).tolist(), objects.coco_boxes.round(2).tolist()
    for mask, label, area, box, score in zip(masks, *columns, objects.scores.round(4).tolist(), strict=True):
        yield {"category_id": label, "segmentation": mask, "area": area, "bbox": box, "iscrowd": 0, "score": score}


def _category_of(label: int, classes: MaskClasses) -> int:
    """COCO counts its categories from 1."""
    return label + (not classes.has_background)
