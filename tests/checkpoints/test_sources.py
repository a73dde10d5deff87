import argparse
import errno
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import Mock

import pytest
import torch
from huggingface_hub import constants, file_download
from safetensors.torch import save_file

from sam_isa_plugins.checkpoints.downloads import download
from sam_isa_plugins.checkpoints.sources import read_weights
from sam_isa_plugins.errors import InputError
from support.disk import disk_full_after
from support.toy import toy_runner


@pytest.fixture
def offline_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path


def test_offline_the_cache_serves_each_revision(offline_cache):
    repository = offline_cache / "models--owner--name"
    for value, revision in enumerate(["main", "v1.0", "refs/pr/3"]):
        reference, snapshot = repository / "refs" / revision, repository / "snapshots" / (str(value) * 40)
        reference.parent.mkdir(parents=True, exist_ok=True)
        reference.write_text(snapshot.name)
        snapshot.mkdir(parents=True)
        save_file({"weight": torch.tensor(value)}, snapshot / "model.safetensors")
    names = ["", "@v1.0", "@refs/pr/3", "@refs%2Fpr%2F3/model.safetensors", "@" + "1" * 40]
    assert [read_weights(f"hf://owner/name{name}")["weight"] for name in names] == [0, 1, 2, 2, 1]


class ClientError(Exception):
    """As in the hub's HTTP client, neither an OSError nor a ValueError."""


@pytest.mark.parametrize(
    ("fault", "raised", "message"),
    [
        (ClientError("peer closed connection"), InputError, "can't be downloaded"),
        (OSError(errno.ENOSPC, "No space left on device"), OSError, "No space left"),
        (RuntimeError("IO Error: No space left on device (os error 28)"), OSError, "No space left"),
    ],
)
def test_a_failed_hub_download_is_told_from_a_full_disk(monkeypatch, offline_cache, fault, raised, message):
    monkeypatch.setattr(file_download, "_hf_hub_download_to_cache_dir", Mock(side_effect=fault))
    with pytest.raises(raised, match=message):
        read_weights("hf://owner/name")


@pytest.fixture
def site(monkeypatch, tmp_path):
    """Serves `tmp_path`. A URL that ends in "?drop" loses its connection half-way."""

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            content = source.read()
            destination.write(content[: len(content) // 2] if self.path.endswith("?drop") else content)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_dropped_download_or_a_full_disk_leaves_nothing_in_the_cache(site, tmp_path):
    torch.save({"weight": torch.ones(10_000)}, tmp_path / "big.pth")
    with pytest.raises(InputError, match="connection dropped"):
        read_weights(f"{site}/big.pth?drop")
    with disk_full_after(1000), pytest.raises(OSError, match="File too large"):
        read_weights(f"{site}/big.pth")
    assert not list((tmp_path / "cache/hub/checkpoints").iterdir())


def test_a_copy_under_pytorchs_own_name_serves_where_the_url_does_not(site, tmp_path):
    (tmp_path / "cache/hub/checkpoints").mkdir(parents=True)
    torch.save({"weight": torch.ones(1)}, tmp_path / "cache/hub/checkpoints/gone.pth")
    assert read_weights(f"{site}/gone.pth") == {"weight": 1}


def test_our_runner_is_as_strict_with_a_url_as_with_a_file(site, tmp_path):
    torch.save({"state_dict": {}, "args": argparse.Namespace()}, tmp_path / "foreign.pth")
    with pytest.raises(InputError, match=r"foreign\.pth is refused"):
        toy_runner(tmp_path, load_from=f"{site}/foreign.pth").val()
    with pytest.raises(InputError, match=r"foreign\.pth is refused"):
        toy_runner(tmp_path, **{"model.init_cfg": dict(type="Pretrained", checkpoint=f"{site}/foreign.pth")}).train()


def test_offline_without_the_weights_the_message_says_what_to_fetch(offline_cache):
    with pytest.raises(InputError, match=r"huggingface\.co/owner/name/resolve/main/model\.safetensors into a folder"):
        read_weights("hf://owner/name")


def test_a_url_is_fetched_once_and_equal_file_names_stay_apart(site, tmp_path):
    for value in (1, 2):
        (tmp_path / str(value)).mkdir()
        torch.save({"model": {"module.weight": torch.tensor(value)}}, tmp_path / str(value) / "best.pth")
        assert read_weights(f"{site}/{value}/best.pth") == {"weight": value}
    (tmp_path / "1/best.pth").unlink()
    assert read_weights(f"{site}/1/best.pth") == {"weight": 1}


def test_a_hash_in_the_name_is_checked_where_that_is_asked_for(site, tmp_path):
    for name in ("a-ba7816bf.pth", "a-00000000.pth"):
        (tmp_path / name).write_text("abc")  # The first example of the SHA-256 standard.
    assert download(f"{site}/a-ba7816bf.pth", check_hash=True).read_text() == "abc"
    with pytest.raises(InputError, match="not the 00000000 in its name"):
        download(f"{site}/a-00000000.pth", check_hash=True)


def test_a_folder_with_two_candidates_is_not_guessed_at(tmp_path):
    for name in ("a.pth", "._a.pth"):
        torch.save({"weight": torch.ones(1)}, tmp_path / name)
    assert read_weights(tmp_path) == {"weight": 1}
    torch.save({}, tmp_path / "B.PTH")
    with pytest.raises(InputError, match=r"found: B\.PTH, a\.pth"):
        read_weights(tmp_path)
