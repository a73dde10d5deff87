import re

import pytest

from sam_isa_plugins.checkpoints.safe_loading import load_file
from sam_isa_plugins.checkpoints.stored_config import read_stored_setting
from sam_isa_plugins.engine.hooks.progress import ProgressHook
from support.toy import Slope, toy_runner


def curves_of(work_dir, **settings):
    runner = toy_runner(work_dir, **settings)
    runner.register_hook(hook := ProgressHook(["weight"]))
    runner.train()
    return hook.curves


def test_the_curves_follow_the_run(tmp_path):
    curves = curves_of(tmp_path, param_scheduler=None)  # The loss is the weight, which falls from 0 by 1 a step.
    assert curves["loss"] == [(step, 1 - step) for step in range(1, 13)]
    assert curves["weight"] == [(0, 0), (1, -4), (2, -8), (3, -12)]


def test_the_finished_bar_shows_the_last_loss(tmp_path, capsys):
    runner = toy_runner(tmp_path, param_scheduler=None)
    runner.register_hook(ProgressHook(["weight"]))
    runner.train()
    assert re.findall(r"loss (\S+)]", capsys.readouterr().err)[-1] == "-11.000"


@pytest.mark.parametrize("epoch", [1, 3])
def test_a_resumed_run_has_the_whole_curves_even_if_it_was_finished(tmp_path, epoch):
    whole = curves_of(tmp_path / "whole")
    assert curves_of(tmp_path / "resumed", resume=True, load_from=str(tmp_path / f"whole/epoch_{epoch}.pth")) == whole


def test_a_checkpoint_without_curves_gives_its_losses_but_only_to_its_own_run(tmp_path):
    toy_runner(tmp_path, param_scheduler=None).train()
    start = dict(load_from=str(tmp_path / "epoch_2.pth"), param_scheduler=None)
    assert curves_of(tmp_path / "resumed", resume=True, **start)["loss"] == [(n, 1 - n) for n in range(1, 13)]
    assert curves_of(tmp_path / "new", **start)["loss"] == [(n, -7 - n) for n in range(1, 13)]


def test_a_built_model_is_trained_and_its_config_stored(tmp_path):
    model = Slope()
    assert toy_runner(tmp_path, built=model).train() is model
    assert read_stored_setting(load_file(tmp_path / "epoch_3.pth")["meta"]["cfg"], "model", "") == {"type": "Slope"}
