import shutil
import signal

import pytest
from torch.testing import assert_close

import support.hooks  # noqa: F401 (it registers them)
from sam_isa_plugins.engine import SafeCheckpointHook
from support.disk import disk_full_after
from support.process_group import in_own_process
from support.seg import sam_isa, weights_in, write_tiny_config
from support.toy import toy_runner


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if "pth" in path.name)


def test_a_run_killed_while_saving_ends_like_one_that_never_was(tiny_run, tiny_base, tmp_path):
    settings = {
        "custom_imports.imports": ["sam_isa_plugins.seg", "support.hooks"],
        "default_hooks.checkpoint.max_keep_ckpts": 1,
        "train_dataloader.num_workers": 1,
        "train_dataloader.persistent_workers": True,
    }
    config = write_tiny_config(tmp_path / "tiny.py", tiny_run.data.parent, tiny_base, **settings)
    killer = ["--cfg-options", "default_hooks.killer.type=DieWhileSaving", "default_hooks.killer.epoch=2"]
    train = ["train", config, "--work-dir"]
    assert in_own_process(*train, tmp_path / "whole", "--cfg-options", "randomness.seed=0") == 0
    assert in_own_process(*train, tmp_path / "killed", *killer) == -signal.SIGKILL
    assert names_in(tmp_path / "killed") == [".epoch_2.pth.partial", "epoch_1.pth"]

    # Moved, and told no seed: both must come from the checkpoint's own folder.
    (tmp_path / "killed").rename(tmp_path / "moved")
    resume = ["--resume", "--cfg-options", "randomness.seed=None"]
    assert in_own_process(*train, tmp_path / "moved", *resume) == 0
    assert "resumed epoch: 1" in max((tmp_path / "moved").glob("*/*.log")).read_text()
    assert names_in(tmp_path / "moved") == ["epoch_3.pth"]
    assert_close(weights_in(tmp_path / "moved/epoch_3.pth"), weights_in(tmp_path / "whole/epoch_3.pth"), rtol=0, atol=0)


@pytest.fixture
def continued(tiny_run, tmp_path):
    """The arguments that train a copy of the tiny run for a fourth epoch, keeping one checkpoint."""
    for name in ("epoch_3.pth", "last_checkpoint"):
        shutil.copy(tiny_run.work_dir / name, tmp_path)
    options = ["train_cfg.max_epochs=4", "default_hooks.checkpoint.max_keep_ckpts=1"]
    return ["train", tiny_run.config, "--work-dir", tmp_path, "--resume", "--cfg-options", *options]


def assert_untouched(folder, tiny_run):
    assert names_in(folder) == ["epoch_3.pth"]
    assert (folder / "epoch_3.pth").read_bytes() == (tiny_run.work_dir / "epoch_3.pth").read_bytes()
    assert (folder / "last_checkpoint").read_text().endswith("epoch_3.pth")


def test_a_full_disk_leaves_the_previous_checkpoint_whole(continued, tiny_run, tmp_path, capsys):
    with disk_full_after(5_000_000):
        assert sam_isa(*continued) == 1
    assert "epoch_4.pth" in capsys.readouterr().err
    assert_untouched(tmp_path, tiny_run)


@pytest.mark.parametrize(
    ("step", "cause"),
    [(13, "decode.loss_ce is nan, decode.loss_soft_iou is nan at step 14, on "), (16, "up.bias is NaN")],
)
def test_nan_stops_the_run_with_its_cause(continued, tiny_run, tmp_path, capsys, step, cause):
    assert sam_isa(*continued, "default_hooks.spoil.type=SpoilWeights", f"default_hooks.spoil.after_step={step}") == 1
    assert cause in capsys.readouterr().err
    assert_untouched(tmp_path, tiny_run)


def test_resuming_elsewhere_leaves_the_first_runs_best_checkpoint(tmp_path):
    best = {"default_hooks.checkpoint": dict(type="CheckpointHook", interval=1, save_best="weight", rule="less")}
    toy_runner(tmp_path / "first", **best, param_scheduler=None, **{"train_cfg.max_epochs": 1}).train()
    resuming = dict(resume=True, load_from=str(tmp_path / "first/epoch_1.pth"), param_scheduler=None)
    toy_runner(tmp_path / "second", **best, **resuming).train()
    assert names_in(tmp_path / "first") == ["best_weight_epoch_1.pth", "epoch_1.pth"]
    assert names_in(tmp_path / "second") == ["best_weight_epoch_3.pth", "epoch_2.pth", "epoch_3.pth"]


@pytest.mark.parametrize(("measure", "rule"), [("MAE", "less"), ("CAMO/Sm", "greater"), ("IoU.road", "greater")])
def test_the_best_checkpoint_goes_by_the_direction_of_our_measures(measure, rule):
    assert SafeCheckpointHook(save_best=measure).rules == [rule]
