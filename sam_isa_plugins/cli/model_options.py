"""The arguments of the commands that take a trained segmenter."""

import argparse
from importlib import import_module


def add_model_arguments(parser: argparse.ArgumentParser, other_kinds: str = "") -> None:
    kinds = "adapter.safetensors, hf://OWNER/NAME, a training checkpoint, or one from the authors' code"
    parser.add_argument("model", help=other_kinds + kinds)
    parser.add_argument("--base", help="the encoder's weights, if no longer where the model says")
    parser.add_argument(
        "--import",
        dest="modules",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module that registers the model's own guide",
    )


def import_modules(args: argparse.Namespace) -> None:
    for module in args.modules:
        import_module(module)
