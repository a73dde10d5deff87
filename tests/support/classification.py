"""Small trees in the benchmarks' layouts, and a classifier whose answers a test can dictate."""

import json

import h5py
import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import MODELS
from PIL import Image

from sam_isa_plugins.engine import load_config

PLAIN = "isa-vit-small-p16_8xb128-300e_in1k"
TINY_ARCH = dict(width=16, depth=2, heads=2)
GOLDFISH, WHITE_SHARK, TIGER_SHARK, CARTON = 1, 2, 3, 478  # The first two are in ImageNet-R.
WNIDS = {GOLDFISH: "n01443537", WHITE_SHARK: "n01484850", TIGER_SHARK: "n01491361", CARTON: "n02971356"}
RED_OF = {GOLDFISH: 0, WHITE_SHARK: 80, CARTON: 160, TIGER_SHARK: 255}


@MODELS.register_module()
class ReddestPixel(torch.nn.Module):
    def forward(self, images):
        return (images[:, 0].amax(dim=(1, 2))[:, None],)


def small_config(name=PLAIN, **overrides):
    """A shipped config that loads in the main process, two images at a time."""
    cfg = load_config(name, {"log_level": "ERROR", **overrides})
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        if loader:
            loader.update(num_workers=0, persistent_workers=False, batch_size=2)
    # A runner writes its config out several times, and formatting it would take longer than all the rest.
    return Config(cfg.to_dict(), filename=cfg.filename, format_python_code=False)


def tiny_config(name=PLAIN, **overrides):
    cfg = small_config(name, **overrides)
    cfg.model.backbone.arch, cfg.model.head.in_channels = TINY_ARCH, TINY_ARCH["width"]
    return cfg


def write_tiny_checkpoint(path, cfg):
    """Random weights, large enough for attention that is far from flat."""
    torch.manual_seed(0)
    model = MODELS.build({**cfg.model, "_scope_": "mmpretrain"})
    for parameter in model.parameters():
        if parameter.ndim == 2:
            torch.nn.init.normal_(parameter, std=0.4)
    torch.save({"state_dict": model.state_dict()}, path)
    return str(path)


def write_red_config(path):
    cfg = small_config()
    cfg.model.backbone, cfg.model.head.in_channels = dict(type="ReddestPixel"), 1
    cfg.data_preprocessor.update(mean=[0.0] * 3, std=[1.0] * 3)
    cfg.dump(path)
    return str(path)


def write_red_checkpoint(path, red_of=RED_OF, classes=1000):
    """The logit of class c is −(reddest pixel − red_of[c])² / 1000, plus a constant. Other classes never win."""
    weight, bias = torch.zeros(classes, 1), torch.full((classes,), -1e3)
    for label, red in red_of.items():
        weight[label], bias[label] = 2 * red / 1000, -(red**2) / 1000
    torch.save({"state_dict": {"head.fc.weight": weight, "head.fc.bias": bias}}, path)
    return str(path)


def write_flat(path, red):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), (red, 0, 0)).save(path, "PNG")


def write_classes(root, samples):
    """A sample is its true class, and the class that it looks like."""
    for index, (label, look) in enumerate(samples):
        write_flat(root / WNIDS[label] / f"{index}.JPEG", RED_OF[look])
    return root


def write_corruptions(root, wrong_of, severities="12345"):
    """One goldfish a severity. `wrong_of[corruption]` of the five look like a shark."""
    for name, wrong in wrong_of.items():
        for index, severity in enumerate(severities):
            write_classes(root / name / severity, [(GOLDFISH, WHITE_SHARK if index < wrong else GOLDFISH)])
    return root


def write_waterbirds(root, birds):
    """A bird is (y, split, place, red)."""
    lines = ["img_id,img_filename,y,split,place,place_filename"]
    for index, (y, split, place, red) in enumerate(birds):
        write_flat(root / f"001.Albatross/{index}.jpg", red)
        lines.append(f"{index + 1},001.Albatross/{index}.jpg,{y},{split},{place},/o/ocean/{index}.jpg")
    (root / "metadata.csv").write_text("\n".join(lines) + "\n")
    return root


def scene(mask, seed=0):
    """Noise, whose red channel is the mask."""
    image = np.random.default_rng(seed).integers(0, 256, (*mask.shape, 3), np.uint8)
    image[..., 0] = 255 * mask
    return image


def write_coco_objects(root, boxes, shape=(256, 320)):
    """One image for each (left, top, right, bottom), or without an object for None."""
    images, annotations = [], []
    for folder in ("annotations", "val2017"):
        (root / folder).mkdir(parents=True)
    for index, box in enumerate(boxes):
        mask = np.zeros(shape, bool)
        if box:
            left, top, right, bottom = box
            mask[top:bottom, left:right] = True
            outline = [[left, top, right, top, right, bottom, left, bottom]]
            annotations.append(dict(id=index, image_id=index, category_id=1, segmentation=outline))
        Image.fromarray(scene(mask, index)).save(root / f"val2017/{index}.png")
        images.append(dict(id=index, file_name=f"{index}.png", height=shape[0], width=shape[1]))
    content = dict(images=images, annotations=annotations, categories=[dict(id=1, name="box"), dict(id=2, name="cat")])
    (root / "annotations/instances_val2017.json").write_text(json.dumps(content))
    return root


def write_imagenet_s(root, ids):
    colours = np.stack([ids % 256, ids // 256, 0 * ids], axis=-1).astype(np.uint8)
    for folder, pixels, name in (
        ("validation-segmentation/n01443537", colours, "a.png"),
        ("validation/n01484850", scene((ids > 0) & (ids != 1000)), "a.JPEG"),
    ):
        (root / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(root / folder / name, "PNG")
    return root


def write_gtsegs(root, masks):
    with h5py.File(root / "gtsegs_ijcv.mat", "w") as file:
        images, cells = (file.create_dataset(f"value/{key}", (len(masks), 1), h5py.ref_dtype) for key in ("img", "gt"))
        for row, mask in enumerate(masks):
            images[row, 0] = file.create_dataset(f"#refs#/image{row}", data=scene(mask, row).transpose(2, 1, 0)).ref
            cell = file.create_dataset(f"#refs#/cell{row}", (1, 1), h5py.ref_dtype)
            cell[0, 0] = file.create_dataset(f"#refs#/mask{row}", data=mask.T.astype(np.uint8)).ref
            cells[row, 0] = cell.ref
    return root


COLOURS = {"blue": (0, 0, 150), "green": (0, 150, 0), "red": (150, 0, 0)}


def write_blotches(path, colour=(0, 0, 0)):
    """Blotches that its path decides, so that no two are copies."""
    blotches = np.random.default_rng(list("/".join(path.parts[-3:]).encode())).integers(0, 100, (8, 8, 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((blotches + colour).astype(np.uint8)).resize((40, 36), Image.BICUBIC).save(path)


def write_colours(root, count=7, names=COLOURS):
    for name in names:
        for index in range(count):
            write_blotches(root / name / f"{index}.png", COLOURS.get(name, (0, 0, 0)))
    return root
