import json

import mmengine
import pytest
import torch

from support.detection import tiny_dino, write_coco
from support.process_group import command, on_processes
from support.seg import read_scores, sam_isa, scores_of


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """In bfloat16 and with checkpointing. Unshuffled, the second process gets only the images without boxes."""
    folder = tmp_path_factory.mktemp("dino")
    cfg = tiny_dino(write_coco(folder / "train", count=6), work_dir=str(folder), **{"model.backbone.with_cp": True})
    cfg.train_dataloader.sampler.shuffle = False
    cfg.default_hooks.logger.interval = 1
    cfg.dump(folder / "train.py")
    assert on_processes(2, command, "train", folder / "train.py", "--amp") == [0, 0]
    return folder


def test_training_survives_a_process_without_boxes_a_crowd_and_checkpointing(trained):
    log = [json.loads(line) for line in next(trained.glob("*/vis_data/scalars.json")).read_text().splitlines()]
    steps = [entry for entry in log if "loss" in entry]
    assert len(steps) == 2 and all(0 < step["loss"] < 1e3 and 0 < step["grad_norm"] < 1e6 for step in steps)
    assert "coco/bbox_mAP" in log[-1] and "focus/left_out" in log[-1]


def test_scores_are_the_same_on_one_two_and_three_processes(trained, tmp_path):
    cfg = tiny_dino(write_coco(tmp_path / "coco", count=5), work_dir=str(tmp_path))
    arguments = tmp_path / "test.py", trained / "epoch_1.pth"
    cfg.dump(arguments[0])
    assert sam_isa("test", *arguments, "--out", tmp_path / "found.pkl") == 0
    best_scores = [sample["pred_instances"]["scores"].max() for sample in mmengine.load(tmp_path / "found.pkl")]
    # Two images are left out, and must keep their places among the results.
    cfg.test_evaluator[1].score_thr = torch.stack(best_scores).sort().values[1:3].mean().item()
    cfg.dump(arguments[0])

    alone = scores_of(tmp_path, *arguments)
    for count in (2, 3):
        options = ["--out", tmp_path / f"{count}.json", "--show-dir", tmp_path / f"shown{count}"]
        assert on_processes(count, command, "test", *arguments, *options) == [0] * count
        assert sorted(path.name for path in options[-1].iterdir()) == [f"{index}.png" for index in range(5)]

    assert alone["focus/left_out"] == 2 and 0 < alone["focus/AoDO"] < 1 and "coco/bbox_mAP" in alone
    for count in (2, 3):
        assert read_scores(tmp_path / f"{count}.json") == pytest.approx(alone, abs=1e-9)
