import shutil
import sys

import pytest
from torch.testing import assert_close

import support.hooks  # noqa: F401 (it registers them)
from support.disk import disk_full_after
from support.seg import ROOT, finish, sam_isa, start, weights_in, write_tiny_config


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
    train = [sys.executable, ROOT / "tools/train.py", config, "--work-dir"]
    whole = start(*train, tmp_path / "whole", "--cfg-options", "randomness.seed=0", CUDA_VISIBLE_DEVICES="")
    finish(start(*train, tmp_path / "killed", *killer, CUDA_VISIBLE_DEVICES=""), succeeds=False)
    assert names_in(tmp_path / "killed") == [".epoch_2.pth.partial", "epoch_1.pth"]

    # Moved, and told no seed: both must come from the checkpoint's own folder.
    (tmp_path / "killed").rename(tmp_path / "moved")
    resume = ["--resume", "--cfg-options", "randomness.seed=None"]
    assert "resumed epoch: 1" in finish(start(*train, tmp_path / "moved", *resume, CUDA_VISIBLE_DEVICES=""))
    finish(whole)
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


def test_resuming_elsewhere_leaves_the_first_runs_best_checkpoint(tiny_run, tmp_path):
    train = [
        "train",
        tiny_run.config,
        "--cfg-options",
        "default_hooks.checkpoint.save_best=MAE",
        "param_scheduler=None",
    ]
    assert sam_isa(*train, "train_cfg.max_epochs=1", "--work-dir", tmp_path / "first") == 0
    assert sam_isa(*train, "--work-dir", tmp_path / "second", "--resume", tmp_path / "first/epoch_1.pth") == 0
    assert names_in(tmp_path / "first") == ["best_MAE_epoch_1.pth", "epoch_1.pth"]
    assert names_in(tmp_path / "second") == ["best_MAE_epoch_3.pth", "epoch_2.pth", "epoch_3.pth"]
