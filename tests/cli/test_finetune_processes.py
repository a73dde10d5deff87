"""finetune --gpus, on CPU processes."""

import json
import signal
import sys
import time

import psutil
import pytest

from support.sam import write_shapes, write_tiny_vit
from support.seg import finish, sam_isa, start


@pytest.fixture
def command(tmp_path):
    train, val = (write_shapes(tmp_path / name, count, seed=count) for name, count in (("train", 8), ("val", 3)))
    model = ["--model", "timm:test_vit", "--base", write_tiny_vit(tmp_path / "vit.safetensors"), "--size", 48]
    return [
        "finetune",
        train,
        "--val",
        val,
        *model,
        "--scale",
        "whole",
        "--epochs",
        16,
        "--device",
        "cpu",
        "--work-dir",
    ]


def test_two_processes_survive_a_kill_and_reach_the_score_of_one(command, tmp_path):
    assert sam_isa(*command, tmp_path / "one") == 0
    killed = start(sys.executable, "-m", "sam_isa_plugins", *command, tmp_path / "two", "--gpus", 2)
    while not list(tmp_path.glob("two/training/last_checkpoint")):
        assert killed.poll() is None, killed.stdout.read()
        time.sleep(0.02)
    workers = psutil.Process(killed.pid).children(recursive=True)
    killed.send_signal(signal.SIGKILL)
    assert "32 steps of 4, shared by 2 processes" in finish(killed, succeeds=False) and len(workers) >= 3
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=3)[1])
    assert not (tmp_path / "two/training/epoch_4.pth").exists()

    output = finish(
        start(sys.executable, "-m", "sam_isa_plugins", "finetune", "--work-dir", tmp_path / "two", "--resume")
    )
    one, two = (json.loads((tmp_path / name / "metrics.json").read_text())["Dice@0.5"] for name in ("one", "two"))
    assert one > 0.85 and two == pytest.approx(one, abs=0.03)
    assert output.count("epoch 16: Dice") == 1 and "before training" not in output


def test_a_batch_that_the_gpus_cannot_share_is_refused(command, tmp_path, capsys):
    assert sam_isa(*command, tmp_path / "run", "--gpus", 2, "--batch-size", 3) == 2
    assert "a multiple of 2" in capsys.readouterr().err and not (tmp_path / "run").exists()
