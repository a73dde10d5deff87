"""Fetches weights from a URL or from the Hugging Face hub, through the caches that PyTorch and the hub keep."""

import errno
import hashlib
import re
from dataclasses import dataclass, replace
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote, urlparse
from urllib.request import Request, urlopen

import torch
from huggingface_hub import hf_hub_download
from tqdm import tqdm

from ..errors import InputError

HUB_FILE = "model.safetensors"
_FAULTS_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def download(url: str, folder: str | None = None, *, check_hash: bool = False) -> Path:
    """The file at `url`, kept in PyTorch's hub cache. Processes may race: each writes a whole file or none."""
    cache = Path(folder or Path(torch.hub.get_dir()) / "checkpoints")
    path = by_name = cache / Path(urlparse(url).path).name
    # PyTorch goes by the name alone, which tells files apart only where it holds a hash, as the model zoos' do.
    if not re.search(r"[-_][0-9a-f]{6,}\.", by_name.name):
        path = cache / f"{hashlib.sha256(url.encode()).hexdigest()[:12]}-{by_name.name}"
    if path.is_file():
        return path
    named_hash = torch.hub.HASH_REGEX.search(by_name.name) if check_hash else None
    cache.mkdir(parents=True, exist_ok=True)
    try:
        _fetch(url, path, named_hash[1] if named_hash else "")
    except (OSError, HTTPException) as error:
        _raise_if_of_the_disk(error, cache)
        if by_name.is_file():  # Offline, with a copy where PyTorch and the toolboxes would look.
            return by_name
        raise InputError(f"{url} can't be downloaded ({error}). Fetch it elsewhere and save it as {path}") from error
    return path


def _fetch(url: str, path: Path, hash_prefix: str) -> None:
    """PyTorch's own downloader takes a dropped connection for the end of the file, and would cache the stump."""
    digest = hashlib.sha256()
    with TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        with urlopen(Request(url, headers={"User-Agent": "torch.hub"})) as response, partial.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(total=size or None, desc=path.name, unit="B", unit_scale=True, disable=None) as bar:
                while chunk := response.read(1 << 20):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
            if file.tell() < size:
                raise ConnectionError(f"the connection dropped after {file.tell()} of {size} bytes")
        if not digest.hexdigest().startswith(hash_prefix):
            raise InputError(f"{url} has the SHA-256 {digest.hexdigest()}, not the {hash_prefix} in its name")
        partial.replace(path)


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str | None
    filename: str

    @classmethod
    def named(cls, name: str) -> "HubFile":
        """From `hf://OWNER/NAME[@REVISION][/FILE]`, as the hub's own file system writes it."""
        parts = re.fullmatch(r"hf://([^/@]+/[^/@]+)(?:@(refs/pr/\d+|[^/]+))?(?:/(.*))?", name)
        if parts is None:
            raise InputError(f"{name} is not of the form hf://OWNER/NAME[@REVISION][/FILE]")
        return cls(parts[1], parts[2] and unquote(parts[2]), (parts[3] or "").strip("/") or HUB_FILE)

    def beside(self, filename: str) -> "HubFile":
        folder, slash, _ = self.filename.rpartition("/")
        return replace(self, filename=folder + slash + filename)

    def fetch(self) -> Path:
        try:
            return Path(hf_hub_download(self.repository, self.filename, revision=self.revision))
        except Exception as error:  # The hub passes on its HTTP client's errors, whose types change with its version.
            _raise_if_of_the_disk(error, f"the hub's cache for {self.repository}")
            revision = quote(self.revision or "main", safe="")
            raise InputError(
                f"hf://{self.repository} is not in the cache and can't be downloaded ({type(error).__name__}). "
                f"Download https://huggingface.co/{self.repository}/resolve/{revision}/{self.filename} "
                "into a folder, and name that folder instead"
            ) from error


def _raise_if_of_the_disk(error: Exception, place: object) -> None:
    """Fetching the file some other way would not help then."""
    if isinstance(error, OSError) and error.errno in _FAULTS_OF_THE_DISK:
        raise OSError(error.errno, error.strerror, error.filename or str(place)) from error
    # The hub's downloader in Rust reports the system's error as text.
    if (code := re.search(r"\(os error (\d+)\)", str(error))) and int(code[1]) in _FAULTS_OF_THE_DISK:
        raise OSError(int(code[1]), str(error), str(place)) from error
