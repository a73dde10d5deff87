"""Reads every sample of a set once: checks it, has its values interpreted, and counts what it shows."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .annotations.shapes import Skipped
from .containers.maps.geojson import SHARED, geojson_entries
from .containers.picture import PictureFile
from .containers.pictures.decode import read_header
from .containers.pictures.images import AS_STORED, pick_channels
from .discover.values import Finding, MaskFinding, Meaning, ShapeFinding, find_meaning
from .groups.copies import Thumbnail
from .intensity import Intensity
from .intensity_of_set import Brightness, settle_intensity
from .labels.classes import IGNORE, MaskClasses
from .labels.codes import count_codes
from .labels.masks import goes_by_value, read_labels
from .parallel import map_on_all_cores
from .sample import Sample, shape_problem

# Enough of a JPEG to notice damage and to recognise a copy.
_LEAST_SIDE = 128


@dataclass(frozen=True, repr=False)
class Survey:
    """What a set holds.

    Attributes:
        task: "classes", "objects", or "boxes" where the labels are boxes alone.
        pixels: each sample's pixels of each class, and of IGNORE.
        object_counts: each sample's objects of each class, without crowds. It is empty for the task "classes".
        digests: a short hash of each sample's pixels, by which a model remembers what it has seen.
        shape_count: the annotation entries that are used, and `skipped` the others.
        read_files: the files that gave the classes their names.
        remarks: lines for a person, on what may not be as they meant it.
        turned: the samples that an EXIF tag may have turned under their labels.
    """

    classes: MaskClasses
    task: str
    pixels: dict[Sample, Counter[int]]
    object_counts: dict[Sample, Counter[int]]
    digests: dict[Sample, str]
    thumbnails: dict[Sample, Thumbnail]
    brightness: dict[Sample, Brightness | None]
    given_intensity: Intensity = AS_STORED
    shape_count: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    read_files: list[Path] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    turned: list[Sample] = field(default_factory=list)

    def intensity_of(self, samples: Iterable[Sample]) -> Intensity:
        """With the range that these samples alone set, unless it was given."""
        own = (self.brightness[sample] for sample in samples)
        return settle_intensity(own, self.given_intensity, self.brightness.values())

    def seen_among(self, seen: Collection[str]) -> frozenset[Sample]:
        """The samples that a model's `seen` names, by digest or by path. A blank image's digest doesn't count."""
        return frozenset(
            sample
            for sample, digest in self.digests.items()
            if str(sample.image) in seen or (digest in seen and not self.thumbnails[sample].is_blank)
        )

    @property
    def intensity(self) -> Intensity:
        return self.intensity_of(self.pixels)

    @property
    def totals(self) -> Counter[int]:
        totals: Counter[int] = Counter()
        for counts in self.pixels.values():
            totals.update(counts)
        return totals

    @property
    def shares(self) -> tuple[float, ...]:
        """Of the labelled pixels, for each class."""
        totals = self.totals
        return tuple(totals[label] / max(totals.total() - totals[IGNORE], 1) for label in range(len(self.classes)))

    @property
    def pair_count(self) -> int:
        return len(self.pixels)

    @property
    def empty_count(self) -> int:
        """Masks that show no class but the first."""
        return sum(counts[0] + counts[IGNORE] == counts.total() for counts in self.pixels.values())


class Look(NamedTuple):
    """What is kept of a sample's image."""

    brightness: Brightness | None
    digest: str
    thumbnail: Thumbnail


