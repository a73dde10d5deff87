"""mmengine's launchers assume GPUs: they select a CUDA device, and give DDP `device_ids` and SyncBN layers."""

from typing import Any
from unittest import mock

from mmengine.device import get_device
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.runner import Runner, runner
from torch import nn


def apply() -> None:
    stock_init_dist, stock_wrap_model = runner.init_dist, Runner.wrap_model

    def init_dist(launcher: str, **options: Any) -> None:
        if get_device() != "cpu":
            stock_init_dist(launcher, **options)
            return
        with mock.patch("torch.cuda.set_device"):
            stock_init_dist(launcher, **{**options, "backend": "gloo"})

    def wrap_model(self: Runner, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu" and not is_model_wrapper(model):
            model = revert_sync_batchnorm(model)
            self.cfg.pop("sync_bn", None)
            default = {
                "broadcast_buffers": False,
                "find_unused_parameters": self.cfg.get("find_unused_parameters", False),
            }
            model_wrapper_cfg = {**(model_wrapper_cfg or default), "device_ids": None}
        return stock_wrap_model(self, model_wrapper_cfg, model)

    runner.init_dist, Runner.wrap_model = init_dist, wrap_model
