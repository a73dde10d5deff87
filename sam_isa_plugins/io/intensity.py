"""Which channels of a set's images the model sees, and which values of 16-bit or float ones are black and white."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError

Span = tuple[float, float]

# This share of an image's values at each end may be hot pixels or glints.
_OUTLIERS = 0.001
_SAMPLED_VALUES = 2**18


@dataclass(frozen=True)
class Intensity:
    """None leaves the choice to each image. `span` is in whole numbers for a set of those."""

    channels: tuple[int, ...] | None = None
    span: Span | None = None

    def __post_init__(self) -> None:
        channels, span = self.channels, self.span
        if channels is not None and not (1 <= len(channels) <= 3 and all(type(c) is int and c >= 0 for c in channels)):
            raise InputError(f"--channels takes one to three channels, counted from 0, not {list(channels)}")
        if span is not None and not (len(span) == 2 and -np.inf < span[0] < span[1] < np.inf):
            raise InputError(f"an intensity range is a low and a higher number, not {list(span)}")

    def to_dict(self) -> dict[str, Any]:
        return {"channels": self.channels and list(self.channels), "range": self.span and list(self.span)}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any] | None) -> "Intensity":
        channels, span = ((fields or {}).get(key) for key in ("channels", "range"))
        return cls(None if channels is None else tuple(channels), None if span is None else tuple(span))


def measure_span(pixels: np.ndarray, no_data: float | None) -> Span | None:
    """Where an image's values lie, but for single pixels and no-data. None if nothing else is left."""
    step = int((pixels.size / _SAMPLED_VALUES) ** 0.5) + 1
    values = np.sort(pixels[::step, ::step], axis=None)
    values = _without_fill(values[np.isfinite(values) & (values != no_data)])
    if not len(values):
        return None
    odd = min(int(_OUTLIERS * len(values)) + 1, (len(values) - 1) // 2)
    low, high = values[odd].item(), values[-1 - odd].item()
    return (low, high) if low < high else (values[0].item(), values[-1].item())


def conventional_span(span: Span) -> Span:
    """0 to 1, or 8, 12 or 16 bits, whichever holds it. Physical units, as in a CT slice, have no white to go by."""
    low, high = span
    number = type(high)
    if number is float and low > -0.1 * high and high < 2:  # Resampling overshoots a little.
        return 0.0, 1.0
    if low < 0 or high > 65535:
        return low, high if high > low else low + 1
    return number(0), number(next(white for white in (255, 4095, 65535) if high <= white))


def span_of_set(spans: Sequence[Span]) -> Span | None:
    """The conventional span where the images fill a good part of it, so that it changes nothing; else their own."""
    if not spans:
        return None
    # Among whole numbers, floats from 0 to 1 are another way of saving. `to_bytes` knows them.
    counted = [span for span in spans if not is_unit_float(span)]
    if not any(isinstance(high, int) for _, high in counted):
        counted = list(spans)
    lows, highs = sorted(low for low, _ in counted), sorted(high for _, high in counted)
    if len(counted) > 2 and highs[-1] - lows[0] > 4 * (highs[-2] - lows[1]) > 0:  # One odd file would darken the rest.
        lows, highs = lows[1:], highs[:-1]
    number = int if all(isinstance(high, int) for high in highs) else float
    low, high = number(lows[0]), number(highs[-1])
    black, white = conventional_span((low, high))
    return (low, high) if 0 < high - low < (white - black) / 4 else (black, white)


def is_unit_float(span: Span) -> bool:
    return conventional_span(span) == (0, 1) and isinstance(span[1], float)


def to_bytes(pixels: np.ndarray, span: Span | None, no_data: float | None, source: str) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return np.array(pixels, order="C")
    if pixels.dtype == bool:
        return np.where(pixels, np.uint8(255), np.uint8(0))
    if span is None or (pixels.dtype.kind == "f" and isinstance(span[1], int)):
        own = measure_span(pixels, no_data)
        if own is None and no_data is None:
            raise InputError(f"{source}: holds nothing but NaN or infinite values")
        if span is None or (own and is_unit_float(own) and span[1] > 2):
            span = conventional_span(own or (0, 0))
    low, high = span
    with np.errstate(over="ignore", invalid="ignore"):
        levels = np.subtract(pixels, low, dtype=np.result_type(pixels.dtype, np.float32), order="C")
        if pixels.dtype.kind == "f" or high - low < 255:
            np.rint(levels * (255 / (high - low)), out=levels)
        else:  # Rounded down, these are the top 8 bits.
            levels *= 256 / (high + 1 - low)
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
