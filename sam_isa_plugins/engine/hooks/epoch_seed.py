"""Makes a resumed run equal to one that was never interrupted."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.dataset import worker_init_fn
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch.utils.data import DataLoader


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Draws an epoch's randomness from (seed, epoch, rank) alone, so that no earlier epoch matters to it."""

    priority = "HIGH"

    def before_train_epoch(self, runner: Runner) -> None:
        seed_everything(runner.seed, runner.epoch, runner.rank)
        seed_sampler(runner)

        loader = runner.train_dataloader
        # mmengine gives workers the same seeds in every epoch. PyTorch's default derives them from the seed above.
        if getattr(loader.worker_init_fn, "func", None) is worker_init_fn:
            loader.worker_init_fn = None
        loader._iterator = None  # Persistent workers would carry their state over.


def seed_everything(*entropy: int) -> None:
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def seed_sampler(runner: Runner) -> None:
    """Gives the sampler the run's seed, which a resume restores only after the sampler is built."""
    sampler = sampler_of(runner.train_dataloader)
    if hasattr(sampler, "seed") and not runner.cfg.get("randomness", {}).get("diff_rank_seed"):
        sampler.seed = runner.seed


def sampler_of(loader: DataLoader) -> Any:
    return getattr(loader.batch_sampler, "sampler", loader.sampler)
