"""Makes a set like Waterbirds: cut-outs of two classes, pasted before backgrounds that mostly agree with the class.

Each seed draws the split, and each object's background, anew. OUT/seed-N is a set for the `Waterbirds` dataset, and its
objects.json gives `CocoObjects` the masks of the test pictures whose background misleads. No object or background is
in two splits.
"""

import argparse
import csv
import glob
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps
from pycocotools import mask as coco

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io.folders import IMAGE_SUFFIXES, is_stray, list_images

SPLITS = TRAIN, VAL, TEST = range(3)


class CutOut(NamedTuple):
    image: Path
    mask: Path | None  # Without one, the image's alpha channel is the mask.


class Picture(NamedTuple):
    cut_out: CutOut
    background: Path
    label: int
    place: int
    split: int


def files_of(source: str) -> list[Path]:
    """The images in a folder, or those that a pattern matches."""
    found = list_images(source, recursive=True) if Path(source).is_dir() else map(Path, glob.glob(source))  # noqa: PTH207
    if not (files := sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES and not is_stray(path))):
        raise InputError(f"{source}: no images are there")
    return files


def cut_outs_of(images: Sequence[Path], folder: Path | None) -> list[CutOut]:
    if folder is None:
        return [CutOut(image, None) for image in images]
    masks = {mask.stem: mask for mask in list_images(folder, recursive=True)}
    if lone := [image for image in images if image.stem not in masks]:
        raise InputError(f"{lone[0]} has no mask of its name in {folder} ({len(lone)} images have none)")
    return [CutOut(image, masks[image.stem]) for image in images]


def divided(items: Sequence[Any], shares: Sequence[float], random: np.random.Generator) -> list[list[Any]]:
    ends = np.rint(np.cumsum(shares)[:-1] * len(items)).astype(int)
    parts = [[items[index] for index in part] for part in np.split(random.permutation(len(items)), ends)]
    if any(share and not part for share, part in zip(shares, parts, strict=True)):
        example = items[0].image if isinstance(items[0], CutOut) else items[0]
        raise InputError(f"{example} and its kind are {len(items)} images, too few to give each split some")
    return parts


def without_end(items: Sequence[Path], random: np.random.Generator) -> Iterator[Path]:
    """None comes again before all have come."""
    while True:
        yield from (items[index] for index in random.permutation(len(items)))


def draw(
    cut_outs: Sequence[Sequence[CutOut]],
    backgrounds: Sequence[Sequence[Path]],
    shares: Sequence[float],
    agreement: float,
    seed: int,
) -> Iterator[Picture]:
    """A training object gets one picture. The others get two, one before each kind of background."""
    random = np.random.default_rng(seed)
    objects, scenes = ([divided(items, shares, random) for items in kinds] for kinds in (cut_outs, backgrounds))
    for split in SPLITS:
        supply = [without_end(of_place[split], random) for of_place in scenes]
        for label, of_class in enumerate(objects):
            agreeing = round(agreement * len(of_class[split]))
            for index, cut_out in enumerate(of_class[split]):
                for place in [label if index < agreeing else 1 - label] if split == TRAIN else [0, 1]:
                    yield Picture(cut_out, next(supply[place]), label, place, split)


def opened(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image)
    except OSError as error:
        raise InputError(f"{path}: can't be read as an image ({error})") from None


def pasted(picture: Picture, mask_background: Sequence[int]) -> tuple[Image.Image, np.ndarray]:
    """The object keeps its size and place, and the background is scaled and cropped to fill the rest."""
    path, mask_path = picture.cut_out
    image = opened(path)
    if mask_path is None:
        opacity = np.asarray(image.convert("RGBA").getchannel("A"))
    else:
        mask = opened(mask_path)
        if mask.size != image.size:
            raise InputError(f"{mask_path} is {mask.size} pixels, but its image is {image.size}")
        values = np.asarray(mask if mask.mode in ("P", "L", "I", "I;16") else mask.convert("L"))
        if mask_path.suffix.lower() in (".jpg", ".jpeg"):  # Compression leaves noise around black and white.
            values = np.where(values > 127, 255, 0)
        opacity = np.where(np.isin(values, mask_background), 0, 255).astype(np.uint8)
    scene = ImageOps.fit(opened(picture.background).convert("RGB"), image.size, Image.Resampling.BICUBIC)
    return Image.composite(image.convert("RGB"), scene, Image.fromarray(opacity)), opacity > 127


