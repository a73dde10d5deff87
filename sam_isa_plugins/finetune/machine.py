"""Activation checkpointing and workers that suit the machine at hand."""

import math
import os

import torch
from mmengine.config import Config

from ..engine.machine.choice import Machine
from ..errors import InputError
from ..inference.prefetch import is_large
from .planning import Plan

# Numbers that the backward pass keeps for each token, block and channel, with room to spare.
_KEPT_PER_CHANNEL = 24


def require_devices(machine: Machine, count: int) -> None:
    if count == 1 or machine.device.type == "cpu":
        return
    if machine.device.index is not None:
        raise InputError(
            f"--gpus takes the first {count} cards, not --device {machine.device}: set CUDA_VISIBLE_DEVICES"
        )
    if count > (present := torch.cuda.device_count() if machine.device.type == "cuda" else 1):
        raise InputError(f"--gpus {count}: this machine has {present}")
    if not torch.distributed.is_nccl_available():
        raise InputError(f"--gpus {count}: this PyTorch has no NCCL, as on Windows, so it trains on one card")


def fit_to_machine(cfg: Config, plan: Plan, machine: Machine) -> None:
    manifest, processes = plan.task.manifest, plan.settings.gpus or 1
    blocks = plan.recipe.blocks(cfg.model.backbone)
    pixels = plan.schedule.batch_size * math.prod(plan.description.size or ())
    tuned = blocks[cfg.model.backbone.get("first_tuned_block", 0) :]
    activations = sum(pixels / stride**2 * width * _KEPT_PER_CHANNEL for width, stride in tuned)
    weights = sum(12 * width**2 for width, _ in blocks)
    if machine.device.type == "cuda" and processes > 1:  # Asking what is free would occupy the first card.
        room = processes * torch.cuda.get_device_properties(machine.device).total_memory
    else:
        room = machine.free_memory()
    cfg.model.backbone.with_cp = (activations + processes * weights) * machine.dtype.itemsize > room / 2
    # On a CPU, workers would only take cores from the model.
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.num_workers = min(4, os.cpu_count() or 1) if machine.device.type == "cuda" else 0
    if cfg.val_dataloader.num_workers and any(is_large(pair.image) for pair in manifest.splits["val"]):
        cfg.val_dataloader.num_workers = cfg.test_dataloader.num_workers = 0  # Each would hold images of its own.
