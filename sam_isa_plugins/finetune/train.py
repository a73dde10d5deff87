"""The second step: builds the model once, and trains it."""

import copy
import io
import warnings
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import set_random_seed
from mmseg.registry import MODELS
from torch import nn

from ..checkpoints.description import Description
from ..checkpoints.trained_model import TrainedModel
from ..engine import build_runner
from ..engine.hooks.progress import ExpectedTimeHook, ProgressHook
from ..engine.machine.choice import Machine
from ..engine.machine.config import set_precision
from ..engine.runner.building import resume_from

Curves = dict[str, list[tuple[float, float]]]


def build_model(cfg: Config) -> nn.Module:
    """With the first weights that the runner would give it."""
    set_random_seed(cfg.randomness.seed)
    with DefaultScope.overwrite_default_scope("mmseg"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mm(seg|engine)")
        return MODELS.build(copy.deepcopy(cfg.model))


def run_epochs(cfg: Config, module: nn.Module, folder: Path, headline: str, epochs: float, machine: Machine) -> Curves:
    """Goes on from the last checkpoint in `folder`, if any. The model is the last epoch's: nothing is selected."""
    cfg = copy.deepcopy(cfg)
    cfg.work_dir = str(folder)
    set_precision(cfg, machine)
    if cfg.val_dataloader:  # The metric reads the masks itself, and mmseg would pack each label into eight bytes.
        validation = cfg.val_dataloader.dataset
        validation.pipeline = [step for step in validation.pipeline if step.type != "ReadMask"]
    if find_spec("tensorboard"):
        cfg.visualizer.vis_backends.append({"type": "TensorboardVisBackend"})
    # mmengine's logger keeps the stream that it is made with, so from here on it speaks to its file alone.
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mm(seg|engine)")
        resume_from(cfg)
        runner = build_runner(cfg, module, machine)
    progress = ProgressHook([headline], epochs)
    runner.register_hook(progress)
    runner.register_hook(ExpectedTimeHook())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.cuda.amp.GradScaler")  # mmengine's own use of it
        runner.train()
    return progress.curves


def as_trained_model(description: Description, module: nn.Module) -> TrainedModel:
    return TrainedModel(
        description, {key: value.detach().to("cpu", copy=True) for key, value in module.state_dict().items()}
    )
