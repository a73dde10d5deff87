"""`predict` with an exported model beside `predict` with PyTorch: the whole command, on one image and on a folder."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from command import cost_of
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an adapter file")
    parser.add_argument("images", type=Path, help="a folder of them")
    parser.add_argument(
        "--onnx-python", default=sys.executable, help="that of an environment with the onnx extra alone"
    )
    args = parser.parse_args()
    images = sorted(args.images.iterdir())
    print(f"| | one image | {len(images)} images | peak | pixels unlike float32's |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        cost_of("export", args.model, "--out", exported := Path(folder, "model.onnx"))
        ways = {
            "PyTorch, float32": (sys.executable, args.model, "float32"),
            "PyTorch, fastest precision": (sys.executable, args.model, "auto"),
            "onnxruntime": (args.onnx_python, exported, "float32"),
        }
        for number, (name, (python, model, precision)) in enumerate(ways.items()):
            options = ["--precision", precision, "--out", out := Path(folder, str(number))]
            one, many = (
                cost_of("predict", model, inputs, *options, python=python) for inputs in (images[0], args.images)
            )
            unlike = [
                np.mean(np.asarray(Image.open(mask)) != np.asarray(Image.open(Path(folder, "0/masks", mask.name))))
                for mask in out.glob("masks/*")
            ]
            costs = f"{one.seconds:.1f} s | {many.seconds:.0f} s | {many.megabytes / 1000:.1f} GB"
            print(f"| {name} | {costs} | {np.mean(unlike):.4%} |", flush=True)


if __name__ == "__main__":
    main()
