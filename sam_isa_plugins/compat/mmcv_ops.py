"""mmdet and mmseg don't import without mmcv's compiled extension, which has no wheels for a current PyTorch.

Where `mmcv._ext` is missing, a module of that name serves the common ops from torchvision and PyTorch.
"""

import importlib.util
import multiprocessing
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

EXTENSION = "mmcv._ext"


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        # mmcv looks up all of its ops at import, so only a call may fail.
        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(
                f"the op '{name}' needs compiled mmcv: run `pip uninstall mmcv-lite`, then `mim install mmcv`"
            )

        # Only now, as it imports torch, which a spawned process may have no use for.
        from .mmcv_ops_served import SERVED

        return SERVED.get(name, refuse)

    def __reduce__(self) -> tuple[Callable[[], ModuleType], tuple[()]]:
        return _install, ()


def apply() -> None:
    if importlib.util.find_spec(EXTENSION) is not None:
        return
    # A spawned data worker unpickles its dataset, and so imports mmdet, without having imported us. What is in a
    # process's `_config` goes to each of its children, and is unpickled before that.
    vars(multiprocessing.current_process())["_config"][EXTENSION] = _install()

    # If `transformer` was imported earlier, it went on without a name that mmdet imports from it.
    from mmcv.cnn.bricks import transformer
    from mmcv.ops import MultiScaleDeformableAttention

    transformer.MultiScaleDeformableAttention = MultiScaleDeformableAttention


def _install() -> ModuleType:
    stand_in = _StandIn(EXTENSION)
    # Without a loader, mmengine's `mmcv_full_available()` rightly stays false.
    stand_in.__spec__ = ModuleSpec(EXTENSION, loader=None)
    return sys.modules.setdefault(EXTENSION, stand_in)
