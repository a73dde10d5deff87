"""Finds the samples in a data set as it was downloaded."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..folders import is_stray, name_some, of_kind
from .choice import SeveralMasks, Wishes
from .inventory import Inventory, folders_below
from .layout import Layout, require_one_set
from .names import role_of, split_of_path
from .pairing import NAME_BOTH, pair_up
from .sources import Files, Likelihood


def find_layout(
    root: str | Path,
    masks: str | None = None,
    *,
    labels: str | Path | None = None,
    objects: bool = False,
    skip_unlabelled: bool = False,
    stack: str | None = None,
    are_grouped: bool = False,
    of_predictions: bool = False,
    only: Collection[Path] | None = None,
) -> Layout:
    """Pairs the images below `root` with their labels. Whoever points at a test folder gets it as `train`.

    Args:
        masks: picks among several candidates, by a folder's name or a stem's ending. Several, as in "cat,dog", are
            each a class.
        labels: where the labels are, if `root` has only the images: a folder, an annotation file or `FOLDER/*ENDING`.
            Spare labels are ordinary there, since one folder may serve several splits.
        objects: the labels are separate objects, so that numbered mask files belong together.
        skip_unlabelled: leaves out the images that have no label file, which are otherwise an error or, in YOLO, empty.
        stack: "depth" or "channels", for TIFFs that don't name their third axis.
        are_grouped: folders with names of their own are patients or scenes of one set, and not several sets.
        of_predictions: `root` holds predictions to score. They may look like masks, and each must have labels.
        only: with `labels`, the files below `root` that count.
    """
    wishes = Wishes(masks, objects, skip_unlabelled, stack, are_grouped, of_predictions)
    if labels is None:
        return _search_below(Path(root), wishes)
    place = Path(labels)
    if place.name.startswith("*"):
        place, wishes = place.parent, replace(wishes, which=place.name[1:] or None)
    try:
        return _match_folders(Path(root), place, wishes, only)
    except SeveralMasks as question:
        if not of_predictions:  # The answers go into the same option as the folder.
            question.picks = [str(place / (pick if (place / pick).exists() else f"*{pick}")) for pick in question.picks]
            question.as_classes = question.as_classes and str(place / f"*{question.as_classes}")
        raise


def _match_folders(images: Path, masks: Path, wishes: Wishes, only: Collection[Path] | None) -> Layout:
    of_predictions = wishes.of_predictions
    if images.is_dir() and masks.is_dir() and images.samefile(masks) and not of_predictions:
        return _search_below(images, wishes)
    # The names stand for the two folders, whose own say nothing of a split.
    folders = folders_below(images, ("images",))
    if only is not None:
        kept = set(only)
        folders = [replace(folder, files=[file for file in folder.files if file in kept]) for folder in folders]
    if not of_predictions and masks.resolve().is_relative_to(images.resolve()):
        folders = [folder for folder in folders if not folder.path.resolve().is_relative_to(masks.resolve())]
    inventory = Inventory(is_whole_set=False)
    inventory.add(folders, "images")
    inventory.add([Files(masks.parent, (), [masks])] if masks.is_file() else folders_below(masks, ("masks",)), "masks")
    if masks.is_file():
        inventory.sources = [replace(one, parts=("masks",)) for one in inventory.sources]
        if not inventory.sources:
            raise _refusal(inventory, f"{masks}: is neither a folder nor a file of labels, such as COCO's")
    if not inventory.images:
        raise InputError(f"{images}: holds no images{_unread(inventory)}")
    layout = pair_up(images, inventory, wishes)
    paired = {sample.image for sample in layout.pairs}
    missing = [file for group in inventory.images for file in group.files if file not in paired]
    if missing and (of_predictions or not paired):
        raise _refusal(inventory, f"{missing[0].parent}: no mask in {masks} for {name_some(missing)}")
    return layout


def _search_below(root: Path, wishes: Wishes) -> Layout:
    inventory, which = Inventory(), wishes.which
    inventory.add(folders_below(root))
    layout = pair_up(root, inventory, wishes)
    # A folder with images/ in it is a set of its own, so the masks beside it are another's.
    is_a_set = any("images" in map(role_of, images.parts) for images in inventory.images)
    may_be_images = inventory.images and (not is_a_set or role_of(root.absolute().name) == "images")
    for around in _inventories_around(root) if may_be_images and not layout.portions else ():
        if (found := pair_up(root, around, wishes)).portions:
            return _with_splits_below_root(found)
    served = {portion.split for portion in layout.portions}
    for images in inventory.images:
        is_needed = images.split in {"train", "val"} - served and not (served and wishes.skip_unlabelled)
        if is_needed or (not served and images.likelihood < Likelihood.UNNAMED):
            cause = "has no folder of masks beside it, such as masks/"
            if which:
                cause = f"none of its masks are called {which}"
            elif beside := [source.path for source in inventory.sources if source.path.parent == images.path.parent]:
                cause = f"no mask in {beside[0]} for {name_some(images.files)}"
            raise _refusal(inventory, f"{images.path}: {cause}; {NAME_BOTH}{_unread(inventory)}")
    if not served:
        raise _refusal(
            inventory,
            f"{root}: found no folder of images with masks{f' called {which}' if which else ''} or annotation files "
            f"beside it, such as images/ and masks/; {NAME_BOTH}{_unread(inventory)}",
        )
    if None in served and not wishes.are_grouped:  # Joining them could train on a benchmark's test images.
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
            inventory = Inventory(is_whole_set=False)
            inventory.add(folders_below(root, parts), "images")
            for beside in sorted(above.iterdir()):
                if role_of(beside.name) == "masks" and beside.is_dir() and not is_stray(beside):
                    inventory.add(folders_below(beside, (beside.name,)), "masks")
            yield inventory


def _with_splits_below_root(layout: Layout) -> Layout:
    """The name of the folder that was given is no split. Lists that divide the folder still count."""
    if len({portion.split for portion in layout.portions}) > len(
        {portion.choice.images for portion in layout.portions}
    ):
        return layout
    portions = [
        replace(portion, split=split_of_path(portion.choice.images.path.relative_to(layout.root).parts))
        for portion in layout.portions
    ]
    return replace(layout, portions=portions)


def _refusal(inventory: Inventory, message: str) -> InputError:
    """A damaged file is the likelier cause, since it may have held the labels."""
    return next(iter(inventory.damaged.values()), InputError(message))


def _unread(inventory: Inventory) -> str:
    """Names the files that may be what the user meant, but that can't be read."""
    unusable = [f". {name_some(files)}: {reason}" for reason, files in inventory.unusable.items() if files]
    read = {file for source in inventory.sources for file in source.files}
    unknown = [file for file in of_kind(inventory.files, {".json", ".xml", ".csv", ".txt"}) if file not in read]
    titles = ", ".join(form.title for form in FORMATS.values())
    return "".join(unusable) + (f". {name_some(unknown)}: in none of the formats {titles}" if unknown else "")
