"""Test-time augmentation that merges boxes as `sam-isa predict --tta` does."""

from typing import Any

from mmdet.registry import MODELS
from mmengine.model import BaseTTAModel
from mmengine.structures import InstanceData

from ..errors import InputError
from ..inference.detector import fuse_with_mirror_image
from .predictor import as_objects


@MODELS.register_module()
class MirroredBoxesTTAModel(BaseTTAModel):
    """Averages the boxes of an image and of its mirror image. mmdet's own suppresses overlaps, which a DETR means."""

    def merge_preds(self, data_samples_list: list[list[Any]]) -> list[Any]:
        return [self._merged(*views) for views in data_samples_list]

    def _merged(self, *views: Any) -> Any:
        if [view.get("flip") and view.get("flip_direction") for view in views] != [False, "horizontal"]:
            raise InputError("MirroredBoxesTTAModel takes each image and then its mirror image: leave tta_pipeline out")
        fused = fuse_with_mirror_image(*(as_objects(view.pred_instances, view.ori_shape) for view in views))
        like = views[0].pred_instances
        views[0].pred_instances = InstanceData(
            bboxes=like.bboxes.new_tensor(fused.boxes),
            scores=like.scores.new_tensor(fused.scores),
            labels=like.labels.new_tensor(fused.classes - 1),
        )
        return views[0]
