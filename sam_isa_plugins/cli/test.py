"""Test a config of mmseg, mmdet or mmpretrain."""

import argparse
from pathlib import Path

import mmengine
from mmengine.dist import is_main_process

from ..engine import evaluate
from ..engine.config.evaluation_options import draw_into, dump_predictions, enable_tta, show_in_window
from ..engine.machine.config import machine_for
from .config_options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("checkpoint", nargs="?", help="not needed where the config names pretrained weights")
    parser.add_argument(
        "--out",
        type=Path,
        help="FILE.json for the scores, FILE.pkl for all predictions, or (mmseg) a folder for the predicted masks",
    )
    parser.add_argument("--show-dir", type=Path, help="draw every prediction into this folder")
    parser.add_argument("--show", action="store_true", help="show every prediction in a window")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds that --show waits on each")
    parser.add_argument("--tta", action="store_true", help="use the config's test-time augmentation")


def run(args: argparse.Namespace) -> int:
    cfg = config_from(args)
    machine = machine_for(cfg, args.device, args.precision)
    if args.checkpoint:
        cfg.load_from = args.checkpoint
    if args.tta:
        enable_tta(cfg)
    if args.show:
        show_in_window(cfg, args.wait_time)
    if args.show_dir:
        draw_into(cfg, args.show_dir)
    wants_scores = args.out is not None and args.out.suffix.lower() == ".json"
    if args.out and not wants_scores:
        dump_predictions(cfg, args.out)
    with machine.in_use():
        scores = evaluate(cfg, machine)
    if wants_scores and is_main_process():
        mmengine.dump(scores, args.out, file_format="json", indent=2)
    return 0
