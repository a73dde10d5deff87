"""Beside a current `transformers`, importing mmpretrain's models dies in BLIP. Leave its multimodal models out."""

from importlib import import_module
from importlib.util import find_spec


def apply() -> None:
    if not find_spec("mmpretrain"):  # mmdet imports its models wherever it is installed, and mmseg imports mmdet's.
        return
    from mmpretrain.utils import dependency

    if dependency.WITH_MULTIMODAL and not _transformers_has_what_blip_imports():
        dependency.WITH_MULTIMODAL = False


def _transformers_has_what_blip_imports() -> bool:
    try:
        utilities = import_module("transformers.modeling_utils")
    except ImportError:
        return False
    needed = ("apply_chunking_to_forward", "find_pruneable_heads_and_indices", "prune_linear_layer")
    return all(hasattr(utilities, name) for name in needed)
