"""Pipeline steps that read files as people save them, and resize as SAM-Adapter does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.datasets.transforms import PackSegInputs
from mmseg.registry import TRANSFORMS
from PIL import Image

from ..io import Intensity, Sample
from ..io.containers.pictures.images import rescaled_shape, resize_image


@TRANSFORMS.register_module()
class ReadImage(BaseTransform):
    """In place of `LoadImageFromFile`, and BGR like it. OpenCV misreads CVC-ClinicDB's TIFFs, among others.

    `intensity` is `dict(channels=, range=)`, for images that come from no `MaskDataset` with a manifest.
    """

    def __init__(self, intensity: dict[str, Any] | None = None) -> None:
        self.intensity = Intensity.from_dict(intensity)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        sample = results.get("pair") or Sample(Path(results["img_path"]), None)
        image = np.ascontiguousarray(sample.pixels(results.get("intensity") or self.intensity)[..., ::-1])
        return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


@TRANSFORMS.register_module()
class ReadMask(BaseTransform):
    """In place of `LoadAnnotations`, for which 255 means ignore: class indices, at the image's original size."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        if "seg_map_path" not in results:  # mmseg's inference_model runs the test pipeline without a mask.
            return results
        pair = results.get("pair") or Sample(Path(results.get("img_path", "")), Path(results["seg_map_path"]))
        labels = pair.labels(results.get("mask_classes"))
        labels = resize_image(labels, results["ori_shape"], Image.Resampling.NEAREST)
        return {**results, "gt_seg_map": labels, "seg_fields": [*results.get("seg_fields", []), "gt_seg_map"]}


@TRANSFORMS.register_module()
class Stretch(BaseTransform):
    """To `size`, a side or (height, width), with Pillow's filter, which unlike OpenCV's doesn't alias on shrinking."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = (size, size) if isinstance(size, int) else tuple(size)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return _resize_sample(results, self.size)


@TRANSFORMS.register_module()
class Rescale(BaseTransform):
    """To `scale` times the image's own size, with the same filter."""

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        return _resize_sample(results, rescaled_shape(results["img"].shape, self.scale))


@TRANSFORMS.register_module()
class PackView(PackSegInputs):
    """`PackSegInputs` for our heads, with labels as bytes. mmseg's 8 bytes a pixel fill a container's shared memory."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        # What `Remember` keeps is read-only, which a tensor can't be.
        image, labels = (np.require(results[key], requirements="W") for key in ("img", "gt_seg_map"))
        packed = super().transform({**results, "img": image, "gt_seg_map": labels})
        truth = packed["data_samples"].gt_sem_seg
        truth.data = truth.data.byte()
        return packed


def _resize_sample(results: dict[str, Any], size: tuple[int, ...]) -> dict[str, Any]:
    height, width = results["img"].shape[:2]
    results["img"] = resize_image(results["img"], size)
    results["img_shape"] = size
    results["scale_factor"] = (size[1] / width, size[0] / height)
    for key in results.get("seg_fields", []):
        results[key] = resize_image(results[key], size, Image.Resampling.NEAREST)
    return results
