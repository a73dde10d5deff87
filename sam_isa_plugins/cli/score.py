"""Score any model's probability maps, label masks or objects against the true labels."""

import argparse
import json
from dataclasses import fields
from pathlib import Path

from ..inference.folder_scores import ScoreOptions, score_folders
from ..io.folders import name_some
from ..measures import PROTOCOLS
from .data_options import add_label_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("maps", type=Path, metavar="MAPS", help="probability maps, label masks, or predict's --out")
    parser.add_argument("masks", type=Path, metavar="MASKS", help="true masks, annotation files, or a manifest")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores to this file")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="field",
        help="'authors' scores as the SAM-Adapter paper did (default: %(default)s)",
    )
    parser.add_argument("--masks", dest="which", help="the folder's name or the stems' ending to pick in MASKS")
    parser.add_argument("--stretch", action="store_true", help="take maps of another shape than their masks")
    parser.add_argument("--objects", action="store_true", help="score numbered masks or connected regions as objects")
    parser.add_argument("--group", metavar="REGEX", help="its first match in a file's path names the patient or scene")
    parser.add_argument("--stack", choices=("depth", "channels"), help="what a TIFF's pages are, if it doesn't say")
    add_label_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = ScoreOptions(**{field.name: getattr(args, field.name) for field in fields(ScoreOptions)})
    result = score_folders(args.maps, args.masks, options)
    summary, left_out = result.summary, len(result.without_prediction)
    total = summary.count + left_out
    print(f"Scored {summary.count} of {total} {summary.unit} from {args.maps} ({args.protocol} protocol).")
    if left_out:
        print(f"Masks without a map, left out: {left_out} ({name_some(result.without_prediction)}).")
    print(*result.notes, summary.describe(), sep="\n")
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        counts = {"images": {"scored": summary.count, "left_out": left_out}}
        args.json.write_text(json.dumps(summary.to_dict() | counts, indent=2) + "\n")
    return 0
