"""Write a model as one ONNX file, which runs without PyTorch, on onnxruntime or another runtime."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from .. import compat
from ..compat.requirements import require
from ..errors import InputError
from ..inference.onnx.metadata import SUFFIX
from ..io.inputs import find_inputs
from .model_options import add_model_arguments, import_modules

_PACKAGES = {"mmseg": "seg", "mmdet": "det", "mmpretrain": "cls"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.onnx")
    parser.add_argument(
        "--int8", action="store_true", help="smaller, and faster on a CPU; it is checked on real images"
    )
    parser.add_argument(
        "--picture",
        type=Path,
        action="append",
        default=[],
        help="a picture or a folder to check the file on (default: a drawn one, and for --int8 the run's own images)",
    )


def run(args: argparse.Namespace) -> int:
    if args.out.suffix.lower() != SUFFIX or args.out.is_dir():
        raise InputError(f"--out {args.out}: name a file that ends in {SUFFIX}")
    require("onnx")
    # These imports are here so that --help answers without onnx.
    from ..inference.onnx.file import candidate_for, describe_check
    from ..inference.onnx.int8 import RealImages, write_int8

    export = _exporter_for(args)
    import_modules(args)
    pictures = list(find_inputs(args.picture, lambda _: False)) if args.picture else []
    images = None
    if args.int8:
        images = RealImages.among(pictures) if pictures else RealImages.of_run(_manifest_beside(args.model))
    with candidate_for(args.out) as path:
        in_float32 = path.with_name(f"float32-{path.name}") if images else path
        check = export(args.model, in_float32, picture=next(iter(pictures), None))
        print(f"Against PyTorch, {describe_check(check)}.", flush=True)
        if images:
            print(write_int8(in_float32, path, images))
    print(f"Model: {args.out} ({args.out.stat().st_size / 1e6:.0f} MB)")
    return 0


def _exporter_for(args: argparse.Namespace) -> Callable[..., dict[str, float]]:
    """Only the model's own toolbox is imported, since the others may not be installed."""
    compat.apply()
    from ..engine.config.stored_model import toolbox_of

    toolbox = toolbox_of(args.model)
    if toolbox != "mmseg" and (args.int8 or args.base):
        raise InputError(f"{args.model} is no segmenter: leave out --int8 and --base")
    if toolbox not in _PACKAGES:
        raise InputError(f"{args.model} is a model of {toolbox}, and export takes those of {', '.join(_PACKAGES)}")
    export = import_module(f"..{_PACKAGES[toolbox]}.export", __package__).export
    return partial(export, base=args.base) if args.base else export


def _manifest_beside(model: str) -> Path:
    path = Path(model).expanduser()
    return (path if path.is_dir() else path.parent) / "manifest.json"
