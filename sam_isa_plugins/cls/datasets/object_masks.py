"""Images with a mask of their objects, for measuring where a classifier looks."""

import copy
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import mmcv
import numpy as np
from mmcv.transforms import LoadImageFromFile, Resize
from mmengine.dataset import Compose
from mmpretrain.registry import DATASETS

from ...errors import InputError
from ...io import list_images, read_image
from ..watermark import AddWatermark
from .base import RESIZE_AND_CROP, FolderDataset, read_text

# IGNORED is 0, so that the padding of a crop is ignored.
IGNORED, BACKGROUND, OBJECT = np.arange(3, dtype=np.uint8)


class ObjectMaskDataset(FolderDataset):
    """Takes a classifier's ordinary test pipeline, and sends the mask through the same resize and crop.

    Its samples have the boolean fields `object_mask` and `valid_mask`, of the size of the network's input.
    """

    def __init__(self, data_root: str, pipeline: Sequence, **kwargs: Any) -> None:
        super().__init__(data_root, pipeline, **kwargs)
        self.adapt_pipeline()
        steps = [step for step in self.pipeline.transforms[:-1] if not isinstance(step, AddWatermark)]
        self.mask_pipeline = Compose([_for_masks(step) for step in steps])

    def adapt_pipeline(self) -> None:
        self.drop_from_pipeline(LoadImageFromFile)

    def load(self, sample: dict) -> tuple[np.ndarray, np.ndarray]:
        """The image in RGB, and for each pixel IGNORED, BACKGROUND or OBJECT."""
        raise NotImplementedError

    def prepare_data(self, idx: int) -> dict:
        sample = self.get_data_info(idx)
        image, regions = self.load(sample)
        shape = image.shape[:2]
        if regions.shape != shape:
            raise InputError(f"{sample['img_path']} is of shape {shape}, but its mask is of shape {regions.shape}")
        packed = self.pipeline({**sample, "img": mmcv.rgb2bgr(image), "img_shape": shape, "ori_shape": shape})
        regions = self.mask_pipeline({"img": regions})["img"]
        packed["data_samples"].set_data({"object_mask": regions == OBJECT, "valid_mask": regions != IGNORED})
        return packed


@DATASETS.register_module()
class ImageNetS(ObjectMaskDataset):
    """ImageNet-S (Gao et al., TPAMI 2022). `data_root` is ImageNetS50, ImageNetS300 or ImageNetS919.

    Images are taken from its `validation/`, or from `image_root`, such as ImageNet-1k's `val/`. They pair with
    masks by stem alone, because the two sets put some images under different WNIDs.
    """

    def __init__(self, data_root: str, pipeline: Sequence, image_root: str | None = None, **kwargs: Any) -> None:
        self.image_root = Path(image_root or f"{data_root}/validation").expanduser()
        super().__init__(data_root, pipeline, **kwargs)

    def load_data_list(self) -> list[dict]:
        folder = self.root / "validation-segmentation"
        masks = list_images(folder, recursive=True)
        if not masks:
            raise InputError(f"{folder}: holds no masks")
        images = {image.stem: image for image in list_images(self.image_root, recursive=True)}
        if lone := [mask for mask in masks if mask.stem not in images]:
            raise InputError(f"{lone[0]} has no image in {self.image_root} ({len(lone)} masks have none)")
        return [{"img_path": str(images[mask.stem]), "mask_path": str(mask)} for mask in masks]

    def load(self, sample: dict) -> tuple[np.ndarray, np.ndarray]:
        colours = read_image(sample["mask_path"]).astype(np.int32)
        ids = colours[..., 0] + 256 * colours[..., 1]
        # ImageNet is conventionally read as stored, without regard to EXIF rotation.
        image = mmcv.imread(sample["img_path"], flag="color_ignore_orientation")
        if image is None:
            raise InputError(f"{sample['img_path']}: can't be read")
        return mmcv.bgr2rgb(image), np.select([ids == 1000, ids == 0], [IGNORED, BACKGROUND], OBJECT)


