"""Stops a run that has turned NaN, before it can replace a good checkpoint."""

import math
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from ...errors import DivergedError

_ADVICE = "Earlier checkpoints are untouched. Lower the learning rate, or use bfloat16 or float32 in place of float16"


@HOOKS.register_module()
class DivergenceHook(Hook):
    priority = "HIGH"

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: dict[str, Any] | None = None
    ) -> None:
        losses = {name: torch.as_tensor(value).item() for name, value in (outputs or {}).items() if "loss" in name}
        if broken := [f"{name} is {value}" for name, value in losses.items() if not math.isfinite(value)]:
            # The first loss is the total, which says least about the cause.
            terms = ", ".join(broken[1:4] or broken)
            raise DivergedError(f"{terms} at step {runner.iter + 1}{_naming_images(data_batch)}. {_ADVICE}")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # A gradient can be NaN under a finite loss, and on another rank than the one that saves.
        weights = checkpoint["state_dict"]
        for name, tensor in weights.items():
            if isinstance(tensor, Tensor) and tensor.isnan().any():
                raise DivergedError(f"{name} is NaN by step {runner.iter}, so no checkpoint is written. {_ADVICE}")


def _naming_images(data_batch: Any) -> str:
    samples = data_batch.get("data_samples", []) if isinstance(data_batch, dict) else []
    paths = [str(sample.img_path) for sample in samples if hasattr(sample, "img_path")]
    return f", on {', '.join(paths[:4])}{', ...' if len(paths) > 4 else ''}" if paths else ""
