"""Masks as class indices or as grey levels, and probability maps."""

from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from .classes import BINARY, IGNORE, MaskClasses
from .codes import (
    COLOUR,
    WHITES,
    CodedMask,
    code_of,
    colour_of,
    count_codes,
    describe,
    read_codes,
    without_alpha,
)
from .contents import NOISE, distance, find_contents, inside, on_slope
from .pixels.decode import decode

# A mask that reaches this level is taken as it is, as the field's scoring kits take it.
_BRIGHT = 192


def read_labels(path: str | Path, classes: MaskClasses = BINARY) -> np.ndarray:
    """Returns class indices, uint8 (H, W), with IGNORE where the mask leaves a pixel unlabelled."""
    if len(classes) > 2:
        return _several_classes(read_codes(path), classes)
    grey, valid = read_mask_and_valid(path, classes)
    labels = (grey > 128).view(np.uint8)
    if valid is not None:
        labels[~valid] = IGNORE
    return labels


def read_mask(path: str | Path, classes: MaskClasses = BINARY) -> np.ndarray:
    """Returns the foreground as uint8 (H, W) from 0 to 255, with its soft edges. Ignored pixels are 0."""
    return read_mask_and_valid(path, classes)[0]


def read_mask_and_valid(path: str | Path, classes: MaskClasses = BINARY) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_mask`, and the pixels that count: None where all do."""
    mask = read_codes(path)
    if len(classes) > 2:
        return _split(_several_classes(mask, classes))
    known = _known_codes(mask, classes)
    if known.keys() >= mask.counts.keys() and not mask.lossy:
        return _split(_translate(mask, known))
    background, foreground = map(code_of, classes.palette or classes.values)
    if not _is_dark(background):
        return _stretch(_contrast(mask, background), max(distance(background, foreground), 1)), None
    void = _void_code(mask)
    if void is not None:
        return _split(_translate(mask, {code: int(code != 0) for code in mask.counts} | {void: IGNORE}))
    return _foreground(mask), None


def read_map(path: str | Path) -> np.ndarray:
    """Returns a probability map as uint8 (H, W), where 255 is 1."""
    raster = decode(path)
    pixels = without_alpha(raster.pixels if raster.palette is None else raster.palette[raster.pixels])
    if pixels.dtype != np.uint8:
        low, high = float(pixels.min()), float(pixels.max())
        one = 65535 if pixels.dtype.kind in "iu" else 1
        if not 0 <= low <= high <= one:
            raise InputError(f"{path}: a probability map lies in 0 to {one}, but this spans {low:g} to {high:g}")
        pixels = np.rint(pixels.astype(np.float64) * (255 / one)).astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else np.array(pixels)


def _known_codes(mask: CodedMask, classes: MaskClasses) -> dict[int, int]:
    """The label of each code that this file may use: the palette's colours, unless it holds bare indices."""
    voids = [*WHITES, *(code for code, index in mask.indices.items() if index == IGNORE)] if classes.ignore else []
    by_value, by_colour = (
        dict.fromkeys(voids, IGNORE) | {code_of(value): label for label, value in enumerate(values)}
        for values in (classes.values, classes.palette or classes.values)
    )
    is_bare = by_value.keys() >= mask.counts.keys() and not by_colour.keys() >= mask.counts.keys()
    return by_value if is_bare else by_colour


def _translate(mask: CodedMask, labels: dict[int, int]) -> np.ndarray:
    return mask.look_up(np.array([labels[code] for code in mask.counts], np.uint8))


def _split(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    valid = labels != IGNORE
    return _as_grey((labels > 0) & valid), None if valid.all() else valid


def _void_code(mask: CodedMask) -> int | None:
    """The code that a mask, taken alone, shows to mean "ignore": 255 beside small indices."""
    numbers = mask.indices if max(mask.counts) >= COLOUR else {code: code for code in mask.counts}
    voids = [code for code, number in numbers.items() if number in WHITES]
    painted = [number for code, number in numbers.items() if code != 0 and number not in WHITES]
    # Higher grey levels are no sign of indices: CVC-ClinicDB's masks have a frame of 11 around a white polyp.
    limit = NOISE if numbers is mask.indices else 8
    if len(voids) != 1 or not painted or not 0 < max(painted) < limit or mask.lossy:
        return None
    contents = find_contents(mask)
    return None if contents.soft or set(contents.codes) <= {0, *voids} else voids[0]


def _foreground(mask: CodedMask) -> np.ndarray:
    """Whatever was painted on the background, in any shade."""
    top = max(mask.counts)
    if _BRIGHT <= top <= 255:
        return np.array(mask.shades)
    contents = find_contents(mask)
    if not contents.soft and mask.lossy:
        return _as_grey(mask.codes >= min(set(contents.codes) - {0}) / 2)
    if not contents.soft:
        return _as_grey(mask.codes != _background_code(mask))
    is_on_black = top < COLOUR or len(contents.codes) < 2 or any(map(_is_dark, mask.counts))
    background = 0 if is_on_black else _background_code(mask)
    strength = mask.shades if top < COLOUR else _contrast(mask, background)
    peaks = [peak for code in contents.sure if (peak := distance(code, background)) >= NOISE]
    if not peaks and strength.max() < 2 * NOISE:
        return np.zeros_like(strength)
    # Of several values, the faintest must still come out as foreground.
    return _stretch(strength, min(peaks, default=None) if top not in range(256, COLOUR) else None)


def _background_code(mask: CodedMask) -> int:
    """The darkest value; among colours without black, the one that most of the border has."""
    if len(mask.counts) == 1:
        return 0
    darkest = min(mask.counts, key=lambda code: (distance(code, 0), code))
    if max(mask.counts) < COLOUR or _is_dark(darkest):
        return darkest
    border = count_codes(np.concatenate([mask.codes[[0, -1]].ravel(), mask.codes[:, [0, -1]].ravel()]))
    return max(border, key=border.__getitem__)


def _is_dark(code: int) -> bool:
    return distance(code, 0) < NOISE


def _as_grey(region: np.ndarray) -> np.ndarray:
    return region.view(np.uint8) * np.uint8(255)


def _contrast(mask: CodedMask, background: int) -> np.ndarray:
    return np.abs(np.atleast_3d(mask.shades) - np.array(colour_of(background), np.int16)).max(axis=2).astype(np.uint8)


def _stretch(grey: np.ndarray, peak: float | None = None) -> np.ndarray:
    # The median, since JPEG overshoots at edges.
    peak = peak or float(np.median(grey[grey > grey.max() // 2]))
    return cv2.convertScaleAbs(grey, alpha=255 / peak)


def _several_classes(mask: CodedMask, classes: MaskClasses) -> np.ndarray:
    known = _known_codes(mask, classes)
    if known.keys() >= mask.counts.keys():
        return _translate(mask, known)
    contents = find_contents(mask)
    exact = not contents.soft and not mask.lossy
    for code in contents.sure:
        if code not in known and (exact or min(distance(code, other) for other in known) >= NOISE):
            values = ", ".join(describe(code_of(value)) for value in classes.values)
            raise InputError(f"{mask.path}: the value {describe(code)} is none of the classes ({values})")
    return _nearest_classes(mask, known)


def _nearest_classes(mask: CodedMask, known: dict[int, int]) -> np.ndarray:
    """Gives each shade the nearest class, but on an edge only one of those that meet there.

    Otherwise the edge between black and white would be a thin ring of the grey class.
    """
    deep = 255 < max(mask.counts) < COLOUR
    present, targets = (
        np.array([(code,) if deep else colour_of(code) for code in codes], np.float32) for codes in (mask.counts, known)
    )
    labels = np.array(list(known.values()), np.uint8)
    costs = np.stack([np.linalg.norm(present - target, axis=1) for target in targets], axis=1)
    nearest = mask.look_up(labels[costs.argmin(axis=1)])
    far = mask.look_up((costs.min(axis=1) >= NOISE).view(np.uint8)).view(bool)
    edge = far | on_slope(mask.shades, NOISE // 4 if mask.lossy else 0)
    edge_costs = costs[mask.ranks[edge]]
    for column, label in enumerate(labels):
        core = inside((nearest == label) & ~edge, 2)
        out_of_reach = inside(~core, 9)
        edge_costs[out_of_reach[edge], column] += 2**17
    nearest[edge] = labels[edge_costs.argmin(axis=1)]
    return nearest
