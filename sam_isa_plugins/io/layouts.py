"""Finds the pairs in a data set as it was downloaded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .pairs import Pair, has_mask_suffix, pair_folders
from .pixels.images import is_stray, list_images

# Folder names in lower case, letters only, the likeliest first. ISTD's are train_A, train_B and so on.
_IMAGE_FOLDERS = (
    *("images", "image", "imgs", "img", "im", "shadowimages", "original", "imgdir"),
    *("traina", "testa", "vala"),
)
_MASK_FOLDERS = (
    *("gtobject", "masks", "mask", "gt", "gts", "shadowmasks", "groundtruth", "labels", "annotations", "anndir"),
    *("trainb", "testb", "valb"),
)
_SPLIT_WORDS = {
    "train": re.compile(r"train(ing)?(data)?(set)?"),
    "val": re.compile(r"val(id(ation)?)?(data)?(set)?"),
    "test": re.compile(r"test(ing)?(data)?(set)?"),
}
_DEPTH = 3  # an archive's own folder, then TestDataset, then the set's name


@dataclass(frozen=True)
class Layout:
    """`train` also holds the pairs of a folder that has no splits."""

    train: list[Pair]
    tests: dict[str, list[Pair]] = field(default_factory=dict)
    val: list[Pair] = field(default_factory=list)


@dataclass(frozen=True)
class _Part:
    name: str
    split: str | None
    images: Path
    masks: Path

    def pairs(self) -> list[Pair]:
        return pair_folders(self.images, self.masks)


def find_layout(root: str | Path) -> Layout:
    """Only folders below `root` count as splits: whoever points at a test folder gets it as `train`."""
    parts = _find_parts(Path(root))
    tests = [part for part in parts if part.split == "test"]
    names = [part.name for part in tests]
    return Layout(
        train=_join([part for part in parts if part.split in ("train", None)]),
        val=_join([part for part in parts if part.split == "val"]),
        tests={
            part.name if names.count(part.name) == 1 else part.images.relative_to(root).as_posix(): part.pairs()
            for part in tests
        },
    )


def find_pairs(root: str | Path, split: str | None = None) -> list[Pair]:
    """The pairs of one set. A folder without splits serves for whichever is asked."""
    if split is not None and split not in _SPLIT_WORDS:
        raise InputError(f"a split is one of {', '.join(_SPLIT_WORDS)}, not {split!r}")
    parts = _find_parts(Path(root))
    chosen = [part for part in parts if part.split == split] or [part for part in parts if not part.split]
    if split is None and len(parts) == 1:
        chosen = parts
    if not chosen:
        wanted = f"has no {split} split" if split else "has several splits, so name one"
        raise InputError(f"{root}: {wanted}; it holds {_list(parts)}")
    if len(chosen) > 1 and split != "train":
        raise InputError(f"{root}: holds several sets, so name one: {_list(chosen)}")
    return _join(chosen)


def _join(parts: list[_Part]) -> list[Pair]:
    return [pair for part in parts for pair in part.pairs()]


def _list(parts: list[_Part]) -> str:
    return ", ".join(str(part.images) for part in parts)


def _find_parts(root: Path) -> list[_Part]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    parts = list(_parts_below(root, None, _DEPTH)) or list(_parts_around(root))
    if not parts:
        raise InputError(
            f"{root}: found no folder of images with a folder of masks beside it, such as images/ and masks/"
        )
    unsplit = [part for part in parts if part.split is None]
    if len(unsplit) > 1 or (unsplit and any(part.split == "train" for part in parts)):
        # Joining them could train on a benchmark's test images.
        raise InputError(f"{root}: holds several sets, so name one: {_list(parts)}")
    return parts


def _parts_below(folder: Path, split: str | None, depth: int) -> Iterator[_Part]:
    children = _subfolders(folder)
    images, masks = _named(children, _IMAGE_FOLDERS), _named(children, _MASK_FOLDERS)
    if images and masks:
        splits = [child for child in _subfolders(images) if _split_of(child)]
        for child in splits:
            yield _Part(child.name, _split_of(child), child, _masks_of_split(masks, child))
        if not splits:
            yield _Part(folder.resolve().name, split, images, masks)
        children = [child for child in children if child not in (images, masks) and _split_of(child)]
    elif images and _has_masks_within(images):
        yield _Part(folder.resolve().name, split, images, images)
        return
    elif images and list_images(images) and (split or depth == _DEPTH):
        if split != "test":  # Challenges hand out their test images without masks.
            raise InputError(f"{images}: has no folder of masks beside it, such as masks/ or GT/")
    elif _has_masks_within(folder):
        yield _Part(folder.resolve().name, split, folder, folder)
        return
    if depth:
        for child in children:
            yield from _parts_below(child, _split_of(child) or split, depth - 1)


def _parts_around(folder: Path) -> Iterator[_Part]:
    """For one who points at the images themselves: Kvasir-SEG/images, or CAMO/Images/Train."""
    # A link's own neighbours come first, then those of the folder that it leads to.
    for place in (folder.absolute(), folder.resolve()):
        for images in (place, place.parent):
            masks = _letters(images) in _IMAGE_FOLDERS and _named(_subfolders(images.parent), _MASK_FOLDERS)
            if masks and images == place:
                yield from _parts_below(place.parent, None, 0)
                return
            if masks:
                yield _Part(place.name, None, folder, _masks_of_split(masks, place))
                return


def _masks_of_split(masks: Path, images: Path) -> Path:
    return _named(_subfolders(masks), (_letters(images),)) or masks


def _has_masks_within(folder: Path) -> bool:
    return {has_mask_suffix(path) for path in list_images(folder)} == {True, False}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if not is_stray(child) and child.is_dir())


def _named(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    by_letters = {_letters(folder): folder for folder in reversed(folders)}
    return next((by_letters[name] for name in names if name in by_letters), None)


def _letters(folder: Path) -> str:
    return re.sub(r"[\W_]", "", folder.name.lower())


def _split_of(folder: Path) -> str | None:
    """By whole words, so that "latest" and "Valencia" are no splits. SBU's names are spelled out."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", folder.name)]
    if _letters(folder).startswith("sbutrain"):
        return "train"
    splits = [split for split, pattern in _SPLIT_WORDS.items() if any(map(pattern.fullmatch, words))]
    return splits[0] if len(splits) == 1 else None
