"""When glibc gives freed memory back to the system. Other C libraries are left as they are."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Our commands call this, because each step would otherwise fault its activations' pages in anew.

    That takes a quarter of a training step on a CPU. Arrays past 32 MiB still go back as soon as they are freed.
    """
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**25)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**30)


def return_freed_memory() -> bool:
    return _GLIBC is not None and bool(_GLIBC.malloc_trim(0))
