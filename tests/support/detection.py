"""A small data set in COCO's layout, and ISA-DINO shrunk to suit it."""

import json

import numpy as np
from mmengine.config import Config
from PIL import Image, ImageDraw

from sam_isa_plugins import compat
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.config.loading import nested_dicts


def write_coco(root, count=5):
    """Oblong images. Those at odd positions have no objects, and the first has a crowd too."""
    compat.apply("mmdet")
    from mmdet.evaluation import coco_classes

    generator = np.random.RandomState(0)
    images, annotations = [], []
    for folder in ("annotations", "train2017", "val2017"):
        (root / folder).mkdir(parents=True)
    for index in range(count):
        width, height = 90 + 7 * index, 50 + 3 * index
        picture = Image.fromarray(generator.randint(0, 40 * (index + 1), (height, width, 3), np.uint8))
        for number in range(0 if index % 2 else 3 if index == 0 else 2):
            x, y = 5 + 28 * number, int(generator.randint(0, 20))
            ImageDraw.Draw(picture).rectangle((x, y, x + 24, y + 26), (255, 120 * number, 0))
            outline = [[x, y, x + 24, y, x + 24, y + 26, x, y + 26]]
            shape = dict(bbox=[x, y, 24, 26], area=24 * 26, segmentation=outline, iscrowd=int(number == 2))
            annotations.append(dict(id=len(annotations) + 1, image_id=index, category_id=1 + number % 2, **shape))
        images.append(dict(id=index, file_name=f"{index}.png", width=width, height=height))
        for split in ("train2017", "val2017"):
            picture.save(root / split / f"{index}.png")
    categories = [dict(id=1 + index, name=name.replace("_", " ")) for index, name in enumerate(coco_classes())]
    content = json.dumps(dict(info={}, images=images, annotations=annotations, categories=categories))
    for split in ("train2017", "val2017"):
        (root / "annotations" / f"instances_{split}.json").write_text(content)
    return root


def shrink_data(cfg):
    """Small images, loaded in the main process."""
    for part in nested_dicts(cfg):
        if "num_workers" in part:
            part.update(num_workers=0, persistent_workers=False)
        if part.get("type") in ("Resize", "RandomResize"):
            part["scale"] = (120, 72)
        if part.get("type") == "RandomChoiceResize":
            part["scales"] = [(72, 120)]
        if part.get("type") == "RandomCrop" and part.get("crop_type") != "relative_range":
            part["crop_size"] = (64, 64)
    return cfg


def shrink_dino(cfg):
    cfg.merge_from_dict(
        {
            "model.backbone.window_size": 3,
            "model.backbone.global_blocks": [1],
            "model.neck.in_channels": 32,
            "model.num_queries": 20,
            "model.dn_cfg.group_cfg.num_dn_queries": 4,
            "model.encoder.num_layers": 1,
            "model.encoder.layer_cfg.ffn_cfg.feedforward_channels": 16,
            "model.decoder.num_layers": 2,
            "model.decoder.layer_cfg.ffn_cfg.feedforward_channels": 16,
            "model.test_cfg.max_per_img": 3,
            "train_cfg.max_epochs": 1,
        }
    )
    cfg.model.backbone.arch = dict(width=32, depth=2, heads=2)
    return cfg


def tiny_dino(data_root="data/coco", name="isa-dino_vit-s_8xb2-12e_coco", **overrides):
    cfg = shrink_dino(load_config(name, {"data_root": str(data_root), "model.backbone.init_cfg": None}))
    cfg.merge_from_dict(overrides)
    # Formatting a config takes longer than a tiny run.
    return Config(shrink_data(cfg).to_dict(), filename=cfg.filename, format_python_code=False)


def boxes_in(index):
    """Left, top, width and height of a nut and a bolt, which change sides. Every third image has neither."""
    return [] if index % 3 == 2 else [[5 + 40 * (index % 2), 4 + index, 20, 18], [50 - 40 * (index % 2), 30, 12, 14]]


def write_roboflow(root, splits=(("train", range(4)), ("valid", range(4, 7))), order=("nut", "bolt")):
    """Its first category is an unused parent of the others, as in Roboflow's exports."""
    categories = [dict(id=0, name="nut", supercategory="none")]
    categories += [dict(id=1 + index, name=name, supercategory="nut") for index, name in enumerate(order)]
    for split, indices in splits:
        (root / split).mkdir(parents=True)
        images, annotations = [], []
        for index in indices:
            picture = Image.fromarray(np.random.default_rng(index).integers(0, 99, (6, 8, 3), np.uint8)).resize(
                (80, 50)
            )
            for name, (left, top, width, height) in zip(("nut", "bolt"), boxes_in(index), strict=False):
                ImageDraw.Draw(picture).rectangle((left, top, left + width - 1, top + height - 1), "white")
                entry = dict(bbox=[left, top, width, height], area=width * height, iscrowd=0, segmentation=[])
                annotations.append(
                    dict(entry, id=len(annotations) + 1, image_id=index, category_id=1 + order.index(name))
                )
            picture.save(root / split / f"{index}.png")
            images.append(dict(id=index, file_name=f"{index}.png", width=80, height=50))
        content = dict(info={}, images=images, annotations=annotations, categories=categories)
        (root / split / "_annotations.coco.json").write_text(json.dumps(content))
    return root
