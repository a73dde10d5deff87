import json
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.engine.hooks.progress import ProgressHook
from sam_isa_plugins.models import SAMAdapterViT
from sam_isa_plugins.models.encoders.sam import ARCHITECTURES
from sam_isa_plugins.models.vit.trunk import Architecture
from sam_isa_plugins.seg import Predictor
from sam_isa_plugins.seg.trained import read_trained_model
from support.annotations import write_coco_set
from support.pictures import save, save_tiff
from support.sam import COLOURS, TINY_ARCH, write_shapes
from support.seg import last_validation, sam_isa, scores_of, weights_in


@pytest.fixture(scope="module")
def finetune(tiny_base):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "base", Architecture(**TINY_ARCH))
        yield lambda *arguments: sam_isa("finetune", "--base", tiny_base, "--size", 64, *arguments)


@pytest.fixture(scope="module")
def finished(finetune, tmp_path_factory):
    """A set with a test split, in a folder whose name is awkward in a config, a shell and a page."""
    root = tmp_path_factory.mktemp("finetune") / "данные {{fileDirname}} <b> 'x'"
    write_shapes(root / "set/train", 12)
    write_shapes(root / "set/test", 3, seed=1)
    Image.new("L", Image.open(root / "set/train/masks/000.png").size).save(root / "set/train/masks/000.png")
    assert finetune(root / "set", "--work-dir", root / "run", "--epochs", 2, "--task", "camouflage") == 0
    return root


def scores_by_command(model, images, masks, out, kind):
    assert sam_isa("predict", model, *images, "--out", out) == 0
    assert sam_isa("score", out / kind, masks, "--json", out / "scores.json") == 0
    found = json.loads((out / "scores.json").read_text())
    return {key: value for key, value in found.items() if key not in ("images", "headline", "interval", "groups")}


@pytest.mark.cross_section
def test_predict_then_score_gives_the_figures_of_the_run(finished, tmp_path):
    metrics, model = json.loads((finished / "run/metrics.json").read_text()), finished / "run/adapter.safetensors"
    assert model.stat().st_size < 20e6
    assert metrics["headline"] == "Sm"
    assert metrics["images"]["count"] == 2 and all("/train/" in file for file in metrics["images"]["files"])
    scores = scores_by_command(model, metrics["images"]["files"], finished / "set/train/masks", tmp_path / "a", "maps")
    assert len(scores) == 10 and scores == pytest.approx({key: metrics[key] for key in scores}, abs=1e-9)
    tested = scores_by_command(
        model, [finished / "set/test/images"], finished / "set/test/masks", tmp_path / "b", "maps"
    )
    assert tested == pytest.approx({key: metrics["tests"]["test"][key] for key in tested}, abs=1e-9)
    page = (finished / "run/report.html").read_text()
    assert (
        "&lt;b&gt;" in page
        and "}} <b>" not in page
        and "validation Sm by epoch" in page
        and f"{metrics['Sm']:.3f}" in page
    )


