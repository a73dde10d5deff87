"""Write a model as one ONNX file, which takes RGB bytes of any size and needs only onnxruntime."""

import argparse
from pathlib import Path

from ..compat.requirements import require
from ..errors import InputError
from ..inference.onnx.metadata import SUFFIX
from .model_options import add_model_arguments, import_modules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.onnx")
    parser.add_argument("--picture", help="to check the file on, against PyTorch (default: a drawn one)")


def run(args: argparse.Namespace) -> int:
    if args.out.suffix.lower() != SUFFIX or args.out.is_dir():
        raise InputError(f"--out {args.out}: name a file that ends in {SUFFIX}")
    require("onnx")
    # Here, so that --help answers without mmseg.
    from ..seg.export import export

    import_modules(args)
    check = export(args.model, args.out, base=args.base, picture=args.picture)
    print(f"Against PyTorch, {check['changed']:.3%} of the labels differ, and the logits by {check['error']:.3%}.")
    print(f"Model: {args.out} ({args.out.stat().st_size / 1e6:.0f} MB)")
    return 0
