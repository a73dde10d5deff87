"""Reads every sample of a set once: checks it, has its values interpreted, and counts what it shows."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .annotations.categories import objects_of_drawing
from .annotations.shapes import Skipped
from .containers.pictures.images import AS_STORED, as_rgb, pick_channels
from .discover.values import Finding, MaskFinding, Meaning, ShapeFinding, find_meaning, settle_classes
from .intensity import Intensity, Span, measure_span, span_of_set
from .labels.classes import IGNORE, MaskClasses
from .labels.codes import CodedMask, codes_of, count_codes
from .labels.regions import objects_of_mask
from .parallel import map_on_all_cores
from .sample import Sample, shape_problem
from .splits import fingerprint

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
    """

    classes: MaskClasses
    task: str
    pixels: dict[Sample, Counter[int]]
    object_counts: dict[Sample, Counter[int]]
    digests: dict[Sample, str]
    fingerprints: dict[Path, np.ndarray]
    spans: dict[Sample, Span | None]
    given_intensity: Intensity = AS_STORED
    shape_count: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    read_files: list[Path] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def intensity_of(self, samples: Iterable[Sample]) -> Intensity:
        """As these samples alone would set it."""
        given, spans = self.given_intensity, [span for sample in samples if (span := self.spans[sample])]
        return Intensity(given.channels, given.span or span_of_set(spans))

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


class _Look(NamedTuple):
    """What the first reading of one sample found."""

    finding: Finding
    span: Span | None
    digest: str
    fingerprint: np.ndarray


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
    looks = dict(zip(pairs, map_on_all_cores(lambda pair: _look_at(pair, intensity), pairs), strict=True))
    findings = [look.finding for look in looks.values()]
    meaning = find_meaning(findings, names, ignore, objects=objects, classes=classes, start=start)
    pixels, counts = zip(*map_on_all_cores(lambda pair: _count(pair, looks[pair].finding, meaning), pairs), strict=True)
    entries = {
        (finding.path, entry)
        for finding in findings
        if isinstance(finding, ShapeFinding)
        for *_, entry in finding.shapes
    }
    remarks = []
    if meaning.look_like_objects and meaning.task == "classes":
        remarks.append("The labels tell objects apart. To count and measure each one, add --objects.")
    return Survey(
        meaning.classes,
        meaning.task,
        pixels=dict(zip(pairs, pixels, strict=True)),
        object_counts={} if meaning.task == "classes" else dict(zip(pairs, counts, strict=True)),
        digests={pair: look.digest for pair, look in looks.items()},
        fingerprints={pair.image: look.fingerprint for pair, look in looks.items()},
        spans={pair: look.span for pair, look in looks.items()},
        given_intensity=intensity,
        shape_count=len({one for one in entries if one[1]} - {one[:2] for one in meaning.skipped}),
        skipped=meaning.skipped,
        read_files=meaning.read_files,
        remarks=remarks,
    )


def examine(pair: Sample, check_shape: bool = True) -> Finding:
    """What a sample's labels show, for `find_meaning`."""
    drawing = pair.drawing() if pair.is_drawn else None
    if check_shape and (problem := shape_problem(pair, drawing)):
        raise InputError(problem)
    if drawing is not None:
        return ShapeFinding.of(drawing, pair.label_path)
    return MaskFinding.of(_codes(pair), read=lambda: _codes(pair))


def _codes(pair: Sample) -> CodedMask:
    return codes_of(pair.mask_raster(), pair.label_path)


def _look_at(pair: Sample, intensity: Intensity) -> _Look:
    raster = pair.raster(_LEAST_SIDE)
    picked = pick_channels(raster, intensity.channels, str(pair))
    span = None if picked.dtype in (np.uint8, bool) else measure_span(picked, raster.no_data)
    digest = hashlib.sha256(np.ascontiguousarray(raster.pixels).data).hexdigest()[:16]
    return _Look(examine(pair), span, digest, fingerprint(as_rgb(raster, intensity, str(pair))))


def _count(pair: Sample, finding: Finding, meaning: Meaning) -> tuple[Counter[int], Counter[int]]:
    """The pixels and the objects of each class."""
    classes = meaning.classes
    if meaning.task == "classes":
        if isinstance(finding, ShapeFinding):
            return finding.by_class(classes), Counter()
        return Counter(count_codes(pair.labels(classes))), Counter()
    if pair.is_drawn:
        found = objects_of_drawing(pair.drawing(), classes, pair.label_path, boxes=meaning.task == "boxes")
    else:
        found = objects_of_mask(_codes(pair), classes)
    labels = found.paint(np.where(found.classes == 0, IGNORE, found.classes), np.uint8)
    return Counter(count_codes(labels)), Counter(found.classes[~found.crowds].tolist())


settle = settle_classes  # Until its last callers have moved.