@DATASETS.register_module()
class ImageNetSegmentation(ObjectMaskDataset):
    """The MATLAB file of Guillaumin et al. (IJCV 2014). Images are stretched to `size`, never cropped."""

    def __init__(
        self, data_root: str, pipeline: Sequence, ann_file: str = "gtsegs_ijcv.mat", size: int = 224, **kwargs: Any
    ) -> None:
        self.file = Path(data_root).expanduser() / ann_file
        self.size = size
        super().__init__(data_root, pipeline, **kwargs)

    def adapt_pipeline(self) -> None:
        self.drop_from_pipeline((LoadImageFromFile, *RESIZE_AND_CROP))
        self.pipeline.transforms.insert(0, Resize((self.size, self.size), backend="pillow"))

    def load_data_list(self) -> list[dict]:
        try:
            with h5py.File(self.file) as content:
                count = len(content["value/img"])
        except (OSError, KeyError) as error:
            cause = "not a MATLAB 7.3 file with /value/img" if self.file.is_file() else "no such file"
            raise InputError(f"{self.file}: {cause}") from error
        return [{"img_path": f"{self.file}#{row}", "row": row} for row in range(count)]

    def load(self, sample: dict) -> tuple[np.ndarray, np.ndarray]:
        with h5py.File(self.file) as content:  # It is opened anew, because a handle does not survive a worker's fork.
            image = content[content["value/img"][sample["row"], 0]][()]
            cell = content[content["value/gt"][sample["row"], 0]]
            mask = content[cell[0, 0]][()]
        # MATLAB stores the axes in reverse.
        return np.ascontiguousarray(image.T), np.where(mask.T > 0, OBJECT, BACKGROUND)


@DATASETS.register_module()
class CocoObjects(ObjectMaskDataset):
    """The union of an image's instance masks, crowds too, from a COCO-format file; or only of `categories`."""

    def __init__(
        self,
        data_root: str,
        pipeline: Sequence,
        ann_file: str = "annotations/instances_val2017.json",
        image_root: str = "val2017",
        categories: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.file = Path(data_root).expanduser() / ann_file
        self.image_root = Path(data_root).expanduser() / image_root
        self.categories = categories
        super().__init__(data_root, pipeline, **kwargs)

    def load_data_list(self) -> list[dict]:
        text = read_text(self.file)
        try:
            return self._samples(json.loads(text))
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{self.file}: not COCO-format instance masks ({error!r})") from error

    def _samples(self, content: dict) -> list[dict]:
        ids = {category["name"]: category["id"] for category in content["categories"]}
        if unknown := [name for name in self.categories or () if name not in ids]:
            raise InputError(f"{self.file} has no category {', '.join(unknown)}")
        wanted = {ids[name] for name in self.categories or ids}
        outlines = defaultdict(list)
        for annotation in content["annotations"]:
            if annotation["category_id"] in wanted:
                if not annotation.get("segmentation"):
                    raise InputError(f"{self.file}: annotation {annotation['id']} has no segmentation")
                outlines[annotation["image_id"]].append(annotation["segmentation"])
        return [
            {
                "img_path": str(self.image_root / image["file_name"]),
                "mask_shape": (image["height"], image["width"]),
                "outlines": outlines[image["id"]],
            }
            for image in content["images"]
        ]

    def load(self, sample: dict) -> tuple[np.ndarray, np.ndarray]:
        regions = np.full(sample["mask_shape"], BACKGROUND)
        for outline in sample["outlines"]:
            regions[_rasterise(outline, sample)] = OBJECT
        return read_image(sample["img_path"]), regions


def _rasterise(outline: list | dict, sample: dict) -> np.ndarray:
    from pycocotools import mask as coco  # Only this dataset needs it, and mmpretrain does not install it.

    shape = sample["mask_shape"]
    if isinstance(outline, list):
        polygons = [polygon for polygon in outline if len(polygon) >= 6]  # Fewer points have no area.
        return coco.decode(coco.merge(coco.frPyObjects(polygons, *shape))) > 0 if polygons else np.zeros(shape, bool)
    if tuple(outline["size"]) != shape:
        raise InputError(f"{sample['img_path']} is listed with shape {shape}, but has a mask of {outline['size']}")
    return coco.decode(coco.frPyObjects(outline, *shape) if isinstance(outline["counts"], list) else outline) > 0


def _for_masks(step: Any) -> Any:
    if not isinstance(step, RESIZE_AND_CROP):
        known = ", ".join(kind.__name__ for kind in RESIZE_AND_CROP)
        raise InputError(f"a mask can't follow its image through {type(step).__name__}, only through {known}")
    step = copy.copy(step)
    # Pillow's nearest neighbour is centred; OpenCV's would shift the mask against its image.
    step.interpolation, step.backend = "nearest", "pillow"
    return step
