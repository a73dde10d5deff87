"""Colours with their names, for pictures."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..io.labels.codes import Colour

PAPER, INK = (250, 250, 250), (24, 32, 43)


def add_legend(picture: np.ndarray, colours: Mapping[str, Colour]) -> None:
    """Draws into the bottom left corner of an RGB array, and covers at most a third of its height."""
    if colours:
        height, width = picture.shape[:2]
        entries = [(shortened(name, 30), colour) for name, colour in colours.items()]
        legend = np.asarray(draw_legend(entries, width, max(min(height, width) // 50, 9)))[: height // 3]
        picture[height - len(legend) :, : legend.shape[1]] = legend


def draw_legend(entries: Sequence[tuple[str, Colour | None]], most_width: int, size: int) -> Image.Image:
    """In as many lines as it takes, with letters of that `size`. An entry without a colour gets an empty box."""
    letters, line, gap = font(size), round(1.6 * size), round(0.5 * size)
    places, left, top, width = [], gap, gap, 0
    for text, _ in entries:
        length = line + int(letters.getlength(text))
        if left > gap and left + length > most_width:
            left, top = gap, top + line
        places.append((left, top))
        left, width = left + length + 2 * gap, max(width, left + length + gap)
    legend = Image.new("RGB", (min(width, most_width), top + line), PAPER)
    draw = ImageDraw.Draw(legend)
    for (text, colour), (left, top) in zip(entries, places, strict=True):
        draw.rectangle((left, top, left + size, top + size), colour, outline=INK)
        draw.text((left + size + gap, top + size / 2), text, INK, letters, anchor="lm")
    return legend


def shortened(name: object, most: int = 52) -> str:
    text = " ".join(str(name).encode(errors="replace").decode().split())
    return text if len(text) <= most else f"{text[: most - 13]}…{text[-12:]}"


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's, which has more scripts than Pillow's own. Importing matplotlib would take half a second."""
    spec = find_spec("matplotlib")
    return ImageFont.truetype(str(Path(str(spec and spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)
