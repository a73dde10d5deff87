"""Which of one mask's values were painted, and which are soft edges or compression noise."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ...labels.codes import COLOUR, MANY_VALUES, NOISE, WHITES, CodedMask, colour_of, count_codes

# Dark values with less than this share of white's area may be specks, and not classes beside an ignored white.
RARE = 0.02


@dataclass(frozen=True)
class Paint:
    sure: dict[int, int]  # pixels of each code that is a class
    unsure: dict[int, int] = field(default_factory=dict)  # and of each that may be one
    soft: bool = False  # whether there are further values, which are none

    @property
    def codes(self) -> list[int]:
        return [*self.sure, *self.unsure]


def find_paint(mask: CodedMask) -> Paint:
    counts = mask.counts
    if mask.lossy:
        return _dark_regions(mask) if max(counts) < NOISE else _plateaus(mask)
    if len(counts) <= 2 or _is_numbered(mask):
        return Paint(counts)
    indexed = are_indices([code for code in counts if code not in WHITES])
    if indexed and _is_speckle(mask.codes):
        return _plateaus(mask) if max(counts) >= NOISE else _nothing(mask)
    if indexed and _has_only_specks(mask):
        return Paint({code: counts[code] for code in (0, 255)})
    if len(counts) > 255 or (len(counts) > MANY_VALUES and not indexed):
        return _plateaus(mask)
    ramps = _ramps(mask, 3)
    if ramps and not (indexed and len(ramps) < MANY_VALUES / 2):
        return _plateaus(mask)
    unsure = _traces_of_resizing(mask) if indexed else _steps(counts)
    return Paint({code: count for code, count in counts.items() if code not in unsure}, unsure)


def find_flats(mask: CodedMask) -> list[int]:
    """The values that fill areas wider than JPEG's blocks without any noise."""
    lowest, highest = _extremes(mask.shades, 9)
    flat = np.atleast_3d(highest == lowest).all(axis=2)
    return [code for code, count in count_codes(mask.codes[flat]).items() if count >= 32] if flat.any() else []


def are_indices(codes: list[int]) -> bool:
    """Small numbers, or a run of numbers with few gaps that stops short of white."""
    top = max(codes, default=0)
    return top < NOISE or (top < 255 - NOISE and len(codes) > 0.75 * top)


def on_slope(shades: np.ndarray, step: int, width: int = 3) -> np.ndarray:
    """Where a pixel lies between a darker and a lighter neighbour, by over `step`, in some channel."""
    lowest, highest = _extremes(shades, width)
    return np.atleast_3d(np.minimum(shades - lowest, highest - shades)).max(axis=2) > step


def inside(region: np.ndarray, width: int) -> np.ndarray:
    return cv2.erode(region.view(np.uint8), np.ones((width, width), np.uint8)).view(bool)


def _nothing(mask: CodedMask) -> Paint:
    return Paint({0: mask.codes.size}, soft=True)


def _extremes(plane: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    window = np.ones((width, width), np.uint8)
    return cv2.erode(plane, window), cv2.dilate(plane, window)


def _is_numbered(mask: CodedMask) -> bool:
    """Many values that are flat patches. In a soft mask they are thin bands around one much larger area."""
    _, *areas = mask.counts.values()
    top = max(mask.counts)
    if 65535 < top < COLOUR or 255 < top < len(areas) / 0.75:  # Shades never fill so deep a range.
        return True
    if len(areas) < NOISE or areas[-1] > 0.25 * sum(areas):
        return False
    codes = mask.codes
    is_flat = (codes[1:, 1:] == codes[:-1, 1:]) & (codes[1:, 1:] == codes[1:, :-1]) & (codes[1:, 1:] > 0)
    patches = count_codes(codes[1:, 1:][is_flat])
    return sum(count > 0.5 * mask.counts[code] for code, count in patches.items()) > 0.6 * len(areas)


def _is_speckle(levels: np.ndarray) -> bool:
    """In noise, unlike in regions and lines, many neighbours differ without either being 0."""
    left, right = levels[:, :-1], levels[:, 1:]
    changes = np.count_nonzero((left != right) & (np.minimum(left, right) > 0) & (np.maximum(left, right) < 255))
    return bool(changes > max(0.3 * np.count_nonzero((levels > 0) & (levels < 255)), 64))


def _has_only_specks(mask: CodedMask) -> bool:
    """A few stray dark pixels in a black and white mask must not turn its white into "ignore"."""
    black, white = mask.counts.get(0, 0), mask.counts.get(255, 0)
    stray = mask.codes.size - black - white
    if stray >= RARE * min(black, white):
        return False
    return stray <= 16 or not inside(np.pad((mask.codes != 0) & (mask.codes != 255), 1), 2).any()


def _mostly(mask: CodedMask, where: np.ndarray, share: float) -> dict[int, int]:
    """The values that have over `share` of their pixels in `where`."""
    there = np.bincount(mask.ranks[where], minlength=len(mask.counts))
    return {code: count for rank, (code, count) in enumerate(mask.counts.items()) if there[rank] > share * count}


def _thin(mask: CodedMask, width: int) -> dict[int, int]:
    lowest, highest = _extremes(mask.ranks.astype(np.uint8), width)
    return _mostly(mask, lowest != highest, 0.9)


def _ramps(mask: CodedMask, width: int) -> dict[int, int]:
    """The thin values that lie mostly between others. A line is darker or lighter than both of its sides."""
    shades = mask.shades if max(mask.counts) >= COLOUR else mask.codes
    thin, sloping = _thin(mask, width), _mostly(mask, on_slope(shades, 0, width), 0.5)
    return {code: count for code, count in thin.items() if code in sloping}


def _traces_of_resizing(mask: CodedMask) -> dict[int, int]:
    """Interpolated indices have ramps, wide ones if they were enlarged, and then also ridges where it overshot."""
    ramps = _ramps(mask, 3) | _ramps(mask, 7)
    return ramps | _thin(mask, 5) if ramps else {}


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


def _plateaus(mask: CodedMask) -> Paint:
    """Among shades, a class is an even area in which one value stands out."""
    lowest, highest = _extremes(mask.shades, 5)
    even = np.atleast_3d(highest - lowest).max(axis=2) <= NOISE // 2
    if not even.any():
        return Paint({}, soft=True)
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
    return Paint(sure, unsure, soft=True)


def _dark_regions(mask: CodedMask) -> Paint:
    """A nearly black JPEG is empty, unless it has regions far larger than JPEG's blocks: then it holds indices."""
    regions = {
        code: count
        for code, count in mask.counts.items()
        if np.count_nonzero(inside(mask.codes == code, 9)) >= (0.1 if code else 0.5) * count
    }
    if regions.pop(0, None) is None or not regions:
        return _nothing(mask)
    largest = max(regions, key=regions.__getitem__)
    return Paint({0: mask.counts[0], largest: regions.pop(largest)}, unsure=regions)