def test_the_written_config_trains_the_same_model_elsewhere(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sam_isa("train", finished / "run/config.py", "--precision", "auto") == 0
    again = weights_in(tmp_path / "work_dirs/config/epoch_2.pth")
    assert_close(again, weights_in(finished / "run/training/epoch_2.pth"))


def test_an_earlier_run_is_never_overwritten(finetune, finished, capsys):
    before = (finished / "run/adapter.safetensors").read_bytes()
    assert finetune(finished / "set", "--work-dir", finished / "run") == 2
    assert "add --resume" in capsys.readouterr().err
    assert finetune(finished / "set", "--work-dir", finished / "run", "--resume", "--epochs", 3) == 2
    assert "started with epochs 2, not 3" in capsys.readouterr().err
    assert finetune(finished / "set", "--work-dir", finished / "set", "--resume") == 2
    assert (finished / "run/adapter.safetensors").read_bytes() == before


def test_without_a_work_dir_each_run_gets_a_new_folder(finetune, finished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert finetune(finished / "set", "--resume") == 2
    assert "--resume needs the --work-dir" in capsys.readouterr().err
    monkeypatch.setattr("time.strftime", lambda *_: "same-second")
    for process_id in (1, 2):
        monkeypatch.setattr("sam_isa_plugins.cli.data_options.os", Mock(getpid=Mock(return_value=process_id)))
        assert finetune(finished / "set", "--epochs", 1) == 0
    announced = re.findall(r"^Work directory: (.+)$", capsys.readouterr().out, re.MULTILINE)
    models = sorted(tmp_path.glob("work_dirs/*/adapter.safetensors"))
    assert len(models) == 2 and [model.parent for model in models] == [tmp_path / folder for folder in announced]


def test_an_interrupted_run_resumes_to_the_same_model_whatever_was_added(
    finetune, finished, tmp_path, monkeypatch, capsys
):
    def interrupt(hook, runner, metrics):
        if runner.epoch == 1:
            raise KeyboardInterrupt

    data, run = shutil.copytree(finished / "set", tmp_path / "set"), tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(ProgressHook, "after_val_epoch", interrupt)
        assert finetune(data, "--work-dir", run, "--epochs", 2, "--task", "camouflage") == 130
    for path in list(data.glob("train/*/*.png")):
        shutil.copy(path, path.with_name(f"new{path.name}"))
    manifest = (run / "manifest.json").read_text()
    (run / "manifest.json").write_text(manifest.replace("/005.png", "/new005.png"))
    assert sam_isa("finetune", "--work-dir", run, "--resume") == 2
    assert "have changed since the run started" in capsys.readouterr().err
    (run / "manifest.json").write_text(manifest)
    assert sam_isa("finetune", "--work-dir", run, "--resume") == 0
    assert re.findall(r"^(.+): Sm [\d.]+$", capsys.readouterr().out, re.MULTILINE) == ["epoch 1", "epoch 2"]
    assert_close(weights_in(run / "training/epoch_2.pth"), weights_in(finished / "run/training/epoch_2.pth"))


@pytest.mark.cross_section
def test_a_run_that_ran_out_of_memory_goes_on_with_another_batch_and_precision(finetune, tmp_path, monkeypatch, capsys):
    forward, steps, is_full = SAMAdapterViT.forward, [], True

    def noting(model, images):
        if model.training:
            if is_full and len(steps) == 3:
                raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the documentation")
            steps.append((len(images), model.blocks[0].mlp.fc1.weight.dtype))
        return forward(model, images)

    monkeypatch.setattr(SAMAdapterViT, "forward", noting)
    data, run = write_shapes(tmp_path / "set", 7), tmp_path / "run"
    assert finetune(data, "--work-dir", run, "--epochs", 2, "--device", "cpu", "--precision", "bfloat16") == 1
    assert re.search(r"ran out of memory.*--resume.*smaller --batch-size.*\n\Z", capsys.readouterr().err)
    is_full = False
    assert sam_isa("finetune", "--work-dir", run, "--resume", "--batch-size", 1, "--precision", "float32") == 0
    assert steps == [(2, torch.bfloat16)] * 3 + [(1, torch.float32)] * 6


def test_the_results_store_nothing_of_the_machine(finished):
    stored = repr(read_trained_model(finished / "run/adapter.safetensors").description.parts)
    assert "SAMAdapterViT" in stored and not re.search("float16|with_cp", stored)
    assert not re.search("float16|Amp", (finished / "run/config.py").read_text())


def test_a_folder_serves_one_run_at_a_time(finetune, finished, tmp_path, monkeypatch, capsys):
    """The rivals start while the first run trains, and while it builds its model, before it has written anything."""
    statuses = []

    def once_before(owner, name, *arguments):
        def with_rival(*args, **kwargs):
            monkeypatch.setattr(owner, name, stock)
            statuses.append(finetune(*arguments))
            return stock(*args, **kwargs)

        stock = getattr(owner, name)
        monkeypatch.setattr(owner, name, with_rival)

    first, second = ([finished / "set", "--epochs", 1, "--work-dir", tmp_path / name] for name in "ab")
    once_before(ProgressHook, "after_train", *first, "--resume")
    assert (finetune(*first), statuses) == (0, [2])
    assert "in use by a run that is still going" in capsys.readouterr().err
    once_before(SAMAdapterViT, "adopt_base", *second, "--seed", 1)
    assert (finetune(*second), statuses) == (2, [2, 0])
    assert json.loads((tmp_path / "b/settings.json").read_text())["seed"] == 1


def test_data_root_moves_the_data_of_the_written_config(finished, tmp_path, capsys):
    options = [finished / "run/config.py", finished / "run/adapter.safetensors", "--cfg-options"]
    assert sam_isa("test", *options, f"data_root={tmp_path}/moved", "--work-dir", tmp_path) == 2
    assert f"{tmp_path}/moved/train/images" in capsys.readouterr().err
    for mask in shutil.copytree(finished / "set", tmp_path / "moved").glob("train/masks/*"):
        Image.new("L", Image.open(mask).size).save(mask)
    moved, before = scores_of(tmp_path, *options, f"data_root={tmp_path}/moved"), scores_of(tmp_path, *options[:2])
    assert moved["wFm"] == 0 < before["wFm"]


def test_the_backbone_is_built_once_and_a_strip_costs_no_report(finetune, finished, tmp_path, monkeypatch):
    for folder in ("images", "masks"):
        save(tmp_path / f"val/{folder}/strip.png", np.uint8(np.arange(70000) % 9000 < 900)[None].repeat(8, 0) * 255)
    builds, stock = [], SAMAdapterViT.adopt_base
    monkeypatch.setattr(SAMAdapterViT, "adopt_base", lambda *args: builds.append(stock(*args)))
    assert (
        finetune(finished / "set/test", "--val", tmp_path / "val", "--work-dir", tmp_path / "run", "--epochs", 1) == 0
    )
    assert len(builds) == 1 and "strip.png" in (tmp_path / "run/report.html").read_text()


def test_an_edited_manifest_with_channels_and_a_range_reaches_the_model(finetune, tmp_path):
    data = write_shapes(tmp_path / "set", 4)
    for path in list(data.glob("images/*.png")):
        counts = np.asarray(Image.open(path), np.uint16).transpose(2, 0, 1) * 4 + 30000
        save_tiff(path.with_suffix(".tif"), np.concatenate([0 * counts, counts]), imagej=True, metadata={"axes": "CYX"})
        path.unlink()
    run = tmp_path / "run"
    assert sam_isa("inspect", data, "--channels", 3, 4, 5, "--out", run) == 0
    (run / "manifest.json").write_text((run / "manifest.json").read_text().replace('"foreground"', '"box"'))
    assert finetune(run / "manifest.json", "--work-dir", run, "--epochs", 1) == 0
    for model in ("adapter.safetensors", "training/epoch_1.pth"):
        predictor = Predictor(run / model)
        assert predictor.classes.names == ("background", "box")
        assert (predictor.intensity.channels, predictor.intensity.span) == ((3, 4, 5), (30120, 30920))
    metrics = json.loads((run / "metrics.json").read_text())
    scores = scores_by_command(
        run / "adapter.safetensors", metrics["images"]["files"], run / "manifest.json", tmp_path / "out", "maps"
    )
    assert scores == pytest.approx({key: metrics[key] for key in scores}, abs=1e-9)
    assert last_validation(run / "training")["Sm"] == pytest.approx(metrics["Sm"], abs=1e-6)


def test_annotation_files_train_and_score(finetune, tmp_path):
    for seed, split in enumerate(("train", "valid")):
        write_coco_set(tmp_path / "set" / split, seed)
    assert finetune(tmp_path / "set", "--work-dir", tmp_path / "run", "--epochs", 1) == 0
    metrics, valid = json.loads((tmp_path / "run/metrics.json").read_text()), tmp_path / "set/valid"
    scores = scores_by_command(tmp_path / "run/adapter.safetensors", [valid], valid, tmp_path / "out", "masks")
    assert "IoU.window" in scores and scores == pytest.approx({key: metrics[key] for key in scores}, abs=1e-9)


def test_it_scores_before_training_and_after_each_epoch(finetune, finished, tmp_path, capsys):
    assert finetune(finished / "set", "--work-dir", tmp_path, "--epochs", 1, "--task", "camouflage") == 0
    printed = dict(re.findall(r"^(.+): Sm ([\d.]+)$", capsys.readouterr().out, re.MULTILINE))
    assert list(printed) == ["before training", "epoch 1"]
    assert printed["before training"] != printed["epoch 1"]


def test_bad_data_is_named_before_anything_is_loaded_or_written(finetune, tmp_path, capsys):
    data = write_shapes(tmp_path / "set", 4)
    assert finetune(data, "--val", data, "--work-dir", tmp_path / "run") == 2
    assert "both a training and a validation image" in capsys.readouterr().err
    (data / "images/002.png").write_bytes((data / "images/002.png").read_bytes()[:100])
    assert finetune("--images", data / "images", "--masks", data / "masks", "--work-dir", tmp_path / "run") == 2
    assert "002.png" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("values", "names"), [((0, 100, 200), ["sea", "boat", "buoy"]), (((0, 0, 0), *COLOURS[1:]), None)], ids=["3", "6"]
)
def test_every_class_is_learned_and_written_in_the_users_values(finetune, tmp_path, values, names):
    train, val = write_shapes(tmp_path / "train", 20, values), write_shapes(tmp_path / "val", 5, values, seed=1)
    options = ["--work-dir", tmp_path / "run", "--size", 128, "--epochs", 10, *(["--classes", *names] if names else [])]
    assert finetune(train, "--val", val, *options) == 0
    metrics, model = json.loads((tmp_path / "run/metrics.json").read_text()), tmp_path / "run/adapter.safetensors"
    per_class = [score for key, score in metrics.items() if key.startswith("IoU.")]
    assert len(per_class) == len(values) and min(per_class) > 0.5
    assert "RandomFlip" not in str(load_config(tmp_path / "run/config.py").train_dataloader)
    assert not names or list(Predictor(model).classes.names) == names

    scores = scores_by_command(model, [val / "images"], val / "masks", tmp_path / "out", "masks")
    assert scores["mIoU"] == pytest.approx(metrics["mIoU"], abs=1e-9)
    written, true = (np.array(Image.open(folder / "masks/000.png")) for folder in (tmp_path / "out", val))
    assert (written == true).mean() > 0.8
