"""Fetches weights from a URL, through the cache that PyTorch keeps."""

import hashlib
import re
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlparse
from urllib.request import Request, urlopen

import torch
from tqdm import tqdm

from ..errors import InputError
from .hub import raise_if_of_the_disk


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
        raise_if_of_the_disk(error, cache)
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
