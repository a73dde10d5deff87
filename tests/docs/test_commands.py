"""Runs each page's `sam-isa` and tools/ commands in order, in one process, with shrunk models on drawn data."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import timm
import torch
from mmengine.registry import MODELS, init_default_scope
from PIL import Image
from safetensors.torch import save_file

from sam_isa_plugins.cli import attention, config_options
from sam_isa_plugins.cls.corruptions import IMAGENET_C_BAR
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.models.encoders.sam import ARCHITECTURES
from sam_isa_plugins.models.presets import PRESETS
from sam_isa_plugins.models.vit.trunk import Architecture
from support import classification as trees
from support.containers import WEST, draw_volume, save_map, save_video, save_volume
from support.detection import write_coco, write_roboflow
from support.pages import PAGES, blocks_of, commands_of
from support.pictures import draw_labels, draw_photo, save
from support.sam import TINY_ARCH, write_shapes, write_tiny_vit
from support.seg import ROOT, sam_isa
from support.shrinking import pretrained_parts, shrink, write_ade20k

# What the pages leave to the reader.
PLACEHOLDERS = {"CONFIG": trees.PLAIN, "IMAGENET": "data/imagenet", "/datasets": "data"}
READERS_CHECKPOINT = r"CHECKPOINT|STOCK\.pth|(run|birds)\d\.pth"
# The other pages' Python is part of a config, or of the reader's own program.
PAGES_WITH_PROGRAMS = [
    "docs/predict.md",
    "docs/tutorial.md",
    "docs/objects.md",
    "docs/sam-adapter.md",
    "docs/datasets.md",
    "docs/deployment.md",
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name in ("mine", "new", "Kvasir-SEG", "moths/train", "moths/new"):
        write_shapes(root / name, 4)
    write_shapes(root / "parts", 4, values=(0, 1, 2))
    for name in ("CAMO/train", "CAMO/test", "COD10K-v3/train", "COD10K-v3/test", "CHAMELEON", "NC4K"):
        write_shapes(root / name, 1)
    for path in (path for name in ("cells", "new-cells") for path in write_shapes(root / name, 4).glob("masks/*")):
        save(path, cv2.connectedComponents(np.asarray(Image.open(path)))[1].astype(np.uint16))
    trees.write_colours(root / "pets")
    write_roboflow(root / "boxes")
    write_coco(root / "coco", count=2)
    write_ade20k(root / "ADEChallengeData2016")
    fish = [(trees.GOLDFISH, trees.GOLDFISH), (trees.WHITE_SHARK, trees.GOLDFISH)] * 2
    for name in ("imagenet/train", "imagenet/val", "imagenet-r"):
        trees.write_classes(root / name, fish)
    trees.write_corruptions(root / "imagenet-c", dict(fog=2))
    trees.write_corruptions(root / "imagenet-c-bar", dict.fromkeys(IMAGENET_C_BAR, 2))
    birds = [(y, split, place, 200 * y) for y in (0, 1) for split in range(3) for place in (0, 1)]
    trees.write_waterbirds(root / "waterbird_complete95_forest2water2", birds)
    trees.write_imagenet_s(root / "ImageNetS919", draw_labels().astype(np.int64))
    return root


@pytest.fixture(scope="module")
def tiny_presets(tiny_base, tmp_path_factory):
    """Each name that `--model` takes or defaults to keeps its family, with that family's smallest network."""
    folder = tmp_path_factory.mktemp("bases")
    save_file(timm.create_model("test_efficientnet").state_dict(), folder / "conv.safetensors")
    smallest = {
        "TimmEncoder": dict(arch="test_vit", base=str(write_tiny_vit(folder / "vit.safetensors"))),
        "ConvEncoder": dict(arch="test_efficientnet", base=str(folder / "conv.safetensors")),
        "SAMAdapterViT": dict(arch="base", base=tiny_base),
    }
    return {name: replace(preset, **smallest[preset.backbone]) for name, preset in PRESETS.items()}


def write_containers(words):
    """Only for the commands that name them, since each needs an extra."""
    for number in range(4):
        if "data/scans" in words:
            for kind, volume in zip(("images", "labels"), draw_volume(number), strict=True):
                save_volume(Path(f"data/scans/{kind}/{number}.nii.gz"), volume)
        if "data/roofs" in words:
            for kind, pixels in dict(images=draw_photo(number), masks=draw_labels(seed=number)).items():
                save_map(Path(f"data/roofs/{kind}/{number}.tif"), pixels, west=WEST + 100 * number)
    if "clip.mp4" in words:
        save_video(Path("clip.mp4"), [draw_photo()] * 3)


def write_untrained(path, cfg):
    init_default_scope(cfg.default_scope)
    for part in pretrained_parts(cfg):
        del part["init_cfg"]
    model = MODELS.build(cfg.model)
    model.init_weights()
    torch.save({"state_dict": model.state_dict()}, path)
    return str(path)


@pytest.fixture
def run(data, tiny_base, tiny_presets, tmp_path, monkeypatch):
    """Runs a command in a folder that has what the pages take for granted."""

    def load_shrunk(name, overrides=None):
        cfg = shrink(load_config(name, overrides), tiny_base)
        for part in pretrained_parts(cfg):
            if (source := part["init_cfg"]["checkpoint"]).startswith("work_dirs/"):
                part["init_cfg"]["checkpoint"] = after_one_epoch(source)
            elif "head" in cfg.model:  # Such a classifier is tested without a checkpoint.
                plain = shrink(load_config("vit-small-p16_augreg_in1k"), tiny_base)
                part["init_cfg"]["checkpoint"] = write_untrained(tmp_path / "pretrained.pth", plain)
            else:
                del part["init_cfg"]
        return cfg

    def run(command):
        placeholder = re.compile("|".join(PLACEHOLDERS))
        words = [placeholder.sub(lambda found: PLACEHOLDERS[found[0]], after_one_epoch(word)) for word in command]
        for word in words:
            if re.fullmatch(READERS_CHECKPOINT, word) and not Path(word).exists():
                birds = {"model.head.num_classes": 2} if word.startswith("birds") else {}
                write_untrained(word, load_shrunk(words[1], birds))
        write_containers(words)
        if words[0] == "finetune":
            words += ["--size", 64, "--epochs", 1]
        if "--gpus" in words:  # The option is parsed here. Its processes have tests of their own, in tests/cli.
            words[words.index("--gpus") + 1] = 1
        return sam_isa(*words)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ARCHITECTURES, "base", Architecture(**TINY_ARCH))
    for name, preset in tiny_presets.items():
        monkeypatch.setitem(PRESETS, name, preset)
    for module in (config_options, attention):
        monkeypatch.setattr(module, "load_config", load_shrunk)
    for name in ("configs", "projects", "benchmarks"):
        Path(name).symlink_to(ROOT / name)
    Path("data").symlink_to(data)
    for name in ("photo.jpg", "photos/photo.jpg"):
        save(tmp_path / name, draw_photo())
    return run


def after_one_epoch(path):
    return re.sub(r"epoch_\d+\.pth", "epoch_1.pth", path)


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_of(page))])
def test_the_commands_run(page, run):
    for command in commands_of(page):
        if "--baseline" in command:
            other_run = Path(command[command.index("--baseline") + 1]).parent.name
            folders = ["--imagenet", "data/imagenet", "--imagenet-c-bar", "data/imagenet-c-bar"]
            assert run([*command[:3], *folders, "--work-dir", other_run]) == 0
        assert run(command) == 0, command
    if page in PAGES_WITH_PROGRAMS:
        for code in blocks_of(page, "python"):
            exec(code, {"__name__": __name__})