def survey(
    pairs: Sequence[Sample],
    names: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    intensity: Intensity = AS_STORED,
    classes: MaskClasses | None = None,
    objects: bool = False,
    start: MaskClasses | None = None,
) -> Survey:
    """Decodes every file, so that a damaged one stops a run before it starts.

    `names`, `ignore` and `objects` are as the options of those names take them. `classes`, if given, are checked and
    kept. `start` has the classes of a model to go on from, which labels that fit them take over.
    """
    pairs = list(dict.fromkeys(pairs))
    if not pairs:
        raise InputError("there are no pairs of image and mask")

    def read(pair: Sample) -> tuple[Look, Finding, bool]:
        return look_at_image(pair, intensity), examine(pair), _may_be_misaligned(pair)

    looks, findings, are_turned = zip(*map_on_all_cores(read, pairs), strict=True)
    turned = list(compress(pairs, are_turned))
    meaning = find_meaning(findings, names, ignore, objects=objects, classes=classes, start=start)
    counted = map_on_all_cores(lambda both: _count(*both, meaning), zip(pairs, findings, strict=True))
    pixels, counts = (dict(zip(pairs, column, strict=True)) for column in zip(*counted, strict=True))
    brightness, digests, thumbnails = (dict(zip(pairs, column, strict=True)) for column in zip(*looks, strict=True))
    drawn = [finding for finding in findings if isinstance(finding, ShapeFinding)]
    entries = {(finding.path, entry) for finding in drawn for _, _, entry in finding.shapes if entry}
    shared = sorted({pair.label_path for pair in pairs if (pair.format, pair.entry) == ("geojson", SHARED)})
    unplaced = [(path, entry) for path in shared for entry in geojson_entries(path) if (path, entry) not in entries]
    skipped = [*meaning.skipped, *(Skipped(path, entry, "lies on no image") for path, entry in unplaced)]
    return Survey(
        meaning.classes,
        meaning.task,
        pixels,
        {} if meaning.task == "classes" else counts,
        digests,
        thumbnails,
        brightness,
        intensity,
        shape_count=len(entries - {one[:2] for one in meaning.skipped}),
        skipped=list(dict.fromkeys(skipped)),
        read_files=meaning.read_files,
        remarks=_remarks(turned, meaning),
        turned=turned,
    )


def examine(pair: Sample, check_shape: bool = True) -> Finding:
    """What a sample's labels show, for `find_meaning`."""
    drawing = pair.drawing() if pair.is_drawn else None
    if check_shape and (problem := shape_problem(pair, drawing)):
        raise InputError(problem)
    if drawing is not None:
        return ShapeFinding.of(drawing, pair.label_path)
    return MaskFinding.of(pair.codes(), pair.codes, exact=pair.frame is not None)


def look_at_image(sample: Sample, intensity: Intensity) -> Look:
    raster = sample.raster(_LEAST_SIDE)
    brightness = sample.container.brightness(raster, intensity.channels, None if sample.is_drawn else sample.mask)
    digest = hashlib.sha256(np.ascontiguousarray(raster.pixels).view(np.uint8).data).hexdigest()[:16]
    return Look(
        brightness, digest, Thumbnail.of(pick_channels(raster, intensity.channels, str(sample)), raster.no_data)
    )


def _count(pair: Sample, finding: Finding, meaning: Meaning) -> tuple[Counter[int], Counter[int]]:
    """The pixels and the objects of each class."""
    classes = meaning.classes
    if meaning.task == "classes":
        if isinstance(finding, ShapeFinding):
            return finding.by_class(classes), Counter()
        if finding.swatch and goes_by_value(finding.swatch, classes):  # This saves decoding the mask again.
            areas = np.bincount(read_labels(finding.swatch, classes)[0], finding.areas).astype(int)
            return +Counter(dict(enumerate(areas.tolist()))), Counter()
        return Counter(count_codes(pair.labels(classes))), Counter()
    found = pair.objects(classes, boxes=meaning.task == "boxes")
    labels = found.paint(np.where(found.classes == 0, IGNORE, found.classes), np.uint8)
    return Counter(count_codes(labels)), Counter(found.classes[~found.crowds].tolist())


def _remarks(turned: Sequence[Sample], meaning: Meaning) -> list[str]:
    remarks = []
    if turned:
        more = f" and {len(turned) - 1} more" if turned[1:] else ""
        remarks.append(
            f"{turned[0].image}{more}: an EXIF tag turns or mirrors the image, and its labels are taken to fit it "
            "upright. Check the contact sheet, and remove the tag if they were drawn on the pixels as stored."
        )
    if meaning.look_like_objects and meaning.task == "classes":
        remarks.append("The labels tell objects apart. To count and measure each one, add --objects.")
    return remarks


def _may_be_misaligned(sample: Sample) -> bool:
    """Whether EXIF turns an image in a way that its labels' size can't confirm. LabelMe always shows it upright."""
    if not isinstance(picture := sample.container, PictureFile) or sample.format == "labelme":
        return False
    header = picture.header
    if header.orientation == 1 or (header.turned and abs(header.width - header.height) > 0.03 * header.width):
        return False
    return sample.is_drawn or read_header(sample.label_path).orientation != header.orientation
