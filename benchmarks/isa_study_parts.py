"""The model, data and measures of the study on drawn shapes, as types that isa_study_config.py can name."""

import contextlib
import dataclasses
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from isa_study_task import CLASSES, SIDE, Pictures, draw
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, FUNCTIONS, METRICS, MODELS
from torch import Tensor, nn

from sam_isa_plugins.measures.focus import share_on_mask
from sam_isa_plugins.models import ISAViT
from sam_isa_plugins.models.attention_maps import AttentionRecorder
from sam_isa_plugins.models.isa.rules import RuleConfig

ARCHITECTURE, PATCH = {"width": 48, "depth": 3, "heads": 3, "mlp_ratio": 2}, 4
MAPPED_PICTURES = 200


@DATASETS.register_module()
class DrawnBatches(torch.utils.data.Dataset):
    """Each item is a whole batch of new pictures. Their seeds start at a million times `number`, plus `first`."""

    def __init__(self, batches: int, pictures: int, agreement: float, number: int, first: int = 0) -> None:
        self.batches, self.pictures, self.agreement = batches, pictures, agreement
        self.first_seed = 10**6 * number + first

    def __len__(self) -> int:
        return self.batches

    def __getitem__(self, index: int) -> dict[str, Pictures]:
        return {"pictures": draw(self.pictures, self.agreement, self.first_seed + index)}


@FUNCTIONS.register_module()
def the_one_batch(items: Sequence[Any]) -> Any:
    return items[0]


@MODELS.register_module()
class ShapeClassifier(BaseModel):
    def __init__(self, attention: RuleConfig) -> None:
        super().__init__()
        # The differential rule draws numbers of its own, so every rule takes its other weights from a plain model.
        plain, self.network = _network("softmax"), _network(attention)
        self.network.load_state_dict(self.network.state_dict() | plain.state_dict())
        self.is_differential = attention == "differential"

    def init_weights(self) -> None:
        """The constructor has drawn them."""

    def forward(self, pictures: Pictures, mode: str) -> Any:
        images, labels, masks = pictures
        if mode == "loss":
            return {"loss": nn.functional.cross_entropy(self._logits(images), labels)}
        predictions = torch.cat([self._logits(part).argmax(1) for part in images.split(250)])
        accuracy = 100 * (predictions == labels).float().mean().item()
        return [{"accuracy": accuracy, **self._attention_scores(images[:MAPPED_PICTURES], masks[:MAPPED_PICTURES])}]

    def _logits(self, images: Tensor) -> Tensor:
        return self.network["head"](self.network["backbone"](images)[-1])

    def _attention_scores(self, images: Tensor, masks: Tensor) -> dict[str, float]:
        with contextlib.closing(AttentionRecorder(self.network["backbone"])) as recorder:
            self._logits(images)
            block = recorder.take()
        maps = [block.map(index, (SIDE, SIDE)) for index in range(len(images))]
        shares = [
            share_on_mask(values, mask.cpu().numpy(), stride)
            for (values, stride), mask in zip(maps, masks, strict=True)
        ]
        parts = 2 if self.is_differential else 1  # It has a matrix of scores for each half of a head.
        scores = [
            rows
            for q, k in zip(block.q.chunk(parts, -1), block.k.chunk(parts, -1), strict=True)
            for index in range(len(images))
            for rows in dataclasses.replace(block, q=q, k=k).scores(index, (SIDE, SIDE))
        ]
        return {
            "AoO": 100 * fmean(share.value for share in shares if share),
            "AoO_chance": 100 * fmean(share.chance for share in shares if share),
            "score_deviation": torch.cat(scores).std().item(),
        }


@METRICS.register_module()
class ScoresOfTheBatch(BaseMetric):
    """A test set is one batch, which the model has scored."""

    default_prefix = ""

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, float]]) -> None:
        self.results += data_samples

    def compute_metrics(self, results: list[dict[str, float]]) -> dict[str, float]:
        return results[0]


def _network(attention: RuleConfig) -> nn.ModuleDict:
    backbone = ISAViT(ARCHITECTURE, attention=attention, patch_size=PATCH, out_type="avg_featmap", positions="sincos")
    return nn.ModuleDict({"backbone": backbone, "head": nn.Linear(ARCHITECTURE["width"], CLASSES)})
