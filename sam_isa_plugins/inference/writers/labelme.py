"""Predictions as LabelMe files, to be corrected in an annotation tool and trained on."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ...io import IGNORE, MaskClasses
from ...io.annotations.outlines import labelme_polygons
from ...io.objects import Objects
from .draft import Draft, Result
from .pictures import copy_picture


def write_labelme(result: Result, draft: Draft) -> None:
    classes, labels, objects = result.task.classes, result.prediction.labels, result.prediction.objects
    if objects is None:
        regions = labelme_polygons(labels, classes.has_background)
        shapes = [_shape(classes.names[label], "polygon", corners) for label, _, corners in regions if label != IGNORE]
    else:
        shapes = list(_shapes_of_objects(objects, classes))
    content = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": PurePosixPath(copy_picture(result, draft, "labelme")).name,
        "imageData": None,
        "imageHeight": labels.shape[0],
        "imageWidth": labels.shape[1],
        "predictionClasses": classes.to_dict(),
    }
    draft.new_file(f"labelme/{draft.stem_of(result.plane)}.json").write_text(json.dumps(content))


def _shapes_of_objects(objects: Objects, classes: MaskClasses) -> Iterator[dict[str, Any]]:
    """The parts of one object share its number as their group."""
    for index, (label, score, mask) in enumerate(zip(objects.classes, objects.scores, objects.masks(), strict=True)):
        if objects.has_masks:
            parts = labelme_polygons(np.ascontiguousarray(mask.patch).view(np.uint8), 1)
            outlines = [("polygon", corners + np.array([mask.left, mask.top])) for *_, corners in parts]
        else:
            outlines = [("rectangle", objects.boxes[index].reshape(2, 2).round(2))]
        for kind, points in outlines:
            yield _shape(classes.names[label], kind, points) | {"group_id": index + 1, "score": round(float(score), 4)}


def _shape(label: str, kind: str, points: np.ndarray) -> dict[str, Any]:
    return {"label": label, "points": points.tolist(), "group_id": None, "shape_type": kind, "flags": {}}
