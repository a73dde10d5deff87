"""Every mmengine runner asks `pkgutil.find_loader` whether mmcv has compiled ops, and Python 3.14 removed it."""

import pkgutil
from importlib.abc import Loader
from importlib.util import find_spec
from types import SimpleNamespace

from mmengine.utils.dl_utils import misc


def apply() -> None:
    if not hasattr(pkgutil, "find_loader"):
        # Only mmengine's module sees this stand-in. The standard library stays as it is.
        misc.pkgutil = SimpleNamespace(find_loader=_find_loader)


def _find_loader(name: str) -> Loader | None:
    spec = find_spec(name)
    return spec.loader if spec else None
