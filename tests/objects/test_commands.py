"""`finetune --objects` and what follows it, on drawn discs and timm's smallest networks."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from sam_isa_plugins.checkpoints.adapter_file import read_adapter_file
from sam_isa_plugins.inference.objects.channels import CENTRALITY
from sam_isa_plugins.io import DataOptions, inspect_data
from sam_isa_plugins.models.presets import PRESETS
from sam_isa_plugins.seg import Predictor
from support.sam import write_tiny_vit
from support.seg import sam_isa

ARCH = "test_efficientnet"


def write_discs(folder, count, seed=0, boxes=False):
    """Pairs of discs that touch, so that connected regions would count half of them. The first image has none."""
    random = np.random.default_rng(seed)
    for name in ("images", "labels" if boxes else "masks"):
        (folder / name).mkdir(parents=True)
    if boxes:
        (folder / "classes.txt").write_text("disc")
    for index in range(count):
        image, numbers = random.integers(0, 40, (64, 80, 3), np.uint8), np.zeros((64, 80), np.uint16)
        centres = np.array([[12, 16], [44, 46]]) + random.integers((0, -6), (12, 7), (2, 2))
        centres = np.concatenate([centres, centres + np.array([13, 0])])[: 4 if index else 0].tolist()
        for number, centre in enumerate(centres, 1):
            cv2.circle(image, centre, 7, random.integers(150, 256, 3).tolist(), -1)
            cv2.circle(numbers, centre, 7, number, -1)
        Image.fromarray(image).save(folder / f"images/{index}.png")
        if boxes:
            lines = (f"0 {(x + 0.5) / 80} {(y + 0.5) / 64} {15 / 80} {15 / 64}\n" for x, y in centres)
            (folder / f"labels/{index}.txt").write_text("".join(lines))
        else:
            Image.fromarray(numbers).save(folder / f"masks/{index}.png")
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`run` was trained in tiles on `train`, and `found` has its predictions for `val`."""
    root = tmp_path_factory.mktemp("objects")
    torch.manual_seed(0)
    save_file(timm.create_model(ARCH).state_dict(), root / "base.safetensors")
    data = [write_discs(root / "train", 8), "--val", write_discs(root / "val", 4, seed=1), "--objects"]
    model = ["--model", "fast", "--base", root / "base.safetensors", "--size", 64, "--scale", 1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRESETS, "fast", replace(PRESETS["fast"], arch=ARCH))
        schedule = ["--epochs", 20, "--batch-size", 4, "--precision", "float32"]
        assert sam_isa("finetune", *data, *model, *schedule, "--work-dir", root / "run") == 0
        written = ["--write", "objects", "candidates", "coco", "labelme", "--precision", "float32"]
        assert sam_isa("predict", root / "run", root / "val/images", "--out", root / "found", *written) == 0
        yield root


def test_it_learns_to_count_discs_that_touch(root):
    metrics = json.loads((root / "run/metrics.json").read_text())
    assert metrics["true objects"] == 12 and metrics["F1"] > 0.8 and metrics["mask AP50"] > 0.9
    with (root / "found/objects.csv").open(encoding="utf-8-sig") as file:
        whole_discs = [row["image"] for row in csv.DictReader(file) if 90 < float(row["area"]) < 200]
    assert whole_discs == [f"{index}.png" for index in (1, 2, 3) for _ in range(4)]
    assert "merged" in (root / "run/report.html").read_text()


def test_predict_says_when_every_score_is_below_the_threshold(root, capsys):
    for threshold, is_said in ((0.999, True), (0.3, False)):
        options = ["--out", root / f"from-{threshold}", "--threshold", threshold, "--precision", "float32"]
        assert sam_isa("predict", root / "run", root / "val/images", *options) == 0
        assert ("No object was found: the best score is 0." in capsys.readouterr().out) == is_said


def test_score_gives_the_figures_of_the_run(root):
    assert sam_isa("score", root / "found", root / "val/masks", "--json", root / "scores.json") == 0
    metrics, scores = (json.loads((root / name).read_text()) for name in ("run/metrics.json", "scores.json"))
    for name in ("mask AP", "box AP", "mSA", "F1", "count error"):
        assert scores[name] == pytest.approx(metrics[name])


@pytest.mark.parametrize("kind", ["coco", "labelme"])
def test_written_annotations_read_back_as_the_same_objects(root, kind):
    manifest = inspect_data(DataOptions([str(root / "found" / kind)], objects=True)).manifest
    samples = [*manifest.splits["train"], *manifest.splits["val"]]
    assert len(samples) == 4
    for sample in samples:
        saved = tifffile.imread(root / f"found/objects/{sample.image.stem}.tif")
        read = sample.objects(manifest.classes, boxes=False).numbered()
        pairs = np.unique(np.stack([saved, read]).reshape(2, -1), axis=1)
        assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1]


def test_mirrored_views_and_an_exported_file_find_the_same_objects(root):
    pytest.importorskip("onnxruntime")
    from sam_isa_plugins.inference import OnnxPredictor

    assert sam_isa("export", root / "run", "--out", root / "model.onnx") == 0
    image = root / "val/images/1.png"
    plain, mirrored = (Predictor(root / "run", precision="float32", tta=tta)(image).objects for tta in (False, True))
    exported = OnnxPredictor(root / "model.onnx")(image).objects
    assert exported.scores == pytest.approx(plain.scores, abs=1e-3)
    assert np.mean(exported.numbered() != plain.numbered()) < 1e-3
    assert np.sort(mirrored.centres[:4, 0]) == pytest.approx(np.sort(plain.centres[:4, 0]), abs=2)


def test_going_on_with_boxes_keeps_what_the_head_has_learnt(root):
    data, options = write_discs(root / "boxes", 4, boxes=True), ["--epochs", 1, "--precision", "float32"]
    assert sam_isa("finetune", data, "--from", root / "run", *options, "--work-dir", root / "next") == 0
    old, new = (
        read_adapter_file(root / name) for name in ("run/adapter.safetensors", "next/training/start.safetensors")
    )
    key = "decode_head.decoder.coarse.weight"
    assert len(new.state[key]) == CENTRALITY.start + 1 and torch.equal(new.state[key], old.state[key])
    metrics = json.loads((root / "next/metrics.json").read_text())
    assert metrics["box AP50"] > 0.5 and "mask AP" not in metrics


def test_a_vit_with_inhibited_attention_is_cross_validated(root):
    model = ["--model", "timm:test_vit", "--base", write_tiny_vit(root / "vit.safetensors"), "--attention", "inhibited"]
    options = ["--size", 32, "--scale", "whole", "--epochs", 1, "--folds", 2, "--precision", "float32"]
    assert sam_isa("finetune", root / "train", "--objects", *model, *options, "--work-dir", root / "folds") == 0
    assert json.loads((root / "folds/metrics.json").read_text())["true objects"] == 7 * 4
