"""Fine-tune a pretrained encoder on a data set, and write adapter.safetensors, metrics.json and report.html."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.machine.choice import Machine
from ..errors import InputError
from ..models.presets import PRESETS
from .data_options import add_data_arguments, data_options, new_folder
from .machine_options import add_machine_arguments

if TYPE_CHECKING:
    from ..finetune import Settings


def scale(text: str) -> float | str:
    return text if text == "whole" else float(text)


def number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--work-dir", type=Path, help="a new folder for the results (default: one in work_dirs/)")
    parser.add_argument(
        "--task",
        choices=["camouflage", "shadow", "polyp"],
        help="picks the loss and the headline measure (default: cross-entropy + IoU, and Dice@0.5)",
    )
    parser.add_argument("--model", help=f"{', '.join(PRESETS)} or timm:NAME (default: a DINOv2 that suits the machine)")
    parser.add_argument("--base", help="the model's weights as a file, folder or URL; without --model, SAM ViT-B's")
    parser.add_argument("--from", dest="start", metavar="MODEL", help="go on from this adapter file, on any classes")
    parser.add_argument(
        "--attention", metavar="RULE", help="softmax (the default), inhibited (ISA) or signed (ISA without its ReLU)"
    )
    parser.add_argument("--size", type=int, help="the side of a square as large as what the network sees")
    parser.add_argument(
        "--scale",
        type=scale,
        metavar="S",
        help="see the images in tiles, at S times their size; or 'whole' (default: what the labels need)",
    )
    parser.add_argument(
        "--orientation",
        metavar="WAY",
        help="'any' for images that have no up, as under a microscope: views are then turned every way; or 'upright'",
    )
    parser.add_argument(
        "--epochs", type=number, help="passes over the images (default: from their number and the machine)"
    )
    parser.add_argument(
        "--batch-size", type=int, help="of all GPUs together (default: 4 on a CPU, 8 on a GPU, 2 for SAM)"
    )
    parser.add_argument("--lr", type=float, metavar="X", help="a factor for the recipe's learning rates (default: 1)")
    parser.add_argument(
        "--gpus", type=int, metavar="N", help="train on N GPUs, or on a CPU in N processes (default: 1)"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="that load data for each GPU (default: 4, and none on a CPU)"
    )
    parser.add_argument("--folds", type=int, metavar="K", help="cross-validate, then train one model on all images")
    parser.add_argument("--seed", type=int, help="for the training, not for the split (default: 0)")
    parser.add_argument("--resume", action="store_true", help="continue the run in --work-dir")
    add_machine_arguments(parser)


def settings_from(args: argparse.Namespace) -> "Settings":
    from ..finetune import Settings

    return replace(Settings.from_dict(vars(args)), data=data_options(args))


def run(args: argparse.Namespace) -> int:
    # Here, so that --help answers without mmseg.
    from ..finetune import finetune

    if args.resume and not args.work_dir:
        raise InputError("--resume needs the --work-dir of the run to continue")
    machine = Machine.choose(args.device, args.precision)
    work_dir = args.work_dir or new_folder("finetune")
    finetune(settings_from(args), work_dir, machine=machine, resume=args.resume)
    print(f"Report: {work_dir / 'report.html'}\nModel: {work_dir / 'adapter.safetensors'}")
    return 0
