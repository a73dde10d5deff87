"""Peak memory of an evaluation on a set of images, and on ten times as many.

The models are small and untrained, so that their own memory hides little of what the metrics keep. Needs Linux.
"""

import argparse
import io
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from mmengine.config import Config

from sam_isa_plugins.engine import build_runner, load_config

SMALL_VIT = dict(width=64, depth=2, heads=2)
TIMES = 10


def foreground_metric(masks: Path, coco: Path) -> Config:
    overrides = {"sam_base": "random", "input_size": 256, "model.backbone.arch": dict(SMALL_VIT, _delete_=True)}
    cfg = load_config("sam-adapter_vit-b_4xb2-20e_camouflage-1024x1024", overrides)
    cfg.test_dataloader.dataset.update(data_root=str(masks), sets="", split=None)
    return cfg


def aoo_metric(masks: Path, coco: Path) -> Config:
    cfg = load_config("isa-vit-small-p16_augreg_coco-objects", {"data_root": str(coco)})
    cfg.model.backbone.update(arch=SMALL_VIT, init_cfg=None)
    cfg.model.head.update(in_channels=SMALL_VIT["width"], init_cfg=None)
    return cfg


def aodo_metric(masks: Path, coco: Path) -> Config:
    cfg = load_config("isa-dino_vit-s_8xb2-12e_coco", {"data_root": str(coco)})
    cfg.model.backbone.update(arch=SMALL_VIT, global_blocks=[1], init_cfg=None)
    cfg.model.neck.in_channels = SMALL_VIT["width"]
    cfg.model.encoder.num_layers = cfg.model.decoder.num_layers = 1
    cfg.test_dataloader.dataset.pipeline[1].scale = (320, 320)
    cfg.model.num_queries = 300
    cfg.test_evaluator = dict(type="AoDOMetric", score_thr=0)
    return cfg


CONFIGS = {"ForegroundMetric": foreground_metric, "AoOMetric": aoo_metric, "AoDOMetric": aodo_metric}


def images_and_peak(metric: str, masks: Path, coco: Path, times: int) -> tuple[int, float]:
    cfg = CONFIGS[metric](masks, coco)
    dataset = dict(type="RepeatDataset", dataset=cfg.test_dataloader.dataset, times=times)
    cfg.test_dataloader = dict(dataset=dataset, sampler=cfg.test_dataloader.sampler)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):  # pycocotools prints.
        cfg.work_dir, cfg.log_level = folder, "ERROR"
        runner = build_runner(cfg)
        runner.model.init_weights()
        runner.test()
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return len(runner.test_dataloader.dataset), int(kilobytes) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", type=Path, help="a folder with images/ and masks/")
    parser.add_argument("coco", type=Path, help="a folder with val2017/ and annotations/")
    args = parser.parse_args()
    print("| metric | peak | at ten times the images | ratio |\n|---|---|---|---|")
    for metric in CONFIGS:
        runs = []
        for times in (1, TIMES):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                runs.append(fresh_process.submit(images_and_peak, metric, args.masks, args.coco, times).result())
        cells = " | ".join(f"{peak:.0f} MB for {images}" for images, peak in runs)
        print(f"| `{metric}` | {cells} | {runs[1][1] / runs[0][1]:.2f} |")


if __name__ == "__main__":
    main()
