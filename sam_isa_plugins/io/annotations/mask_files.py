"""Several mask files for one image: one for each object, or one for each class."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2

from ...errors import InputError
from ..labels.masks import read_labels
from ..labels.regions import regions_of
from .shapes import UNNAMED, Drawing, Shape, Size, Skipped


def draw_mask_files(parts: Sequence[tuple[str, Path]], size: Size) -> Drawing:
    """`parts` are the files, each after the name of its class or an empty one. `size` serves where there are none.

    A file is one object, unless it is the only one of a named class: then each of its regions is.
    """
    drawing, files_of = Drawing(size), Counter(name for name, _ in parts)
    for number, (name, path) in enumerate(parts):
        mask = read_labels(path) == 1
        if number and mask.shape[::-1] != drawing.size:
            raise InputError(f"{path}: has another size than {parts[0][1].name}, a mask of the same image")
        drawing.size = mask.shape[1], mask.shape[0]
        if name and files_of[name] == 1:
            drawing.shapes += [Shape(name, *region) for region in regions_of(mask)]
        elif mask.any():
            left, top, width, height = cv2.boundingRect(mask.view("uint8"))
            drawing.shapes.append(
                Shape(name or UNNAMED, left, top, mask[top : top + height, left : left + width].copy())
            )
        else:
            drawing.skipped.append(Skipped(path, "its object", "covers no pixel of the picture"))
    return drawing.with_smaller_on_top()
