"""Time and peak memory of `sam-isa inspect` as a set grows, for masks and for one COCO file. Needs Linux.

The last column is the time that it takes to refuse the same images without labels, in folders of ten.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from command import Cost, cost_of

WIDTH, HEIGHT = 640, 480
SHAPES_AN_IMAGE, POINTS, CLASSES = 20, 24, 8


def write_set(root: Path, count: int) -> None:
    """`root`/masks has each image's labels as a PNG, and `root`/coco.json has them as polygons."""
    random = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    images, shapes = [], []
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    for number in range(count):
        photo = cv2.resize(random.integers(0, 256, (48, 64, 3), np.uint8), (WIDTH, HEIGHT))
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        for label in random.integers(1, CLASSES + 1, SHAPES_AN_IMAGE).tolist():
            outline = random.uniform(0, (WIDTH, HEIGHT)) + circle * random.uniform(20, 50, (POINTS, 1))
            cv2.fillPoly(mask, [outline.astype(np.int32)], label)
            shapes.append(dict(image_id=number, category_id=label, segmentation=[outline.round(2).ravel().tolist()]))
        cv2.imwrite(str(root / f"images/{number}.jpg"), photo)
        cv2.imwrite(str(root / f"masks/{number}.png"), mask)
        images.append(dict(id=number, file_name=f"{number}.jpg", width=WIDTH, height=HEIGHT))
    categories = [dict(id=label, name=f"class {label}") for label in range(1, CLASSES + 1)]
    (root / "coco.json").write_text(json.dumps(dict(images=images, annotations=shapes, categories=categories)))


def measure(root: Path, labels: str) -> Cost:
    return cost_of("inspect", "--images", root / "images", "--masks", root / labels, "--out", root / "out")


def time_to_refuse(root: Path) -> float:
    unlabelled = root / "elsewhere/rolls"  # Beside the masks, the images would pair with them.
    for number, image in enumerate(sorted((root / "images").iterdir())):
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{number // 10:04}")
        (folder := unlabelled / f"roll-{name}").mkdir(parents=True, exist_ok=True)
        image.rename(folder / image.name)
    command = [sys.executable, "-m", "sam_isa_plugins", "inspect", unlabelled, "--out", root / "out"]
    start = time.perf_counter()
    if subprocess.run(command, capture_output=True, check=False).returncode != 2:
        raise RuntimeError("the folder without labels was not refused")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        write_set(args.write, *args.pairs)
        return
    print("| pairs | shapes | PNG masks | one COCO file | no labels |\n|---|---|---|---|---|")
    for count in args.pairs:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak starts at its parent's.
            subprocess.run([sys.executable, __file__, "--write", folder, "--pairs", str(count)], check=True)
            cells = ["{:.1f} s, {:.0f} MB".format(*measure(Path(folder), labels)) for labels in ("masks", "coco.json")]
            cells.append(f"{time_to_refuse(Path(folder)):.1f} s")
            print(f"| {count:,} | {count * SHAPES_AN_IMAGE:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
