"""Makes a sample of each slice of a volume or stack."""

from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..containers import open_container
from ..folders import IMAGE_SUFFIXES, suffix_of
from ..sample import Sample

_ONE_PLANE = IMAGE_SUFFIXES - {".tif", ".tiff"}


def planes_of(sample: Sample, axis: str | None) -> list[Sample]:
    """The samples in a pair of files. `axis` says what the third axis of a TIFF is, where the file doesn't."""
    count = _count_slices(sample.image, sample.siblings, axis)
    if count is None:
        if not sample.is_drawn and (slices := _count_slices(sample.label_path, (), axis) or 1) > 1:
            raise InputError(f"{sample.mask}: has {slices} slices, but its image, {sample.image}, has one")
        return [sample]
    if len(sample.parts) == 1:
        sample = replace(sample, mask=sample.parts[0][1], format="mask", parts=())
    if sample.is_drawn:
        raise InputError(
            f"{sample.mask}: can't label the slices of {sample.image}; a volume needs one volume of labels"
        )
    return [replace(sample, frame=frame, group=str(sample.image)) for frame in range(count)]


def _count_slices(path: Path, siblings: tuple[Path, ...], axis: str | None) -> int | None:
    """None for a file that is no sequence."""
    if suffix_of(path) in _ONE_PLANE:
        return None
    container = open_container(path, siblings, axis)
    return len(container) if container.is_sequence else None
