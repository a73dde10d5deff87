"""Score any model's probability maps or label masks against the true masks."""

import argparse
import json
from pathlib import Path

from ..io.pairs import name_some
from ..io.scoring import score_folders
from ..measures import PROTOCOLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("maps", type=Path, metavar="MAPS", help="a folder of probability maps or of label masks")
    parser.add_argument("masks", type=Path, metavar="MASKS", help="a folder of true masks with the same stems")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores to this file")
    parser.add_argument(
        "--protocol",
        choices=PROTOCOLS,
        default="field",
        help="'authors' scores as the SAM-Adapter paper did (default: %(default)s)",
    )
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="a name for each class, background first")


def run(args: argparse.Namespace) -> int:
    result = score_folders(args.maps, args.masks, args.protocol, args.classes)
    print(f"Scored {result.scored} of {result.scored + len(result.without_map)} masks ({args.protocol} protocol).")
    if result.without_map:
        print(f"Masks without a map, left out: {len(result.without_map)} ({name_some(result.without_map)}).")
    if result.thresholded:
        print("Some masks have flat grey areas: levels above 128 count as foreground, the rest as background.")
    width = max(map(len, result.scores))
    for name, value in result.scores.items():
        print(f"{name:<{width}}  {value:.2f} %" if name == "BER" else f"{name:<{width}}  {value:.4f}")
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(json.dumps(result.scores, indent=2) + "\n")
    return 0
