"""What a run's folder gives away when it is uploaded, and what its model remembers."""

import shutil
import subprocess

import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Manifest
from sam_isa_plugins.seg import Predictor
from support.sam import write_shapes


@pytest.fixture(scope="module")
def run(finetune, tmp_path_factory):
    root = tmp_path_factory.mktemp("sharing")
    (root / "run").mkdir()
    (root / "run/.gitignore").write_text("*.pyc\n!*.jpg")
    data = write_shapes(root / "set", 14)
    assert finetune(data, "--epochs", 1, "--attention", "signed", "--work-dir", root / "run") == 0
    return root / "run"


def test_only_the_card_and_the_model_pass_an_earlier_gitignore_and_they_name_no_path(run, tiny_vit, tmp_path):
    git = ["git", "--git-dir", tmp_path, "--work-tree", run]
    subprocess.run([*git, "init", "--quiet"], check=True)
    shared = subprocess.check_output([*git, "ls-files", "--others", "--exclude-standard"], text=True, cwd=run).split()
    assert shared == ["README.md", "adapter.safetensors"] and (run / ".gitignore").read_text().startswith("*.pyc\n")
    for folder in (run.parent.name, tiny_vit.parent.name):
        assert not any(folder.encode() in (run / name).read_bytes() for name in shared)


def test_a_copied_model_asks_for_its_local_base(run, tiny_vit, tmp_path):
    copy, image = shutil.copy(run / "adapter.safetensors", tmp_path), run.parent / "set/images/000.png"
    with pytest.raises(InputError, match=r"vit\.safetensors.*--base"):
        Predictor(copy)
    given, in_place = Predictor(copy, base=tiny_vit), Predictor(run)
    shutil.copy(tiny_vit, tmp_path)
    assert all(np.array_equal(one(image).map, in_place(image).map) for one in (given, Predictor(copy)))


def test_the_attention_rule_is_trained_and_kept(run, finetune, tmp_path, capsys):
    rules = [layer for layer in Predictor(run).model.modules() if hasattr(layer, "alpha")]
    assert rules and all(not rule.rectify and rule.alpha != 1 for rule in rules)
    assert finetune(run.parent / "set", "--from", run, "--attention", "softmax", "--work-dir", tmp_path / "on") == 2
    assert "another attention rule" in capsys.readouterr().err


def test_a_later_run_never_validates_on_what_its_start_was_trained_on(run, finetune, tmp_path):
    """The images have other names by then, which would put them elsewhere in a split."""
    trained = {sample.image.name for sample in Manifest.read(run / "manifest.json").splits["train"]}
    for path in shutil.copytree(run.parent / "set", tmp_path / "set").glob("*/0*.png"):
        path.rename(path.with_name(f"later-{path.name}"))
    assert finetune(tmp_path / "set", "--from", run, "--epochs", 1, "--seed", 5, "--work-dir", tmp_path / "on") == 0
    validated = {sample.image.name for sample in Manifest.read(tmp_path / "on/manifest.json").splits["val"]}
    assert validated and not {name.removeprefix("later-") for name in validated} & trained
