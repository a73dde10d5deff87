"""Finds the pairs in a data set as it was downloaded, and accounts for every picture that it leaves out."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...errors import InputError
from ..annotations.coco import open_coco
from ..folders import is_stray, name_some
from ..sample import Sample
from .choice import Choice, SeveralMasks, choose_labels
from .names import SPLITS, role_of, split_of, split_of_path, stem_of
from .sources import Candidate, Files, look_like_masks
from .split_files import listed_splits
from .tree import Tree, folders_below

_FORMAT_NAMES = {"mask": "", "coco": " (COCO)", "yolo": " (YOLO)", "labelme": " (LabelMe)"}


@dataclass(frozen=True)
class Layout:
    """`train` also holds the pairs of a folder that has no splits. `used` and `left_out` are lines for a person."""

    train: list[Sample]
    tests: dict[str, list[Sample]] = field(default_factory=dict)
    val: list[Sample] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    spare: list[Path] = field(default_factory=list)  # labels of the kind in use that have no image

    @property
    def pairs(self) -> list[Sample]:
        return [*self.train, *self.val, *(pair for pairs in self.tests.values() for pair in pairs)]


@dataclass(frozen=True)
class _Portion:
    """The pairs that one folder of images gives to one split."""

    choice: Choice
    labels: Candidate
    split: str | None
    pairs: list[Sample]

    @property
    def set_parts(self) -> tuple[str, ...]:
        """The folder of its set, or of its split if that lies deeper."""
        parts, home = self.choice.images.parts, self.choice.home
        named = next((depth for depth, name in enumerate(parts, 1) if split_of(name)), 0)
        return max(home, parts[:named], key=len)

    def __str__(self) -> str:
        source, ending = self.labels.source, self.labels.written_ending
        masks = f"{source.path}{f'/*{ending}' if ending else ''}{_FORMAT_NAMES[source.format]}"
        split = f" for {self.split}" if self.split else ""
        without = sum(pair.mask == source.path for pair in self.pairs) if source.format == "yolo" else 0
        empty = f"; {without} have no file there, and are taken to show no object" if without else ""
        return f"{len(self.pairs)}{split} from {self.choice.images.path} with {masks}{empty}"


def find_layout(root: str | Path, masks: str | None = None) -> Layout:
    """Only folders below `root` count as splits: whoever points at a test folder gets it as `train`.

    `masks` picks among several candidates, by a folder's name or a stem's ending.
    """
    return _as_layout(*_search(Path(root), masks))


def find_pairs(root: str | Path, split: str | None = None, masks: str | None = None) -> list[Sample]:
    return find_split(root, split, masks).train


def find_split(root: str | Path, split: str | None = None, masks: str | None = None) -> Layout:
    """The pairs of one set, as `train`. A folder without splits serves for whichever is asked."""
    if split is not None and split not in SPLITS:
        raise InputError(f"a split is one of {', '.join(SPLITS)}, not {split!r}")
    portions, left_out = _search(Path(root), masks)
    chosen = [one for one in portions if one.split == split] or [one for one in portions if not one.split]
    if split is None and len({one.split for one in portions}) == 1:
        chosen = portions
    if not chosen:
        wanted = f"has no {split} split" if split else "has several splits, so name one"
        raise InputError(f"{root}: {wanted}; it holds {', '.join(str(one.choice.images.path) for one in portions)}")
    if split != "train" or chosen[0].split is None:
        _require_one_set(Path(root), chosen)
    return _as_layout([replace(one, split=None) for one in chosen], left_out)


def pair_folders(images: str | Path, masks: str | Path) -> list[Sample]:
    return layout_of_folders(Path(images), Path(masks)).pairs


def layout_of_folders(images: Path, masks: Path) -> Layout:
    """`masks` is a folder, a COCO file, or `FOLDER/*ENDING` to pick among several kinds of file.

    Spare masks are allowed, since one folder may serve several splits.
    """
    masks, which = (masks.parent, masks.name[1:]) if masks.name.startswith("*") else (masks, None)
    try:
        return _match_folders(images, masks, which or None, of_maps=False)
    except SeveralMasks as several:
        picks = [masks / (pick if (masks / pick).exists() else f"*{pick}") for pick in several.picks]
        raise SeveralMasks(several.images, list(map(str, picks))) from None


def layout_of_maps(maps: Path, masks: Path, which: str | None) -> Layout:
    """Of predictions, each of which must have its mask."""
    return _match_folders(maps, masks, which, of_maps=True)


def _match_folders(images: Path, masks: Path, which: str | None, of_maps: bool) -> Layout:
    if masks.is_file() and not open_coco(masks):
        raise InputError(f"{masks}: is neither a folder nor a COCO file, which has images, annotations and categories")
    if images.is_dir() and masks.is_dir() and images.samefile(masks) and not of_maps:
        return find_layout(images, which)
    tree = Tree()
    # The names stand for the two folders, whose own say nothing of a split.
    inner = None if of_maps or not masks.resolve().is_relative_to(images.resolve()) else masks.resolve()
    folders = folders_below(images, ("images",))
    tree.add((folder for folder in folders if not (inner and folder.path.resolve().is_relative_to(inner))), "images")
    tree.add([Files(masks.parent, (), [masks])] if masks.is_file() else folders_below(masks, ("masks",)), "masks")
    if masks.is_file():
        tree.sources = [replace(source, parts=("masks",)) for source in tree.sources]
    if not tree.images:
        raise InputError(f"{images}: holds no images{_unread(tree)}")
    portions, left_out = _portions(tree, which, strict=of_maps)
    paired = {pair.image for portion in portions for pair in portion.pairs}
    missing = [file for group in tree.images for file in group.files if file not in paired]
    if not portions or (of_maps and missing):
        raise _damaged(tree) or InputError(f"{missing[0].parent}: no mask in {masks} for {name_some(missing)}")
    return _as_layout(portions, left_out)


def _search(root: Path, which: str | None) -> tuple[list[_Portion], list[str]]:
    tree = Tree()
    tree.add(folders_below(root))
    portions, left_out = _portions(tree, which)
    if not portions and tree.images and (around := _search_around(root, which)):
        return around
    served = {portion.split for portion in portions}
    for images in tree.images:
        if (images.split in ("train", "val") and images.split not in served) or (not portions and images.doubt < 2):
            beside = [source.path for source in tree.sources if source.path.parent == images.path.parent]
            if which:
                cause = f"none of its masks are called {which}"
            elif beside:
                cause = f"no mask in {beside[0]} for {name_some(images.files)}"
            else:
                cause = "has no folder of masks beside it, such as masks/"
            raise _damaged(tree) or InputError(f"{images.path}: {cause}; --images DIR --masks DIR names both")
    if not portions:
        raise _damaged(tree) or InputError(
            f"{root}: found no folder of images with masks{f' called {which}' if which else ''} or annotation files "
            f"beside it, such as images/ and masks/; --images DIR --masks DIR names both{_unread(tree)}"
        )
    if None in served:  # Joining them could train on a benchmark's test images.
        _require_one_set(root, [portion for portion in portions if portion.split in (None, "train")])
    return portions, left_out


def _search_around(root: Path, which: str | None) -> tuple[list[_Portion], list[str]] | None:
    """What lies beside `root` was not asked for, and its own name is no split."""
    for tree in _trees_around(root):
        portions, left_out = _portions(tree, which)
        if portions:
            splits = [split_of_path(portion.choice.images.path.relative_to(root).parts) for portion in portions]
            inside = [line for line in left_out if line.startswith(str(root))]
            return [replace(portion, split=split) for portion, split in zip(portions, splits, strict=True)], inside
    return None


def _trees_around(root: Path) -> Iterator[Tree]:
    """For one who points at the images themselves: Kvasir-SEG/images, CAMO/Images/Train or CamVid/train."""
    # A link's own neighbours come first, then those of the folder that it leads to.
    for place in dict.fromkeys((root.absolute(), root.resolve())):
        for above in place.parents[:2]:
            parts = place.relative_to(above).parts
            if role_of(place.name) == "masks" or (len(parts) > 1 and role_of(parts[0]) != "images"):
                continue
            tree = Tree()
            tree.add(folders_below(root, parts), "images")
            for beside in sorted(above.iterdir()):
                if role_of(beside.name) == "masks" and beside.is_dir() and not is_stray(beside):
                    tree.add(folders_below(beside, (beside.name,)), "masks")
            yield tree


def _portions(tree: Tree, which: str | None, strict: bool = False) -> tuple[list[_Portion], list[str]]:
    reasons = dict.fromkeys(tree.unread, "in a format that can't be read; save them as PNG, JPEG or TIFF")
    reasons |= {file: "without an image" for source in tree.sources if source.format != "yolo" for file in source.files}
    reasons |= {file: "without labels" for images in tree.images for file in images.files}
    for images in () if strict else tree.images:
        # COD10K's pictures without a camouflaged animal are no part of the benchmark.
        plain = {file for file in images.files if "-noncam-" in file.name.lower()}
        reasons |= dict.fromkeys(plain, "that are no part of COD10K's benchmark")
        images.files[:] = [file for file in images.files if file not in plain]
    tree.images = [images for images in tree.images if images.files]

    portions = [portion for choice in choose_labels(tree, which) for portion in _divide(choice, strict)]
    if (
        portions
        and (first := portions[0].labels).source.format == "mask"
        and look_like_masks(first.files, 0.3) is False
    ):
        raise InputError(f"{first.source.path}: holds photographs, not masks; --images DIR --masks DIR names both")
    portions.sort(key=lambda portion: portion.choice.images.parts)
    in_use = {portion.labels.source for portion in portions}
    has_endings = any(portion.labels.ending for portion in portions)
    for source in tree.sources:
        if source.format != "yolo" and (source not in in_use or has_endings):
            reasons |= dict.fromkeys(source.files, "not used as labels")
    for pair in (pair for portion in portions for pair in portion.pairs):
        reasons.pop(pair.image, None)
        reasons.pop(pair.mask, None)
    by_cause = defaultdict(list)
    for file, reason in sorted(reasons.items()):
        by_cause[file.parent, reason].append(file)
    lines = [f"{folder}: {len(files)} {reason} ({name_some(files)})" for (folder, reason), files in by_cause.items()]
    return portions, [*lines, *map(str, tree.damaged)]


def _divide(choice: Choice, strict: bool) -> Iterator[_Portion]:
    images, listed = choice.images, None if strict else listed_splits(choice)
    paired = {image for labels in choice.labels for image in labels.matches}
    missing = [file for file in images.files if file not in paired]
    if listed is not None:
        wanted = listed.get("train", set()) | listed.get("val", set())
        missing = [file for file in missing if stem_of(file) in wanted]
    source = choice.labels[0].source
    if missing and source.format == "mask":
        raise InputError(f"{images.path}: no mask in {source.path} for {name_some(missing)}")
    for labels in choice.labels:
        pairs = labels.pairs()
        if source.format == "yolo" and labels is choice.labels[0]:  # There, an image without a file shows no object.
            pairs += [Sample(image, source.path, "yolo") for image in missing]
        pairs.sort(key=lambda pair: pair.image)
        if listed is None:
            yield _Portion(choice, labels, images.split or labels.source.split, pairs)
        for split, stems in (listed or {}).items():
            if chosen := [pair for pair in pairs if stem_of(pair.image) in stems]:
                yield _Portion(choice, labels, split, chosen)


def _require_one_set(root: Path, portions: Sequence[_Portion]) -> None:
    """Folders that differ only in a number, such as `Tile 1` and `Tile 2`, are one set."""
    homes = dict.fromkeys(portion.choice.home for portion in portions)
    if len({re.sub(r"\d+", "", "/".join(home)) for home in homes}) > 1:
        folders = [shlex.quote(str(root.joinpath(*home))) for home in homes]
        listed = " ".join(folders[:8]) + (" ..." if folders[8:] else "")
        raise InputError(f"{root}: holds several sets, so name each one that is meant: {listed}")


def _as_layout(portions: Sequence[_Portion], left_out: list[str]) -> Layout:
    by_set: dict[tuple[str, ...], list[Sample]] = defaultdict(list)
    for portion in portions:
        if portion.split == "test":
            by_set[portion.set_parts] += portion.pairs
    names = [parts[-1] if any(map(split_of, parts)) else "test" for parts in by_set]
    return Layout(
        train=[pair for portion in portions if portion.split in ("train", None) for pair in portion.pairs],
        val=[pair for portion in portions if portion.split == "val" for pair in portion.pairs],
        tests={
            name if names.count(name) == 1 and name not in ("train", "val") else "/".join(parts): pairs
            for name, (parts, pairs) in zip(names, by_set.items(), strict=True)
        },
        used=[str(portion) for portion in portions],
        left_out=left_out,
        spare=_spare(portions),
    )


def _spare(portions: Sequence[_Portion]) -> list[Path]:
    kinds = {(portion.labels.source, portion.labels.ending) for portion in portions}
    labels = {file for source, ending in kinds for file in source.labels if stem_of(file).endswith(ending)}
    return sorted(labels.difference(found[0] for portion in portions for found in portion.labels.matches.values()))


def _damaged(tree: Tree) -> InputError | None:
    return tree.damaged[0] if tree.damaged else None


def _unread(tree: Tree) -> str:
    return f". {name_some(tree.unread)} can't be read: save as PNG, JPEG or TIFF" if tree.unread else ""
