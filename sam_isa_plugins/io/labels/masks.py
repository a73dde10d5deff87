"""Looks a mask's values up in its set's classes, and writes labels back in those values."""

import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ...errors import InputError
from ..discover.values import classes_of_lone_mask
from ..discover.values.paint import find_paint, inside, on_slope
from .classes import BINARY, IGNORE, MaskClasses
from .codes import COLOUR, NOISE, CodedMask, code_of, colour_of, describe, distance, read_codes

# A grey mask that reaches this level is cut at 128, as the field's scoring kits cut it.
_BRIGHT = 192


def read_labels(path: str | Path | CodedMask, classes: MaskClasses | None = None) -> np.ndarray:
    """Returns class indices, uint8 (H, W), with IGNORE where the mask leaves a pixel unlabelled."""
    if classes is not None and len(classes) > 2:
        mask = read_codes(path)
        table = _table_for(mask, classes)
        look_up = _exact if _is_exact(mask, table, classes) else _nearest
        return _ignoring_unlabelled(look_up(mask, table, classes), mask)
    grey, valid = read_mask_and_valid(path, classes)
    labels = (grey > 128).view(np.uint8)
    if valid is not None:
        labels[~valid] = IGNORE
    return labels


def read_mask(path: str | Path | CodedMask, classes: MaskClasses | None = None) -> np.ndarray:
    """Returns the foreground as uint8 (H, W) from 0 to 255, with its soft edges. Ignored pixels are 0."""
    return read_mask_and_valid(path, classes)[0]


