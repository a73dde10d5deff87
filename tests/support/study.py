"""A study of a model of one weight, which can be told to fail in each of the ways that a real run can."""

import json
import os
import signal
import time
from pathlib import Path

import torch
import yaml
from mmengine.dist import get_world_size
from mmengine.model import BaseModel
from mmengine.registry import MODELS

from support import toy
from support.seg import sam_isa


@MODELS.register_module(force=True)
class Drift(BaseModel):
    """Each step of SGD at rate 1 raises the weight by `pace` times the sample's noise."""

    def __init__(self, pace=1.0, offset=0.0, trouble=None, marker=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.pace, self.offset, self.trouble, self.marker, self.steps = pace, offset, trouble, marker, 0

    def forward(self, index, noise, mode):
        if mode != "loss":
            return [{"weight": self.weight.item() + self.offset, "processes": get_world_size(), "none": float("nan")}]
        self.steps += 1
        if self.steps == 3 and self.trouble and not (self.marker and Path(self.marker).exists()):
            self._make_trouble()
        return {"loss": -self.weight * self.pace * noise[0]}

    def _make_trouble(self):
        if self.marker:
            Path(self.marker).write_text(str(os.getpid()))
        if self.trouble == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "hangs":
            time.sleep(120)
        raise ValueError("the third step")


def write_study(folder, **content):
    """Two epochs of two steps."""
    cfg = toy.toy_config("", **{"train_dataloader.dataset.length": 2, "train_cfg.max_epochs": 2}).to_dict()
    cfg |= {f"test_{part}": cfg.pop(f"val_{part}") for part in ("dataloader", "cfg", "evaluator")}
    cfg |= {"model": {"type": "Drift", "pace": 1.0}, "param_scheduler": None}
    cfg |= {"custom_imports": {"imports": ["support.study"]}, "default_hooks": {"logger": {"type": "LoggerHook"}}}
    del cfg["work_dir"]
    (folder / "drift.py").write_text("".join(f"{key} = {value!r}\n" for key, value in cfg.items()))
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump({"config": "drift.py", **content}, sort_keys=False))
    return path


def run_study(path, *options, status=0):
    """Returns results.json, and the logs that there are with their sizes."""
    out = path.parent / "out"
    assert sam_isa("study", path, "--work-dir", out, *options) == status
    return json.loads((out / "results.json").read_text()), {log: log.stat().st_size for log in out.rglob("log.txt")}
