"""Turns settings and data into an mm config."""

import math
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict

from ..checkpoints.trained_model import TrainedModel
from ..engine import load_config
from ..engine.config.loading import nested_dicts
from ..io import Intensity, Manifest, MaskClasses
from ..io.atomic import open_atomically
from ..io.manifest import absolute
from ..models.encoders.timm_trunks import shape_of
from ..models.presets import Preset, preset_named
from .planning import Views
from .settings import Settings
from .start import use_parts_of

SAM_RECIPE = "sam-adapter_vit-b_1xb2-10e_own-data-1024x1024"
LORA_RECIPE = "lora_dinov2-b_1xb8-20e_own-data-448x448"
HEADLINE_OF_TASK = {None: "Dice@0.5", "polyp": "Dice@0.5", "camouflage": "Sm", "shadow": "BER"}
WARM_UP_SHARE = 0.1
MAX_WARM_UP_STEPS = 500
# Tiles are for fine detail and small things, so some stay sharp, some seek objects, and the decoder is wider.
TILE_VIEWS = {"exact": 0.35, "on_objects": 0.5}
TILE_DECODER_WIDTHS = (32, 48, 64, 96)


def headline_measure(settings: Settings, classes: MaskClasses) -> str:
    return "mIoU" if len(classes) > 2 else HEADLINE_OF_TASK[settings.task]


def count_steps(settings: Settings, manifest: Manifest) -> int:
    views = len(manifest.splits["train"]) * (settings.repeats or 1)
    return (settings.epochs or 1) * math.ceil(views / (settings.batch_size or 1))


def make_config(
    settings: Settings, views: Views, manifest: Manifest, manifest_file: Path, start: TrainedModel | None = None
) -> Config:
    """It names no work directory, so that running it can't overwrite the run that wrote it."""
    classes, preset = manifest.classes, preset_named(str(settings.model))
    overrides = {
        "model.backbone.arch": preset.arch,
        "model.decode_head.num_classes": len(classes),
        "train_dataloader.batch_size": settings.batch_size,
        "train_cfg.max_epochs": settings.epochs,
        "randomness.seed": settings.seed,
    }
    if preset.is_sam:
        cfg = load_config(SAM_RECIPE, {**overrides, "sam_base": settings.base, "input_size": settings.size})
        if not views.mirror:  # A left lung would be taught as the right one.
            _set_pipeline(cfg, "train", [step for step in cfg.train_pipeline if step.type != "RandomFlip"])
    else:
        cfg = load_config(
            LORA_RECIPE, {**overrides, **_encoder_settings(preset, settings, manifest), "input_size": views.size}
        )
        _step(cfg.train_dataloader, "RandomView")["mirror"] = views.mirror
    if views.scale is not None:
        _use_tiles(cfg, views)
    if start:
        use_parts_of(start, cfg)
    _use_manifest(cfg, manifest, manifest_file)
    cfg.optim_wrapper.optimizer.lr *= settings.lr or 1
    if (settings.repeats or 1) > 1:
        cfg.train_dataloader.dataset = ConfigDict(
            type="RepeatDataset", times=settings.repeats, dataset=cfg.train_dataloader.dataset
        )
    if not classes.has_background:
        cfg.model.decode_head.loss_decode[-1].with_first_class = True
    if settings.task == "shadow" and len(classes) == 2:
        cfg.model.decode_head.loss_decode = [{"type": "BalancedBCELoss"}]
    # mmengine's linear schedule divides by its length less one.
    cfg.param_scheduler[0].end = max(min(round(WARM_UP_SHARE * count_steps(settings, manifest)), MAX_WARM_UP_STEPS), 2)
    return cfg


def _encoder_settings(preset: Preset, settings: Settings, manifest: Manifest) -> dict[str, Any]:
    trunk = shape_of(preset.arch)
    return {
        "model.data_preprocessor.mean": list(trunk.mean),
        "model.data_preprocessor.std": list(trunk.std),
        "model.backbone.base": settings.base,
        "model.backbone.first_tuned_block": trunk.depth // 2,
        "model.decode_head.in_channels": trunk.out_widths,
        "model.decode_head.shares": [round(share, 6) for share in manifest.shares],
    }


def _use_tiles(cfg: Config, views: Views) -> None:
    """Validation, `predict` and mmseg's own inference then all go through the same tiles."""
    rescale = {"type": "Rescale", "scale": views.scale}
    reading = {"type": "Remember", "transforms": [{"type": "ReadImage"}, {"type": "ReadMask"}, rescale]}
    view = {"type": "RandomView", "size": views.size, "mirror": views.mirror, **TILE_VIEWS}
    _set_pipeline(cfg, "train", [reading, view, {"type": "Relight"}, {"type": "PackSegInputs"}])
    _set_pipeline(cfg, "test", [rescale if step.type == "Stretch" else step for step in cfg.test_pipeline])
    cfg.tta_pipeline = [rescale if step.type == "Stretch" else step for step in cfg.tta_pipeline]
    if cfg.model.decode_head.type == "DetailHead":
        cfg.model.decode_head.widths = TILE_DECODER_WIDTHS
    cfg.model.update(type="TiledEncoderDecoder", test_cfg={"mode": "slide", "crop_size": views.size})


def _use_manifest(cfg: Config, manifest: Manifest, file: Path) -> None:
    cfg.data_root = str(manifest.root)
    for loader, split in (("train", "train"), ("val", "val"), ("test", "val")):
        dataset = cfg[f"{loader}_dataloader"].dataset
        dataset.pop("holdout", None)
        dataset.update(manifest=str(absolute(file)), data_root=cfg.data_root, split=split)
    if manifest.intensity != Intensity():  # mmseg's own inference runs the pipeline without the dataset.
        for part in nested_dicts(cfg):
            if part.get("type") == "ReadImage":
                part["intensity"] = manifest.intensity.to_dict()


def _set_pipeline(cfg: Config, name: str, steps: list[Any]) -> None:
    cfg[f"{name}_pipeline"] = steps
    for loader in ("train",) if name == "train" else ("val", "test"):
        cfg[f"{loader}_dataloader"].dataset.pipeline = steps


def _step(loader: Any, kind: str) -> dict[str, Any]:
    return next(part for part in nested_dicts(loader) if part.get("type") == kind)


def write_config(cfg: Config, path: Path) -> None:
    # mmengine substitutes "{{...}}" anywhere in a config's text. Here it can only be part of a path or a class name.
    text = cfg.pretty_text.replace("{{", r"{\x7b")
    with open_atomically(path, "wb") as file:
        file.write(text.encode())
