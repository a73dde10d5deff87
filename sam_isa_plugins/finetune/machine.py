"""Precision, activation checkpointing and workers for the machine at hand."""

import os

import psutil
import torch
from mmengine.config import Config

from ..engine.runner import enable_mixed_precision, has_gpu_before_ampere
from ..models.encoders.sam import ARCHITECTURES

# Numbers that the backward pass keeps for each token, block and channel, with room to spare.
_KEPT_PER_CHANNEL = 24


def default_size() -> int:
    """SAM's own size on a GPU. A CPU would take hours at that."""
    return 1024 if torch.cuda.is_available() else 256


def fit_to_machine(cfg: Config) -> None:
    on_gpu = torch.cuda.is_available()
    if on_gpu:
        enable_mixed_precision(cfg)
        cfg.model.backbone.trunk_dtype = "float16" if has_gpu_before_ampere() else "bfloat16"
    architecture = ARCHITECTURES[cfg.model.backbone.arch]
    tokens = cfg.train_dataloader.batch_size * (cfg.input_size / architecture.patch_size) ** 2
    activations = tokens * architecture.depth * architecture.width * _KEPT_PER_CHANNEL
    weights = 12 * architecture.depth * architecture.width**2
    cfg.model.backbone.with_cp = (activations + weights) * (2 if on_gpu else 4) > _memory(on_gpu) / 2
    # On a CPU, workers would only take cores from the model.
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.num_workers = min(4, os.cpu_count() or 1) if on_gpu else 0


def describe_machine(cfg: Config) -> str:
    threads = torch.get_num_threads()
    cpu = f"CPU, {threads} thread{'s' if threads > 1 else ''}"
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else cpu
    checkpointing = ", activation checkpointing" if cfg.model.backbone.with_cp else ""
    return f"{device}, {cfg.optim_wrapper.get('dtype', 'float32')}{checkpointing}"


def _memory(on_gpu: bool) -> int:
    return torch.cuda.mem_get_info()[0] if on_gpu else psutil.virtual_memory().available
