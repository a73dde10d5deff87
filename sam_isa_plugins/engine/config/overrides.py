"""Applies `--cfg-options` so that each takes effect or is refused.

mmengine evaluates a config before it applies overrides, so overriding a variable such as `data_root` changes nothing.
"""

import ast
import copy
import functools
import operator
import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.config import config as mm_config

from ...errors import InputError
from ...patching import replaced

# What the runners and our commands read at a config's top level. Any other name there is only a variable.
SECTIONS = {
    *(f"{part}_{what}" for part in ("train", "val", "test") for what in ("cfg", "dataloader")),
    *("model", "data_preprocessor", "val_evaluator", "test_evaluator", "tta_model", "tta_pipeline"),
    *("optim_wrapper", "param_scheduler", "auto_scale_lr", "randomness", "load_from", "resume"),
    *("default_hooks", "custom_hooks", "custom_imports", "default_scope", "runner_type", "strategy"),
    *("work_dir", "experiment_name", "log_level", "log_processor", "visualizer", "env_cfg", "launcher"),
    *("model_wrapper_cfg", "find_unused_parameters", "sync_bn", "compile", "activation_checkpointing"),
    *("efficient_conv_bn_eval", "init_weights_for_test_or_val"),
}
# A config that a tool has written out repeats these variables' values. Each is found under these types and keys.
_REPEATED_VARIABLES = {
    "sam_base": {("SAMAdapterViT", "base"), ("SAMDecoderHead", "base")},
    "input_size": {("Stretch", "size"), ("RandomView", "size")},
}
_Place = tuple[str | int, ...]


def read_with_overrides(path: Path, overrides: Mapping[str, Any]) -> Config:
    written = _read(path)
    sections = _sections(written)
    settings = {key: value for key, value in overrides.items() if key.partition(".")[0] in sections}
    changes = _changes(written, {key: value for key, value in overrides.items() if key not in settings})
    cfg = _with_variables(written, changes) if changes else written
    for name in changes:
        others = {other: value for other, value in changes.items() if other != name}
        without = _with_variables(written, others) if others else written
        if all(cfg.get(section) == without.get(section) for section in sections):
            raise InputError(
                f"setting {name} would change nothing: {path} doesn't use it in anything that a run reads. "
                "Set the value where it is used, as in train_dataloader.dataset.data_root=FOLDER"
            )
    _merge(cfg, settings)
    return cfg


def _read(path: Path | str) -> Config:
    return Config.fromfile(str(path), import_custom_modules=False)


def _sections(cfg: Config) -> set[str]:
    """The sections that a run reads. A top-level preprocessor is ignored where the model has its own."""
    return SECTIONS - {"data_preprocessor"} if "data_preprocessor" in (cfg.get("model") or {}) else SECTIONS


def _merge(cfg: Config, overrides: Mapping[str, Any]) -> None:
    try:
        cfg.merge_from_dict(copy.deepcopy(dict(overrides)))  # It takes `_delete_` out of what it is given.
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{', '.join(overrides)} can't be set in {cfg.filename}: {error}") from None


def _changes(written: Config, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The new value of each variable that changes."""
    names = dict.fromkeys(key.partition(".")[0] for key in overrides)
    if unknown := [name for name in names if name not in written]:
        similar = get_close_matches(unknown[0], {*written, *SECTIONS})
        hint = f". Did you mean {' or '.join(similar)}?" if similar else ""
        raise InputError(f"setting {unknown[0]} would change nothing: {written.filename} has no such setting{hint}")
    merged = Config({name: copy.deepcopy(written[name]) for name in names}, filename=written.filename)
    _merge(merged, overrides)
    changes = {}
    for name, new in merged.to_dict().items():
        if isinstance(old := written[name], str) and isinstance(new, os.PathLike | int | float):
            new = str(new)  # A folder may be called 2024.
        if name == "data_root" and isinstance(old, str) and isinstance(new, str):
            # Stock recipes append to it, with or without a slash of their own.
            new = new.rstrip("/") + "/" if old.endswith("/") else new.rstrip("/") or "/"
        if new != old:
            changes[name] = new
    return changes


def _with_variables(written: Config, changes: Mapping[str, Any]) -> Config:
    """Reads the config again, as if its files gave the variables these values."""
    values = written.to_dict()

    class Reassigning(mm_config.RemoveAssignFromAST):
        def visit_Assign(self, node: ast.Assign) -> Any:
            names = [target.id for target in node.targets if isinstance(target, ast.Name) and target.id in changes]
            # A base may use the same name for something else, so only the final value is replaced.
            again = "\n".join(f"if {name} == {values[name]!r}: {name} = {changes[name]!r}" for name in names)
            return [node, *ast.parse(again).body] if names else super().visit_Assign(node)

    with replaced(mm_config, "RemoveAssignFromAST", Reassigning):
        cfg = _read(written.filename)
    for name, new in changes.items():
        cfg[name] = new
        for (*parents, key), value in _repetitions(values, name, values[name], new):
            holder, as_written = (functools.reduce(operator.getitem, parents, whole) for whole in (cfg, values))
            if holder[key] == as_written[key]:  # Otherwise the config has computed the value anew itself.
                holder[key] = value
    return cfg


def _repetitions(part: Any, name: str, old: Any, new: Any, place: _Place = ()) -> Iterator[tuple[_Place, Any]]:
    """Yields each place that repeats the variable's old value, with the value that it gets now."""
    if isinstance(part, dict):
        for key, value in part.items():
            if name == "data_root" and place and _holds_root(part, key, old):
                below = value.removeprefix(old.rstrip("/"))
                yield (*place, key), new if value == old else new.rstrip("/") + below
            elif (part.get("type"), key) in _REPEATED_VARIABLES.get(name, ()) and value == old:
                yield (*place, key), new
            else:
                yield from _repetitions(value, name, old, new, (*place, key))
    elif isinstance(part, list | tuple):
        for index, item in enumerate(part):
            yield from _repetitions(item, name, old, new, (*place, index))


def _holds_root(part: dict[str, Any], key: str, root: Any) -> bool:
    value = part[key]
    if not (isinstance(value, str) and isinstance(root, str) and Path(value).is_relative_to(root)):
        return False
    # A dataset's other paths lie below its own root, unless they are absolute. mmdet's metrics have no root.
    stands_alone = not part.get("data_root") or Path(value).is_absolute()
    is_path = key == "data_root" or (key in ("ann_file", "images", "masks") and stands_alone)
    return is_path and value.startswith(root.rstrip("/"))
