import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

from sam_isa_plugins.checkpoints.sources import read_weights
from sam_isa_plugins.errors import InputError


@pytest.fixture
def offline_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


def test_offline_the_cache_serves(offline_cache):
    repository, commit = offline_cache / "models--owner--name", "a" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    (repository / "snapshots" / commit).mkdir(parents=True)
    save_file({"weight": torch.ones(1)}, repository / "snapshots" / commit / "model.safetensors")
    assert read_weights("hf://owner/name") == {"weight": 1}


def test_offline_without_the_weights_the_message_says_what_to_fetch(offline_cache):
    with pytest.raises(InputError, match=r"huggingface\.co/owner/name/resolve/main/model\.safetensors into a folder"):
        read_weights("hf://owner/name")


def test_a_url_is_fetched_once_and_equal_file_names_stay_apart(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        torch.save({"model": {"module.weight": torch.tensor(value)}}, tmp_path / str(value) / "best.pth")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{value}/best.pth" for value in (1, 2)]
        assert [read_weights(url) for url in urls] == [{"weight": 1}, {"weight": 2}]
        server.shutdown()
    assert read_weights(urls[0]) == {"weight": 1}


def test_a_folder_with_two_candidates_is_not_guessed_at(tmp_path):
    for name in ("a.pth", "._a.pth"):
        torch.save({"weight": torch.ones(1)}, tmp_path / name)
    assert read_weights(tmp_path) == {"weight": 1}
    torch.save({}, tmp_path / "B.PTH")
    with pytest.raises(InputError, match=r"found: B\.PTH, a\.pth"):
        read_weights(tmp_path)
