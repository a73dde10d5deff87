"""How well an attention map agrees with a mask.

A map has one non-negative value a cell. Cell (i, j) covers the square of `stride` pixels whose top left
corner is (i·stride, j·stride) in the mask. Masks are boolean; where `valid` is False a pixel counts nowhere.
"""

from typing import NamedTuple

import cv2
import numpy as np

POINTING_TOLERANCE = 15


class Share(NamedTuple):
    """The share of a map that lies on a mask, and the share that a flat map would have there."""

    value: float
    chance: float


class SegmentationScores(NamedTuple):
    """One image's part in ImageNet-Segmentation's scores. `confusion` counts pixels by [truth, prediction]."""

    confusion: np.ndarray
    average_precision: float


def share_on_mask(
    attention: np.ndarray, mask: np.ndarray, stride: int, valid: np.ndarray | None = None
) -> Share | None:
    """Σ map·mask / Σ map over the valid pixels; None where the mask is empty or no attention is left."""
    valid = np.ones(mask.shape, bool) if valid is None else valid
    on_mask = _pixels_per_cell(mask & valid, attention.shape, stride)
    counted = _pixels_per_cell(valid, attention.shape, stride)
    weights = attention.astype(np.float64)
    total = (weights * counted).sum()
    if total == 0 or not on_mask.any():
        return None
    return Share(float((weights * on_mask).sum() / total), float(on_mask.sum() / counted.sum()))


def points_at_mask(attention: np.ndarray, mask: np.ndarray, stride: int) -> bool:
    """The pointing game: is the centre of the strongest cell under 15 pixels from the mask?"""
    peak = np.array(np.unravel_index(attention.argmax(), attention.shape))
    centre = (peak + 0.5) * stride - 0.5
    squared_distances = np.square(np.argwhere(mask) - centre).sum(axis=1)
    return bool((squared_distances < POINTING_TOLERANCE**2).any())


def upsample(attention: np.ndarray, stride: int, shape: tuple[int, ...]) -> np.ndarray:
    """The map at every pixel of an image of `shape`, interpolated bilinearly between the cells' centres."""
    height, width = shape[:2]
    pixels = cv2.resize(attention.astype(np.float32), None, fx=stride, fy=stride)[:height, :width]
    return np.pad(pixels, ((0, height - pixels.shape[0]), (0, width - pixels.shape[1])), mode="edge")


def segmentation_scores(
    attention: np.ndarray, mask: np.ndarray, stride: int, valid: np.ndarray | None = None
) -> SegmentationScores:
    """Reads the map as a segmentation, by the protocol of Chefer et al. (CVPR 2021)."""
    valid = np.ones(mask.shape, bool) if valid is None else valid
    truth = mask[valid]
    relevance = upsample(attention, stride, mask.shape)[valid].astype(np.float64)
    relevance -= relevance.min()
    relevance /= relevance.max() or 1
    confusion = np.bincount(2 * truth + (relevance > relevance.mean()), minlength=4).reshape(2, 2)
    precision = average_precision(np.concatenate([1 - relevance, relevance]), np.concatenate([~truth, truth]))
    return SegmentationScores(confusion, precision)


def pixel_accuracy(confusion: np.ndarray) -> float:
    return float(confusion.trace() / confusion.sum())


def mean_iou(confusion: np.ndarray) -> float:
    """The mean over the classes that occur, in truth or in prediction."""
    intersection = confusion.diagonal()
    union = confusion.sum(axis=0) + confusion.sum(axis=1) - intersection
    return float((intersection[union > 0] / union[union > 0]).mean())


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean over the positives of the precision among all that score at least as high."""
    everything, positives = np.sort(scores), np.sort(scores[positive])
    hits = len(positives) - np.searchsorted(positives, positives)
    retrieved = len(everything) - np.searchsorted(everything, positives)
    return float((hits / retrieved).mean())


def _pixels_per_cell(pixels: np.ndarray, grid: tuple[int, ...], stride: int) -> np.ndarray:
    rows, columns = grid
    covered = pixels[: rows * stride, : columns * stride]
    whole = np.pad(covered, ((0, rows * stride - covered.shape[0]), (0, columns * stride - covered.shape[1])))
    return whole.reshape(rows, stride, columns, stride).sum(axis=(1, 3))
