"""The arguments that say where a data set is and what its labels mean."""

import argparse
import os
import time
from dataclasses import fields
from pathlib import Path

from ..io import DataOptions


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    group.add_argument("data", nargs="*", metavar="DIR", help="data sets as downloaded, or one manifest.json")
    group.add_argument("--images", metavar="DIR", help="with --masks, in place of DIR")
    group.add_argument(
        "--masks",
        metavar="WHICH",
        help="with --images, a folder or a COCO file; with DIR, the folder's name or the stems' ending to pick, "
        "or one for each class, as in cat,dog",
    )
    group.add_argument("--val", metavar="DIR", help="validation pairs (default: the set's own, or 15 %% held out)")
    group.add_argument("--val-images", metavar="DIR", help="with --val-masks, in place of --val")
    group.add_argument("--val-masks", metavar="DIR", help="a folder or a COCO file")
    group.add_argument("--channels", nargs="+", type=int, metavar="I", help="one to three of the images', from 0")
    group.add_argument(
        "--group",
        metavar="REGEX",
        help="its first match in a file's path below DIR names the patient, clip or scene, which stays in one split",
    )
    group.add_argument(
        "--objects",
        action="store_true",
        help="the labels are separate objects: numbered masks, a mask file for each object, shapes, or boxes",
    )
    group.add_argument("--stack", choices=("depth", "channels"), help="what the unnamed third axis of a TIFF is")
    group.add_argument("--skip-unlabelled", action="store_true", help="leave out the images that have no labels")
    group.add_argument("--skip-unused-labels", action="store_true", help="go on although some labels match no image")
    add_label_arguments(parser)


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "labels", "A VALUE is an index, a grey level, a colour as 0xrrggbb, or an annotation file's category."
    )
    group.add_argument(
        "--classes",
        nargs="+",
        metavar="NAME[=VALUE,...]",
        help="every class, in the order that inspect lists them or with its values; one alone is the foreground",
    )
    group.add_argument("--ignore", nargs="+", metavar="VALUE", help="the values of unlabelled pixels")


def data_options(args: argparse.Namespace) -> DataOptions:
    return DataOptions(**{field.name: getattr(args, field.name) or None for field in fields(DataOptions)})


def new_folder(command: str) -> Path:
    # The process id keeps apart runs that start in the same second, as those of a sweep over seeds do.
    return Path("work_dirs") / f"{command}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
