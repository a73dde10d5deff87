"""The step of a study of `finetune`, which trains and scores in one go. Only such a study needs mmseg."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ..checkpoints.hub import ADAPTER_FILE
from ..engine.machine.choice import Machine
from ..io import Manifest
from .costs import costs_of
from .fingerprints import content_of, fingerprint, fingerprint_of_samples
from .steps import Step


def settings_of(step: Step) -> tuple[Any, str, str]:
    """Also its device and precision. Where the command line of the study gives these, it wins."""
    options = dict(step.options)
    words = _words_of(options.pop("data", []))
    for name, value in options.items():
        if value is not None and value is not False:
            words += [f"--{name}", *([] if value is True else _words_of(value))]
    settings, device, precision = step.launch.parse_finetune([*words, "--seed", str(step.seed)])
    launch = step.launch
    settings = replace(settings, gpus=launch.gpus) if launch.gpus > 1 else settings
    return settings, device if launch.device == "auto" else launch.device, launch.precision or precision


def run(step: Step, folder: Path, checkpoint: str) -> dict[str, Any]:
    from ..finetune import finetune

    settings, device, precision = settings_of(step)
    settings = replace(settings, start=checkpoint) if step.start else settings
    metrics = finetune(settings, folder, machine=Machine.choose(device, precision), resume=True)
    of_tests = {
        f"{test}/{name}": score for test, row in metrics.get("tests", {}).items() for name, score in row.items()
    }
    return {"checkpoint": ADAPTER_FILE, "scores": metrics | of_tests}


class FinetuneChecks:
    """The seed changes neither the data nor the plan, so those are made once for all seeds."""

    def __init__(self) -> None:
        self._prepared: dict[str, tuple[Any, str]] = {}

    def identify(self, step: Step) -> Any:
        prepared, data = self._prepare(step)
        return replace(prepared.plan.settings, seed=step.seed, gpus=None).to_dict(), data, settings_of(step)[2]

    def build(self, step: Step) -> dict[str, float]:
        from ..finetune.train import build_model

        if step.start:  # Its model is that of the earlier stage.
            return {}
        prepared, _ = self._prepare(step)
        with Machine.choose("cpu", "float32").in_use():
            return costs_of(build_model(prepared.cfg), torch.zeros(1, 3, *prepared.plan.description.size))

    def _prepare(self, step: Step) -> tuple[Any, str]:
        from ..finetune.prepare import prepare
        from ..finetune.work_dir import WorkDir

        settings, device, precision = settings_of(step)
        if (key := fingerprint(step.options, step.launch.gpus)) not in self._prepared:
            with TemporaryDirectory() as folder:
                work_dir = WorkDir(Path(folder))
                prepared = prepare(settings.with_absolute_paths(), work_dir, Machine.choose(device, precision))
            self._prepared[key] = prepared, fingerprint_of_samples(_contents_of(prepared.data.manifest))
        return self._prepared[key]


def _contents_of(manifest: Manifest) -> Iterator[Any]:
    yield manifest.to_bytes().decode(errors="replace")
    for sample in manifest.pairs:
        yield sample.image.stat().st_size
        labels = [sample.mask, *(path for _, path in sample.parts)]
        yield [content_of(path) for path in labels if path and path.is_file()]


def _words_of(value: Any) -> list[str]:
    return [str(word) for word in (value if isinstance(value, list | tuple) else [value])]
