import copy
import json

import numpy as np
import pytest
import torch

from sam_isa_plugins.cls.corruptions import IMAGENET_C
from sam_isa_plugins.engine import evaluate
from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS
from support import classification as trees
from support.classification import CARTON, GOLDFISH, TIGER_SHARK, WHITE_SHARK
from support.process_group import command, evaluate_each, on_processes, train_each
from support.seg import forget_runners

SEVEN = [(GOLDFISH, GOLDFISH), (GOLDFISH, CARTON), (WHITE_SHARK, WHITE_SHARK), (WHITE_SHARK, GOLDFISH)] * 2
SEVEN.pop()
BIRDS = [(index % 2, split, index // 2 % 2, 40 * index) for split in range(3) for index in range(7)]


def with_test_set(cfg, metric, **dataset):
    cfg = copy.deepcopy(cfg)
    cfg.test_dataloader.dataset.update(dataset, data_root=str(dataset["data_root"]))
    cfg.test_evaluator = dict(type=metric)
    return cfg


@pytest.fixture(scope="module")
def evaluations(tmp_path_factory):
    """Every metric, on a number of images that neither 2 nor 3 divides."""
    root = tmp_path_factory.mktemp("evaluations")
    red = trees.small_config(trees.write_red_config(root / "red.py"), work_dir=str(root))
    red.load_from = trees.write_red_checkpoint(root / "red.pth")
    birds = copy.deepcopy(red)
    birds.model.head.num_classes = birds.data_preprocessor.num_classes = 2
    birds.load_from = trees.write_red_checkpoint(root / "birds.pth", {0: 0, 1: 200}, classes=2)
    vit = trees.tiny_config(work_dir=str(root))
    vit.load_from = trees.write_tiny_checkpoint(root / "vit.pth", vit)

    trees.write_classes(root / "in/val", [*SEVEN[:5], (CARTON, GOLDFISH), (TIGER_SHARK, CARTON)])
    trees.write_corruptions(root / "c", {name: index % 6 for index, name in enumerate(IMAGENET_C[:5])})
    boxes = [None, (48, 16, 112, 128), (0, 0, 300, 99), (160, 128, 272, 240), (90, 90, 120, 200)]
    return [
        with_test_set(red, "AccuracyAndLoss", data_root=root / "in"),
        with_test_set(red, "WatermarkMetric", type="ImageNetW", data_root=root / "in"),
        with_test_set(red, "ImageNetRMetric", type="ImageNetR", data_root=trees.write_classes(root / "r", SEVEN)),
        with_test_set(red, "CorruptionMetric", type="ImageNetC", data_root=root / "c", corruptions=IMAGENET_C[:5]),
        with_test_set(
            birds,
            "WaterbirdsMetric",
            type="Waterbirds",
            split="test",
            data_root=trees.write_waterbirds(root / "w", BIRDS),
        ),
        with_test_set(vit, "AoOMetric", type="CocoObjects", data_root=trees.write_coco_objects(root / "coco", boxes)),
    ]


@pytest.fixture(scope="module")
def one_at_a_time(evaluations):
    results = []
    for cfg in copy.deepcopy(evaluations):
        cfg.test_dataloader.batch_size = 1
        forget_runners()
        results.append(evaluate(cfg))
    return results


@pytest.mark.parametrize("processes", [2, 3])
def test_every_metric_is_the_same_on_several_processes_and_in_batches_of_two(evaluations, one_at_a_time, processes):
    for results in on_processes(processes, evaluate_each, evaluations):
        assert results == [pytest.approx(expected, abs=1e-4) for expected in one_at_a_time]


def test_the_robustness_command_on_two_processes(tmp_path):
    config, checkpoint = trees.write_red_config(tmp_path / "red.py"), trees.write_red_checkpoint(tmp_path / "red.pth")
    arguments = ("--imagenet-r", trees.write_classes(tmp_path / "r", SEVEN), "--work-dir", tmp_path)
    assert on_processes(2, command, "robustness", config, checkpoint, *arguments) == [0, 0]
    table = json.loads((tmp_path / "robustness.json").read_text())
    assert table["scores"]["imagenet_r/top1"]["mean"] == pytest.approx(400 / 7)


def test_every_training_config_takes_steps_on_two_processes_and_alpha_moves(tmp_path):
    for split in ("train", "val"):
        trees.write_classes(tmp_path / "in1k" / split, SEVEN)
    trees.write_waterbirds(tmp_path / "waterbirds", BIRDS)
    names = [path.stem for task in ("in1k", "waterbirds") for path in SHIPPED_CONFIGS.glob(f"isa/*_{task}.py")]
    configs = []
    for name in names:
        cfg = trees.tiny_config(name, data_root=f"{tmp_path}/{name.rpartition('_')[2]}", work_dir=str(tmp_path / name))
        cfg.train_cfg.max_epochs = 1
        cfg.param_scheduler[0].start_factor = 1
        start = cfg.model.backbone.get("init_cfg", {}).get("checkpoint", "")
        if start.startswith("work_dirs/"):  # The run of a config before this one.
            start = str(tmp_path / start.split("/")[1] / "epoch_1.pth")
        elif start:
            plain = trees.tiny_config("vit-small-p16_augreg_in1k")
            start = trees.write_tiny_checkpoint(tmp_path / "pretrained.pth", plain)
        for part in (cfg.model.backbone, cfg.model.head):
            if "checkpoint" in part.get("init_cfg", {}):
                part.init_cfg.checkpoint = start
        configs.append(cfg)

    first, second = on_processes(2, train_each, configs)
    assert len(names) == 15 and first == second
    for name, (alphas, _) in zip(names, first, strict=True):
        assert len(alphas) == (2 if "isa-" in name else 0), name
        assert all(0 < abs(alpha - 1) < 0.01 for alpha in alphas), name
        checkpoint = torch.load(tmp_path / name / "epoch_1.pth", weights_only=False)
        assert {state["step"].item() for state in checkpoint["optimizer"]["state"].values()} == {2}, name
        assert np.isfinite([tensor.sum() for tensor in checkpoint["state_dict"].values()]).all(), name
