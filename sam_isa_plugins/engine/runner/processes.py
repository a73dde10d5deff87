"""Runs on many processes, with or without GPUs. mmengine assumes GPUs, and a folder that all processes share."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import init_dist, is_distributed
from mmengine.evaluator import Evaluator
from mmengine.utils.dl_utils import set_multi_processing

from ...patching import replaced


def join_process_group(launcher: str, env_cfg: Mapping[str, Any]) -> None:
    if launcher == "none" or is_distributed():
        return
    dist_cfg = env_cfg.get("dist_cfg", {})
    # This comes first, or init_dist would choose spawned workers.
    set_multi_processing(**env_cfg.get("mp_cfg", {}), distributed=True)
    if get_device() != "cpu":
        init_dist(launcher, **dist_cfg)
        return
    with replaced(torch.cuda, "set_device", lambda device: None):
        init_dist(launcher, **{**dist_cfg, "backend": "gloo"})


def gather_through_process_group(evaluator: Evaluator) -> None:
    for metric in evaluator.metrics:
        if getattr(metric, "collect_dir", None) is None:
            metric.collect_device = "gpu"  # Despite the name, this way works on any backend.
