"""Draw a classifier's or a detector's attention over images, plain beside inhibited."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from mmengine.config import DictAction
from mmengine.logging import MMLogger

from ..engine import load_config
from ..engine.attention_views import Viewer
from ..engine.config.model_loading import trained_model
from ..engine.machine.config import machine_for
from ..errors import InputError
from ..io.inputs import DistinctNames, find_inputs
from ..report.attention_figures import attention_figure, score_histogram
from .machine_options import add_machine_arguments

FIGURE, HISTOGRAM = "_attention.png", "histogram.png"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a shipped one")
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="image files, or folders of them")
    parser.add_argument("--checkpoint", help="not needed where the config names pretrained weights")
    parser.add_argument("--out", type=Path, required=True, help="for STEM_attention.png and histogram.png")
    parser.add_argument("--score-thr", type=float, default=0.3, help="the least score of a drawn detection")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, metavar="KEY=VALUE", help="override settings")
    add_machine_arguments(parser, precision=None)


def run(args: argparse.Namespace) -> int:
    out = args.out.resolve()
    images = find_inputs(args.images, lambda path: path.is_relative_to(out) and path.name.endswith((FIGURE, HISTOGRAM)))
    MMLogger.get_instance("attention", log_level="WARNING")
    cfg = load_config(args.config, args.cfg_options)
    machine = machine_for(cfg, args.device, args.precision)
    viewer = Viewer(cfg, trained_model(cfg, args.checkpoint, machine), args.score_thr)
    names = DistinctNames()
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    status = 0
    for image, stem in images.items():
        figure = args.out / f"{names.take(stem)}{FIGURE}"
        try:
            views = viewer(image)
        except InputError as error:
            print(f"Skipped {error}", file=sys.stderr)
            status = 1
            continue
        figure.parent.mkdir(parents=True, exist_ok=True)
        attention_figure(views).savefig(figure)
        print(f"{image} -> {figure}")
        for title, view in views.items():
            counts[title].update(view.score_counts)
    if counts:
        score_histogram(counts).savefig(args.out / HISTOGRAM)
        print(f"raw scores -> {args.out / HISTOGRAM}")
    return status
