"""The patches without which the OpenMMLab stack can't import or load. Each file mends one defect in its `apply`."""

from functools import cache
from importlib import import_module

from .requirements import require

# The files are named and not imported, because each imports what it patches, which may be missing. Their order matters.
_FIXES = {
    "mmengine": ("find_loader", "package_bases", "checkpoint_loading"),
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
