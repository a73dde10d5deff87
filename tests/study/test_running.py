"""A study runs what is left, once, and survives whatever happens to a run."""

import multiprocessing
import shutil
import time

import numpy as np
import psutil
import pytest
from PIL import Image
from scipy import stats

from support.seg import sam_isa
from support.study import run_study, write_study

VARIANTS = {"slow": {}, "fast": {"model.pace": 3.0}}


def weights(results, variant, measure="weight"):
    return results["variants"][variant][measure]["values"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = write_study(tmp_path_factory.mktemp("study"), variants=VARIANTS, baseline="slow", seeds=[2, 0, 1])
    return path, *run_study(path)


@pytest.fixture
def copied(finished, tmp_path):
    """The finished study in another folder."""
    shutil.copytree(finished[0].parent, tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_the_results_are_paired_by_seed_and_written_in_five_forms(finished):
    path, results, _ = finished
    slow, fast = weights(results, "slow"), weights(results, "fast")
    assert len(set(slow)) == 3
    assert fast == pytest.approx(3 * np.array(slow))
    score = results["variants"]["fast"]["weight"]
    assert score["interval"] == pytest.approx(stats.ttest_rel(fast, slow).confidence_interval())
    assert (score["mean"], score["sd"]) == pytest.approx((np.mean(fast), np.std(fast, ddof=1)))
    assert "difference" not in results["variants"]["slow"]["weight"]
    assert weights(results, "slow", "none") == [None] * 3
    for suffix in ("md", "tex", "csv"):
        assert "fast" in (path.parent / f"out/results.{suffix}").read_text()
    assert np.asarray(Image.open(path.parent / "out/results.png")).std() > 0


def test_only_what_changed_is_run_again(finished, copied):
    variants = {"renamed": {}, "fast": {"model.pace": 5.0}}
    results, logs = run_study(write_study(copied, variants=variants, seeds=[0]))
    assert len(logs) == len(finished[2]) + 2  # The changed variant's training and test.
    assert weights(results, "renamed") == weights(finished[1], "slow")[1:2]
    assert weights(results, "fast") == pytest.approx([5 * weights(results, "renamed")[0]])


def test_only_runs_one_and_shows_no_old_result_for_the_others(copied):
    path = write_study(copied, variants=VARIANTS, seeds=[0, 1])
    (copied / "drift.py").write_text((copied / "drift.py").read_text() + "model['offset'] = 100\n")
    results, _ = run_study(path, "--only", 2)
    assert [run["status"] for run in results["runs"]] == ["waiting", "waiting", "finished", "waiting"]
    assert weights(results, "fast") == [None, None]
    assert weights(results, "slow")[1] > 100


def test_a_dry_run_lists_what_is_left_and_writes_nothing(copied, capsys):
    path, before = write_study(copied, variants=VARIANTS, seeds=[0, 7]), sorted(copied.rglob("*"))
    assert sam_isa("study", path, "--work-dir", copied / "out", "--dry-run") == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:3] == ["[1] fast, seed 0: finished", "[2] slow, seed 7: to do: training, test"]
    assert sorted(copied.rglob("*")) == before


def test_failed_runs_show_in_the_table_end_no_other_and_resume_later(finished, tmp_path):
    variants = {
        "killed": {"model.trouble": "killed", "model.marker": str(tmp_path / "once")},
        "raises": {"model.trouble": "raises"},
        "slow": {},
    }
    path = write_study(tmp_path, variants=variants, baseline="slow")
    results, _ = run_study(path, status=1)
    assert [run["status"] for run in results["runs"]] == ["failed", "failed", "finished"]
    table = (tmp_path / "out/results.md").read_text()
    assert "| killed | 0 of 1, 1 failed | failed |" in table
    assert "ValueError: the third step" in table
    assert "killed by signal 9" in table

    results, _ = run_study(path, "--only", 0)
    assert weights(results, "killed") == weights(finished[1], "slow")[1:2]


def test_a_killed_study_leaves_no_process_and_goes_on_from_its_checkpoint(finished, tmp_path):
    marker = tmp_path / "hanging"
    path = write_study(tmp_path, variants={"slow": {"model.trouble": "hangs", "model.marker": str(marker)}})
    study = multiprocessing.get_context("fork").Process(target=run_study, args=(path,))
    study.start()
    while study.is_alive() and not (marker.exists() and marker.read_text()):
        time.sleep(0.05)
    training = psutil.Process(int(marker.read_text()))
    study.kill()
    study.join()

    results, _ = run_study(path)
    assert not training.is_running() or training.status() == psutil.STATUS_ZOMBIE
    assert weights(results, "slow") == weights(finished[1], "slow")[1:2]
    assert len(list(tmp_path.glob("out/runs/slow/*/*/output/epoch_1.pth"))) == 1


def test_later_stages_and_further_tests_take_their_checkpoints(finished, copied):
    stages = {"later": {"from": "main", "options": {"model.pace": 10.0}}, "afresh": {"options": {"model.pace": 3.0}}}
    path = write_study(copied, variants={"slow": {}}, tests={"shifted": {"model.offset": 7}}, stages=stages)
    results, logs = run_study(path, "--cfg-options", "later:model.pace=2.0")
    (first,) = weights(results, "slow")
    assert len(logs) == len(finished[2]) + 3  # "afresh" is the variant "fast" over again.
    for step, expected in {"shifted": first + 7, "later": first + 2 * first, "afresh": 3 * first}.items():
        assert weights(results, "slow", f"{step}/weight") == pytest.approx([expected])


def test_a_run_on_two_processes(tmp_path):
    variants = {"slow": {}, "raises": {"model.trouble": "raises", "train_cfg.max_epochs": 3}}
    results, _ = run_study(write_study(tmp_path, variants=variants), "--gpus", 2, status=1)
    assert weights(results, "slow", "processes") == [2]
    assert results["runs"][1]["failures"] == {"training": "ValueError: the third step"}
