"""Print the stack and the device, check each fast path on that device, and train the default model for a few steps."""

import argparse
import platform
from importlib import metadata

import torch
from prettytable import PrettyTable

from .. import __version__
from ..compat.requirements import require
from ..engine.machine.choice import Machine
from ..engine.machine.trials import run_trials
from ..errors import MissingDependencyError
from ..ops.attention.paths import BACKEND_VARIABLE
from ..ops.hardware import processor_name
from .machine_options import add_machine_arguments

_PACKAGES = ("torchvision", "triton", "mmengine", "mmcv", "mmsegmentation", "mmdet", "mmpretrain")
_OTHER_NAMES = {"mmcv": ["mmcv-lite"], "mmdet": ["onedl-mmdetection"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_machine_arguments(parser)


def run(args: argparse.Namespace) -> int:
    print(f"sam-isa {__version__}, Python {platform.python_version()}, {platform.system()}, {processor_name()}")
    print(", ".join([f"torch {torch.__version__}", *map(_installed, _PACKAGES)]), flush=True)
    machine = Machine.choose(args.device, args.precision)
    print(f"Machine: {machine}; {machine.free_memory() / 1e9:.1f} GB free", flush=True)
    with machine.in_use():
        verdicts = [_check_paths(machine), _check_training(machine)]
    return 0 if all(verdicts) else 1


def _check_paths(machine: Machine) -> bool:
    table = PrettyTable(["work", "precision", "path", "error", "verdict", "ms", "plain formula, ms"], align="l")
    trials = list(run_trials(machine))
    for work, precision, path, error, is_right, *times in trials:
        verdict = "ok" if is_right else "WRONG"
        table.add_row([work, precision, path, f"{error:.1e}", verdict, *(f"{1e3 * each:.3g}" for each in times)])
    print(table)
    if all(trial.is_right for trial in trials):
        print("Every fast path equals the reference, forward and backward.")
        return True
    print(f"A fast path is wrong on this device. {BACKEND_VARIABLE}=reference runs attention by its plain formula.")
    return False


def _check_training(machine: Machine) -> bool:
    try:
        require("mmseg")
        require("timm")
    except MissingDependencyError as error:
        print(f"Training is not checked, as `finetune` can't run here ({error}).")
        return True
    from .doctor_training import train_briefly

    print(training := train_briefly(machine))
    if training.fault:
        print(f"Training is WRONG on this device: {training.fault}. Try --precision float32, or --device cpu.")
    else:
        print("The default model trains.")
    return not training.fault


def _installed(package: str) -> str:
    for name in (package, f"onedl-{package}", *_OTHER_NAMES.get(package, ())):
        if distribution := next(iter(metadata.distributions(name=name)), None):
            return f"{name} {distribution.version}"
    return f"no {package}"
