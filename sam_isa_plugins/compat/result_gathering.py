"""Metrics are gathered through a folder that all nodes must share. Use the process group, unless one is named."""

from typing import Any

from mmengine.dist import dist


def apply() -> None:
    through_folder = dist.collect_results_cpu

    def collect(result_part: list[Any], size: int, tmpdir: str | None = None) -> list[Any] | None:
        if tmpdir is not None:
            return through_folder(result_part, size, tmpdir)
        return dist.collect_results_gpu(result_part, size)  # Despite its name, it works on any backend.

    dist.collect_results_cpu = collect
