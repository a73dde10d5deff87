"""Runs each page's `sam-isa` and tools/ commands in order, in one process, with shrunk models on drawn data."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS, init_default_scope

from sam_isa_plugins.cli import attention, config_options
from sam_isa_plugins.cls.corruptions import IMAGENET_C_BAR
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.models.encoders.sam import ARCHITECTURES
from sam_isa_plugins.models.vit.trunk import Architecture
from support import classification as trees
from support.detection import write_coco
from support.pages import PAGES, blocks_of, commands_of
from support.pictures import draw_labels, draw_photo, save
from support.sam import TINY_ARCH, write_shapes, write_tiny_vit
from support.seg import ROOT, sam_isa
from support.shrinking import pretrained_parts, shrink, write_ade20k

# What the pages leave to the reader.
PLACEHOLDERS = {"CONFIG": trees.PLAIN, "IMAGENET": "data/imagenet", "/datasets": "data"}
READERS_CHECKPOINT = r"CHECKPOINT|STOCK\.pth|(run|birds)\d\.pth"
# The other pages' Python is part of a config, or of the reader's own program.
PAGES_WITH_PROGRAMS = ["docs/own-data.md", "docs/sam-adapter.md", "docs/datasets.md", "docs/deployment.md"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name in ("mine", "new", "Kvasir-SEG"):
        write_shapes(root / name, 4)
    write_shapes(root / "parts", 4, values=(0, 1, 2))
    for name in ("CAMO/train", "CAMO/test", "COD10K-v3/train", "COD10K-v3/test", "CHAMELEON", "NC4K"):
        write_shapes(root / name, 1)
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


def write_untrained(path, cfg):
    init_default_scope(cfg.default_scope)
    for part in pretrained_parts(cfg):
        del part["init_cfg"]
    model = MODELS.build(cfg.model)
    model.init_weights()
    torch.save({"state_dict": model.state_dict()}, path)
    return str(path)


@pytest.fixture
def run(data, tiny_base, tmp_path, monkeypatch):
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
        if words[0] == "finetune":
            words += ["--base", tiny_base, "--size", 64, "--epochs", 1]
            if "--gpus" in words:  # Other processes know nothing of the shrunk SAM.
                words += ["--model", "timm:test_vit", "--base", write_tiny_vit("vit.safetensors")]
        return sam_isa(*words)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ARCHITECTURES, "base", Architecture(**TINY_ARCH))
    for module in (config_options, attention):
        monkeypatch.setattr(module, "load_config", load_shrunk)
    for name in ("configs", "projects", "benchmarks"):
        Path(name).symlink_to(ROOT / name)
    Path("data").symlink_to(data)
    save(tmp_path / "photo.jpg", draw_photo())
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
