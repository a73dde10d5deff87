"""`MMSegInferencer` looks for `LoadImageFromFile` in the test pipeline by name. Let `ReadImage` stand in for it."""

import functools
from typing import Any

from mmcv.transforms import BaseTransform
from mmengine.config import Config
from mmengine.dataset import Compose
from mmseg.apis import MMSegInferencer
from mmseg.datasets.transforms import LoadImageFromNDArray
from mmseg.registry import TRANSFORMS

from ..engine.config.loading import datasets_in


class _ReadInput(BaseTransform):
    """Takes what the inferencer passes on: a path, a BGR array, or a sample that holds either."""

    def __init__(self, reader: dict[str, Any]) -> None:
        self.from_file, self.from_array = TRANSFORMS.build(reader), LoadImageFromNDArray()

    def transform(self, given: Any) -> dict[str, Any]:
        sample = given if isinstance(given, dict) else {"img_path" if isinstance(given, str) else "img": given}
        return self.from_array(sample) if "img" in sample else self.from_file(sample)


_stock_init_pipeline = MMSegInferencer._init_pipeline


@functools.wraps(_stock_init_pipeline)
def _init_pipeline(inferencer: MMSegInferencer, cfg: Config) -> Compose:
    match [dataset["pipeline"] for dataset in datasets_in(cfg.get("test_dataloader"))]:
        case [[{"type": "ReadImage"} as reader, *rest], *_]:
            return Compose([_ReadInput(reader), *(step for step in rest if step["type"] != "LoadAnnotations")])
    return _stock_init_pipeline(inferencer, cfg)


MMSegInferencer._init_pipeline = _init_pipeline
