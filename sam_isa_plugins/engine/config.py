"""Reads a config by path or by the name of a shipped one, with the stack mended first."""

import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine.config import Config

from .. import compat
from ..compat.package_bases import TOOLBOXES
from ..errors import InputError

_PACKAGE = Path(__file__).parents[1]
# In the wheel the configs lie inside the package; in a clone, beside it.
SHIPPED_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

# Top-level variables of a config, and the key under which their value is used further down. mmengine evaluates
# a config before it applies overrides, so overriding the variable alone would change nothing.
_SHARED_SETTINGS = {"data_root": "data_root", "sam_base": "base", "input_size": "size"}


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
    """`overrides` has dotted keys, as `--cfg-options` does."""
    cfg = Config.fromfile(str(find_config(path_or_name)), import_custom_modules=False)
    overrides = dict(overrides or {})
    for variable, key in _SHARED_SETTINGS.items():
        if variable in overrides and variable in cfg:
            _move_shared_setting(cfg, key, cfg[variable], overrides[variable])
    cfg.merge_from_dict(overrides)
    import_plugins(cfg)
    return cfg


def import_plugins(cfg: Config) -> None:
    """Mends the config's toolbox, then imports its `custom_imports`, whose errors mmengine would bury."""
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
    """Every dictionary in a config or a part of one, the outer ones first."""
    if isinstance(value, Config):
        value = value._cfg_dict
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from nested_dicts(item)


def datasets_in(loader: Any) -> list[dict[str, Any]]:
    """The settings of a data loader's datasets, out of whatever wrappers are around them."""
    return [part for part in nested_dicts(loader) if "pipeline" in part]


def _move_shared_setting(cfg: Config, key: str, old: Any, new: Any) -> None:
    # Parts of a config can be one object under two names, which must not move twice.
    for part in {id(part): part for part in nested_dicts(cfg)}.values():
        # mmdet's evaluators spell the root out in front of their annotation file.
        for name in (key, "ann_file") if key == "data_root" else (key,):
            value = part.get(name)
            if value == old:
                part[name] = str(new) if isinstance(old, str) else new
            elif isinstance(value, str) and isinstance(old, str) and value.startswith(folder := f"{old.rstrip('/')}/"):
                part[name] = f"{str(new).rstrip('/')}/{value.removeprefix(folder)}"
