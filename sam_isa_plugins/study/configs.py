"""The steps of a config: its training and its tests, as `sam-isa train` and `sam-isa test` run them."""

import copy
import json
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.runner import find_latest_checkpoint

from ..engine import build_runner, evaluate, load_config
from ..engine.machine.config import machine_for
from ..engine.runner.building import resume_from
from ..errors import InputError
from .steps import Step

# It stands for the checkpoint of an earlier stage, until that exists.
EARLIER_CHECKPOINT = "<the earlier stage's checkpoint>"

_loaded: dict[str, Config] = {}


def config_of(step: Step, checkpoint: str = EARLIER_CHECKPOINT) -> Config:
    """The step's config, without the parts that it doesn't run."""
    takes_it_as_weights = step.into == "load_from"
    options = step.options | ({step.into: checkpoint} if step.start and not takes_it_as_weights else {})
    written = _load(step.config, {})
    for key in _dotted_keys(options):
        _refuse_if_misspelt(key, written, options)
    loaded = _load(step.config, options)
    # A runner writes its config out several times, and formatting that takes longer than a small step.
    cfg = Config(copy.deepcopy(loaded._cfg_dict), filename=loaded.filename, format_python_code=False)
    cfg.randomness = {**(cfg.get("randomness") or {}), "seed": step.seed}
    if step.start and takes_it_as_weights:
        cfg.load_from = checkpoint
    if not cfg.get(f"{step.kind}_dataloader"):
        advice = ". To test it as it is, add `train: false`" if step.kind == "train" else ""
        raise InputError(f"{step.config} has no {step.kind}_dataloader{advice}")
    unused = ("test_", "tta_") if step.kind == "train" else ("train_", "val_", "optim_wrapper", "param_scheduler")
    for key in [key for key in cfg if key.startswith(unused) or (key.startswith("val_") and not step.validate)]:
        del cfg._cfg_dict[key]
    return cfg


def run(step: Step, folder: Path, checkpoint: str) -> dict[str, Any]:
    cfg = config_of(step, checkpoint)
    cfg.work_dir, cfg.launcher = str(folder), "pytorch" if step.launch.gpus > 1 else "none"
    machine = machine_for(cfg, step.launch.device, step.launch.precision)
    with machine.in_use():
        if step.kind == "test":
            scores = evaluate(cfg, machine)
            return {"scores": {name: value for name, value in scores.items() if name not in ("time", "data_time")}}
        resume_from(cfg)
        runner = build_runner(cfg, machine=machine)
        runner.train()
    # The hook may write elsewhere, or have been told to skip the last epoch.
    if runner.rank == 0 and not _saved_last_weights(runner, folder):
        runner.save_checkpoint(str(folder), "last.pth", save_optimizer=False, save_param_scheduler=False)
        return {"checkpoint": "last.pth"}
    return {"checkpoint": Path(find_latest_checkpoint(str(folder)) or "").name}


def _saved_last_weights(runner: Any, folder: Path) -> bool:
    latest = Path(find_latest_checkpoint(str(folder)) or "").name
    return latest in (f"epoch_{runner.epoch}.pth", f"iter_{runner.iter}.pth") and (folder / latest).is_file()


def _load(config: str, options: Mapping[str, Any]) -> Config:
    """A study reads each config many times. Forked steps inherit what was read."""
    key = json.dumps([config, options], default=repr)
    if key not in _loaded:
        _loaded[key] = load_config(config, options)
    return _loaded[key]


def forget_configs() -> None:
    _loaded.clear()


def _dotted_keys(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        yield key
        if isinstance(value, dict) and not (value.get("_delete_") or "type" in value):
            yield from (f"{key}.{below}" for below in _dotted_keys(value))


def _refuse_if_misspelt(key: str, written: Config, options: Mapping[str, Any]) -> None:
    """Building finds most wrong keys, but many parts of mmengine take any key and then ignore it."""
    part: Any = written._cfg_dict
    names = key.split(".")
    for depth, name in enumerate(names):
        if isinstance(part, list | tuple) and name.isdigit() and int(name) < len(part):
            part = part[int(name)]
        elif isinstance(part, dict) and name in part:
            part = part[name]
        else:
            has_new_type = ".".join([*names[:depth], "type"]) in options
            similar = get_close_matches(name, list(map(str, part)), 1, 0.85) if isinstance(part, dict) else []
            if similar and not has_new_type:
                meant = ".".join([*names[:depth], similar[0], *names[depth + 1 :]])
                raise InputError(f"{key} is not in {Path(written.filename).name}. Did you mean {meant}?")
            return
