"""Our configs under the toolboxes' own tools/train.py and test.py, which know nothing of us but `custom_imports`."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.seg import finish, last_validation, start, weights_in


@pytest.mark.cross_section
def test_mmsegs_scripts_train_and_test_like_ours(tiny_run, tmp_path):
    tools = Path(find_spec("mmseg").origin).parent / ".mim/tools"
    finish(start(sys.executable, tools / "train.py", tiny_run.config, "--work-dir", tmp_path))
    assert weights_in(tmp_path / "epoch_3.pth").keys() == weights_in(tiny_run.checkpoint).keys()
    printed = finish(
        start(sys.executable, tools / "test.py", tiny_run.config, tmp_path / "epoch_3.pth", "--work-dir", tmp_path)
    )
    assert f"Sm: {last_validation(tmp_path)['Sm']:.4f}" in printed
