"""Score any model's probability maps or label masks against the true masks."""

import argparse
import json
from pathlib import Path

from ..inference.folder_scores import ScoreOptions, score_folders
from ..io.folders import name_some
from ..measures import PROTOCOLS
from ..report.text import describe_scores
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
    add_label_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = ScoreOptions(args.protocol, args.classes, args.ignore, args.which, args.stretch)
    result = score_folders(args.maps, args.masks, options)
    left_out = len(result.without_map)
    print(f"Scored {result.scored} of {result.scored + left_out} masks from {result.maps} ({args.protocol} protocol).")
    if left_out:
        print(f"Masks without a map, left out: {left_out} ({name_some(result.without_map)}).")
    if result.thresholded:
        print("Some masks have flat grey areas: levels above 128 count as foreground, the rest as background.")
    print(describe_scores(result.scores, result.classes.names))
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        counts = {"images": {"scored": result.scored, "left_out": left_out}}
        args.json.write_text(json.dumps(result.scores | counts, indent=2) + "\n")
    return 0
