"""Fine-tune SAM on a folder of images and masks, and write adapter.safetensors, metrics.json and report.html."""

import argparse
import os
import time
from dataclasses import fields
from pathlib import Path

from ..errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="images/ and masks/, or a data set as downloaded")
    parser.add_argument("--images", metavar="DIR", help="with --masks, in place of DIR")
    parser.add_argument("--masks", metavar="DIR")
    parser.add_argument("--val", metavar="DIR", help="validation pairs (default: 15 %% of the training pairs)")
    parser.add_argument("--work-dir", type=Path, help="a new folder for the results (default: one in work_dirs/)")
    parser.add_argument(
        "--task",
        choices=["camouflage", "shadow", "polyp"],
        help="picks the loss and the headline measure (default: cross-entropy + IoU, and Dice@0.5)",
    )
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="a name for each class, background first")
    parser.add_argument("--model", choices=["vit-b", "vit-l", "vit-h"], help="default: vit-b")
    parser.add_argument("--base", help="that model's SAM weights as a file, folder or URL (default: from the hub)")
    parser.add_argument("--size", type=int, help="the side that images are stretched to (default: 1024; 256 on a CPU)")
    parser.add_argument("--epochs", type=int, help="default: 10")
    parser.add_argument("--batch-size", type=int, help="default: 2")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--resume", action="store_true", help="continue the run in --work-dir")


def run(args: argparse.Namespace) -> int:
    # Here, so that --help answers without mmseg.
    from ..seg.finetune import finetune
    from ..seg.finetune.settings import Settings

    if args.resume and not args.work_dir:
        raise InputError("--resume needs the --work-dir of the run to continue")
    # The process id keeps apart runs that start in the same second, as those of a sweep over seeds do.
    work_dir = args.work_dir or Path("work_dirs") / f"finetune-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    metrics = finetune(settings, work_dir, resume=args.resume)
    for name, scores in {"validation": metrics, **metrics["tests"]}.items():
        figures = ", ".join(f"{measure} {value:.4f}" for measure, value in scores.items() if isinstance(value, float))
        print(f"{name} ({scores['images']['count']} images): {figures}")
    print(f"Report: {work_dir / 'report.html'}\nModel: {work_dir / 'adapter.safetensors'}")
    return 0
