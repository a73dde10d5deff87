"""All that importing `seg` patches, so that mmseg's own tools take our configs and our files."""

import functools
from pathlib import Path
from typing import Any

from mmcv.transforms import BaseTransform
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.runner import CheckpointLoader
from mmengine.runner import checkpoint as mm_checkpoint
from mmengine.runner import runner as mm_runner
from mmseg.apis import MMSegInferencer
from mmseg.datasets.transforms import LoadImageFromNDArray
from mmseg.registry import TRANSFORMS
from torch import nn

from ..checkpoints.adapter_file import is_adapter_file, read_adapter_file
from ..engine.config.loading import datasets_in
from ..errors import InputError
from ..io import BINARY
from ..models import SAMAdapterViT
from .dataset import dataset_meta
from .trained.authors import is_from_authors, state_from_authors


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
    """The inferencer looks for `LoadImageFromFile` by name, so `ReadImage` has to stand in for it."""
    match [dataset["pipeline"] for dataset in datasets_in(cfg.get("test_dataloader"))]:
        case [[{"type": "ReadImage"} as reader, *rest], *_]:
            return Compose([_ReadInput(reader), *(step for step in rest if step["type"] != "LoadAnnotations")])
    return _stock_init_pipeline(inferencer, cfg)


def _load_adapter_files_too(filename: str, *args: Any, **kwargs: Any) -> Any:
    if not _is_whole_adapter_file(path := Path(filename).expanduser()):
        return _load_checkpoint(filename, *args, **kwargs)
    trained = read_adapter_file(path)
    description = trained.description
    of_data = dataset_meta(description.classes, description.intensity) | {"purpose": description.purpose}
    # As in a training checkpoint, the config says with which settings the tensors were trained. It is never executed.
    return {"state_dict": trained.state, "meta": {"dataset_meta": of_data, "cfg": f"model = {description.parts!r}"}}


def _is_whole_adapter_file(path: Path) -> bool:
    try:
        return is_adapter_file(path)
    except InputError:  # Nothing says that it is ours, so mmengine's loader gives the verdict.
        return False


def _load_authors_checkpoints_too(model: nn.Module, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
    """Here and not in the loader, which can't tell our model from a port that keeps the authors' own names."""
    if any(isinstance(part, SAMAdapterViT) for part in model.modules()) and is_from_authors(checkpoint):
        checkpoint = {"state_dict": state_from_authors(checkpoint), "meta": {"dataset_meta": dataset_meta(BINARY)}}
    return _load_to_model(model, checkpoint, *args, **kwargs)


_load_checkpoint, _load_to_model = CheckpointLoader.load_checkpoint, mm_checkpoint._load_checkpoint_to_model
CheckpointLoader.load_checkpoint = staticmethod(_load_adapter_files_too)
mm_checkpoint._load_checkpoint_to_model = mm_runner._load_checkpoint_to_model = _load_authors_checkpoints_too
MMSegInferencer._init_pipeline = _init_pipeline
