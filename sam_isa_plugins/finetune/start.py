"""Going on from a trained model: its parts stay, and its outputs are matched to the new classes."""

import copy
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.registry import MODELS
from torch import nn

from ..checkpoints.description import Description
from ..checkpoints.sources import with_prefix
from ..checkpoints.trained_model import TrainedModel
from ..engine.config.loading import nested_dicts
from ..errors import InputError
from ..io import Manifest, MaskClasses
from ..io.labels.matching import match_classes
from ..models.encoders.frozen_base import RANDOM
from ..models.presets import name_of_preset
from ..seg.heads import head_type
from ..seg.trained import read_trained_model
from .recipes import RECIPES
from .settings import ATTENTION_RULES, Settings
from .work_dir import WorkDir

# These settings of a head follow the new data. Its other settings shape its tensors, so they stay.
_OF_THE_DATA = ("num_classes", "shares", "loss_decode", "base")


def read_start(source: str) -> TrainedModel:
    start = read_trained_model(source)
    backbone, head = (start.description.parts.get(part, {}).get("type") for part in ("backbone", "decode_head"))
    if backbone not in RECIPES or head_type(head) is None:
        raise InputError(f"--from {source}: it is a {backbone} under a {head}, which finetune doesn't train")
    # The keys will be written into config.py, which is executed.
    if not all(str(key).isidentifier() for part in nested_dicts(start.description.parts) for key in part):
        raise InputError(f"--from {source}: its description of the model is damaged")
    return start


def seen_by(start: TrainedModel | None, source: str | None) -> frozenset[str]:
    """The digests of the model's training images or, where it has none, their paths in its run's manifest."""
    if start is None or start.description.seen:
        return start.description.seen if start else frozenset()
    path = Path(str(source))
    for folder in (path, *path.parents[:2]):  # A run's folder, its adapter file, or a checkpoint in its `training`.
        if (run := WorkDir(folder)).settings.is_file() and run.manifest.is_file():
            return frozenset(str(sample.image) for sample in Manifest.read(run.manifest).splits["train"])
    return frozenset()


def settings_after(start: Description, asked: Settings, classes: MaskClasses) -> Settings:
    """The model keeps its encoder and its size. On the same classes it keeps its tiles, and else the data decide."""
    model = start.preset or name_of_preset(start.parts["backbone"])
    if asked.model not in (None, model):
        raise InputError(f"--from {asked.start} is {model}, not {asked.model}: leave --model out")
    if asked.attention and ATTENTION_RULES[asked.attention] != start.parts["backbone"].get("attention", "softmax"):
        raise InputError(f"--from {asked.start} was trained with another attention rule: leave --attention out")
    return replace(
        asked,
        model=model,
        base=asked.base or start.parts["backbone"]["base"],
        size=asked.size or (round(statistics.geometric_mean(start.size)) if start.size else None),
        scale=asked.scale or (start.scale if set(start.classes.names) == set(classes.names) else None),
    )


def with_parts_of(start: Description, planned: dict[str, Any]) -> dict[str, Any]:
    """The planned model config, with the encoder of `start` and, for the same task, its head."""
    stored, head = copy.deepcopy(start.parts), planned["decode_head"]
    stored["backbone"].pop("trunk_dtype", None)
    stores_its_base = getattr(MODELS.get(stored["backbone"]["type"]), "stores_its_base", False)
    backbone = stored["backbone"] | {"base": RANDOM if stores_its_base else planned["backbone"]["base"]}
    stored_type, planned_type = head_type(stored["decode_head"]["type"]), head_type(head["type"])
    if stored_type and planned_type and stored_type.finds == planned_type.finds:
        kept = {key: value for key, value in stored["decode_head"].items() if key not in _OF_THE_DATA}
        head = kept | {key: head[key] for key in _OF_THE_DATA if key in head and stored_type.takes(key)}
    else:
        backbone["with_image"] = True
    return planned | {"backbone": backbone, "decode_head": head, "data_preprocessor": stored["data_preprocessor"]}


def carry_over(start: TrainedModel, module: Any, classes: MaskClasses, source: str) -> None:
    """Loads what was trained. A class that the model didn't know keeps the output that `module` has for it."""
    head: nn.Module = module.decode_head
    stored, own = with_prefix(start.state, "decode_head."), head.state_dict()
    try:
        module.backbone.load_state_dict(with_prefix(start.state, "backbone."))
        if type(head) is head_type(start.description.parts["decode_head"]["type"]):
            matches = match_classes(classes, start.description.classes)
            known = {new: old for new, old in enumerate(matches) if old is not None}
            head.load_state_dict(module.decode_head.carried_over(stored, known))
        else:  # Another task has other outputs, but the layers below them still serve.
            inner = {key: stored[key] for key in module.decode_head.inner_keys() if key in stored}
            head.load_state_dict(own | {key: tensor for key, tensor in inner.items() if tensor.shape == own[key].shape})
    except (InputError, RuntimeError, KeyError) as error:
        raise InputError(f"{source}: {' '.join(str(error).split())}") from None
