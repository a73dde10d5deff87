"""The shipped Kvasir recipe, shrunk to a tiny model and a few drawn images."""

import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from support.sam import TINY_ARCH

ROOT = Path(__file__).parents[2]
COMPILED_MMCV = any(Path(find_spec("mmcv").origin).parent.glob("_ext.*"))
KVASIR = "sam-adapter_vit-b_4xb2-120e_kvasir-1024x1024"


def write_tiny_config(path, data_root, base, **overrides):
    """`data_root`/Kvasir-SEG must hold 15 pairs: 8 train and 7 validate, which neither 2 nor 3 divides."""
    from sam_isa_plugins.engine import load_config

    settings = {
        "data_root": str(data_root),
        "sam_base": base,
        "input_size": 64,
        "model.backbone.arch": dict(TINY_ARCH, _delete_=True),
        "train_cfg.max_epochs": 3,
        "val_evaluator": [dict(type="ForegroundMetric"), dict(type="IoUMetric")],
        "test_evaluator": [dict(type="ForegroundMetric"), dict(type="IoUMetric")],
    }
    for loader in ("train", "val", "test"):
        settings |= {f"{loader}_dataloader.num_workers": 0, f"{loader}_dataloader.dataset.holdout.share": 7 / 15}
    path.write_text(load_config(KVASIR, settings | overrides).pretty_text)
    return str(path)


def forget_runners():
    """mmengine keeps these by name, and runners that start within one second have one name."""
    from mmengine import MessageHub, MMLogger
    from mmengine.visualization import Visualizer

    for manager in (MessageHub, MMLogger, Visualizer, *Visualizer.__subclasses__()):
        manager._instance_dict.clear()


def sam_isa(*arguments):
    from sam_isa_plugins.cli.main import main

    forget_runners()
    return main([str(argument) for argument in arguments])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def start(*command, cwd=None, **variables):
    environment = {
        **os.environ,
        "PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT / "tests/support/startup")]),
        "OMP_NUM_THREADS": "1",
        "PORT": free_port(),
        **variables,
    }
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, succeeds=True):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.terminate()
    assert (process.returncode == 0) == succeeds, output[-5000:]
    return output


def last_validation(work_dir, with_score="Sm"):
    log = sorted(Path(work_dir).glob("*/vis_data/scalars.json"))[-1]
    entry = [entry for entry in map(json.loads, log.read_text().splitlines()) if with_score in entry][-1]
    return {key: value for key, value in entry.items() if key not in ("step", "time", "data_time")}


def scores_of(folder, *arguments):
    """What `sam-isa test` finds."""
    assert sam_isa("test", *arguments, "--work-dir", folder, "--out", folder / "scores.json") == 0
    return read_scores(folder / "scores.json")


def read_scores(path):
    return {key: value for key, value in json.loads(path.read_text()).items() if "time" not in key}


def weights_in(checkpoint):
    from sam_isa_plugins.checkpoints.safe_loading import load_file

    return load_file(checkpoint)["state_dict"]
