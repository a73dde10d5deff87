"""Turns a plan into an mm config."""

import copy
from pathlib import Path

from mmengine.config import Config

from ..engine.config.loading import nested_dicts
from ..io import Intensity
from ..io.atomic import open_atomically
from ..io.manifest import absolute
from .planning import Plan

WARM_UP_SHARE = 0.1
MAX_WARM_UP_STEPS = 500


def make_config(plan: Plan, manifest_file: Path) -> Config:
    """The config names no work directory, so that running it can't overwrite the run that wrote it."""
    description, schedule = plan.description, plan.schedule
    cfg = plan.recipe.training_config(description)
    cfg.model, cfg.input_size = copy.deepcopy(description.parts), description.size
    _set_pipelines(cfg, plan)
    _set_datasets(cfg, plan, manifest_file)
    cfg.val_evaluator = cfg.test_evaluator = [plan.task.metric(description)]
    cfg.train_cfg.val_interval = 1
    cfg.train_dataloader.batch_size = schedule.batch_size
    cfg.train_cfg.max_epochs = schedule.rounds
    cfg.randomness.seed = plan.settings.seed
    cfg.optim_wrapper.optimizer.lr *= plan.settings.lr or 1
    warm_up = next(part for part in cfg.param_scheduler if part.type == "LinearLR")
    # mmengine's linear schedule divides by its length less one.
    warm_up.end = max(min(round(WARM_UP_SHARE * schedule.steps), MAX_WARM_UP_STEPS), 2)
    if description.intensity != Intensity():  # mmseg's own inference runs the pipeline without the dataset.
        for part in nested_dicts(cfg):
            if part.get("type") == "ReadImage":
                part["intensity"] = description.intensity.to_dict()
    return cfg


def _set_pipelines(cfg: Config, plan: Plan) -> None:
    description = plan.description
    reading = [{"type": "ReadImage"}, *description.preparation]
    flips = [
        {"type": "RandomFlip", "prob": chance} for chance in ((0.0, 1.0) if description.may_be_mirrored else (0.0,))
    ]
    # The mask is read last, so that it keeps the image's own size.
    packing = [{"type": "ReadMask"}, {"type": "PackSegInputs"}]
    cfg.train_pipeline = plan.task.pipeline(plan.recipe, description)
    cfg.test_pipeline = [*reading, *packing]
    cfg.tta_pipeline = [*reading, {"type": "TestTimeAug", "transforms": [flips, *([step] for step in packing)]}]
    cfg.pop("stretch", None)


def _set_datasets(cfg: Config, plan: Plan, manifest_file: Path) -> None:
    cfg.data_root = str(plan.task.manifest.root)
    shared = {"type": "MaskDataset", "manifest": str(absolute(manifest_file)), "data_root": cfg.data_root}
    # mmengine stores a dataset's metainfo in each checkpoint, which can then say what its model is for.
    shared["metainfo"] = {"purpose": plan.description.purpose}
    training = {**shared, "split": "train", "pipeline": cfg.train_pipeline}
    repeated = {"type": "RepeatDataset", "times": plan.schedule.repeats, "dataset": training}
    cfg.train_dataloader.dataset = repeated if plan.schedule.repeats > 1 else training
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset = {**shared, "split": "val", "pipeline": cfg.test_pipeline, "test_mode": True}


def write_config(cfg: Config, path: Path) -> None:
    # mmengine substitutes "{{...}}" anywhere in a config's text. Here it can only be part of a path or a class name.
    text = cfg.pretty_text.replace("{{", r"{\x7b")
    with open_atomically(path, "wb") as file:
        file.write(text.encode())
