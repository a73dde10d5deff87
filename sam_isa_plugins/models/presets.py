"""What `--model` means."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import InputError


@dataclass(frozen=True)
class Preset:
    backbone: str  # the registered type
    arch: str
    base: str | None  # None for the weights that timm names for `arch`
    title: str


def _dinov2(size: str) -> Preset:
    arch = f"vit_{size}_patch14_reg4_dinov2.lvd142m"
    return Preset("TimmEncoder", arch, f"hf://timm/{arch}", f"DINOv2-{size[0].upper()}")


def _sam2(size: str) -> Preset:
    base = f"hf://facebook/sam2.1-hiera-{size.replace('_', '-')}"
    return Preset("TimmEncoder", f"sam2_hiera_{size}", base, f"SAM 2.1 Hiera-{size[0].upper()}")


def _sam(size: str) -> Preset:
    return Preset("SAMAdapterViT", size, f"hf://facebook/sam-vit-{size}", f"SAM ViT-{size[0].upper()}")


_MOBILENET = "mobilenetv3_large_100.ra_in1k"

PRESETS = {
    "fast": Preset("ConvEncoder", _MOBILENET, f"hf://timm/{_MOBILENET}", "MobileNetV3"),
    **{f"dinov2-{size[0]}": _dinov2(size) for size in ("small", "base", "large")},
    **{f"sam2-{size[0]}": _sam2(size) for size in ("tiny", "small", "base_plus", "large")},
    **{f"vit-{size[0]}": _sam(size) for size in ("base", "large", "huge")},
}


def preset_named(name: str) -> Preset:
    if name.startswith("timm:"):
        return Preset("TimmEncoder", name.removeprefix("timm:"), None, name)
    if name not in PRESETS:
        raise InputError(f"--model {name}: choose one of {', '.join(PRESETS)}, or timm:NAME")
    return PRESETS[name]


def name_of_preset(backbone: Mapping[str, Any]) -> str:
    """For the backbone of a model that doesn't say which preset it came from."""
    kind, arch = backbone["type"], backbone.get("arch", "base")
    of_its_kind = {name: preset for name, preset in PRESETS.items() if preset.backbone == kind}
    otherwise = f"timm:{arch}" if kind == "TimmEncoder" else next(iter(of_its_kind))
    return next((name for name, preset in of_its_kind.items() if preset.arch == arch), otherwise)
