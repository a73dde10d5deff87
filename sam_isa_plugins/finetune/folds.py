"""Cross-validation: each fold is a whole run in a folder of its own, and their held-out scores are pooled."""

from collections.abc import Iterator
from dataclasses import replace

from ..io import DataOptions, Inspection, Sample, splits
from .prepare import Prepared, prepare_on
from .work_dir import WorkDir


def fold_runs(whole: Prepared, work_dir: WorkDir) -> Iterator[tuple[Prepared, WorkDir]]:
    """They have the settings of the run on all images, so that their scores speak for its model."""
    data, settings = whole.data, whole.plan.settings
    seen_before = whole.start.description.seen if whole.start else frozenset()
    samples = data.manifest.splits["train"]
    seen = frozenset(sample for sample, digest in data.digests.items() if digest in seen_before)
    for number, held_out in enumerate(
        splits.make_folds(samples, settings.folds or 0, data.survey.pixels, seen), start=1
    ):
        folder = work_dir.fold(number)
        of_fold = replace(settings, folds=None, data=DataOptions([str(folder.manifest.absolute())]))
        fold = _holding_out(data, held_out, f"in fold {number} of {settings.folds}")
        yield prepare_on(fold, of_fold, whole.start, folder, whole.machine), folder


def _holding_out(data: Inspection, held_out: list[Sample], origin: str) -> Inspection:
    held = set(held_out)
    train = [sample for sample in data.manifest.splits["train"] if sample not in held]
    manifest = replace(
        data.manifest, splits={"train": train, "val": held_out}, intensity=data.survey.intensity_of(train)
    )
    return replace(data, manifest=manifest, validation=origin, leaks=[])
