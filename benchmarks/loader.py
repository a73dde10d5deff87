"""Views a second from `finetune`'s training loader as it is set up for a GPU, beside mmseg's usual pipeline.

Both run on one worker, over two epochs of drawn 12-megapixel JPEGs. A GPU gets four workers.
"""

import argparse
import copy
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.registry import init_default_scope
from mmengine.runner import Runner

from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.finetune import Settings
from sam_isa_plugins.finetune.prepare import prepare
from sam_isa_plugins.finetune.work_dir import WorkDir
from sam_isa_plugins.io import DataOptions
from sam_isa_plugins.seg.remember import fill_memories

PHOTO = (4000, 3000)


def draw_set(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir()
    for index in range(count):
        blotches = random.integers(0, 256, (300, 400, 3), np.uint8)
        mask = cv2.circle(np.zeros(PHOTO[::-1], np.uint8), random.integers(1000, 2800, 2).tolist(), 800, 255, -1)
        cv2.imwrite(str(folder / f"images/{index}.jpg"), cv2.resize(blotches, PHOTO))
        cv2.imwrite(str(folder / f"masks/{index}.png"), mask)


def stock_loader(ours: Any, size: int) -> Any:
    loader = copy.deepcopy(ours)
    loader.dataset = loader.dataset.dataset
    loader.dataset.pipeline = [
        {"type": "LoadImageFromFile"},
        {"type": "ReadMask"},
        {"type": "Resize", "scale": (size, size)},
        {"type": "RandomFlip", "prob": 0.5},
        {"type": "PhotoMetricDistortion"},
        {"type": "PackSegInputs"},
    ]
    return loader


def views_a_second(config: Any) -> tuple[float, float]:
    """Also returns the seconds spent on decoding before the first view."""
    loader, start = Runner.build_dataloader(config, seed=0), time.perf_counter()
    fill_memories(loader.dataset)
    filled = time.perf_counter()
    views = sum(len(batch["inputs"]) for _ in range(2) for batch in loader)
    return views / (time.perf_counter() - filled), filled - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=448)
    parser.add_argument("--images", type=int, default=12)
    args = parser.parse_args()
    init_default_scope("mmseg")
    with TemporaryDirectory() as name:
        draw_set(folder := Path(name), args.images)
        settings = Settings(DataOptions([name]), size=args.size, scale="whole", epochs=160, batch_size=8, workers=1)
        run = prepare(settings, WorkDir(folder), Machine(torch.device("cpu"), torch.float32))
        run.data.manifest.save(folder / "manifest.json")
        ours, decoding = views_a_second(run.cfg.train_dataloader)
        stock, _ = views_a_second(stock_loader(run.cfg.train_dataloader, args.size))
    print(f"ours: {ours:.0f} views a second on one worker, after {decoding:.1f} s of decoding")
    print(f"mmseg's pipeline: {stock:.1f} views a second. Ours is {ours / stock:.0f} times as fast")


if __name__ == "__main__":
    main()
