"""Cross-validation: each fold is a whole run in a folder of its own, and their held-out scores are pooled."""

from collections.abc import Iterator
from dataclasses import replace

from ..io import DataOptions, Inspection, Sample
from ..io.splits import make_folds
from .prepare import Prepared, prepare_on
from .start import seen_by
from .work_dir import WorkDir


def fold_runs(whole: Prepared, work_dir: WorkDir) -> Iterator[tuple[Prepared, WorkDir]]:
    """They have the settings of the run on all images, so that their scores speak for its model."""
    data, settings = whole.data, whole.plan.settings
    seen = data.survey.seen_among(seen_by(whole.start, settings.start))
    parts = make_folds(data.manifest.splits["train"], settings.folds or 0, data.survey.pixels, seen)
    for number, held_out in enumerate(parts, start=1):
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
