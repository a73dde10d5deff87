"""The geometry of a line chart, for the page's template to draw as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 46, 346, 10, 160
_MOST_POINTS = 200


@dataclass(frozen=True)
class Chart:
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    last: float


def lay_out_chart(curve: Sequence[tuple[float, float]]) -> Chart | None:
    """None for a curve without a finite point. A long one is averaged in runs, which also calms a noisy loss."""
    points = np.array(curve, float).reshape(-1, 2)
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return None
    last = float(points[-1, 1])
    if len(points) > _MOST_POINTS:
        points = np.array([run.mean(axis=0) for run in np.array_split(points, _MOST_POINTS)])
    xs, x_ticks = _axis(points[:, 0], LEFT, RIGHT, least_step=1)
    ys, y_ticks = _axis(points[:, 1], BOTTOM, TOP, least_step=1e-4)
    return Chart(list(zip(xs, ys, strict=True)), x_ticks, y_ticks, last)


def _axis(values: np.ndarray, start: int, end: int, least_step: float) -> tuple[list[float], list[tuple[float, str]]]:
    """Positions of the values and of ticks at round numbers that enclose them."""
    low, high = values.min(), values.max()
    rough = max((high - low or abs(high)) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(low / step), math.ceil(high / step)
    ticks = step * (np.arange(first, last + 1) if first < last else np.arange(first - 1, last + 2))

    def place(numbers: np.ndarray) -> list[float]:
        return np.interp(numbers, ticks[[0, -1]], [start, end]).round(1).tolist()

    return place(values), list(zip(place(ticks), (f"{tick:,g}" for tick in ticks), strict=True))
