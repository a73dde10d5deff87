"""The input's size, activation checkpointing and workers that suit the machine at hand."""

import os

from mmengine.config import Config

from ..engine.machine import Machine
from ..models.encoders.sam import ARCHITECTURES

# Numbers that the backward pass keeps for each token, block and channel, with room to spare.
_KEPT_PER_CHANNEL = 24


def default_size(machine: Machine) -> int:
    """SAM's own size on an NVIDIA card. A CPU would take hours at that."""
    return 1024 if machine.device.type == "cuda" else 256


def fit_to_machine(cfg: Config, machine: Machine) -> None:
    architecture = ARCHITECTURES[cfg.model.backbone.arch]
    tokens = cfg.train_dataloader.batch_size * (cfg.input_size / architecture.patch_size) ** 2
    activations = tokens * architecture.depth * architecture.width * _KEPT_PER_CHANNEL
    weights = 12 * architecture.depth * architecture.width**2
    cfg.model.backbone.with_cp = (activations + weights) * machine.dtype.itemsize > machine.free_memory() / 2
    # On a CPU, workers would only take cores from the model.
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        loader.num_workers = min(4, os.cpu_count() or 1) if machine.device.type == "cuda" else 0
