"""Going on from a trained model: its parts stay, and its outputs are matched to the new classes."""

import copy
import statistics
from dataclasses import replace

import numpy as np
from mmengine.config import Config
from torch import Tensor, nn

from ..checkpoints.trained_model import TrainedModel
from ..engine.config.loading import nested_dicts
from ..errors import InputError
from ..io import MaskClasses
from ..models.presets import PRESETS
from ..seg.trained import read_trained_model
from .settings import Settings

_PARTS = {"backbone": ("SAMAdapterViT", "TimmEncoder"), "decode_head": ("SAMDecoderHead", "DetailHead")}
_DECODER = "decode_head.decoder."


def read_start(source: str) -> TrainedModel:
    start = read_trained_model(source)
    for part, types in _PARTS.items():
        if (found := start.description.parts.get(part, {}).get("type")) not in types:
            raise InputError(f"--from {source}: its {part} is {found}, which finetune doesn't train")
    # They will be written into config.py, which is executed.
    if not all(str(key).isidentifier() for part in nested_dicts(start.description.parts) for key in part):
        raise InputError(f"--from {source}: its description of the model is damaged")
    return start


def settings_after(start: TrainedModel, asked: Settings, classes: MaskClasses) -> Settings:
    """The model keeps its encoder and its size. On the same classes it keeps its tiles, and else the data decide."""
    backbone = start.description.parts["backbone"]
    kind = backbone["type"], backbone.get("arch", "base")
    otherwise = "vit-b" if backbone["type"] == "SAMAdapterViT" else f"timm:{kind[1]}"
    model = next((name for name, preset in PRESETS.items() if (preset.backbone, preset.arch) == kind), otherwise)
    if asked.model not in (None, model):
        raise InputError(f"--from {asked.start} is {model}, not {asked.model}: leave --model out")
    steps = {step["type"]: step for step in start.description.preparation}
    size = steps.get("Stretch", {}).get("size") or start.description.parts.get("test_cfg", {}).get("crop_size")
    scale = (
        steps["Rescale"]["scale"] if "Rescale" in steps and start.description.classes.names == classes.names else None
    )
    return replace(
        asked,
        model=model,
        base=asked.base or backbone["base"],
        size=asked.size or (size and round(statistics.geometric_mean(np.atleast_1d(size).tolist()))),
        scale=asked.scale or scale,
    )


def use_parts_of(start: TrainedModel, cfg: Config) -> None:
    """In place of the recipe's. The base's place, the classes and the losses stay the recipe's."""
    parts, own = copy.deepcopy(start.description.parts), cfg.model.decode_head
    parts["backbone"].pop("trunk_dtype", None)
    parts["decode_head"].update(num_classes=own.num_classes, loss_decode=own.loss_decode, shares=own.get("shares"))
    if parts["decode_head"]["type"] == "SAMDecoderHead":
        del parts["decode_head"]["shares"]
    for name in _PARTS:
        cfg.model[name] = parts[name] | ({"base": cfg.model.backbone.base} if "base" in parts[name] else {})
    cfg.model.data_preprocessor = parts["data_preprocessor"]


def carry_over(start: TrainedModel, module: nn.Module, classes: MaskClasses, source: str) -> None:
    """Loads what was trained. A class that the model didn't know keeps the output that `module` has for it."""
    own = module.state_dict()
    state = {key: tensor for key, tensor in start.state.items() if not key.startswith(f"{_DECODER}hypernetworks.")}
    known = matched_classes(start.description.classes, classes)
    for key, tensor in own.items():
        part, _, rest = key.removeprefix(_DECODER).partition(".")
        if part in ("classify", "coarse"):
            state[key] = _with_rows(tensor, state[key], known)
        elif part == "mask_tokens":  # SAM has no token for the first class, and its spare ones take part in attention.
            spare = {row: row for row in range(len(classes) - 1, min(len(tensor), len(state[key])))}
            state[key] = _with_rows(
                tensor, state[key], spare | {new - 1: old - 1 for new, old in known.items() if new * old}
            )
        elif part == "hypernetworks":
            mask, _, name = rest.partition(".")
            old = known.get(int(mask) + 1)
            state[key] = start.state[f"{_DECODER}{part}.{old - 1}.{name}"] if old else tensor
    try:
        module.load_state_dict(state)
    except (InputError, RuntimeError) as error:
        raise InputError(f"{source}: {' '.join(str(error).split())}") from None


def matched_classes(old: MaskClasses, new: MaskClasses) -> dict[int, int]:
    """The old label of each new one. They go by name, but a background or a lone foreground may have any."""
    by_name = {label: old.names.index(name) for label, name in enumerate(new.names) if name in old.names}
    if len(old) == len(new) == 2 and not by_name.get(0) and by_name.get(1) != 0:
        return {0: 0, 1: 1}
    return ({0: 0} if old.has_background and new.has_background else {}) | by_name


def _with_rows(own: Tensor, stored: Tensor, rows: dict[int, int]) -> Tensor:
    result = own.clone()
    result[list(rows)] = stored[list(rows.values())]
    return result
