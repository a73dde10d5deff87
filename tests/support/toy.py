"""A run of one weight, whose every step can be worked out by hand."""

import copy

import torch
from mmengine.config import Config
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, METRICS, MODELS

from support.seg import forget_runners


@MODELS.register_module(force=True)
class Slope(BaseModel):
    """The loss is the weight, so under plain SGD each step lowers it by the learning rate."""

    def __init__(self, init_cfg=None):
        super().__init__(init_cfg=init_cfg)
        self.weight = torch.nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.steps = []

    def forward(self, index, noise, mode):
        if mode != "loss":
            return [{"weight": self.weight.item()}]
        self.steps.append(dict(weight=self.weight.item(), index=index, noise=noise, own_noise=torch.rand(()).item()))
        return {"loss": self.weight + 0}


@DATASETS.register_module(force=True)
class Indices(torch.utils.data.Dataset):
    def __init__(self, length):
        self.length, self.reads = length, 0

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.reads += 1
        return {"index": index, "noise": torch.rand(()).item()}


@METRICS.register_module(force=True)
class Weight(BaseMetric):
    default_prefix = ""

    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return results[0]


def toy_config(work_dir, **overrides):
    """Three epochs of four steps, at a rate that falls in a line from 1. `overrides` has dotted keys."""

    def loader(length):
        return dict(dataset=dict(type="Indices", length=length), sampler=dict(type="DefaultSampler"), batch_size=1)

    settings = dict(
        model=dict(type="Slope"),
        work_dir=str(work_dir),
        train_dataloader=loader(4),
        train_cfg=dict(by_epoch=True, max_epochs=3),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=1.0)),
        param_scheduler=[dict(type="PolyLR", power=1.0, by_epoch=False)],
        val_dataloader=loader(1),
        val_cfg={},
        val_evaluator=dict(type="Weight"),
        randomness=dict(seed=0),
        log_level="ERROR",
    )
    cfg = Config(settings, format_python_code=False)
    cfg.merge_from_dict(copy.deepcopy(overrides))
    return cfg


def toy_runner(work_dir, built=None, **overrides):
    from sam_isa_plugins.engine import build_runner

    forget_runners()
    return build_runner(toy_config(work_dir, **overrides), *([built] if built else []))
