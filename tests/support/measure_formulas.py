"""The mask measures pixel by pixel, as their papers state them. `truth` is boolean and `levels` uint8."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist

EPS = np.spacing(1)


def scale(levels):
    p = levels / 255
    return (p - p.min()) / (p.max() - p.min()) if p.max() > p.min() else p


def structure(p, truth):
    if truth.all() or not truth.any():
        return p.mean() if truth.any() else 1 - p.mean()

    def on_object(x):
        return x.size * 2 * x.mean() / (x.mean() ** 2 + 1 + (x.std(ddof=1) if x.size > 1 else 0) + EPS)

    def on_region(x, y):
        spread = ((x - x.mean()) ** 2 + (y - y.mean()) ** 2).sum() / (x.size - 1 + EPS)
        shared = ((x - x.mean()) * (y - y.mean())).sum() / (x.size - 1 + EPS)
        top, bottom = 4 * x.mean() * y.mean() * shared, (x.mean() ** 2 + y.mean() ** 2) * spread
        return x.size * (top / (bottom + EPS) if top else bottom == 0)

    row, column = np.argwhere(truth).mean(axis=0).round().astype(int) + 1
    parts = [np.s_[:row, :column], np.s_[:row, column:], np.s_[row:, :column], np.s_[row:, column:]]
    regions = sum(on_region(p[part], truth[part]) for part in parts if p[part].size)
    return max(0, (on_object(p[truth]) + on_object(1 - p[~truth]) + regions) / (2 * p.size))


def by_threshold(p, truth):
    """Em, Dice and IoU."""
    masks = (p * 255).astype(np.uint8).ravel() >= np.arange(256)[:, None]
    truth = truth.ravel()
    if truth.all() or not truth.any():
        enhanced = masks == truth
    else:
        a, b = masks - masks.mean(axis=1, keepdims=True), truth - truth.mean()
        enhanced = (2 * a * b / (a**2 + b**2 + EPS) + 1) ** 2 / 4
    both, either = (masks & truth).sum(axis=1), (masks | truth).sum(axis=1)
    alignment = enhanced.sum(axis=1).mean() / (truth.size - 1)
    return alignment, np.mean(2 * both / (both + either + EPS)), np.mean(both / (either + EPS))


def weighted_f(p, truth, beta_squared=1):
    if not truth.any():
        return 0
    distances, nearest = ndimage.distance_transform_edt(~truth, return_indices=True)
    errors = np.abs(p - truth)
    blurred = ndimage.gaussian_filter(errors[tuple(nearest)], 5, mode="constant", truncate=0.6)
    missed = np.minimum(errors, blurred)[truth].sum()
    false = (errors * (2 - 0.5 ** (distances / 5)))[~truth].sum()
    recall, precision = 1 - missed / truth.sum(), (truth.sum() - missed) / (truth.sum() - missed + false + EPS)
    return (1 + beta_squared) * recall * precision / (recall + beta_squared * precision + EPS)


def boundary_f(predicted, truth):
    def points(mask):
        blocks = np.lib.stride_tricks.sliding_window_view(np.pad(mask, (0, 1), "edge"), (2, 2))
        return np.argwhere(blocks.any(axis=(2, 3)) & ~blocks.all(axis=(2, 3)))

    found, wanted = points(predicted), points(truth)
    if not len(found) or not len(wanted):
        return len(found) == len(wanted)
    close = cdist(found, wanted) <= math.ceil(0.008 * math.hypot(*truth.shape))
    precision, recall = close.any(axis=1).mean(), close.any(axis=0).mean()
    return 2 * precision * recall / (precision + recall + EPS)
