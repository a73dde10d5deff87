"""The study draws what it says, pairs its runs, resumes, and gives the intervals of a paired t-test."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch
from scipy import stats


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    module = importlib.import_module("isa_study")
    monkeypatch.setattr(module, "TEST_PICTURES", 16)
    monkeypatch.setattr(module, "MAPPED_PICTURES", 4)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    return module


@pytest.mark.parametrize("agreement", [0.0, 0.9])
def test_the_stripes_agree_with_the_label_as_often_as_asked(study, agreement):
    images, labels, masks = study.draw(400, agreement, seed=0)
    background = images.mean(1).masked_fill(masks, torch.nan)
    # A picture changes least along its stripes. Class 0 has upright ones, and each further class turns them by 45°.
    steps = [(1, 0), (1, -1), (0, 1), (1, 1)]
    changes = [(background - background.roll(step, (1, 2)))[:, 1:, 1:-1].square().nanmean((1, 2)) for step in steps]
    assert (torch.stack(changes).argmin(0) == labels).float().mean() == pytest.approx(agreement, abs=0.04)


def test_the_rules_of_one_seed_start_alike(study, monkeypatch):
    monkeypatch.setattr(study, "RATE", 0.0)
    plain, *others = (study.trained(rule, seed=3, steps=2).state_dict() for rule in study.RULES)
    assert all(torch.equal(other[key], plain[key]) for other in others for key in plain)


def test_it_reports_paired_intervals_and_repeats_no_run(study, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--out", str(tmp_path), "--steps", "2", "--seeds", "0", "1", "2"])
    study.main()
    monkeypatch.setattr(study, "trained", None)
    study.main()

    signed, plain = (
        [json.loads(path.read_text())["AoO"] for path in sorted(tmp_path.glob(f"{rule}*"))]
        for rule in ("signed", "softmax")
    )
    low, high = stats.ttest_rel(signed, plain).confidence_interval()
    assert f"({(low + high) / 2:+.2f} ± {(high - low) / 2:.2f})".replace("-", "−") in capsys.readouterr().out
    assert (tmp_path / "study.png").exists()
