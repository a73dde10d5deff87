"""A contact sheet: some of a set's images beside their labels as they will be trained on, under a legend."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..io import IGNORE, Inspection, Pair, read_image
from ..io.atomic import open_atomically
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..io.parallel import map_on_all_cores
from .overlay import draw_overlay

PAIRS, COLUMNS = 12, 3
_PANEL, _GAP, _LINE = 280, 12, 24
_PAPER, _INK = (250, 250, 250), (24, 32, 43)


def write_sheet(path: Path, found: Inspection) -> None:
    manifest, classes = found.manifest, found.manifest.classes
    split_of = {pair: name for name, pairs in manifest.splits.items() for pair in pairs}
    font = _font()

    def panels(pair: Pair) -> tuple[Image.Image, Image.Image]:
        image = Image.fromarray(read_image(pair.image, manifest.intensity))
        scale = _PANEL / max(image.size)
        image = image.resize([max(round(side * scale), 1) for side in image.size], reducing_gap=2)
        return image, Image.fromarray(draw_overlay(np.asarray(image), pair.labels(classes), classes))

    chosen = _choose(found)
    drawn = list(map_on_all_cores(panels, chosen))
    cell_width, cell_height = 2 * _PANEL + 2 * _GAP, max(image.height for image, _ in drawn) + _LINE + _GAP
    width = COLUMNS * cell_width + _GAP
    legend = _legend(found, width, font)
    sheet = Image.new("RGB", (width, legend.height + -(-len(chosen) // COLUMNS) * cell_height), _PAPER)
    sheet.paste(legend)
    for index, (pair, (image, overlay)) in enumerate(zip(chosen, drawn, strict=True)):
        left, top = _GAP + index % COLUMNS * cell_width, legend.height + index // COLUMNS * cell_height
        caption = f"{split_of[pair]}: {_shortened('/'.join(pair.image.parts[-3:]))}"
        ImageDraw.Draw(sheet).text((left, top + 3), caption, _INK, font)
        sheet.paste(image, (left, top + _LINE))
        sheet.paste(overlay, (left + image.width + 4, top + _LINE))
    with open_atomically(path, "wb") as file:
        sheet.save(file, "JPEG", quality=90, subsampling=0)


def _choose(found: Inspection) -> list[Pair]:
    """One of each split, then those that show the most classes not yet seen, then an even spread."""
    pixels, pairs = found.survey.pixels, found.manifest.pairs
    chosen = [split[0] for split in found.manifest.splits.values() if split][:PAIRS]
    while len(chosen) < PAIRS:
        seen = {label for pair in chosen for label in +pixels[pair]}
        best = max(pairs, key=lambda pair: len((+pixels[pair]).keys() - seen))
        if not (+pixels[best]).keys() - seen:
            break
        chosen.append(best)
    rest = [pair for pair in pairs if pair not in chosen]
    room = min(PAIRS - len(chosen), len(rest))
    shown = {*chosen, *(rest[index * len(rest) // room] for index in range(room))}
    return [pair for pair in dict.fromkeys(pairs) if pair in shown]


def _legend(found: Inspection, width: int, font: ImageFont.FreeTypeFont) -> Image.Image:
    classes = found.manifest.classes
    entries: list[tuple[str, tuple[int, int, int] | None]] = [
        (f"{_shortened(name)} {share:.1%}", colour if label or not classes.has_background else None)
        for label, (name, share, colour) in enumerate(
            zip(classes.names, found.manifest.shares, class_colours(classes), strict=True)
        )
    ]
    if found.survey.totals[IGNORE]:
        entries.append(("ignored", IGNORED_COLOUR))
    legend = Image.new("RGB", (width, (len(entries) + 1) * _LINE), _PAPER)
    draw, left, top = ImageDraw.Draw(legend), _GAP, _GAP
    for text, colour in entries:
        length = _LINE + int(font.getlength(text)) + 2 * _GAP
        if left + length > width:
            left, top = _GAP, top + _LINE
        draw.rectangle((left, top, left + 17, top + 17), colour, outline=_INK)
        draw.text((left + _LINE, top), text, _INK, font)
        left += length
    return legend.crop((0, 0, width, top + _LINE + _GAP))


def _shortened(name: object, most: int = 52) -> str:
    text = " ".join(str(name).encode(errors="replace").decode().split())
    return text if len(text) <= most else f"{text[: most - 13]}…{text[-12:]}"


def _font() -> ImageFont.FreeTypeFont:
    """matplotlib's, which has more scripts than Pillow's own. Importing matplotlib would take half a second."""
    spec = find_spec("matplotlib")
    return ImageFont.truetype(str(Path(str(spec and spec.origin)).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 15)
