"""Finds the samples in a data set as it was downloaded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..folders import is_stray, name_some
from ..sample import Sample
from .accounts import account_for
from .choice import Choice, SeveralMasks, choose_labels
from .inventory import Inventory, folders_below
from .layout import Layout, Portion, require_one_set
from .names import role_of, split_of_path, stem_of
from .sources import Files, Images, Likelihood, look_like_masks
from .split_lists import listed_splits

_NAME_BOTH = "--images DIR --masks DIR names both"


def find_layout(
    root: str | Path, masks: str | None = None, *, labels: str | Path | None = None, of_predictions: bool = False
) -> Layout:
    """Pairs the images below `root` with their labels. Whoever points at a test folder gets it as `train`.

    Args:
        masks: picks among several candidates, by a folder's name or a stem's ending.
        labels: where the labels are, if `root` has only the images: a folder, an annotation file or `FOLDER/*ENDING`.
            Spare labels are ordinary there, since one folder may serve several splits.
        of_predictions: `root` holds predictions to score. They may look like masks, and each must have labels.
    """
    if labels is None:
        return _search_below(Path(root), masks)
    place = Path(labels)
    place, which = (place.parent, place.name[1:] or None) if place.name.startswith("*") else (place, masks)
    try:
        return _match_folders(Path(root), place, which, of_predictions)
    except SeveralMasks as several:
        if of_predictions:
            raise
        picks = [place / (pick if (place / pick).exists() else f"*{pick}") for pick in several.picks]
        raise SeveralMasks(several.images, list(map(str, picks))) from None


def _match_folders(images: Path, masks: Path, which: str | None, of_predictions: bool) -> Layout:
    if images.is_dir() and masks.is_dir() and images.samefile(masks) and not of_predictions:
        return _search_below(images, which)
    # The names stand for the two folders, whose own say nothing of a split.
    folders = folders_below(images, ("images",))
    if not of_predictions and masks.resolve().is_relative_to(images.resolve()):
        folders = [folder for folder in folders if not folder.path.resolve().is_relative_to(masks.resolve())]
    inventory = Inventory()
    inventory.add(folders, "images")
    inventory.add([Files(masks.parent, (), [masks])] if masks.is_file() else folders_below(masks, ("masks",)), "masks")
    if masks.is_file():
        inventory.sources = [replace(one, parts=("masks",)) for one in inventory.sources if one.entries is not None]
        if not inventory.sources:
            raise _refusal(inventory, f"{masks}: is neither a folder nor an annotation file of many images, as COCO's")
    if not inventory.images:
        raise InputError(f"{images}: holds no images{_unread(inventory)}")
    layout = _pair(images, inventory, which, of_predictions)
    paired = {sample.image for sample in layout.pairs}
    missing = [file for group in inventory.images for file in group.files if file not in paired]
    if missing and (of_predictions or not paired):
        raise _refusal(inventory, f"{missing[0].parent}: no mask in {masks} for {name_some(missing)}")
    return layout


def _search_below(root: Path, which: str | None) -> Layout:
    inventory = Inventory()
    inventory.add(folders_below(root))
    layout = _pair(root, inventory, which)
    for around in _inventories_around(root) if inventory.images and not layout.portions else ():
        if (found := _pair(root, around, which)).portions:  # The name of `root` itself is no split.
            splits = [split_of_path(one.choice.images.path.relative_to(root).parts) for one in found.portions]
            return replace(found, portions=[replace(p, split=s) for p, s in zip(found.portions, splits, strict=True)])
    served = {portion.split for portion in layout.portions}
    for images in inventory.images:
        if images.split in {"train", "val"} - served or (not served and images.likelihood < Likelihood.UNNAMED):
            cause = "has no folder of masks beside it, such as masks/"
            if which:
                cause = f"none of its masks are called {which}"
            elif beside := [source.path for source in inventory.sources if source.path.parent == images.path.parent]:
                cause = f"no mask in {beside[0]} for {name_some(images.files)}"
            raise _refusal(inventory, f"{images.path}: {cause}; {_NAME_BOTH}")
    if not served:
        raise _refusal(
            inventory,
            f"{root}: found no folder of images with masks{f' called {which}' if which else ''} or annotation files "
            f"beside it, such as images/ and masks/; {_NAME_BOTH}{_unread(inventory)}",
        )
    if None in served:  # Joining them could train on a benchmark's test images.
        require_one_set(root, [portion for portion in layout.portions if portion.split in (None, "train")])
    return layout


def _inventories_around(root: Path) -> Iterator[Inventory]:
    """For a user who points at the images themselves: Kvasir-SEG/images, CAMO/Images/Train or CamVid/train."""
    # A link's own neighbours come first, then those of the folder that it leads to.
    for place in dict.fromkeys((root.absolute(), root.resolve())):
        for above in place.parents[:2]:
            parts = place.relative_to(above).parts
            if role_of(place.name) == "masks" or (len(parts) > 1 and role_of(parts[0]) != "images"):
                continue
            inventory = Inventory()
            inventory.add(folders_below(root, parts), "images")
            for beside in sorted(above.iterdir()):
                if role_of(beside.name) == "masks" and beside.is_dir() and not is_stray(beside):
                    inventory.add(folders_below(beside, (beside.name,)), "masks")
            yield inventory


def _pair(root: Path, inventory: Inventory, which: str | None, of_predictions: bool = False) -> Layout:
    if not of_predictions:
        inventory.drop_excluded()
    choices = sorted(choose_labels(inventory, which), key=lambda choice: choice.images.parts)
    by_images: dict[Images, list[Choice]] = defaultdict(list)
    for choice in choices:
        by_images[choice.images].append(choice)
    portions = [portion for own in by_images.values() for portion in _divide(own, of_predictions)]
    first = choices[0].labels if choices else None
    if first and first.source.format == "mask" and look_like_masks(first.files, 0.3) is False:
        raise InputError(f"{first.source.path}: holds photographs, not masks; {_NAME_BOTH}")
    return Layout(root, portions, account_for(inventory, choices, [one for p in portions for one in p.samples]))


def _divide(choices: Sequence[Choice], of_predictions: bool) -> Iterator[Portion]:
    """Shares out one folder of images among the splits."""
    images, source = choices[0].images, choices[0].labels.source
    listed = None if of_predictions else listed_splits(choices[0])
    missing = [file for file in images.files if not any(file in choice.labels.matches for choice in choices)]
    if listed is not None:
        wanted = listed.get("train", set()) | listed.get("val", set())
        missing = [file for file in missing if stem_of(file) in wanted]
    if missing and source.format == "mask":
        raise InputError(f"{images.path}: no mask in {source.path} for {name_some(missing)}")
    for choice in choices:
        samples = list(map(choice.labels.sample_of, choice.labels.matches))
        if choice is choices[0] and source.format in FORMATS and FORMATS[source.format].absent_is_empty:
            samples += [Sample(image, source.path, source.format) for image in missing]
        samples.sort(key=lambda sample: sample.image)
        if listed is None:
            yield Portion(choice, images.split or choice.labels.source.split, samples)
        for split, stems in (listed or {}).items():
            if chosen := [sample for sample in samples if stem_of(sample.image) in stems]:
                yield Portion(choice, split, chosen)


def _refusal(inventory: Inventory, message: str) -> InputError:
    """A damaged file is the likelier cause, since it may have held the labels."""
    return next(iter(inventory.damaged.values()), InputError(message))


def _unread(inventory: Inventory) -> str:
    return f". {name_some(inventory.unread)} can't be read: save as PNG, JPEG or TIFF" if inventory.unread else ""
