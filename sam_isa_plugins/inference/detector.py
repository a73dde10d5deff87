"""What the predictors of detectors share, whichever library runs their network."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from pycocotools import mask as coco

from ..checkpoints.description import Description
from ..io import MaskClasses
from ..io.objects import Objects
from .blocks import require_finite
from .classifier import Training
from .prediction import Prediction
from .predictor import ImagePredictor

# mmdet draws a box from this score on. A focal loss keeps a detector's scores lower than its precision.
LEAST_SCORE = 0.3
_SAME_OBJECT_IOU = 0.55


class BaseDetector(ImagePredictor):
    """Its predictions have `objects`, whose class 1 is the detector's first."""

    def __init__(self, training: Training, threshold: float | None, tta: bool, min_area: int = 0) -> None:
        classes = classes_with_background(training.names)
        description = Description(classes, training.intensity, flips=training.flips, task="boxes")
        super().__init__(description, threshold, min_area)
        self.tta = tta and training.allows_tta()

    def predict_rgb(self, rgb: np.ndarray) -> Prediction:
        found = self._checked(rgb)
        if self.tta:
            found = fuse_with_mirror_image(found, self._checked(np.ascontiguousarray(rgb[:, ::-1])))
        found = found.select((found.areas > 0) & (found.areas >= self.min_area))
        return Prediction.of_boxes(found.select(found.scores >= (self.threshold or LEAST_SCORE)), found)

    @abstractmethod
    def detect(self, rgb: np.ndarray) -> Objects:
        """Returns every box that the network gives for an image, in that image's pixels."""

    def _checked(self, rgb: np.ndarray) -> Objects:
        found = self.detect(rgb)
        require_finite(np.append(found.boxes, [*found.scores, 0]))
        return found


def classes_with_background(names: tuple[str, ...]) -> MaskClasses:
    return MaskClasses(("background", *names), tuple(range(len(names) + 1)))


def fuse_with_mirror_image(found: Objects, in_mirror_image: Objects) -> Objects:
    """Averages the boxes that both views agree on. A box that one view lacks has the score 0 there.

    Suppressing overlaps instead would also remove the true neighbours that a DETR has learned to keep.
    """
    from scipy.optimize import linear_sum_assignment  # Here, as it takes a quarter of a second to import.

    left, top, right, bottom = in_mirror_image.boxes.T
    width = found.shape[1]
    other = replace(in_mirror_image, boxes=np.column_stack([width - right, top, width - left, bottom]))
    overlaps = np.reshape(coco.iou(found.coco_boxes, other.coco_boxes, [0] * len(other)), (len(found), len(other)))
    may_pair = (overlaps >= _SAME_OBJECT_IOU) & (found.classes[:, None] == other.classes)
    agreement = may_pair * overlaps * np.outer(found.scores, other.scores)
    ours, theirs = linear_sum_assignment(agreement, maximize=True)
    ours, theirs = (indices[agreement[ours, theirs] > 0] for indices in (ours, theirs))

    boxes, scores = found.boxes.copy(), found.scores.copy()
    scores[ours] += other.scores[theirs]
    boxes[ours] += (other.boxes[theirs] - boxes[ours]) * (other.scores[theirs] / scores[ours])[:, None]
    alone = other.select(np.setdiff1d(np.arange(len(other)), theirs))
    classes, scores = np.append(found.classes, alone.classes), np.append(scores, alone.scores) / 2
    fused = Objects.from_boxes(found.shape, np.vstack([boxes, alone.boxes]), classes, scores)
    return fused.select(np.argsort(-scores, kind="stable"))
