import pytest

from support.seg import sam_isa
from support.toy import toy_config


@pytest.fixture
def train(tmp_path):
    """Trains the toy config into a folder, and returns the exit status."""
    toy_config(tmp_path).dump(tmp_path / "toy.json")
    return lambda folder, *options: sam_isa("train", tmp_path / "toy.json", "--work-dir", tmp_path / folder, *options)


def test_a_folder_that_holds_a_run_is_only_for_continuing_that_run(train, tmp_path, capsys):
    assert train("first") == train("second", "--cfg-options", "randomness.seed=1") == 0
    before = {path: path.read_bytes() for path in (tmp_path / "first").rglob("*") if path.is_file()}
    assert train("first") == 2
    assert "first holds another run (epoch_3.pth). Add --resume" in capsys.readouterr().err
    assert train("first", "--resume", tmp_path / "second/epoch_1.pth") == 2
    assert "holds another run than that of" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (tmp_path / "first").rglob("*") if path.is_file()} == before

    assert train("first", "--resume", "--cfg-options", "train_cfg.max_epochs=4") == 0
    assert (tmp_path / "first/epoch_4.pth").is_file()


def test_a_run_that_failed_before_its_first_checkpoint_leaves_the_folder_free(train):
    assert train("run", "--cfg-options", "optim_wrapper.optimizer.lr=inf") == 1
    assert train("run") == 0
