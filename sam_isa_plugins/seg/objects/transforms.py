"""Pipeline steps that read an image's objects, and turn a view of them into targets."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import InstanceData, PixelData
from mmseg.registry import TRANSFORMS
from mmseg.structures import SegDataSample

from ...errors import InputError
from ...io import BINARY
from ...io.objects import Objects
from .targets import UNLABELLED, Targets


@TRANSFORMS.register_module()
class ReadObjects(BaseTransform):
    """Reads the objects of a `MaskDataset`'s sample at the image's present size, so it comes after any resizing.

    Args:
        masks: False to learn from boxes alone.
    """

    def __init__(self, masks: bool = True) -> None:
        self.masks = masks

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        objects = results["pair"].objects(results["mask_classes"] or BINARY, boxes=not self.masks)
        return with_objects(results, objects if self.masks else replace(objects, runs=None))


@TRANSFORMS.register_module()
class PackObjects(BaseTransform):
    """In place of `PackSegInputs`. Of the steps that move pixels, only one `RandomView` may follow `ReadObjects`."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        objects, image = results["objects"], results["img"]
        shape = image.shape[:2]
        if results.get("flip") or ("to_source" not in results and shape != objects.shape):
            raise InputError(
                "PackObjects can't follow the objects through that pipeline: crop and flip with RandomView"
            )
        to_source = results.get("to_source", np.eye(2, 3))
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        # The border gets 0, so the numbers are stored one higher.
        numbers = cv2.warpAffine(results["object_numbers"], to_source, shape[::-1], flags=flags).astype(np.int32) - 1
        is_beyond = numbers == UNLABELLED
        # A reflection would give an object at the image's edge a twin, and no edge between them.
        image = np.where(is_beyond[..., None], np.array(cv2.mean(image)[:3], np.uint8), image)
        if objects.has_masks:
            numbers[np.append(False, objects.crowds)[numbers.clip(0)]] = UNLABELLED
            targets = Targets.of_masks(numbers, objects.classes)
        else:
            shown = _in_view(np.array([[0, 0, *objects.shape[::-1]]]), to_source)[0].clip(0, np.tile(shape[::-1], 2))
            targets = Targets.of_boxes(replace(objects, shape=shape, boxes=_in_view(objects.boxes, to_source)), shown)
            targets.numbers[is_beyond & (targets.numbers == 0)] = UNLABELLED
        return {"inputs": torch.from_numpy(image.transpose(2, 0, 1).copy()), "data_samples": _packed(targets)}


def with_objects(results: dict[str, Any], objects: Objects) -> dict[str, Any]:
    objects = objects.resized(results["img"].shape)
    # OpenCV warps floats, which hold whole numbers up to 16 million exactly.
    numbers = objects.paint(np.arange(len(objects)) + 1, np.uint16 if len(objects) < 2**16 - 1 else np.float32) + 1
    # `RandomView` looks for objects in the map of classes.
    labels = np.append([0, 0], objects.classes * ~objects.crowds).astype(np.uint8)[numbers.astype(np.int32)]
    return {**results, "objects": objects, "object_numbers": numbers, "gt_seg_map": labels}


def _in_view(boxes: np.ndarray, to_source: np.ndarray) -> np.ndarray:
    """The boxes around the turned boxes. The matrix counts from the first pixel's centre, and boxes from its corner."""
    to_view = cv2.invertAffineTransform(to_source)
    corners = (boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] - 0.5) @ to_view[:, :2].T + to_view[:, 2] + 0.5
    return np.concatenate([corners.min(1), corners.max(1)], axis=1)


def _packed(targets: Targets) -> SegDataSample:
    """In few bytes, since a loader's workers send it through shared memory."""
    sample = SegDataSample(metainfo={"img_shape": targets.numbers.shape})
    sample.gt_objects = PixelData(
        numbers=torch.from_numpy(targets.numbers[None].astype(np.int16 if len(targets.boxes) < 2**15 else np.int32)),
        centrality=torch.from_numpy((targets.centrality[None] * 255).round().astype(np.uint8)),
    )
    sample.gt_instances = InstanceData(bboxes=torch.from_numpy(targets.boxes), labels=torch.from_numpy(targets.classes))
    return sample
