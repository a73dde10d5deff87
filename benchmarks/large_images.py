"""Peak memory of `predict` and of validation as one image grows, beside mmseg's own inference of the same model.

The models are DINOv2-S after one step on drawn images, whole and in tiles. mmseg is left out past 4 GB of logits.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np
from command import Cost, cost_of
from PIL import Image

_MMSEG = """-c
import sys, sam_isa_plugins.seg
from mmseg.apis import inference_model, init_model
inference_model(init_model(sys.argv[1], sys.argv[2], "cpu"), sys.argv[3])
"""
_DRAW = "-cimport sys; sys.path.insert(0, sys.argv[1]); import large_images; large_images.draw(*sys.argv[2:])"


def draw(folder: str, side: str, classes: str) -> None:
    """Bands of all classes, each in a colour of its own. It runs in a process of its own."""
    labels = np.add.outer(np.arange(480), np.arange(480)) * int(classes) // 960
    colours = np.random.default_rng(0).integers(0, 256, (int(classes), 3), np.uint8)
    for name, pixels in (("images/a.jpg", colours[labels]), ("masks/a.png", labels.astype(np.uint8))):
        (path := Path(folder, name)).parent.mkdir(parents=True)
        Image.fromarray(pixels).resize((int(side),) * 2, Image.Resampling.NEAREST).save(path)


def _naming(classes: int) -> list[str]:
    return ["--classes", "background", *(f"band-{label}" for label in range(1, classes))]


def row(root: Path, run: Path, megapixels: int, classes: int) -> list[Cost | None]:
    large, model = root / f"{megapixels}-{classes}", run / "adapter.safetensors"
    if not large.exists():
        cost_of(Path(__file__).parent, large, round(1000 * math.sqrt(megapixels)), classes, program=_DRAW)
    cost_of("inspect", root / f"small-{classes}", "--val", large, *_naming(classes), "--out", large / "seen")
    data = [
        f"test_dataloader.dataset.{key}={value}"
        for key, value in (("manifest", large / "seen/manifest.json"), ("data_root", root))
    ]
    test = ["--precision", "auto", "--work-dir", run / "test", "--cfg-options", *data]
    return [
        cost_of("predict", model, large / "images", "--out", run / f"found-{megapixels}"),
        cost_of("test", run / "config.py", model, *test),
        cost_of(run / "config.py", model, large / "images/a.jpg", program=_MMSEG)
        if megapixels * classes <= 1000
        else None,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 60])
    parser.add_argument("--scales", nargs="+", default=["whole", "0.25"], help="as finetune's --scale")
    args = parser.parse_args()
    print(
        "| `--scale` | classes | megapixels | `predict` | validation | mmseg's `inference_model` |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for classes in args.classes:
            for name, side in (("small", 480), ("other", 500)):
                cost_of(Path(__file__).parent, root / f"{name}-{classes}", side, classes, program=_DRAW)
            for scale in args.scales:
                run, options = root / f"run-{classes}-{scale}", ["--model", "dinov2-s", "--epochs", 1, "--scale", scale]
                options += _naming(classes)
                cost_of(
                    "finetune",
                    root / f"small-{classes}",
                    "--val",
                    root / f"other-{classes}",
                    *options,
                    "--work-dir",
                    run,
                )
                for megapixels in args.megapixels:
                    costs = row(root, run, megapixels, classes)
                    cells = (f"{cost.megabytes / 1000:.1f} GB, {cost.seconds:.0f} s" if cost else "" for cost in costs)
                    print(f"| {scale} | {classes} | {megapixels} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
