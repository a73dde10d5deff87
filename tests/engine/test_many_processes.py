import os

import pytest
import torch
from torch.testing import assert_close

from support.seg import ROOT, finish, free_port, last_validation, read_scores, scores_of, start

ON_CPU = dict(CUDA_VISIBLE_DEVICES="")
WITH_HOOKS = ["--cfg-options", "custom_imports.imports=[sam_isa_plugins.seg,support.hooks]"]


@pytest.mark.cross_section
def test_two_nodes_that_share_no_folder_end_with_one_model_and_one_score(tiny_run, tmp_path):
    # A stock head beside ours brings SyncBN, which DDP refuses on the CPU.
    stock_head = dict(type="FCNHead", in_channels=256, channels=4, num_classes=2)
    options = [f"model.auxiliary_head.{key}={value}" for key, value in stock_head.items()]
    options += ["model.auxiliary_head.norm_cfg.type=SyncBN", "model.backbone.with_cp=True"]
    train = ["bash", ROOT / "tools/dist_train.sh", tiny_run.config, 1, "--work-dir", "run", *WITH_HOOKS, *options]
    nodes, port = [], free_port()
    for rank in "01":
        (tmp_path / rank).mkdir()
        hook = "default_hooks.ranks.type=SaveEveryRank"
        nodes.append(start(*train, hook, cwd=tmp_path / rank, NNODES="2", NODE_RANK=rank, PORT=port, **ON_CPU))
    for node in nodes:
        finish(node)
    first, second = (torch.load(tmp_path / f"{rank}/run/rank{rank}.pth") for rank in "01")
    learned = [key for key in first if ".running_" not in key]
    assert_close({key: first[key] for key in learned}, {key: second[key] for key in learned}, rtol=0, atol=0)
    alone = scores_of(tmp_path, tiny_run.config, tmp_path / "0/run/epoch_3.pth", "--cfg-options", *options)
    assert alone == pytest.approx(last_validation(tmp_path / "0/run"), abs=1e-4)


def test_three_processes_score_seven_images_as_one_does(tiny_run, tmp_path):
    options = ["--work-dir", tmp_path, "--out", tmp_path / "scores.json"]
    finish(start("bash", ROOT / "tools/dist_test.sh", tiny_run.config, tiny_run.checkpoint, 3, *options, **ON_CPU))
    assert read_scores(tmp_path / "scores.json") == pytest.approx(last_validation(tiny_run.work_dir), abs=1e-4)


def test_when_one_rank_dies_the_other_ends(tiny_run, tmp_path):
    options = ["--work-dir", tmp_path, *WITH_HOOKS, "default_hooks.killer.type=DieOnRankOne"]
    output = finish(start("bash", ROOT / "tools/dist_train.sh", tiny_run.config, 2, *options, **ON_CPU), succeeds=False)
    assert "SIGKILL" in output
    assert not list(tmp_path.glob("*.pth"))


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