def write_set(folder: Path, pictures: Sequence[Picture], mask_background: Sequence[int]) -> None:
    (folder / "images").mkdir(parents=True)
    rows, images, annotations = [], [], []
    for number, picture in enumerate(pictures, start=1):
        image, mask = pasted(picture, mask_background)
        name = f"images/{number:06d}.jpg"
        image.save(folder / name, quality=95)
        sources = (picture.background.name, picture.cut_out.image.name)
        rows.append([number, name, picture.label, picture.split, picture.place, *sources])
        if picture.split == TEST and picture.place != picture.label:
            outline = coco.encode(np.asfortranarray(mask, np.uint8))
            outline["counts"] = outline["counts"].decode()
            images.append({"id": number, "file_name": name, "height": image.height, "width": image.width})
            annotations.append({"id": number, "image_id": number, "category_id": 1, "segmentation": outline})
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "object"}]}
    (folder / "objects.json").write_text(json.dumps(content))
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:  # Last, as it marks a whole set.
        heading = ["img_id", "img_filename", "y", "split", "place", "place_filename", "object_filename"]
        csv.writer(file).writerows([heading, *rows])


def usable(cut_outs: Sequence[CutOut], background: Path, mask_background: Sequence[int]) -> list[CutOut]:
    """Leaves out, and names, those whose mask shows only object or only background."""
    kept = []
    for cut_out in cut_outs:
        _, mask = pasted(Picture(cut_out, background, 0, 0, TRAIN), mask_background)
        if mask.any() and not mask.all():
            kept.append(cut_out)
    if not kept:
        raise InputError(
            f"{cut_outs[0].image} and its kind show no object on a background. Give --masks and the right "
            "--mask-background, or images with an alpha channel"
        )
    for cut_out in sorted(set(cut_outs) - set(kept)):
        print(f"Left out {cut_out.image}: its mask is all object or all background")
    return kept


def make_sets(args: argparse.Namespace) -> None:
    shares = (1 - args.val - args.test, args.val, args.test)
    if not (shares[TRAIN] > 0 and args.val >= 0 and args.test > 0 and 0 <= args.agreement <= 1):
        raise InputError("--val, --test and --agreement are shares from 0 to 1, and training and test need some")
    folders = {seed: args.out / f"seed-{seed}" for seed in range(args.seeds)}
    if taken := [folder for folder in folders.values() if folder.exists()]:
        raise InputError(f"{taken[0]} exists already: choose another folder")
    objects, backgrounds = ([files_of(source) for source in sources] for sources in (args.objects, args.backgrounds))
    for first, second in (objects, backgrounds):
        if both := sorted(set(first) & set(second)):
            raise InputError(f"{both[0]} is given for both classes")
    cut_outs = [usable(cut_outs_of(images, args.masks), backgrounds[0][0], args.mask_background) for images in objects]
    for seed, folder in folders.items():
        pictures = list(draw(cut_outs, backgrounds, shares, args.agreement, seed))
        write_set(folder, pictures, args.mask_background)
        counts = [sum(picture.split == split for picture in pictures) for split in SPLITS]
        print(f"{folder}: {counts[TRAIN]} training, {counts[VAL]} validation and {counts[TEST]} test pictures")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    sources: dict[str, Any] = {"nargs": 2, "required": True, "metavar": ("FIRST", "SECOND")}
    parser.add_argument("--objects", **sources, help="for each class, a folder or a quoted pattern such as 'a/B_*'")
    parser.add_argument("--backgrounds", **sources, help="the same for the backgrounds that go with each class")
    parser.add_argument("--masks", type=Path, metavar="DIR", help="named like the objects (default: their alpha)")
    parser.add_argument(
        "--mask-background", type=int, nargs="+", default=[0], metavar="VALUE", help="in the masks (default: 0)"
    )
    parser.add_argument("--agreement", type=float, default=0.95, help="among training pictures (default: 0.95)")
    parser.add_argument("--val", type=float, default=0.0, help="the share of objects for validation (default: 0)")
    parser.add_argument("--test", type=float, default=0.4, help="the share of objects for the test (default: 0.4)")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="make a set for each seed from 0 to N − 1")
    try:
        make_sets(parser.parse_args(argv))
    except InputError as error:
        print(f"make_waterbirds: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
