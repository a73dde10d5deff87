"""Run one of a toolbox's own scripts, with our types registered and our patches applied."""

import argparse
import pickle
import runpy
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mmengine.analysis
import numpy as np
import torch
from matplotlib import _tight_bbox
from mmengine.config import Config, DictAction

from ..checkpoints.safe_loading import load_file
from ..engine.config.loading import SHIPPED_CONFIGS, load_config
from ..engine.own_data import settle_own_data
from ..errors import InputError, MissingDependencyError
from ..patching import replaced
from ..study.costs import attention_counted

_PLUGINS = {"mmseg": "seg", "mmdet": "det", "mmpretrain": "cls"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("toolbox", choices=list(_PLUGINS))
    parser.add_argument("script", nargs="?", help="such as print_config or misc/print_config.py; without it, a list")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG", help="the script's own")


def run(args: argparse.Namespace) -> int:
    import_module(f"..{_PLUGINS[args.toolbox]}", __package__)
    scripts = scripts_of(args.toolbox)
    if args.script is None:
        print("\n".join(scripts))
        return 0
    script = _script_named(args.script, scripts, args.toolbox)
    with TemporaryDirectory() as folder, ExitStack() as patches:
        arguments = _with_config_written_out(args.arguments, Path(folder), script.stem == "get_flops")
        patches.enter_context(replaced(sys, "argv", [str(script), *arguments]))
        patches.enter_context(replaced(sys, "path", [str(script.parent), *sys.path]))
        patches.enter_context(_loading_checkpoints_safely())
        if patch := _PATCHES.get((args.toolbox, script.stem)):
            patches.enter_context(patch())
        try:
            runpy.run_path(str(script), run_name="__main__")
        except ModuleNotFoundError as error:
            raise MissingDependencyError(f"{args.toolbox}'s {script.name} needs {error.name}. Install it") from None
    return 0


def scripts_of(toolbox: str) -> dict[str, Path]:
    """By their paths below the toolbox's tools/, without the suffix."""
    spec: Any = find_spec(toolbox)
    tools = Path(spec.origin).parent / ".mim" / "tools"
    if not tools.is_dir():
        raise InputError(f"{toolbox} was installed without its scripts, which would be in {tools}")
    return {path.relative_to(tools).with_suffix("").as_posix(): path for path in sorted(tools.rglob("*.py"))}


def _script_named(name: str, scripts: dict[str, Path], toolbox: str) -> Path:
    # Of two scripts with one name, the one nearer to tools/ wins, and then the first in the alphabet.
    by_stem = {path.stem: path for path in sorted(scripts.values(), key=lambda p: (len(p.parts), p), reverse=True)}
    known, short = scripts | by_stem, name.removeprefix("tools/").removesuffix(".py")
    if short not in known and Path(name).is_file():
        return Path(name).absolute()
    if short not in known:
        similar = get_close_matches(short, known, n=1)
        hint = f"Did you mean {similar[0]}?" if similar else f"`sam-isa tool {toolbox}` lists them"
        raise InputError(f"{name} is not one of {toolbox}'s scripts. {hint}")
    return known[short]


def _with_config_written_out(arguments: list[str], folder: Path, builds_model: bool) -> list[str]:
    """The script gets its config with the `--cfg-options` applied, since its own way would ignore `data_root`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg-options", nargs="+", action=DictAction)
    given, others = parser.parse_known_args(arguments)
    shipped = {path.stem for path in SHIPPED_CONFIGS.glob("[!_]*/*.py")}
    for index, word in enumerate(others):
        is_an_options_value = index > 0 and others[index - 1] in ("--save-path", "--out")
        if not is_an_options_value and (word in shipped or word.endswith(".py")):
            cfg = load_config(word, given.cfg_options)
            if builds_model:  # A config of own data has its number of classes only from that data.
                settle_own_data(cfg)
            if cfg.get("visualizer"):  # A runner names it, but a script expects the config to.
                cfg.visualizer = {"name": "visualizer", **cfg.visualizer}
            written = str(folder / f"{Path(cfg.filename).stem}.py")
            Config(cfg._cfg_dict, format_python_code=False).dump(written)
            return [*others[:index], written, *others[index + 1 :]]
    return arguments


@contextmanager
def _loading_checkpoints_safely() -> Iterator[None]:
    """Scripts call `torch.load` themselves, which from torch 2.6 refuses mmengine's checkpoints."""
    stock_load = torch.load

    def load(file: Any, map_location: Any = None, *args: Any, **options: Any) -> Any:
        try:
            return stock_load(file, map_location, *args, **options)
        except pickle.UnpicklingError:
            if args or "pickle_module" in options or not isinstance(file, str | Path):
                raise
            return load_file(file, map_location)

    with replaced(torch, "load", load):
        yield


@contextmanager
def _counting_flops() -> Iterator[None]:
    stock_count = mmengine.analysis.get_model_complexity_info

    def count(model: Any, input_shape: Any = None, inputs: Any = None, **options: Any) -> Any:
        # mmseg's script gives both a shape and an input, which mmengine refuses.
        with torch.no_grad():
            return stock_count(model, input_shape if inputs is None else None, inputs, **options)

    with attention_counted(), replaced(mmengine.analysis, "get_model_complexity_info", count):
        yield


@contextmanager
def _cropping_figures() -> Iterator[None]:
    """mmpretrain's script calls this private function without the renderer that newer matplotlib asks for."""
    stock_adjust = _tight_bbox.adjust_bbox

    def adjust(figure: Any, box: Any, *others: Any) -> Any:
        return stock_adjust(figure, box, *(others or [None]))

    with replaced(_tight_bbox, "adjust_bbox", adjust):
        yield


@contextmanager
def _drawing_on_dense_images() -> Iterator[None]:
    """mmseg's script hands its visualiser a transposed image, on which OpenCV can't draw."""
    from mmseg.visualization import SegLocalVisualizer

    stock_add = SegLocalVisualizer.add_datasample

    def add(visualiser: Any, name: str, image: np.ndarray, *others: Any, **options: Any) -> None:
        stock_add(visualiser, name, np.ascontiguousarray(image), *others, **options)

    with replaced(SegLocalVisualizer, "add_datasample", add):
        yield


_PATCHES = {
    **{(toolbox, "get_flops"): _counting_flops for toolbox in _PLUGINS},
    ("mmseg", "browse_dataset"): _drawing_on_dense_images,
    ("mmpretrain", "browse_dataset"): _cropping_figures,
}
