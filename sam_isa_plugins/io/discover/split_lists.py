"""Splits that files list: YOLO's data.yaml, Pascal VOC's ImageSets, and a train.txt beside the images."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...errors import InputError
from ..annotations.yolo import find_settings
from ..folders import IMAGE_SUFFIXES, VOLUME_SUFFIXES
from ..ledger import Item, Ledger
from ..text import read_lines
from .choice import Choice
from .names import SPLITS, split_of, split_of_path
from .sources import Images
from .stems import match_entries

Places = tuple[tuple[str, Path], ...]  # Each is a split, with a list of its images or a folder of them.

_LIST_NAME = re.compile(r"(trainval|train|val|test)(ing|id|idation)?(_list)?\.txt")
# A line may go on after the image's name, as with the name of its mask.
_FILE_NAME = re.compile(rf".*?({'|'.join(map(re.escape, IMAGE_SUFFIXES | VOLUME_SUFFIXES))})(?=$|[\s,])", re.IGNORECASE)


def listed_splits(choices: Sequence[Choice], ledger: Ledger) -> dict[Path, str | None]:
    """The split of each image that lists decide on, or None if they leave it out. `ledger` gets their lines."""
    lists_in = cache(_lists_in)
    folders: dict[Places, dict[Images, None]] = defaultdict(dict)
    for choice in choices:
        source, above = choice.labels.source, choice.images.path.absolute().parent
        places = _from_yolo(source.path, ledger) if source.format == "yolo" else ()
        for kind in ("Main", "Segmentation") if source.format == "voc" else ("Segmentation", "Main"):
            places = places or lists_in(above, "ImageSets", kind)
        if not (choice.images.split or source.split):
            places = places or lists_in(above) or lists_in(above, "splits") or lists_in(choice.images.path.absolute())
        folders[places][choice.images] = None
    return {
        image: split
        for places, served in folders.items()
        if places
        for image, split in _follow(places, list(served), ledger).items()
    }


def _follow(places: Places, folders: list[Images], ledger: Ledger) -> dict[Path, str | None]:
    images = [image for folder in folders for image in folder.files]
    members: dict[str, set[Path]] = {split: set() for split in SPLITS}
    for split, place in places:
        if place.is_dir():
            inside = (folder for folder in folders if folder.path.absolute().is_relative_to(place))
            members[split].update(image for folder in inside for image in folder.files)
        else:
            members[split].update(_listed_in(place, split, images, ledger))
    # Small sets name one folder for every split, only because YOLO asks for them: it is then for training.
    # Where one split contains another, the smaller keeps its images.
    splits: dict[Path, str | None] = {}
    for split in sorted(SPLITS, key=lambda split: len(members[split])):
        splits = dict.fromkeys(members[split], split) | splits
    for folder in folders if members["train"] else ():
        if not folder.split or not splits.keys().isdisjoint(folder.files):
            splits |= {image: None for image in folder.files if image not in splits}
    return splits


def _listed_in(file: Path, split: str, images: list[Path], ledger: Ledger) -> Iterator[Path]:
    """A list's paths are often from another machine, so a line means the image whose path ends most like it."""
    lines = {_image_in(line): line for line in map(str.strip, read_lines(file)) if line}
    matches = match_entries(list(lines), images)
    ledger.leave_out([file], "that lists none of the images")
    for name, line in lines.items():
        found = matches.get(name, [])
        if len(found) > 1:
            found = [image for image in found if split_of_path(image.parts[-3:]) == split] or found
        if (meant := file.parent / name).is_file() and found and not meant.samefile(found[0]):
            found = [image for image in found if split_of_path(name.parts) in (None, split_of_path(image.parts[-3:]))]
        if found:
            ledger.use([file, Item(file, line)])
        else:
            ledger.leave_out([Item(file, line)], "listed, but not among the images")
        yield from found


def _image_in(line: str) -> Path:
    """VOC lists stems, which get some suffix here so that a dot in them is not taken for one."""
    line = line.replace("\\", "/")
    return Path(named[0] if (named := _FILE_NAME.match(line)) else f"{line}.jpg")


def _lists_in(folder: Path, *below: str) -> Places:
    """The lists in a folder or in its subfolder `below`, in any letter case."""
    for name in below:
        if not (found := [path for path in folder.iterdir() if path.name.lower() == name.lower() and path.is_dir()]):
            return ()
        folder = found[0]
    lists = {named[1]: path for path in sorted(folder.iterdir()) if (named := _LIST_NAME.fullmatch(path.name.lower()))}
    if "trainval" in lists and "train" not in lists:
        lists["train"] = lists["trainval"]
    return tuple((split, lists[split]) for split in SPLITS if split in lists)


def _from_yolo(labels: Path, ledger: Ledger) -> Places:
    file, settings = find_settings(labels)
    ledger.use([file])
    places, absent = [], []
    for key, value in settings.items():
        if split := split_of(str(key)):
            for written in filter(None, value if isinstance(value, list) else [value]):
                if place := _place_of(f"{settings.get('path') or '.'}/{written}", file.parent):
                    places.append((split, place))
                elif str(written).lower().endswith(".txt"):
                    absent.append(f"{key}: {written}")
    if absent and not any(split == "train" and place.is_file() for split, place in places):
        raise InputError(
            f"{file}: the list in `{absent[0]}` is not beside it, so the splits can't be told apart; "
            "put it there, or remove that line"
        )
    return tuple(places)


def _place_of(written: str, folder: Path) -> Path | None:
    """The longest end of a path that exists in the folder, since its start is often another machine's."""
    parts = [part for part in re.split(r"[/\\]", written) if part not in ("", ".", "..")]
    return next(filter(Path.exists, (folder.joinpath(*parts[start:]) for start in range(len(parts)))), None)
