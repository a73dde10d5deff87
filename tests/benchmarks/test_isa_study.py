"""The study on drawn shapes draws what it says, starts its rules alike, and runs to its table."""

import importlib
import json

import pytest
import torch

from support.seg import ROOT, sam_isa


@pytest.fixture
def parts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("isa_study_parts")


@pytest.mark.parametrize("agreement", [0.0, 0.9])
def test_the_stripes_agree_with_the_label_as_often_as_asked(parts, agreement):
    images, labels, masks = parts.draw(400, agreement, seed=0)
    background = images.mean(1).masked_fill(masks, torch.nan)
    # A picture changes least along its stripes. Class 0 has upright ones, and each further class turns them by 45°.
    steps = [(1, 0), (1, -1), (0, 1), (1, 1)]
    changes = [(background - background.roll(step, (1, 2)))[:, 1:, 1:-1].square().nanmean((1, 2)) for step in steps]
    assert (torch.stack(changes).argmin(0) == labels).float().mean() == pytest.approx(agreement, abs=0.04)


def test_the_rules_of_one_seed_start_alike(parts):
    def start(rule):
        torch.manual_seed(3)
        return parts.ShapeClassifier(rule).state_dict()

    plain, *others = map(start, ("softmax", "inhibited", "differential"))
    assert all(torch.equal(other[key], plain[key]) for other in others for key in plain)


def test_it_gives_every_column_of_its_table(parts, tmp_path):
    small = ["--seeds", 1, "--skip", "rectified", "signed", "--cfg-options", "steps=2", "test_pictures=8"]
    assert sam_isa("study", ROOT / "benchmarks/isa_study.yaml", "--work-dir", tmp_path, *small) == 0
    results = json.loads((tmp_path / "results.json").read_text())
    scores = results["variants"]["differential"]
    assert all(scores[measure]["difference"] is not None for measure in results["tables"]["Results"].values())
    assert scores["score_deviation"]["difference"] != 0
