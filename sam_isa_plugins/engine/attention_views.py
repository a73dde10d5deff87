"""What one model sees in an image with plain attention and with inhibited attention."""

import contextlib
import copy
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DATASETS

from ..io import Intensity, read_image
from ..measures.attention_view import SCORE_BIN, View
from ..models.attention_maps import AttentionRecorder
from ..models.isa.conversion import inhibited
from ..models.isa.rules import DifferentialRule, InhibitedRule
from ..models.vit.attention import Attention
from .attention_hook import backbone_of, unpadded_shape
from .config.model_loading import evaluated_dataset


class Viewer:
    """Runs a model's test pipeline on an image file, and then each of its `variants`."""

    def __init__(self, cfg: Config, model: Any, score_threshold: float) -> None:
        dataset = evaluated_dataset(cfg)
        self.pipeline = Compose([step for step in dataset["pipeline"] if not _is_loading_step(step)])
        self.variants = variants(model)
        with DATASETS.switch_scope_and_registry(None) as toolbox_datasets:
            metainfo = dataset.get("metainfo") or getattr(toolbox_datasets.get(dataset["type"]), "METAINFO", {})
        self.class_names = dict(enumerate(metainfo.get("classes") or ()))
        self.intensity = Intensity.from_dict(metainfo.get("intensity"))
        self.score_threshold = score_threshold

    def __call__(self, path: Path) -> dict[str, View]:
        image = np.ascontiguousarray(read_image(path, self.intensity)[..., ::-1])  # The toolboxes' pipelines take BGR.
        shape = image.shape[:2]
        packed = self.pipeline({"img": image, "img_path": str(path), "img_shape": shape, "ori_shape": shape})
        return {name: self._view(model, copy.deepcopy(packed)) for name, model in self.variants.items()}

    @torch.no_grad()
    def _view(self, model: Any, packed: dict) -> View:
        with contextlib.closing(AttentionRecorder(backbone_of(model))) as recorder:
            (prediction,) = model.test_step(pseudo_collate([packed]))
            block = recorder.take()
        height, width = shape = unpadded_shape(prediction, packed["inputs"].shape[1:])
        counts: Counter[int] = Counter()
        for scores in block.scores(0, shape):
            bins, sizes = (scores / SCORE_BIN).round().long().unique(return_counts=True)
            counts.update(dict(zip(bins.tolist(), sizes.tolist(), strict=True)))
        image = packed["inputs"][:, :height, :width].flip(0).permute(1, 2, 0).byte().numpy()
        return View(image, block.map(0, shape), counts, *self._detections(prediction))

    def _detections(self, prediction: Any) -> tuple[np.ndarray, list[str]]:
        if "pred_instances" not in prediction:
            return np.empty((0, 4)), []
        found = prediction.pred_instances[prediction.pred_instances.scores >= self.score_threshold].numpy()
        names = [self.class_names.get(label, label) for label in found.labels]
        captions = [f"{name} {score:.2f}" for name, score in zip(names, found.scores, strict=True)]
        return found.bboxes * np.tile(prediction.get("scale_factor", (1, 1))[:2], 2), captions


def variants(model: Any) -> dict[str, Any]:
    """Returns, by title, the model and a copy with the other kind of attention. A differential model has no copy."""
    if any(isinstance(module, DifferentialRule) for module in model.modules()):
        return {"differential": model}
    counterpart = copy.deepcopy(model)
    backbone = backbone_of(counterpart)
    if rules := [module for module in backbone.modules() if isinstance(module, InhibitedRule)]:
        for rule in rules:
            torch.nn.init.zeros_(rule.alpha)
        return {"plain (same weights, α = 0)": counterpart, "inhibited": model}
    if layers := [module for module in backbone.modules() if isinstance(module, Attention)]:
        for layer in layers:
            layer.rule = InhibitedRule(layer.heads).to(layer.qkv.weight.device)
    else:
        inhibited(backbone)
    counterpart.eval()
    return {"plain": model, "inhibited (same weights, α = 1)": counterpart}


def _is_loading_step(step: dict) -> bool:
    return str(step["type"]).rpartition(".")[2].startswith("Load")
