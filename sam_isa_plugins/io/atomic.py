"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def open_atomically(file: str | os.PathLike[str], mode: str) -> Iterator[IO[Any]]:
    """Like `open` for writing, but `file` changes only once everything is on the disk."""
    path = Path(file)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open(mode) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
