"""Turns settings and data into an mm config."""

import math
from dataclasses import replace
from pathlib import Path

from mmengine.config import Config

from ..engine import load_config
from ..engine.config import nested_dicts
from ..engine.machine import Machine
from ..io import Intensity, Manifest, MaskClasses
from ..io.atomic import open_atomically
from ..io.manifest import absolute
from .machine import default_size
from .settings import Settings

RECIPE = "sam-adapter_vit-b_1xb2-10e_own-data-1024x1024"
ARCH_OF_MODEL = {"vit-b": "base", "vit-l": "large", "vit-h": "huge"}
HEADLINE_OF_TASK = {None: "Dice@0.5", "polyp": "Dice@0.5", "camouflage": "Sm", "shadow": "BER"}
WARM_UP_SHARE = 0.1
MAX_WARM_UP_STEPS = 500


def with_defaults(settings: Settings, machine: Machine) -> Settings:
    recipe = load_config(RECIPE)
    model = settings.model or "vit-b"
    return replace(
        settings,
        model=model,
        base=settings.base or f"hf://facebook/sam-vit-{ARCH_OF_MODEL[model]}",
        size=settings.size or default_size(machine),
        epochs=settings.epochs or recipe.train_cfg.max_epochs,
        batch_size=settings.batch_size or recipe.train_dataloader.batch_size,
        seed=settings.seed or 0,
    )


def headline_measure(settings: Settings, classes: MaskClasses) -> str:
    return "mIoU" if len(classes) > 2 else HEADLINE_OF_TASK[settings.task]


def make_config(settings: Settings, manifest: Manifest, manifest_file: Path) -> Config:
    """It names no work directory, so that running it can't overwrite the run that wrote it."""
    classes = manifest.classes
    cfg = load_config(
        RECIPE,
        {
            "sam_base": settings.base,
            "input_size": settings.size,
            "model.backbone.arch": ARCH_OF_MODEL[str(settings.model)],
            "model.decode_head.num_classes": len(classes),
            "train_dataloader.batch_size": settings.batch_size,
            "train_cfg.max_epochs": settings.epochs,
            "randomness.seed": settings.seed,
        },
    )
    cfg.data_root = str(manifest.root)
    for loader, split in (("train", "train"), ("val", "val"), ("test", "val")):
        dataset = cfg[f"{loader}_dataloader"].dataset
        dataset.pop("holdout", None)
        dataset.update(manifest=str(absolute(manifest_file)), data_root=cfg.data_root, split=split)
    if manifest.intensity != Intensity():  # mmseg's own inference runs the pipeline without the dataset.
        for part in nested_dicts(cfg):
            if part.get("type") == "ReadImage":
                part["intensity"] = manifest.intensity.to_dict()
    if not classes.has_background:
        cfg.model.decode_head.loss_decode[-1].with_first_class = True
    if settings.task == "shadow" and len(classes) == 2:
        cfg.model.decode_head.loss_decode = [{"type": "BalancedBCELoss"}]
    if len(classes) > 2:  # Mirrored, a left lung would be taught as the right one.
        dataset = cfg.train_dataloader.dataset
        cfg.train_pipeline = dataset.pipeline = [step for step in dataset.pipeline if step.type != "RandomFlip"]
    steps = cfg.train_cfg.max_epochs * math.ceil(len(manifest.splits["train"]) / cfg.train_dataloader.batch_size)
    # mmengine's linear schedule divides by its length less one.
    cfg.param_scheduler[0].end = max(min(round(WARM_UP_SHARE * steps), MAX_WARM_UP_STEPS), 2)
    return cfg


def write_config(cfg: Config, path: Path) -> None:
    # mmengine substitutes "{{...}}" anywhere in a config's text. Here it can only be part of a path or a class name.
    text = cfg.pretty_text.replace("{{", r"{\x7b")
    with open_atomically(path, "wb") as file:
        file.write(text.encode())
