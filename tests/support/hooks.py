"""Hooks that watch or disturb a training run from inside."""

import os
import signal
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS


@HOOKS.register_module(force=True)
class SaveEveryRank(Hook):
    def after_train(self, runner):
        torch.save(runner.model.module.state_dict(), Path(runner.work_dir) / f"rank{runner.rank}.pth")


@HOOKS.register_module(force=True)
class DieWhileSaving(Hook):
    """Kills the process when part of that epoch's checkpoint is written."""

    def __init__(self, epoch):
        self.epoch = epoch

    def before_save_checkpoint(self, runner, checkpoint):
        def die(descriptor):
            os.ftruncate(descriptor, 1000)
            os.kill(os.getpid(), signal.SIGKILL)

        if checkpoint["meta"]["epoch"] == self.epoch:
            os.fsync = die


@HOOKS.register_module(force=True)
class DieOnRankOne(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.rank == 1 and runner.iter == 1:
            os.kill(os.getpid(), signal.SIGKILL)


@HOOKS.register_module(force=True)
class SpoilWeights(Hook):
    priority = "HIGHEST"

    def __init__(self, after_step):
        self.after_step = after_step

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        if runner.iter + 1 == self.after_step:
            runner.model.backbone.adapter.up.bias.data.fill_(float("nan"))
