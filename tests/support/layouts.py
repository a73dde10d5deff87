"""Shorthands for the tests of data sets' layouts."""

import numpy as np

from sam_isa_plugins.io import DataOptions, find_layout, inspect_data
from support.pictures import draw_photo, save


def pair_folders(images, masks):
    return find_layout(images, labels=masks).pairs


def square(left, top=4, side=8):
    """A white square on a black mask of 24×32 pixels."""
    mask = np.zeros((24, 32), np.uint8)
    mask[top : top + side, left : left + side] = 255
    return mask


def write_files(root, names):
    """A `.jpg` is a photograph, a `.png` a mask and a `.txt` a YOLO polygon. `#` stands for 1, 2 and 3."""
    paths = list(dict.fromkeys(root / name.replace("#", number) for name in names.split() for number in "123"))
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix in (".jpg", ".png"):
            save(path, draw_photo(seed, (24, 32)) if path.suffix == ".jpg" else square(4))
        else:
            path.write_text("0 0.1 0.1 0.6 0.1 0.4 0.7" if path.suffix == ".txt" else "")
    return paths


def inspect(*folders, **options):
    return inspect_data(DataOptions(list(map(str, folders)) or None, **options))
