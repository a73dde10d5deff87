"""How many images or frames a second `sam-isa predict` does, beside a plain loop around the same ONNX file.

The plain loop is what a user would write with Pillow and onnxruntime: read, run, and save a mask. Rates leave out the
start of the process, which is given beside them. Needs Linux.
"""

import argparse
import csv
import tempfile
from collections.abc import Callable
from pathlib import Path

from command import Cost, cost_of

_PLAIN_LOOP = """-c
import os, pathlib, sys, numpy, onnxruntime
from PIL import Image
model, folder, out = map(pathlib.Path, sys.argv[1:])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = len(os.sched_getaffinity(0))
session = onnxruntime.InferenceSession(model, options)
out.mkdir()
for path in folder.iterdir():
    (labels,) = session.run(["labels"], {"image": numpy.asarray(Image.open(path).convert("RGB"))})
    Image.fromarray(labels * 255).save(out / f"{path.stem}.png")
"""


def link_images(images: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for number, image in enumerate(images):
        (folder / f"{number}{image.suffix}").symlink_to(image.absolute())
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an exported .onnx file")
    parser.add_argument("images", type=Path, help="a folder of pictures")
    parser.add_argument("--adapter", type=Path, help="the same model's adapter file, to be timed too")
    parser.add_argument("--video", type=Path)
    args = parser.parse_args()
    images = sorted(args.images.iterdir())

    def predict(model: Path, *options: str) -> Callable[[Path, Path], Cost]:
        return lambda inputs, out: cost_of("predict", model, inputs, "--out", out, *options)

    ways = {
        "plain loop, masks": lambda inputs, out: cost_of(args.model, inputs, out, program=_PLAIN_LOOP),
        "exported file, `--write masks`": predict(args.model, "--write", "masks"),
        "exported file, default outputs": predict(args.model),
    }
    if args.adapter:
        ways["adapter file, default outputs"] = predict(args.adapter)
    print("| | start | a second | against the plain loop | peak memory |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        root, starts, rates = Path(scratch), [], []
        one, many = link_images(images[:1], root / "one"), link_images([images[0], *images], root / "many")
        for number, (name, run) in enumerate(ways.items()):
            start, whole = run(one, root / f"start-{number}"), run(many, root / f"whole-{number}")
            starts.append(start.seconds)
            rates.append(len(images) / (whole.seconds - start.seconds))
            speed = f"{rates[-1]:.0f} images | {rates[-1] / rates[0]:.1f}×"
            print(f"| {name} | {start.seconds:.1f} s | {speed} | {whole.megabytes:.0f} MB |", flush=True)
        if args.video:
            cost = predict(args.model)(args.video, root / "video")
            with (root / "video/images.csv").open() as table:
                rate = len(list(csv.DictReader(table))) / (cost.seconds - starts[1])
            print(f"| video, with its overlay | | {rate:.0f} frames | | {cost.megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
