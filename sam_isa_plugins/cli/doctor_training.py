"""Trains the default model for a few steps on drawn images, to show that this machine can.

The weights are random, so that nothing is downloaded.
"""

import copy
import math
import time
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from mmengine.config import ConfigDict
from mmengine.registry import MODELS, DefaultScope
from mmengine.structures import PixelData
from torch import Tensor, nn

from ..engine.machine.choice import Machine
from ..finetune.recipes import recipe_for
from ..models.encoders.frozen_base import RANDOM

MODEL, SIDE, BATCH, STEPS = "dinov2-s", 112, 2, 4
# Half precision turns the gradient by a few degrees. A wrong kernel turns it by far more, or changes its length.
_MOST_GRADIENT_ERROR = 0.5
_LOSS_SCALE_IN_FLOAT16 = 256


class Training(NamedTuple):
    title: str
    losses: list[float]
    gradient_error: float | None  # of the first step, against float32 on the CPU; None where that is the machine
    seconds: float  # of the fastest step

    @property
    def fault(self) -> str | None:
        if not all(map(math.isfinite, self.losses)):
            return "its loss is not finite"
        if self.gradient_error is not None and not self.gradient_error <= _MOST_GRADIENT_ERROR:
            return "its gradient is not the CPU's"
        return None if self.losses[-1] < self.losses[0] else "its loss does not fall"

    def __str__(self) -> str:
        against = "" if self.gradient_error is None else f"; the gradient is {self.gradient_error:.1%} off the CPU's"
        return (
            f"{self.title} with LoRA, {STEPS} steps of {BATCH} images of {SIDE}×{SIDE}: the loss went from "
            f"{self.losses[0]:.3f} to {self.losses[-1]:.3f}, at {self.seconds:.2g} s a step{against}."
        )


def train_briefly(machine: Machine) -> Training:
    torch.manual_seed(0)
    model, plain = _untrained_model(), Machine(torch.device("cpu"), torch.float32)
    expected = None if machine == plain else _loss_and_gradient(copy.deepcopy(model), plain)[1]
    machine.place(model)
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=3e-4)
    losses, times, error = [], [], None
    for step in range(STEPS):
        start = time.perf_counter()
        loss, gradient = _loss_and_gradient(model, machine)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss)
        times.append(time.perf_counter() - start)
        if step == 0 and expected is not None:
            error = ((gradient - expected).norm() / expected.norm()).item()
    return Training(recipe_for(MODEL).preset.title, losses, error, min(times))


def _untrained_model() -> nn.Module:
    recipe = recipe_for(MODEL)
    parts = recipe.parts(RANDOM)
    parts["decode_head"].update(recipe.class_head(RANDOM, (0.5, 0.5), tiled=False))
    with DefaultScope.overwrite_default_scope("mmseg"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mm(seg|engine)")
        model = MODELS.build(ConfigDict(parts))
    for name, weight in model.named_parameters():
        if name.endswith(".gamma"):  # DINOv2 starts with its blocks switched off, which would hide their faults.
            nn.init.constant_(weight, 0.5)
    return model.train()


def _loss_and_gradient(model: Any, machine: Machine) -> tuple[float, Tensor]:
    """The task is to find the bright blotches in a batch that is always the same."""
    from mmseg.structures import SegDataSample

    blotches = torch.randn(BATCH, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    images = nn.functional.interpolate(blotches, SIDE, mode="bilinear").to(machine.device)
    samples = [SegDataSample(gt_sem_seg=PixelData(data=(image.mean(0, keepdim=True) > 0).long())) for image in images]
    is_half = machine.dtype != torch.float32
    with torch.autocast(machine.device.type, machine.dtype) if is_half else nullcontext():
        loss, _ = model.parse_losses(model(images, samples, mode="loss"))
    scale = _LOSS_SCALE_IN_FLOAT16 if machine.dtype == torch.float16 else 1
    (scale * loss).backward()
    gradients = [weight.grad.div_(scale).flatten() for weight in model.parameters() if weight.grad is not None]
    return loss.item(), torch.cat(gradients).cpu()