def read_mask_and_valid(
    path: str | Path | CodedMask, classes: MaskClasses | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_mask`, and the pixels that count: None where all do."""
    if classes is not None and len(classes) > 2:
        return foreground_and_valid(read_labels(path, classes))
    mask = read_codes(path)
    classes = classes or classes_of_lone_mask(mask)
    table = _table_for(mask, classes)
    if _is_exact(mask, table, classes):
        return foreground_and_valid(_ignoring_unlabelled(_exact(mask, table, classes), mask))
    if _is_more_than_light_and_dark(table, classes):
        return foreground_and_valid(_ignoring_unlabelled(_nearest(mask, table, classes), mask))
    shades = _shades_of_foreground(mask, table, classes)
    return (shades, None) if mask.unlabelled is None else (shades * ~mask.unlabelled, ~mask.unlabelled)


def goes_by_value(mask: CodedMask, classes: MaskClasses) -> bool:
    """Whether each pixel's label follows from its own value, whatever lies around it."""
    table = _table_for(mask, classes)
    is_cut = _is_white_on_black(mask, classes) and not _is_more_than_light_and_dark(table, classes)
    return is_cut or _is_exact(mask, table, classes)


def foreground_and_valid(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    valid = labels != IGNORE
    return _as_grey((labels > 0) & valid), None if valid.all() else valid


def save_labels(path: str | Path, labels: np.ndarray, classes: MaskClasses = BINARY) -> None:
    """Writes class indices as a PNG in the set's own values. IGNORE is its first ignored value, else class 0."""
    codes = [code_of(value) for value in (*classes.values, (classes.ignore or classes.values)[0])]
    in_colour = any(isinstance(value, tuple) for value in classes.values) or max(codes) >= COLOUR
    *values, ignored = written = np.array([colour_of(code) for code in codes] if in_colour else codes)
    table = np.full((256, *written.shape[1:]), ignored, np.uint8 if written.max() <= 255 else np.uint16)
    table[: len(classes)] = values
    labels = np.asarray(labels).astype(np.uint8, copy=False)
    image = Image.fromarray(table.take(labels, axis=0) if in_colour else cv2.LUT(labels, table))
    if classes.palette is not None and image.mode == "L":
        palette = np.zeros((256, 3), np.uint8)
        palette[ignored] = (224, 224, 192)  # as in Pascal VOC
        palette[values] = classes.palette
        image.putpalette(palette.tobytes())
    image.save(path, format="PNG", compress_type=zlib.Z_RLE, compress_level=1)


def _table_for(mask: CodedMask, classes: MaskClasses) -> dict[int, int]:
    """The label of each code. A palette file goes by its colours where it can, as optimisers renumber palettes."""
    by_value = classes.label_of_code
    by_colour = {code_of(colour): label for label, colour in enumerate(classes.palette or ())} or by_value
    by_index = {code: by_value[index] for code, index in mask.indices.items() if index in by_value}
    tables = (by_colour, by_index) if mask.indices else (by_value, by_colour)
    for table in tables:
        if table.keys() >= mask.counts.keys():
            return table
    if mask.indices:
        return by_index | by_colour if classes.palette else by_value
    return by_colour if max(mask.counts) >= COLOUR else by_value


def _is_exact(mask: CodedMask, table: dict[int, int], classes: MaskClasses) -> bool:
    return table.keys() >= mask.counts.keys() or (classes.other is not None and not mask.lossy)


def _is_more_than_light_and_dark(table: dict[int, int], classes: MaskClasses) -> bool:
    return len(classes) > 2 or (len(table) > 2 and bool(classes.ignore or classes.aliases[0]))


def _is_white_on_black(mask: CodedMask, classes: MaskClasses) -> bool:
    return list(map(code_of, classes.palette or classes.values)) == [0, 255] and _BRIGHT <= max(mask.counts) <= 255


def _exact(mask: CodedMask, table: dict[int, int], classes: MaskClasses) -> np.ndarray:
    return mask.look_up(np.array([table.get(code, classes.other) for code in mask.counts], np.uint8))


def _ignoring_unlabelled(labels: np.ndarray, mask: CodedMask) -> np.ndarray:
    if mask.unlabelled is not None:
        labels[mask.unlabelled] = IGNORE
    return labels


def _as_grey(region: np.ndarray) -> np.ndarray:
    return region.view(np.uint8) * np.uint8(255)


def _unlisted(mask: CodedMask, code: int, classes: MaskClasses) -> InputError:
    number = describe(mask.indices.get(code, code) if classes.palette else code)
    values = ", ".join(describe(code_of(value)) for value in classes.values)
    return InputError(
        f"{mask.path}: the value {number} is none of the classes ({values}); "
        f"give it one with --classes NAME={number}, or list it after --ignore"
    )


def _shades_of_foreground(mask: CodedMask, table: dict[int, int], classes: MaskClasses) -> np.ndarray:
    """How far each pixel is from the background, as a share of the way to what was painted on it."""
    background, foreground = map(code_of, classes.palette or classes.values)
    top = max(mask.counts)
    if _is_white_on_black(mask, classes):
        return np.array(mask.shades)
    paint = find_paint(mask)
    if not paint.soft and not mask.lossy and not paint.unsure:
        unlisted = [code for code in paint.sure if code not in table]
        if unlisted and (background, foreground) != (0, 255):  # White on black stands for anything painted on black.
            raise _unlisted(mask, unlisted[0], classes)
    if background != 0:
        return _stretch(_contrast(mask, background), max(distance(background, foreground), 1))
    if not paint.soft:
        faintest = min(set(paint.sure) - {0}, default=1)
        return _as_grey(mask.codes >= faintest / 2 if top < COLOUR else mask.codes > 0)
    strength = mask.shades if top < COLOUR else _contrast(mask, 0)
    peaks = [peak for code in paint.sure if (peak := distance(code, 0)) >= NOISE]
    if not peaks and strength.max() < 2 * NOISE:
        return np.zeros_like(strength)
    # Of several values, the faintest must still come out as foreground.
    return _stretch(strength, min(peaks, default=None) if top not in range(256, COLOUR) else None)


def _contrast(mask: CodedMask, background: int) -> np.ndarray:
    return np.abs(np.atleast_3d(mask.shades) - np.array(colour_of(background), np.int16)).max(axis=2).astype(np.uint8)


def _stretch(grey: np.ndarray, peak: float | None) -> np.ndarray:
    # The median, since JPEG overshoots at edges.
    peak = peak or float(np.median(grey[grey > grey.max() // 2]))
    return cv2.convertScaleAbs(grey, alpha=255 / peak)


def _nearest(mask: CodedMask, table: dict[int, int], classes: MaskClasses) -> np.ndarray:
    """Gives each shade the nearest class, but on an edge only one of those that meet there.

    Otherwise the edge between black and white would be a thin ring of the grey class.
    """
    paint = find_paint(mask)
    for code in paint.sure:
        is_noise = (paint.soft or mask.lossy) and any(distance(code, listed) < NOISE for listed in table)
        if code not in table and not is_noise:
            if classes.other is None:
                raise _unlisted(mask, code, classes)
            table = table | {code: classes.other}
    deep = 255 < max(mask.counts) < COLOUR
    present, targets = (
        np.array([(code,) if deep else colour_of(code) for code in codes], np.float32) for codes in (mask.counts, table)
    )
    labels = np.array(list(table.values()), np.uint8)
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
