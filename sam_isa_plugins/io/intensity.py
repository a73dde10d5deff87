"""How the values that a file stores become the 8-bit RGB that a model sees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError

Span = tuple[float, float]

HOUNSFIELD = "HU"
# This share of an image's values at each end may be hot pixels or glints.
_OUTLIERS = 0.001
_SAMPLED_VALUES = 2**18
# Values that fill less of a bit depth than this were not recorded in that depth, and would look too dark in it.
WELL_FILLED = 2 / 3


@dataclass(frozen=True)
class Intensity:
    """A set's rule for turning values into RGB. Without `span` and `percentiles`, each image's bit depth decides.

    Attributes:
        channels: the channels that the model sees, or None for all of up to three.
        span: the values that are black and white in every deep image. They are whole numbers for a set of those.
        percentiles: each channel of each image or volume is black and white at these percentiles of its own values.
        neighbours: whether red and blue hold the slices on either side of a volume's slice, which is green.
        unit: "HU" where `span` is a window on CT's units, which is meant to cut off what lies outside it.
    """

    channels: tuple[int, ...] | None = None
    span: Span | None = None
    percentiles: Span | None = None
    neighbours: bool = False
    unit: str | None = None

    def __post_init__(self) -> None:
        channels, span, percentiles = self.channels, self.span, self.percentiles
        if channels is not None and not (1 <= len(channels) <= 3 and all(type(c) is int and c >= 0 for c in channels)):
            raise InputError(f"--channels takes one to three channels, counted from 0, not {list(channels)}")
        if span is not None and not (len(span) == 2 and -np.inf < span[0] < span[1] < np.inf):
            raise InputError(f"an intensity range is a low and a higher number, not {list(span)}")
        if percentiles is not None and not (len(percentiles) == 2 and 0 <= percentiles[0] < percentiles[1] <= 100):
            raise InputError(f"percentiles are a low and a higher number from 0 to 100, not {list(percentiles)}")
        if span and percentiles:
            raise InputError("images are scaled by one range or by their own percentiles: set the other to null")

    def to_dict(self) -> dict[str, Any]:
        where_set = {
            "percentiles": self.percentiles and list(self.percentiles),
            "neighbours": self.neighbours,
            "unit": self.unit,
        }
        always = {"channels": self.channels and list(self.channels), "range": self.span and list(self.span)}
        return always | {key: value for key, value in where_set.items() if value}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any] | None) -> "Intensity":
        fields = fields or {}
        channels, span, percentiles = (fields.get(key) for key in ("channels", "range", "percentiles"))
        return cls(
            None if channels is None else tuple(channels),
            None if span is None else tuple(span),
            None if percentiles is None else tuple(percentiles),
            bool(fields.get("neighbours")),
            fields.get("unit"),
        )

    @property
    def axis(self) -> str | None:
        """What a model's own data suggests that the unnamed axis of a TIFF stack is."""
        return "depth" if self.neighbours else "channels" if self.channels else None

    @property
    def for_display(self) -> "Intensity":
        """The same without the neighbouring slices, which show as coloured fringes."""
        return replace(self, neighbours=False)

    def describe(self) -> str:
        """One line for people. It is empty where images are taken as they are."""
        parts = []
        if self.span:
            unit = f" {self.unit}" if self.unit else ""
            parts.append(f"{self.span[0]:g}{unit} is black and {self.span[1]:g}{unit} white")
        if self.percentiles:
            low, high = self.percentiles
            parts.append(f"each image or volume is scaled by its own percentiles {low:g} and {high:g}")
        if self.neighbours:
            parts.append("a slice is seen with its two neighbours")
        return "; ".join(parts)

    def scale_for(self, pixels: np.ndarray, no_data: float | None, source: str) -> "Scale":
        """The scale of one image or volume, whose picked channels are the last axis of `pixels`."""
        if pixels.dtype == bool or (pixels.dtype == np.uint8 and not self.percentiles):
            return Scale()
        values = sample_values(pixels, no_data)
        if not len(values):
            if no_data is None:
                raise InputError(f"{source}: holds nothing but NaN or infinite values")
            return Scale(((0, 255),))
        if self.percentiles:
            channels = [pixels[..., [channel]] for channel in range(pixels.shape[-1])]
            each = [values] if len(channels) == 1 else [sample_values(channel, no_data) for channel in channels]
            return Scale(tuple(percentile_span(own, self.percentiles) for own in each))
        own = span_without_outliers(values)
        if self.span is None:
            return Scale((_span_of_lone_image(own),))
        if self.unit == HOUNSFIELD:
            remark = f"{source}: the model was trained on CT, but these values don't look like Hounsfield units"
            return Scale((self.span,), None if is_hounsfield(own) else remark)
        if isinstance(self.span[1], int) and self.span[1] > 2 and is_unit_float(own):
            return Scale(((0.0, 1.0),))  # Among whole numbers, floats from 0 to 1 are another way of saving.
        return _scale_within(self.span, own, values, source)


