"""Draws attention over an image, and the histogram of raw attention scores."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..measures.attention_view import SCORE_BIN, View
from ..measures.focus import upsample


def attention_figure(views: Mapping[str, View]) -> Figure:
    """The image, then each view's map on one colour scale, in multiples of what a flat map would have."""
    image = next(iter(views.values())).image
    maps = [_times_flat(view) for view in views.values()]
    # A few patches often take thirty times the mean. A scale that reached them would leave the rest black.
    scale = Normalize(0, max(2.0, *(float(np.percentile(values, 90)) * 1.5 for values in maps)))
    aspect = np.clip(image.shape[0] / image.shape[1], 0.4, 2)
    figure = Figure(figsize=(4 * len(views) + 5, 4 * aspect + 0.4), dpi=120, layout="compressed")
    original, *panels = figure.subplots(1, len(views) + 1)
    original.imshow(image)
    original.set_title("input")
    for panel, (title, view), values in zip(panels, views.items(), maps, strict=True):
        panel.imshow(image.mean(axis=2), cmap="gray", vmin=0, vmax=255)
        heat = panel.imshow(values, cmap="inferno", norm=scale, alpha=0.6)
        panel.set_title(title)
        _draw_boxes(panel, view)
    for panel in (original, *panels):
        panel.set_axis_off()
    figure.colorbar(heat, ax=panels, extend="max", label="attention, in multiples of the mean")
    return figure


def score_histogram(counts: Mapping[str, Counter[int]]) -> Figure:
    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    for title, count in counts.items():
        bins = np.arange(min(count), max(count) + 1)
        density = np.array([count[index] for index in bins.tolist()]) / (count.total() * SCORE_BIN)
        axes.stairs(density, np.append(bins - 0.5, bins[-1] + 0.5) * SCORE_BIN, label=title, linewidth=1.5)
    axes.set(xlabel="raw score S, over all heads and pairs of tokens", ylabel="density")
    axes.set_title("Scores of the last global block")
    figure.legend(frameon=False, loc="outside lower center", ncols=2)
    return figure


def _times_flat(view: View) -> np.ndarray:
    values, stride = view.attention
    return upsample(values / (values.mean() or 1), stride, view.image.shape)


def _draw_boxes(panel: Any, view: View) -> None:
    for (left, top, right, bottom), caption in zip(view.boxes - 0.5, view.box_captions, strict=True):
        panel.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color="cyan", linewidth=1))
        panel.text(left, top, caption, color="cyan", fontsize=7, va="top", parse_math=False, clip_on=True)
