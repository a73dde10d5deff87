"""Reads a config by path or by the name of a shipped one, with the stack patched first."""

import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ... import compat
from ...compat.package_bases import TOOLBOXES
from ...errors import InputError
from .overrides import read_with_overrides

_PACKAGE = Path(__file__).parents[2]
# In the wheel the configs lie inside the package; in a clone, beside it.
SHIPPED_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(path_or_name: str | os.PathLike[str]) -> Path:
    if Path(path_or_name).is_file():
        return Path(path_or_name)
    shipped = {path.stem: path for path in SHIPPED_CONFIGS.glob("[!_]*/*.py")}
    name = os.fspath(path_or_name).removesuffix(".py")
    if name in shipped:
        return shipped[name]
    similar = get_close_matches(Path(name).name, shipped)
    hint = f". Did you mean {' or '.join(similar)}?" if similar else ""
    raise InputError(f"{path_or_name} is neither a file nor the name of a shipped config{hint}")


def load_config(path_or_name: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """Reads a config and imports its plugins. `overrides` has dotted keys, as `--cfg-options` does."""
    cfg = read_with_overrides(find_config(path_or_name), overrides or {})
    import_plugins(cfg)
    return cfg


def import_plugins(cfg: Config) -> None:
    """Patches the config's toolbox, then imports its `custom_imports`, whose errors mmengine would bury."""
    if cfg.get("default_scope") in TOOLBOXES:
        compat.apply(cfg.default_scope)
    custom = cfg.get("custom_imports") or {}
    modules = custom.get("imports") or []
    for module in [modules] if isinstance(modules, str) else modules:
        try:
            import_module(module)
        except ImportError:
            if not custom.get("allow_failed_imports"):
                raise


def nested_dicts(value: Any) -> Iterator[dict[str, Any]]:
    """Yields every dictionary in a config or a part of one, the outer ones first."""
    if isinstance(value, Config):
        value = value._cfg_dict
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from nested_dicts(item)


def datasets_in(loader: Any) -> list[dict[str, Any]]:
    """The settings of a data loader's datasets, taken out of any wrappers."""
    return [part for part in nested_dicts(loader) if "pipeline" in part]