@dataclass(frozen=True)
class Scale:
    """The values that are black and white in one image or volume: one span for all channels, or one for each.

    `remark` tells the user where the image doesn't suit the model's range.
    """

    spans: tuple[Span, ...] = ()
    remark: str | None = None

    def to_bytes(self, pixels: np.ndarray, no_data: float | None) -> np.ndarray:
        if pixels.dtype == bool:
            return np.where(pixels, np.uint8(255), np.uint8(0))
        if not self.spans:
            return np.array(pixels, order="C")
        if len(self.spans) == 1:
            return _levels(pixels, self.spans[0], no_data)
        return np.stack([_levels(pixels[..., index], span, no_data) for index, span in enumerate(self.spans)], -1)


def sample_values(pixels: np.ndarray, no_data: float | None) -> np.ndarray:
    """An even sample of the values in an array with channels last, sorted, and without no-data."""
    sides = max(sum(length > 1 for length in pixels.shape[:-1]), 1)
    step = int((pixels.size / _SAMPLED_VALUES) ** (1 / sides)) + 1
    values = np.sort(pixels[(slice(None, None, step),) * (pixels.ndim - 1)], axis=None)
    return _without_fill(values[np.isfinite(values) & (values != no_data)])


def span_without_outliers(values: np.ndarray) -> Span:
    """Where sorted values lie, except for single pixels."""
    odd = min(int(_OUTLIERS * len(values)) + 1, (len(values) - 1) // 2)
    low, high = values[odd].item(), values[-1 - odd].item()
    return (low, high) if low < high else (values[0].item(), values[-1].item())


def percentile_span(values: np.ndarray, percentiles: Span) -> Span:
    if not len(values):
        return 0.0, 1.0
    low, high = np.percentile(values.astype(float), percentiles).tolist()
    if low < high:
        return low, high
    return low, float(values.max()) if values.max() > low else low + 1


def conventional_span(span: Span) -> Span:
    """0 to 1, or 8, 12 or 16 bits, whichever holds it. Physical units, as in a CT slice, have no white to go by."""
    low, high = span
    number = type(high)
    if number is float and low > -0.1 * high and high < 2:  # Resampling overshoots a little.
        return 0.0, 1.0
    if low < 0 or high > 65535:
        return low, high if high > low else low + 1
    return number(0), number(next(white for white in (255, 4095, 65535) if high <= white))


def is_unit_float(span: Span) -> bool:
    return conventional_span(span) == (0, 1) and isinstance(span[1], float)


def is_hounsfield(span: Span) -> bool:
    """Fat and air are well below zero in CT, and nothing is in MR or PET. NIfTI and NRRD don't name the modality."""
    low, high = span
    return low < -max(50, 0.02 * high) and low > -4000 and high < 10_000


def _span_of_lone_image(own: Span) -> Span:
    black, white = conventional_span(own)
    return (black, own[1]) if 255 < own[1] < WELL_FILLED * white else (black, white)


def _scale_within(span: Span, own: Span, values: np.ndarray, source: str) -> Scale:
    """The model's span, unless the image would be mostly white or all black in it."""
    (black, white), (low, high) = span, own
    too_bright = np.count_nonzero(values > white) / len(values)
    facts = f"{source}: its values span {low:g} to {high:g} and the model's range is {black:g} to {white:g}"
    if low < high and (too_bright > 0.5 or high <= black):
        return Scale((own,), f"{facts}, so it was scaled by its own")
    if too_bright > 0.1:
        return Scale((span,), f"{facts}, so {too_bright:.0%} of it is clipped to white")
    if high < black + (white - black) / 32:
        return Scale((span,), f"{facts}, so the model sees it as nearly black")
    return Scale((span,))


def _levels(pixels: np.ndarray, span: Span, no_data: float | None) -> np.ndarray:
    low, high = span
    is_counted = pixels.dtype.kind != "f" and high - low >= 255
    with np.errstate(over="ignore", invalid="ignore"):
        levels = np.subtract(pixels, low, dtype=np.result_type(pixels.dtype, np.float32), order="C")
        if is_counted:  # Rounded down, these are the top 8 bits.
            levels *= 256 / (high + 1 - low)
        else:
            np.rint(levels * (255 / (high - low)), out=levels)
    if no_data is not None:
        levels[pixels == no_data] = 0
    return np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8)


def _without_fill(values: np.ndarray) -> np.ndarray:
    """Drops one value at either end that lies further from the rest than they span, as -9999 does."""
    for end in (0, -1):
        rest = values[values != values[end]] if len(values) else values
        is_picture = len(rest) > 0.1 * len(values) and np.count_nonzero(rest[1:] != rest[:-1]) > 16
        if is_picture and abs(float(values[end]) - float(rest[end])) > float(rest[-1]) - float(rest[0]):
            values = rest
    return values
