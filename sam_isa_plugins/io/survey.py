"""Checks every pair of a set, and settles what its values mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import InputError
from .containers.pictures.decode import decode
from .containers.pictures.images import AS_STORED, as_rgb, pick_channels
from .discover.values import Finding, MaskFinding, ShapeFinding, settle_classes
from .intensity import Intensity, Span, measure_span, span_of_set
from .labels.classes import IGNORE, MaskClasses
from .labels.codes import count_codes, read_codes
from .parallel import map_on_all_cores
from .sample import Sample, shape_problem
from .splits import fingerprint

# Enough of a JPEG to notice damage and to recognise a copy.
_LEAST_SIDE = 128


@dataclass(frozen=True)
class Survey:
    classes: MaskClasses
    intensity: Intensity
    pixels: dict[Sample, Counter[int]] = field(repr=False)  # of each class, and of IGNORE
    fingerprints: dict[Path, np.ndarray] = field(repr=False)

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


def survey(
    pairs: Sequence[Sample],
    names: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    intensity: Intensity = AS_STORED,
    classes: MaskClasses | None = None,
) -> Survey:
    """Decodes every file, so that a damaged one stops a run before it starts.

    `names` and `ignore` are as --classes and --ignore take them. `classes`, if given, are checked and kept.
    """
    pairs = list(dict.fromkeys(pairs))
    if not pairs:
        raise InputError("there are no pairs of image and mask")

    def look_at(pair: Sample) -> tuple[Finding, Span | None, np.ndarray]:
        raster = decode(pair.image, _LEAST_SIDE)
        picked = pick_channels(raster, intensity.channels, str(pair.image))
        span = None if picked.dtype in (np.uint8, bool) else measure_span(picked, raster.no_data)
        return examine(pair), span, fingerprint(as_rgb(raster, intensity, str(pair.image)))

    found, spans, fingerprints = zip(*map_on_all_cores(look_at, pairs), strict=True)
    settled = classes or settle_classes(found, names, ignore)

    def count(pair: Sample, seen: Finding) -> Counter[int]:
        return seen.by_class(settled) if isinstance(seen, ShapeFinding) else Counter(count_codes(pair.labels(settled)))

    counts = map_on_all_cores(lambda both: count(*both), zip(pairs, found, strict=True))
    return Survey(
        settled,
        Intensity(intensity.channels, intensity.span or span_of_set([span for span in spans if span])),
        dict(zip(pairs, counts, strict=True)),
        {pair.image: print_ for pair, print_ in zip(pairs, fingerprints, strict=True)},
    )


def examine(pair: Sample, check_shape: bool = True) -> Finding:
    drawing = None if pair.format == "mask" else pair.drawing()
    if check_shape and (problem := shape_problem(pair, drawing)):
        raise InputError(problem)
    return MaskFinding.of(read_codes(pair.mask)) if drawing is None else ShapeFinding.of(drawing, pair.mask)


settle = settle_classes  # Until its last callers have moved.
