"""Gives each object of a scene to one window, although the windows' margins let two or four of them see it."""

from dataclasses import replace

import numpy as np
from pycocotools import mask as coco_masks

from ..io.containers import Plane
from .prediction import Prediction

# Two windows may disagree by a few pixels on where an object's centre lies, so both offer what is this near a seam.
_SEAM = 16
_LEAST_IOU_OF_ONE_OBJECT = 0.5


class SceneObjects:
    def __init__(self) -> None:
        self._near_seams = np.empty((0, 4))  # as left, top, width and height in the scene

    def claim(self, prediction: Prediction, plane: Plane) -> Prediction:
        """Keeps the objects that lie in this window's core, unless an earlier window has them."""
        if (objects := prediction.objects) is None:
            return prediction
        rows, columns = plane.core
        centres = objects.centres
        depth = np.minimum(centres - (columns.start, rows.start), (columns.stop, rows.stop) - centres).min(axis=1)
        boxes = objects.coco_boxes + np.array([*plane.corner[::-1], 0, 0])
        is_own, is_near_seam = depth >= -_SEAM, np.abs(depth) <= 2 * _SEAM
        earlier = self._near_seams[self._near_seams[:, 1] + self._near_seams[:, 3] >= plane.corner[0]]
        if len(earlier) and is_near_seam.any():
            overlaps = coco_masks.iou(boxes[is_near_seam], earlier, [False] * len(earlier))
            is_own[is_near_seam] &= overlaps.max(axis=1) < _LEAST_IOU_OF_ONE_OBJECT
        self._near_seams = np.vstack([earlier, boxes[is_own & is_near_seam]])
        return replace(prediction, objects=objects.select(is_own), candidates=None)
