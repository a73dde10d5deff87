"""Trains a small ISA-DINO, or a small version of the UPerNet example, on 8 COCO images and scores it on them.

A model that can't memorise 8 images is miswired. The images are the first 8 of val2017, by id, that have objects.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from mmengine.config import Config
from PIL import Image
from pycocotools.coco import COCO

from sam_isa_plugins.engine import build_runner, load_config

UPERNET = Path(__file__).parents[1] / "projects/upernet_isa_vit/upernet_isa-vit-s_8xb2-80k_ade20k-512x512.py"
SMALL_BACKBONE = {
    "model.backbone.arch": "tiny",
    "model.backbone.out_indices": 5,
    "model.backbone.init_cfg.checkpoint": "hf://timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "model.data_preprocessor.mean": [127.5] * 3,
    "model.data_preprocessor.std": [127.5] * 3,
    "model.neck.in_channels": 192,
}


def write_subset(coco: Path, path: Path) -> None:
    whole = json.loads((coco / "annotations/instances_val2017.json").read_text())
    chosen = sorted({annotation["image_id"] for annotation in whole["annotations"]})[:8]
    whole["images"] = [image for image in whole["images"] if image["id"] in chosen]
    whole["annotations"] = [annotation for annotation in whole["annotations"] if annotation["image_id"] in chosen]
    path.write_text(json.dumps(whole))


def write_label_maps(subset: COCO, folder: Path) -> list[str]:
    """Paints each image's instances, the small ones last, and returns the classes' names."""
    categories = sorted({annotation["category_id"] for annotation in subset.anns.values()})
    for image_id, image in subset.imgs.items():
        labels = np.zeros((image["height"], image["width"]), np.uint8)
        for annotation in sorted(subset.imgToAnns[image_id], key=lambda annotation: -annotation["area"]):
            labels[subset.annToMask(annotation) > 0] = 1 + categories.index(annotation["category_id"])
        Image.fromarray(labels).save(folder / Path(image["file_name"]).with_suffix(".png"))
    return ["background", *(subset.cats[category]["name"] for category in categories)]


def small_dino(images: Path, subset: Path) -> tuple[Config, dict, list[dict]]:
    cfg = load_config(
        "isa-dino_vit-s_8xb2-12e_coco",
        SMALL_BACKBONE
        | {
            "model.backbone.window_size": 8,
            "model.backbone.drop_path_rate": 0.0,
            "model.num_queries": 50,
            "model.dn_cfg.group_cfg.num_dn_queries": 20,
            "model.encoder.num_layers": 1,
            "model.encoder.layer_cfg.ffn_cfg.feedforward_channels": 256,
            "model.decoder.num_layers": 2,
            "model.decoder.layer_cfg.ffn_cfg.feedforward_channels": 256,
            "optim_wrapper.optimizer.lr": 5e-4,
        },
    )
    cfg.val_evaluator[0].ann_file = str(subset)
    load, resize, annotate, pack = cfg.test_pipeline
    resize.scale = (256, 256)
    dataset = dict(type="CocoDataset", ann_file=str(subset), data_prefix=dict(img=str(images)))
    return cfg, dataset | dict(pipeline=[load, annotate, resize, pack]), [load, resize, annotate, pack]


def small_upernet(images: Path, subset: Path) -> tuple[Config, dict, list[dict]]:
    classes = write_label_maps(COCO(subset), subset.parent)
    cfg = load_config(
        UPERNET,
        SMALL_BACKBONE
        | {
            "model.data_preprocessor.size": (160, 160),
            "model.backbone.img_size": 160,
            "model.neck.out_channels": 48,
            "model.decode_head": dict(in_channels=[48] * 4, channels=48, num_classes=len(classes), dropout_ratio=0),
            "model.auxiliary_head": dict(in_channels=48, channels=48, num_classes=len(classes)),
            "train_dataloader.batch_size": 4,
            "optim_wrapper.optimizer.lr": 1e-2,
            "optim_wrapper.paramwise_cfg.layer_decay_rate": 0.6,
        },
    )
    names = subset.with_name("names.txt")
    names.write_text("\n".join(path.stem for path in sorted(subset.parent.glob("*.png"))))
    load, annotate, pack = (dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs"))
    resize = dict(type="Resize", scale=(160, 160))
    dataset = dict(
        type="BaseSegDataset",
        ann_file=str(names),
        data_prefix=dict(img_path=str(images), seg_map_path=str(subset.parent)),
        metainfo=dict(classes=classes),
        pipeline=[load, annotate, resize, pack],
    )
    return cfg, dataset, [load, resize, annotate, pack]


def fit(cfg: Config, dataset: dict, test_pipeline: list[dict], steps: int) -> dict[str, float]:
    cfg.train_dataloader = dict(
        batch_size=cfg.train_dataloader.batch_size, sampler=dict(type="InfiniteSampler"), dataset=dataset
    )
    cfg.val_dataloader = dict(
        sampler=dict(type="DefaultSampler", shuffle=False),
        dataset=dataset | dict(pipeline=test_pipeline, test_mode=True),
    )
    cfg.test_dataloader, cfg.test_evaluator = cfg.val_dataloader, cfg.val_evaluator
    cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=steps, val_begin=steps + 1)
    cfg.param_scheduler = [
        dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=20),
        dict(type="CosineAnnealingLR", by_epoch=False, begin=steps // 2, end=steps),
    ]
    cfg.randomness = dict(seed=0)
    cfg.log_processor = dict(by_epoch=False)
    cfg.default_hooks.checkpoint = dict(type="CheckpointHook", by_epoch=False, save_optimizer=False)
    runner = build_runner(cfg)
    runner.train()
    return runner.val()


def main() -> None:
    models = {"dino": (small_dino, 600), "upernet": (small_upernet, 300)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models)
    parser.add_argument("coco", type=Path, help="a folder with val2017/ and annotations/")
    parser.add_argument("--steps", type=int, help="default: 600 for dino, 300 for upernet")
    parser.add_argument("--work-dir", type=Path, help="keeps the config and the checkpoint")
    args = parser.parse_args()
    configure, steps = models[args.model]
    with tempfile.TemporaryDirectory() as temporary:
        work_dir = (args.work_dir or Path(temporary)).resolve()
        subset = work_dir / "data/instances.json"
        subset.parent.mkdir(parents=True, exist_ok=True)
        write_subset(args.coco, subset)
        cfg, dataset, test_pipeline = configure(args.coco.resolve() / "val2017", subset)
        cfg.work_dir = str(work_dir)
        scores = fit(cfg, dataset, test_pipeline, args.steps or steps)
    for name, score in scores.items():
        print(f"{name}: {score:.3f}")
    print(f"CPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
