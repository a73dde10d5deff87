"""Chooses a set's `Intensity` from the brightness of its training images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .intensity import (
    HOUNSFIELD,
    WELL_FILLED,
    Intensity,
    Span,
    conventional_span,
    is_hounsfield,
    is_unit_float,
    sample_values,
    span_without_outliers,
)

PERCENTILES = (0.5, 99.5)
# Images whose medians are this many times apart were recorded with different gains.
_WIDE_RATIO = 4
# A shared range is of no use if the typical image fills less of it than this.
_LEAST_SHARE_OF_RANGE = 1 / 8
# A soft-tissue window is this wide. In a narrower one, an organ would lose its surroundings.
_LEAST_CT_WINDOW = 400


@dataclass(frozen=True)
class Brightness:
    """Where the values of one deep image, or of one whole volume, lie."""

    source: Path
    kind: str  # the container's
    channels: int
    span: Span
    median: float  # of the values that aren't zero, since zero is often an empty surround
    labelled: Span | None = None  # where the labelled structures of a CT volume lie

    @classmethod
    def measure(cls, source: Path, kind: str, pixels: np.ndarray, no_data: float | None) -> "Brightness | None":
        values = sample_values(pixels.view(np.uint8) if pixels.dtype == bool else pixels, no_data)
        if not len(values):
            return None
        lit = values[values != 0]
        median = float(lit[len(lit) // 2]) if len(lit) else 0.0
        return cls(source, kind, pixels.shape[-1], span_without_outliers(values), median)


def settle_intensity(
    training: Iterable[Brightness | None], given: Intensity, others: Iterable[Brightness | None] = ()
) -> Intensity:
    """Fills in what `given` leaves open. The slices of a volume may all bring the same `Brightness`.

    Only training images set a range. The `others` can only show that no one range would do.
    """
    images = list(dict.fromkeys(filter(None, training)))
    if not images or given.span or given.percentiles:
        return given
    if any(image.kind == "volume" for image in images):
        given = replace(given, neighbours=all(image.channels == 1 for image in images))
        scans = [image for image in images if image.channels == 1 and is_hounsfield(image.span)]
        if len(scans) > len(images) / 2:
            return replace(given, span=_ct_window(scans), unit=HOUNSFIELD)
        return replace(given, percentiles=PERCENTILES)
    every, images = _comparable([*images, *filter(None, others)]), _comparable(images)
    span = _shared_span([image.span for image in images], max(image.median for image in images))
    typical_width = np.median([image.span[1] - image.span[0] for image in images])
    if 0 < typical_width < _LEAST_SHARE_OF_RANGE * (span[1] - span[0]) or _differ_in_gain(every):
        return replace(given, percentiles=PERCENTILES)
    return replace(given, span=span)


def _comparable(images: list[Brightness]) -> list[Brightness]:
    """Among whole numbers, floats from 0 to 1 are another way of saving, which `Intensity` recognises."""
    has_whole_numbers = any(isinstance(image.span[1], int) for image in images)
    return [image for image in images if not (has_whole_numbers and is_unit_float(image.span))]


def _shared_span(spans: Sequence[Span], least_white: float) -> Span:
    """A bit depth's span where the images fill most of it, so that it changes nothing, and otherwise their own.

    The brightest tenth of the images may lose their highlights, so that a few glints don't darken all the others.
    """
    lows, highs = zip(*spans, strict=True)
    number = int if all(isinstance(high, int) for high in highs) else float
    low, high = number(min(lows)), number(max(np.percentile(highs, 90, method="higher"), least_white))
    black, white = conventional_span((low, high))
    return (low, high) if 0 < high - low < WELL_FILLED * (white - black) else (black, white)


def _differ_in_gain(images: Sequence[Brightness]) -> bool:
    # Water and snow differ widely too, but there the values are measurements, as they are where some are negative.
    is_measured = any(image.kind == "map" or image.span[0] < -0.1 * abs(image.span[1]) for image in images)
    medians = [image.median for image in images if image.median > 0]
    return not is_measured and bool(medians) and max(medians) > _WIDE_RATIO * min(medians)


def _ct_window(scans: Sequence[Brightness]) -> Span:
    """Holds the labelled structures, as in nnU-Net. All of CT's range in 8 bits would leave soft tissue flat."""
    lows, highs = zip(
        *([scan.labelled for scan in scans if scan.labelled] or [scan.span for scan in scans]), strict=True
    )
    low, high = np.percentile(lows, 10, method="lower"), np.percentile(highs, 90, method="higher")
    margin = max(_LEAST_CT_WINDOW - (high - low), 0) / 2
    return float(round(low - margin)), float(round(high + margin))
