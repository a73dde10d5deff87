"""`_base_ = "mmdet::..."` looks the toolbox up with pkg_resources, which setuptools 82 dropped.

It also goes by distribution names, which the onedl fork changed. Import names are the same everywhere.
"""

from importlib.util import find_spec
from pathlib import Path

from mmengine.config import config, utils

from .requirements import require

TOOLBOXES = ("mmseg", "mmdet", "mmpretrain")


def apply() -> None:
    stock_is_installed, stock_installed_path = config.is_installed, config.get_installed_path
    utils.MODULE2PACKAGE.update({toolbox: toolbox for toolbox in TOOLBOXES})

    def is_installed(package: str) -> bool:
        if package not in TOOLBOXES:
            return stock_is_installed(package)
        require(package)
        return True

    def installed_path(package: str) -> str:
        spec = find_spec(package) if package in TOOLBOXES else None
        return str(Path(spec.origin).parent) if spec and spec.origin else stock_installed_path(package)

    config.is_installed, config.get_installed_path = is_installed, installed_path
