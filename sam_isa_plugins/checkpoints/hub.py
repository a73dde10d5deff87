"""Fetches a file from the Hugging Face hub, through its cache."""

import errno
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote

from ..errors import InputError

HUB_FILE, ADAPTER_FILE = "model.safetensors", "adapter.safetensors"
_FAULTS_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str | None
    filename: str

    @classmethod
    def named(cls, name: str, default: str = HUB_FILE) -> "HubFile":
        """From `hf://OWNER/NAME[@REVISION][/FILE]`, as the hub's own file system writes it."""
        parts = re.fullmatch(r"hf://([^/@]+/[^/@]+)(?:@(refs/pr/\d+|[^/]+))?(?:/(.*))?", name)
        if parts is None:
            raise InputError(f"{name} is not of the form hf://OWNER/NAME[@REVISION][/FILE]")
        return cls(parts[1], parts[2] and unquote(parts[2]), (parts[3] or "").strip("/") or default)

    def beside(self, filename: str) -> "HubFile":
        folder, slash, _ = self.filename.rpartition("/")
        return replace(self, filename=folder + slash + filename)

    def fetch(self) -> Path:
        from huggingface_hub import hf_hub_download  # Here, as it takes a third of a second.

        try:
            return Path(hf_hub_download(self.repository, self.filename, revision=self.revision))
        except Exception as error:  # The hub passes on its HTTP client's errors, whose types change with its version.
            raise_if_of_the_disk(error, f"the hub's cache for {self.repository}")
            revision = quote(self.revision or "main", safe="")
            raise InputError(
                f"hf://{self.repository} is not in the cache and can't be downloaded ({type(error).__name__}). "
                f"Download https://huggingface.co/{self.repository}/resolve/{revision}/{self.filename} "
                "into a folder, and name the file there instead"
            ) from error


def raise_if_of_the_disk(error: Exception, place: object) -> None:
    """Fetching the file some other way would not help then."""
    if isinstance(error, OSError) and error.errno in _FAULTS_OF_THE_DISK:
        raise OSError(error.errno, error.strerror, error.filename or str(place)) from error
    # The hub's downloader in Rust reports the system's error as text.
    if (code := re.search(r"\(os error (\d+)\)", str(error))) and int(code[1]) in _FAULTS_OF_THE_DISK:
        raise OSError(int(code[1]), str(error), str(place)) from error
