"""`make check-gpu` keeps working, as far as a CPU can show."""

import importlib
import sys
import time

import pytest

from support.seg import ROOT, finish, start


def test_every_step_runs_at_toy_size_and_the_report_names_no_local_folder(tmp_path):
    finish(
        start(sys.executable, ROOT / "tools/check_gpu.py", cwd=tmp_path, CUDA_VISIBLE_DEVICES="", TMPDIR=str(tmp_path))
    )
    report = (tmp_path / "gpu-report.md").read_text()
    assert report.count("| ok |") == 9 and " passed" in report and "| ISA-DINO" in report
    assert str(tmp_path) not in report and str(ROOT) not in report


def crash(arguments):
    raise RuntimeError("an illegal memory access")


@pytest.mark.parametrize(
    ("function", "verdict", "output"),
    [(crash, "FAILED", "illegal"), (lambda _: time.sleep(99), "FAILED: too slow", "")],
)
def test_a_step_that_crashes_or_hangs_is_reported(function, verdict, output, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    tool, seconds = importlib.import_module("check_gpu"), 600 if output else 0.3
    outcome = tool.run(tool.Step("step", function, [], seconds), seconds, tmp_path / "log", "fork")
    assert outcome.verdict == verdict and output in outcome.output
