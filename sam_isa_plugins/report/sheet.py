"""A contact sheet: some of a set's images beside their labels as they will be trained on, under a legend."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..io import IGNORE, Inspection, Sample
from ..io.atomic import open_atomically
from ..io.labels.colours import IGNORED_COLOUR, class_colours
from ..io.parallel import map_on_all_cores
from .legend import INK, PAPER, draw_legend, font, shortened
from .objects import draw_objects
from .overlay import draw_overlay

PAIRS, COLUMNS = 12, 3
_PANEL, _GAP, _LINE, _LETTERS = 280, 12, 24, 15


def write_sheet(path: Path, found: Inspection) -> None:
    manifest, classes = found.manifest, found.manifest.classes
    split_of = {pair: name for name, pairs in manifest.splits.items() for pair in pairs}

    def panels(pair: Sample) -> tuple[Image.Image, Image.Image]:
        image = Image.fromarray(pair.pixels(manifest.intensity.for_display))
        scale = _PANEL / max(image.size)
        image = image.resize([max(round(side * scale), 1) for side in image.size], reducing_gap=2)
        if manifest.task == "classes":
            return image, Image.fromarray(draw_overlay(np.asarray(image), pair.labels(classes), classes))
        objects = pair.objects(classes, boxes=manifest.task == "boxes")
        return image, Image.fromarray(draw_objects(np.asarray(image), objects, classes, legend=False))

    chosen = _choose(found)
    drawn = list(map_on_all_cores(panels, chosen))
    cell_width, cell_height = 2 * _PANEL + 2 * _GAP, max(image.height for image, _ in drawn) + _LINE + _GAP
    width = COLUMNS * cell_width + _GAP
    legend = _legend(found, width)
    sheet = Image.new("RGB", (width, legend.height + -(-len(chosen) // COLUMNS) * cell_height), PAPER)
    sheet.paste(legend)
    for index, (pair, (image, overlay)) in enumerate(zip(chosen, drawn, strict=True)):
        left, top = _GAP + index % COLUMNS * cell_width, legend.height + index // COLUMNS * cell_height
        caption = _caption(pair, split_of[pair], found)
        ImageDraw.Draw(sheet).text((left, top + 3), caption, INK, font(_LETTERS))
        sheet.paste(image, (left, top + _LINE))
        sheet.paste(overlay, (left + image.width + 4, top + _LINE))
    with open_atomically(path, "wb") as file:
        sheet.save(file, "JPEG", quality=90, subsampling=0)


def _choose(found: Inspection) -> list[Sample]:
    """Of the samples that show something: one of each split, those with classes not yet seen, then an even spread."""
    pixels, first = found.survey.pixels, int(found.manifest.classes.has_background)

    def showing(samples: Sequence[Sample]) -> list[Sample]:
        return [one for one in samples if any(first <= label < IGNORE for label in +pixels[one])] or list(samples[:1])

    pairs = list(dict.fromkeys(pair for split in found.manifest.splits.values() for pair in showing(split)))
    middles = [shown[len(shown) // 2] for shown in map(showing, found.manifest.splits.values()) if shown]
    chosen = list(dict.fromkeys([*showing(found.survey.turned)[:1], *middles]))[:PAIRS]
    while len(chosen) < PAIRS:
        seen = {label for pair in chosen for label in +pixels[pair]}
        best = max(pairs, key=lambda pair: len((+pixels[pair]).keys() - seen))
        if not (+pixels[best]).keys() - seen:
            break
        chosen.append(best)
    rest = [pair for pair in pairs if pair not in chosen]
    room = min(PAIRS - len(chosen), len(rest))
    shown = {*chosen, *(rest[(2 * index + 1) * len(rest) // (2 * room)] for index in range(room))}
    return [pair for pair in dict.fromkeys(found.manifest.pairs) if pair in shown]


def _caption(pair: Sample, split: str, found: Inspection) -> str:
    name = "/".join(pair.image.parts[-3:]) + ("" if pair.frame is None else f", {pair.frame}")
    if (counts := found.survey.object_counts.get(pair)) is None:
        return f"{split}: {shortened(name)}"
    return f"{split}: {shortened(name, 44)} ({counts.total()} object{'s' * (counts.total() != 1)})"


def _legend(found: Inspection, width: int) -> Image.Image:
    classes = found.manifest.classes
    entries: list[tuple[str, tuple[int, int, int] | None]] = [
        (f"{shortened(name)} {share:.1%}", colour if label or not classes.has_background else None)
        for label, (name, share, colour) in enumerate(
            zip(classes.names, found.manifest.shares, class_colours(classes), strict=True)
        )
    ]
    if found.manifest.task != "classes":
        counts = sum(found.survey.object_counts.values(), Counter())
        # The objects of a single class come in all colours.
        entries = [
            (f"{shortened(classes.names[label])}: {counts[label]:,}", entries[label][1] if len(classes) > 2 else None)
            for label in range(1, len(classes))
        ]
    if found.survey.totals[IGNORE]:
        entries.append(("ignored", IGNORED_COLOUR))
    return draw_legend(entries, width, _LETTERS)
