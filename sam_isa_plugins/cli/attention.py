"""Draw a classifier's or a detector's attention over images, plain beside inhibited."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from mmengine.config import DictAction
from mmengine.logging import MMLogger

from ..engine import load_config
from ..engine.attention_figures import attention_figure, score_histogram
from ..engine.attention_views import Viewer
from ..engine.trained_model import trained_model
from ..errors import InputError
from ..io import list_images


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a shipped one")
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE", help="image files, or folders of them")
    parser.add_argument("--checkpoint", help="not needed where the config names pretrained weights")
    parser.add_argument("--out", type=Path, required=True, help="for STEM_attention.png and histogram.png")
    parser.add_argument("--score-thr", type=float, default=0.3, help="the least score of a drawn detection")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, metavar="KEY=VALUE", help="override settings")


def run(args: argparse.Namespace) -> int:
    images = _by_figure_name(args.images)
    MMLogger.get_instance("attention", log_level="WARNING")
    cfg = load_config(args.config, args.cfg_options)
    viewer = Viewer(cfg, trained_model(cfg, args.checkpoint), args.score_thr)
    args.out.mkdir(parents=True, exist_ok=True)
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    status = 0
    for name, image in images.items():
        try:
            views = viewer(image)
        except InputError as error:
            print(f"sam-isa attention: {error}", file=sys.stderr)
            status = 2
            continue
        attention_figure(views).savefig(args.out / name)
        print(f"{image} -> {args.out / name}")
        for title, view in views.items():
            counts[title].update(view.score_counts)
    if counts:
        score_histogram(counts).savefig(args.out / "histogram.png")
        print(f"raw scores -> {args.out / 'histogram.png'}")
    return status


def _by_figure_name(inputs: list[Path]) -> dict[str, Path]:
    images: dict[str, Path] = {}
    seen: Counter[str] = Counter()
    for path in inputs:
        found = list_images(path, recursive=True) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no images")
        for image in found:
            stem = image.stem.casefold()  # Many file systems ignore case.
            seen[stem] += 1
            images[f"{image.stem}_attention{seen[stem] if seen[stem] > 1 else ''}.png"] = image
    return images
