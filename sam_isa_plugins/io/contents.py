"""Which of one mask's values were painted, and which are soft edges or compression noise."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from .codes import COLOUR, MANY_VALUES, WHITES, CodedMask, colour_of, count_codes

# Noise moves a value by less than this, and grey levels below it are too dark to be anything but indices.
NOISE = 32


@dataclass(frozen=True)
class Contents:
    sure: dict[int, int]  # pixels of each code that is a class
    unsure: dict[int, int] = field(default_factory=dict)  # and of each that may be one
    soft: bool = False  # whether there are further values, which are none

    @property
    def codes(self) -> list[int]:
        return [*self.sure, *self.unsure]


def find_contents(mask: CodedMask) -> Contents:
    counts = mask.counts
    if mask.lossy:
        return _dark_regions(mask) if max(counts) < NOISE else _plateaus(mask)
    if len(counts) <= 2:
        return Contents(counts)
    indexed = are_indices([code for code in counts if code not in WHITES])
    if indexed and _is_speckle(mask.codes):
        return _plateaus(mask) if max(counts) >= NOISE else _nothing(mask)
    if indexed and _has_only_specks(mask):
        return Contents({code: counts[code] for code in (0, 255)})
    if len(counts) > 255 or (len(counts) > MANY_VALUES and not indexed):
        return _plateaus(mask)
    ramps = _ramps(mask)
    if ramps and not (indexed and len(ramps) < MANY_VALUES / 2):
        return _plateaus(mask)
    unsure = ramps if indexed else _steps(counts)
    return Contents({code: count for code, count in counts.items() if code not in unsure}, unsure)


def are_indices(codes: list[int]) -> bool:
    """Small numbers, or a run of numbers with few gaps that stops short of white."""
    top = max(codes, default=0)
    return top < NOISE or (top < 255 - NOISE and len(codes) > 0.75 * top)


def distance(first: int, second: int) -> int:
    return max(abs(a - b) for a, b in zip(colour_of(first), colour_of(second), strict=True))


def on_slope(shades: np.ndarray, step: int) -> np.ndarray:
    """Where a pixel lies between a darker and a lighter neighbour, by over `step`, in some channel."""
    lowest, highest = _extremes(shades, 3)
    return np.atleast_3d(np.minimum(shades - lowest, highest - shades)).max(axis=2) > step


def inside(region: np.ndarray, width: int) -> np.ndarray:
    return cv2.erode(region.view(np.uint8), np.ones((width, width), np.uint8)).view(bool)


def _nothing(mask: CodedMask) -> Contents:
    return Contents({0: mask.codes.size}, soft=True)


def _extremes(plane: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    window = np.ones((width, width), np.uint8)
    return cv2.erode(plane, window), cv2.dilate(plane, window)


def _is_speckle(levels: np.ndarray) -> bool:
    """In noise, unlike in regions and lines, many neighbours differ without either being 0."""
    left, right = levels[:, :-1], levels[:, 1:]
    changes = np.count_nonzero((left != right) & (np.minimum(left, right) > 0) & (np.maximum(left, right) < 255))
    return bool(changes > max(0.3 * np.count_nonzero((levels > 0) & (levels < 255)), 64))


def _has_only_specks(mask: CodedMask) -> bool:
    """A few stray dark pixels in a black and white mask must not turn its white into "ignore"."""
    black, white = mask.counts.get(0, 0), mask.counts.get(255, 0)
    is_rare = mask.codes.size - black - white < 0.02 * min(black, white)
    return is_rare and not inside(np.pad((mask.codes != 0) & (mask.codes != 255), 1), 2).any()


def _ramps(mask: CodedMask) -> dict[int, int]:
    """The values that fill no area and lie mostly between others. A thin line is darker or lighter than both."""
    totals = np.array(list(mask.counts.values()))
    lowest, highest = _extremes(mask.ranks.astype(np.uint8), 3)
    filling = np.bincount(mask.ranks[lowest == highest], minlength=len(totals))
    shades = mask.shades if max(mask.counts) >= COLOUR else mask.codes
    sloping = np.bincount(mask.ranks[on_slope(shades, 0)], minlength=len(totals))
    is_ramp = (filling < 0.1 * totals) & (sloping > 0.5 * totals)
    return {code: count for (code, count), ramp in zip(mask.counts.items(), is_ramp, strict=True) if ramp}


def _steps(counts: dict[int, int]) -> dict[int, int]:
    """Many rare blends of the common values: a soft edge that was enlarged block by block, or small classes."""
    common = [code for code, count in counts.items() if count >= 0.01 * sum(counts.values())]
    steps = {code: count for code, count in counts.items() if code not in common and _is_blend(code, common, 2)}
    return steps if len(steps) >= 6 else {}


def _is_blend(code: int, ends: list[int], tolerance: int) -> bool:
    """Whether the colour lies on the way from one of `ends` to another."""
    starts = np.array([colour_of(end) for end in ends], float).reshape(-1, 1, 3)
    ways, offsets = starts.swapaxes(0, 1) - starts, colour_of(code) - starts
    along = ((offsets * ways).sum(axis=2) / np.maximum((ways**2).sum(axis=2), 1)).clip(0, 1)
    return bool((np.abs(offsets - along[..., None] * ways).max(axis=2) <= tolerance).any())


def _plateaus(mask: CodedMask) -> Contents:
    """Among shades, a class is an even area in which one value stands out."""
    lowest, highest = _extremes(mask.shades, 5)
    even = np.atleast_3d(highest - lowest).max(axis=2) <= NOISE // 2
    if not even.any():
        return Contents({}, soft=True)
    counts = count_codes(mask.codes[even])
    codes, pixels = np.array(list(counts)), np.array(list(counts.values()))
    colours = np.array([colour_of(code) for code in counts])
    sure: dict[int, int] = {}
    unsure: dict[int, int] = {}
    while len(codes):
        peak = pixels.argmax()
        near = np.abs(colours - colours[peak]).max(axis=1) < NOISE
        code, area = int(codes[peak]), int(pixels[near].sum())
        if area >= (64 if mask.lossy else 32) and pixels[peak] >= 0.3 * area:
            sure[code] = area
        elif area >= max(16, 0.002 * mask.codes.size) or not _is_blend(code, [0, 255, *sure, *unsure], 2 * NOISE):
            unsure[code] = area
        codes, pixels, colours = codes[~near], pixels[~near], colours[~near]
    return Contents(sure, unsure, soft=True)


def _dark_regions(mask: CodedMask) -> Contents:
    """A nearly black JPEG is empty, unless it has regions far larger than JPEG's blocks: then it holds indices."""
    regions = {
        code: count
        for code, count in mask.counts.items()
        if np.count_nonzero(inside(mask.codes == code, 9)) >= (0.1 if code else 0.5) * count
    }
    if regions.pop(0, None) is None or not regions:
        return _nothing(mask)
    largest = max(regions, key=regions.__getitem__)
    return Contents({0: mask.counts[0], largest: regions.pop(largest)}, unsure=regions)
