import os
import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.logging import HistoryBuffer

from sam_isa_plugins.checkpoints.safe_loading import load_file
from sam_isa_plugins.errors import InputError
from support.seg import sam_isa

pytestmark = pytest.mark.cross_section


class Calls:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("options", [{}, dict(pickle_protocol=4), dict(_use_new_zipfile_serialization=False)])
def test_what_mmengine_stores_loads(tmp_path, options):
    stored = dict(
        history=HistoryBuffer([1.0, 3.0], [1, 1]),
        score=np.float32(0.5),
        milestones=Counter([8, 11]),
        weight=torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)),
    )
    torch.save(stored, tmp_path / "a.pth", **options)
    loaded = load_file(tmp_path / "a.pth")
    assert loaded["history"].statistics("mean") == 2
    assert (loaded["score"], loaded["milestones"], loaded["weight"].tolist()) == (0.5, {8: 1, 11: 1}, [1, 1])


def test_foreign_objects_are_refused_and_not_run(tmp_path):
    make_canary = Calls(os.mkdir, str(tmp_path / "canary"))
    foreign = [make_canary, Calls(getattr, HistoryBuffer, "__init__"), np.array([None]), Calls(eval, "1")]
    for index, value in enumerate(foreign):
        torch.save({"meta": value}, tmp_path / f"{index}.pth", _use_new_zipfile_serialization=index % 2 == 0)
    (tmp_path / "plain.pth").write_bytes(pickle.dumps(make_canary))
    # Earlier releases of PyTorch wrote such files, and the current one has only this private way to.
    torch.jit._trace.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(str(tmp_path / "script.pth"))
    for file in list(tmp_path.iterdir()):
        with pytest.raises(InputError, match=f"{file.name} is refused"):
            load_file(file)
    assert not (tmp_path / "canary").exists()


def test_every_command_refuses_them(tiny_run, tmp_path, capsys):
    file, config, work = tmp_path / "foreign.pth", tiny_run.config, ["--work-dir", tmp_path / "run"]
    torch.save({"state_dict": {}, "meta": Calls(os.mkdir, str(tmp_path / "canary"))}, file)
    image = tiny_run.data / "images/000.png"
    for command in (
        ["test", config, file, *work],
        ["train", config, *work, "--resume", file],
        ["train", config, *work, "--cfg-options", f"load_from={file}"],
        ["train", config, *work, "--cfg-options", f"sam_base={file}"],
        ["predict", file, image, "--out", tmp_path / "out"],
        ["finetune", tiny_run.data, "--base", file, "--work-dir", tmp_path / "finetuned"],
        ["attention", config, "--checkpoint", file, image, "--out", tmp_path / "out"],
    ):
        assert sam_isa(*command) == 2, command
        assert "foreign.pth is refused" in capsys.readouterr().err, command
    assert not (tmp_path / "canary").exists()


@given(st.floats(0, 0.99), st.booleans())
def test_a_file_cut_anywhere_is_named(tmp_path_factory, share, zipped):
    file = tmp_path_factory.mktemp("cut") / "cut.pth"
    torch.save({"weight": torch.ones(500)}, file, _use_new_zipfile_serialization=zipped)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\.pth"):
        load_file(file)
