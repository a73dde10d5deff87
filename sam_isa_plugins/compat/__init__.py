"""Only what the OpenMMLab stack can't import or load without: one defect a file, each with an `apply`."""

from functools import cache
from importlib import import_module

from .requirements import require

# By name, because each file imports what it patches, and that may be missing. The order matters.
_FIXES = {
    "mmengine": ("package_bases", "checkpoint_loading"),
    "mmseg": ("mmcv_ops", "blip_import"),
    "mmdet": ("mmcv_ops", "blip_import"),
    "mmpretrain": ("mmcv_ops", "blip_import"),
}


def apply(toolbox: str = "mmengine") -> None:
    """Patches mmengine and `toolbox`, once. Call it before the toolbox's models are imported."""
    require(toolbox)
    for fix in (*_FIXES["mmengine"], *_FIXES[toolbox]):
        _apply_once(fix)


@cache
def _apply_once(fix: str) -> None:
    import_module(f"{__name__}.{fix}").apply()
