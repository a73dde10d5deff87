import os
import runpy
import shutil
import sys

import pytest
import torch
from torch.multiprocessing.spawn import ProcessException
from torch.testing import assert_close

from support.process_group import command, on_processes
from support.seg import ROOT, finish, free_port, last_validation, read_scores, scores_of, start, weights_in

ON_CPU = dict(CUDA_VISIBLE_DEVICES="")
WITH_HOOKS = ["--cfg-options", "custom_imports.imports=[sam_isa_plugins.seg,support.hooks]"]


@pytest.mark.cross_section
def test_two_nodes_that_share_no_folder_end_with_one_model_and_one_score(tiny_run, tmp_path):
    # A stock head beside ours brings SyncBN, which DDP refuses on the CPU.
    stock_head = dict(type="FCNHead", in_channels=256, channels=4, num_classes=2)
    options = [f"model.auxiliary_head.{key}={value}" for key, value in stock_head.items()]
    options += ["model.auxiliary_head.norm_cfg.type=SyncBN", "model.backbone.with_cp=True", "train_cfg.max_epochs=1"]
    train = ["bash", ROOT / "tools/dist_train.sh", tiny_run.config, 1, "--work-dir", "run", *WITH_HOOKS, *options]
    nodes, port = [], free_port()
    for rank in "01":
        (tmp_path / rank).mkdir()
        hook = "default_hooks.ranks.type=SaveEveryRank"
        nodes.append(start(*train, hook, cwd=tmp_path / rank, NNODES="2", NODE_RANK=rank, PORT=port, **ON_CPU))
    for node in nodes:
        finish(node)
    first, second = (torch.load(tmp_path / f"{rank}/run/rank{rank}.pth") for rank in "01")
    assert any(".running_" in key for key in first)  # Both have validated with these statistics, which are saved.
    assert_close(first, second, rtol=0, atol=0)
    assert_close(first, weights_in(tmp_path / "0/run/epoch_1.pth"), rtol=0, atol=0)
    alone = scores_of(tmp_path, tiny_run.config, tmp_path / "0/run/epoch_1.pth", "--cfg-options", *options)
    assert alone == pytest.approx(last_validation(tmp_path / "0/run"), abs=1e-4)


def test_three_processes_score_and_draw_seven_images_as_one_does(tiny_run, tmp_path):
    options = ["--work-dir", tmp_path, "--out", tmp_path / "scores.json", "--show-dir", tmp_path / "shown"]
    assert on_processes(3, command, "test", tiny_run.config, tiny_run.checkpoint, *options) == [0, 0, 0]
    assert read_scores(tmp_path / "scores.json") == pytest.approx(last_validation(tiny_run.work_dir), abs=1e-4)
    assert len(list((tmp_path / "shown").rglob("*.png"))) == 7


def test_a_rank_that_dies_leaves_no_checkpoint(tiny_run, tmp_path):
    options = ["--work-dir", tmp_path, *WITH_HOOKS, "default_hooks.killer.type=DieOnRankOne"]
    with pytest.raises(ProcessException):
        on_processes(2, command, "train", tiny_run.config, *options)
    assert not list(tmp_path.glob("*.pth"))


def test_the_scripts_pass_their_arguments_on_and_end_all_ranks_when_one_dies(tmp_path):
    """With a stand-in for the command, whose second rank is killed while the first waits."""
    tools = shutil.copytree(ROOT / "tools", tmp_path / "tools")
    (tools / "test.py").write_text(
        "import os, sys, time\n"
        "print('one of', os.environ['WORLD_SIZE'], *sys.argv[1:], flush=True)\n"
        "time.sleep(900) if os.environ['RANK'] == '0' else os.kill(os.getpid(), 9)\n"
    )
    output = finish(start("bash", tools / "dist_test.sh", "CONFIG", "CKPT", 2, "--tta", **ON_CPU), succeeds=False)
    assert "one of 2 --launcher pytorch CONFIG CKPT --tta" in output and "SIGKILL" in output


def test_the_test_script_is_the_command(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["test.py", "absent.py"])
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(ROOT / "tools/test.py"), run_name="__main__")
    assert "sam-isa test: absent.py is neither" in capsys.readouterr().err


def test_the_slurm_scripts_launch_through_srun(tiny_run, tmp_path):
    """With stand-ins for Slurm's two programs, which run one task here."""
    programs = {
        "srun": f'echo "$@" > {tmp_path}/srun.txt; while [[ $1 == --* ]]; do shift; done; '
        'SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=1 SLURM_NODELIST=here exec "$@"',
        "scontrol": "echo 127.0.0.1",
    }
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = dict(PATH=f"{tmp_path}:{os.environ['PATH']}", GPUS="1", **ON_CPU)
    train = ["bash", ROOT / "tools/slurm_train.sh", "gpu", "job", tiny_run.config, tmp_path / "run"]
    finish(start(*train, "--cfg-options", "train_cfg.max_epochs=1", **slurm))
    assert (tmp_path / "run/epoch_1.pth").is_file()
    assert "--partition=gpu --job-name=job --gres=gpu:1 --ntasks=1" in (tmp_path / "srun.txt").read_text()
    finish(start("bash", ROOT / "tools/slurm_test.sh", "gpu", "job", "CONFIG", "CKPT", **slurm, PYTHON="true"))
    assert (tmp_path / "srun.txt").read_text().endswith("test.py --launcher slurm CONFIG CKPT\n")
