"""The measures of separate objects as an mm evaluator."""

from collections.abc import Sequence
from typing import Any

from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS

from ...checkpoints.description import Description
from ...errors import InputError
from ...inference.blocks import Maps
from ...inference.prediction import Prediction
from ...inference.tasks import Record, Task
from ...inference.tasks.objects import BoxesTask, ObjectsTask
from ...inference.tiling import Shape
from ...io import MaskClasses
from ..evaluation import BlockwisePredictionHook


@METRICS.register_module()
class ObjectMetric(BaseMetric):
    """Mask and box AP, mSA, F1, the count's error and the kinds of mistakes, for an `ObjectHead` on a `MaskDataset`.

    Args:
        masks: False for a model that was trained on boxes alone.
        holders: the names of the classes whose masks go on under the objects within them, as a facade's does.
    """

    default_prefix = ""
    runner_hooks = (BlockwisePredictionHook,)
    takes_predictions = True

    def __init__(self, masks: bool = True, holders: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.masks, self.holders = masks, holders

    @property
    def task(self) -> Task:
        classes = MaskClasses.from_dict(self.dataset_meta["mask_classes"])
        description = Description(classes, decoding={"holders": self.holders})
        return ObjectsTask(description) if self.masks else BoxesTask(description)

    def decode(self, maps: Maps, shape: Shape) -> Prediction:
        return self.task.decode(maps, shape)

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        task = self.task
        for sample in data_samples:
            if "prediction" not in sample:
                raise InputError(
                    "ObjectMetric can't read mmseg's logits, which --tta and other metrics ask for. "
                    "For mirrored views, use sam-isa score --tta"
                )
            if sample["predicted_classes"] != task.channels:
                raise InputError(f"ObjectMetric needs an ObjectHead with num_classes={len(task.classes)}")
            self.results.append(task.score(sample["prediction"], sample["pair"]))

    def compute_metrics(self, results: list[Record]) -> dict[str, float]:
        return self.task.summarise(results)
