"""Any shipped config or example with fewer layers and smaller images, but wired as it ships."""

from mmengine.config import Config

from sam_isa_plugins.engine.config.loading import nested_dicts
from support.detection import shrink_data, shrink_dino
from support.sam import TINY_ARCH, write_shapes

VIT = dict(width=32, depth=2, heads=2)


def shrink(cfg, sam_base):
    """It trains for one epoch or one step. Its pretrained weights would not fit any more, and are the caller's job."""
    shrink_data(cfg)
    if cfg.model.type == "ISADINO":
        shrink_dino(cfg)
    if cfg.train_cfg:
        length = "max_iters" if "max_iters" in cfg.train_cfg else "max_epochs"
        cfg.train_cfg[length], cfg.param_scheduler = 1, None
    cfg.randomness = dict(seed=0)
    for part in nested_dicts(cfg):
        match part.get("type"):
            case "ISAViT":
                part.update(arch=VIT)
                (cfg.model.get("neck") or cfg.model.head).in_channels = VIT["width"]
            case "SwinTransformer":
                part.update(depths=[2, 1, 1, 1])
            case "SAMAdapterViT":
                part.update(arch=TINY_ARCH, base=sam_base)
            case "SAMDecoderHead":
                part.update(base=sam_base)
            case "TimmEncoder":
                part.update(arch="test_vit", base="random", first_tuned_block=min(part["first_tuned_block"], 3))
            case "DetailHead":
                part.update(in_channels=[64] * 4)
            case "Stretch" | "RandomView":
                part.update(size=64)
            case "SegDataPreProcessor" if "size" in part:
                part.update(size=(64, 64))
            case "RandomSampler":
                part.update(num=8)
            case "Shared2FCBBoxHead":
                part.update(fc_out_channels=16)
            case "UPerHead":
                part.update(channels=16)
            case "AoDOMetric":
                part.update(score_thr=0.0)
        if "score_thr" in part and "max_per_img" in part:
            part.update(max_per_img=4, score_thr=0.0)
        if "batch_size" in part:
            part.update(batch_size=min(part["batch_size"], 2))
    # A runner writes its config out several times, and formatting it would take longer than all the rest.
    return Config(cfg.to_dict(), filename=cfg.filename, format_python_code=False)


def pretrained_parts(cfg):
    """The parts of the model that start from a checkpoint."""
    return [part for part in nested_dicts(cfg.model) if "checkpoint" in (part.get("init_cfg") or {})]


def write_ade20k(root):
    shapes = write_shapes(root / "shapes", 2, values=(1, 2, 3))
    for split in ("training", "validation"):
        for kind, suffix, folder in [("images", ".jpg", "images"), ("masks", ".png", "annotations")]:
            (root / folder / split).mkdir(parents=True)
            for path in (shapes / kind).iterdir():
                (root / folder / split / path.with_suffix(suffix).name).write_bytes(path.read_bytes())
    return root
