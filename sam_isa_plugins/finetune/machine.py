"""Activation checkpointing and workers that suit the machine at hand."""

import math
import shutil
from pathlib import Path

import psutil
import torch
from mmengine.config import Config

from ..engine.config.loading import nested_dicts
from ..engine.machine.choice import Machine
from ..errors import InputError
from ..inference.prefetch import is_large
from ..io.parallel import usable_cores
from .planning import Plan
from .settings import MAX_WORKERS

# Numbers that the backward pass keeps for each token, block and channel, with room to spare.
_KEPT_PER_CHANNEL = 24
_BYTES_A_PIXEL = 4  # Three are the colours, and one is the label.
_SHARED_MEMORY = Path("/dev/shm")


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
    processes = plan.settings.gpus or 1
    blocks = plan.recipe.blocks(cfg.model.backbone)
    pixels = plan.schedule.batch_size * math.prod(plan.description.size or ())
    tuned = blocks[cfg.model.backbone.get("first_tuned_block", 0) :]
    activations = sum(pixels / stride**2 * width * _KEPT_PER_CHANNEL for width, stride in tuned)
    weights = sum(12 * width**2 for width, _ in blocks)
    if machine.device.type == "cuda" and processes > 1:  # Asking what is free would occupy the first card.
        room = processes * torch.cuda.get_device_properties(machine.device).total_memory
    else:
        room = machine.free_memory()
    if blocks:
        cfg.model.backbone.with_cp = (activations + processes * weights) * machine.dtype.itemsize > room / 2
    _set_workers(cfg, plan, machine)


def _set_workers(cfg: Config, plan: Plan, machine: Machine) -> None:
    processes, wanted = plan.settings.gpus or 1, plan.settings.workers
    if wanted is None:  # On a CPU, workers would only take cores from the model.
        wanted = min(4, max(usable_cores() // processes, 1)) if machine.device.type == "cuda" else 0
    batch_bytes = plan.schedule.batch_size * math.prod(plan.description.size or ()) * _BYTES_A_PIXEL
    workers = cfg.train_dataloader.num_workers = min(wanted, _workers_that_fit(batch_bytes))
    # An image for tiles may be of any size, and each worker would hold a large image of its own.
    validation = plan.task.manifest.splits["val"]
    has_workers = workers and not plan.description.tile and not any(is_large(sample.image) for sample in validation)
    cfg.val_dataloader.num_workers = cfg.test_dataloader.num_workers = workers if has_workers else 0
    if workers:
        megabytes = max(psutil.virtual_memory().available // (4 * processes * 2**20), 1)
        for step in nested_dicts(cfg.train_dataloader):
            if step.get("type") == "Remember":
                step["megabytes"] = megabytes


def _workers_that_fit(batch_bytes: int) -> int:
    """Each worker has two batches in shared memory, and the model one. A Docker container has only 64 MB of it."""
    if not _SHARED_MEMORY.is_dir():
        return MAX_WORKERS
    return max((shutil.disk_usage(_SHARED_MEMORY).free // batch_bytes - 2) // 2, 0)
