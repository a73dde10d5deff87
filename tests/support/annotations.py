"""One scene, a window in a wall, as each annotation tool saves it. The window comes first, so order must not count."""

import base64
import json

import numpy as np

from sam_isa_plugins.io.discover.values import MaskFinding, find_meaning
from sam_isa_plugins.io.labels.codes import read_codes
from support.pictures import draw_photo, save

HEIGHT, WIDTH = 96, 128
BOXES = {"window": (40, 30, 60, 50), "wall": (10, 20, 100, 80)}


def classes_of(masks, names=None, ignore=None):
    return find_meaning([MaskFinding.of(read_codes(path)) for path in masks], names, ignore).classes


def outline(label):
    left, top, right, bottom = BOXES[label]
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def scene():
    labels = np.zeros((HEIGHT, WIDTH), np.uint8)
    for value, (left, top, right, bottom) in reversed(list(enumerate(BOXES.values(), 1))):
        labels[top:bottom, left:right] = value
    return labels


def coco_content(names, labels=tuple(BOXES)):
    categories = [dict(id=0, name="wall", supercategory="none")]
    categories += [dict(id=number, name=name, supercategory="wall") for number, name in enumerate([*BOXES, "door"], 1)]
    shapes = [
        dict(image_id=image, category_id=list(BOXES).index(label) + 1, segmentation=[np.ravel(outline(label)).tolist()])
        for image in range(len(names))
        for label in labels
    ]
    return dict(
        categories=categories,
        images=[dict(id=number, file_name=name, width=WIDTH, height=HEIGHT) for number, name in enumerate(names)],
        annotations=[dict(shape, id=number) for number, shape in enumerate(shapes)],
    )


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_photos(folder, seed=0, count=3):
    return [save(folder / f"p{seed}{number}.jpg", draw_photo(10 * seed + number)) for number in range(count)]


def write_coco_set(folder, seed=0, labels=tuple(BOXES)):
    """As Roboflow exports a split."""
    write_json(
        folder / "_annotations.coco.json", coco_content([path.name for path in write_photos(folder, seed)], labels)
    )
    return scene()


def write_yolo_set(root, images="train/images", seed=0):
    folder = root / images.replace("images", "labels")
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        " ".join(map(str, [index, *np.divide(outline(label), (WIDTH, HEIGHT)).ravel()]))
        for index, label in enumerate(BOXES)
    ]
    for image in write_photos(root / images, seed):
        (folder / f"{image.stem}.txt").write_text("\n".join(lines))
    (root / "data.yaml").write_text("train: ../train/images\nnames: [window, wall]\n")


def labelme_content(image, shapes=None, hold=False):
    shapes = [dict(label=label, points=outline(label)) for label in reversed(BOXES)] if shapes is None else shapes
    held = base64.b64encode(image.read_bytes()).decode() if hold else None
    return dict(shapes=shapes, imagePath=image.name, imageData=held, imageWidth=WIDTH, imageHeight=HEIGHT)
