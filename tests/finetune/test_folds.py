import json

import numpy as np
import pytest

from sam_isa_plugins.checkpoints.adapter_file import read_adapter_file
from sam_isa_plugins.engine.hooks.progress import ProgressHook
from sam_isa_plugins.io import Manifest
from support.sam import write_shapes
from support.seg import sam_isa


def test_folds_hold_out_each_group_once_and_survive_an_interruption(finetune, tmp_path, monkeypatch):
    data, run, started = write_shapes(tmp_path / "set", 6), tmp_path / "run", []
    for path in list(data.glob("*/*.png")):
        path.rename(path.with_name(f"patient{int(path.stem) // 2}_{path.name}"))

    def noting(hook, runner):
        started.append(runner.work_dir.removeprefix(str(run)))
        if len(started) == 2:
            raise KeyboardInterrupt
        stock(hook, runner)

    stock = ProgressHook.before_train
    monkeypatch.setattr(ProgressHook, "before_train", noting)
    assert finetune(data, "--group", r"patient\d", "--folds", 3, "--epochs", 1, "--work-dir", run) == 130
    assert sam_isa("finetune", "--work-dir", run, "--resume", "--precision", "float32") == 0
    assert started == [f"{folder}/training" for folder in ("/folds/1", "/folds/2", "/folds/2", "/folds/3", "")]

    folds = [Manifest.read(run / f"folds/{number}/manifest.json").splits for number in (1, 2, 3)]
    patients = [{split: {one.image.name[:8] for one in fold[split]} for split in ("train", "val")} for fold in folds]
    assert sorted(patient for fold in patients for patient in fold["val"]) == ["patient0", "patient1", "patient2"]
    assert all(len(fold["train"]) == 2 and not fold["train"] & fold["val"] for fold in patients)

    metrics = json.loads((run / "metrics.json").read_text())
    of_folds = [json.loads((run / f"folds/{number}/metrics.json").read_text())["MAE"] for number in (1, 2, 3)]
    assert metrics["MAE"] == pytest.approx(np.mean(of_folds)) and [fold["MAE"] for fold in metrics["folds"]] == of_folds
    assert metrics["images"]["count"] == len(read_adapter_file(run / "adapter.safetensors").description.seen) == 6


@pytest.mark.parametrize(("options", "cause"), [(["--folds", 1], "at least 2"), (["--folds", 5], "5")])
def test_impossible_folds_are_refused_before_anything_is_written(options, cause, finetune, tmp_path, capsys):
    assert finetune(write_shapes(tmp_path / "set", 3), *options, "--work-dir", tmp_path / "run") == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()
