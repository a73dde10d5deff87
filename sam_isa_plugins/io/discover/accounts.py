"""Enters every file of a search in the ledger, as used or with the reason why it isn't."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..ledger import Item, Ledger
from ..sample import Sample
from .choice import Choice, Wishes
from .inventory import Inventory
from .names import stem_of
from .sources import Candidate, Source

WITHOUT_IMAGE = ("without an image", "listed, but not among the image files")


def account_for(inventory: Inventory, choices: Sequence[Choice], samples: Sequence[Sample], wishes: Wishes) -> Ledger:
    """The reasons go from the general to the particular, and each replaces those before it.

    Labels count as lost if nothing explains why they are unused: no rule, and no option of the user's.
    """
    ledger = Ledger()
    ledger.give(inventory.files)
    for reason, files in inventory.unusable.items():
        ledger.leave_out(files, reason)
    for images in inventory.images:
        ledger.leave_out(inventory.files_of(images.files), "without labels")
    for source in inventory.sources:
        is_lost = inventory.is_whole_set and not wishes.which and source.is_called_labels
        ledger.leave_out(_labels_among(source.files, source, inventory), "that match no image", is_lost)
    for source, ending in _kinds(rival for choice in choices for rival in choice.rivals):
        ledger.leave_out(_labels_among(_of_ending(source, ending), source, inventory), "not used as labels")

    # Where an image without a file shows no object, a misnamed file would turn its objects into background.
    taken_as_empty = {sample.mask for sample in samples if sample.is_drawn and not sample.parts}
    in_use = [part for choice in choices for part in choice.labels.joined or [choice.labels]]
    matched = {file for labels in in_use for file in labels.files}
    for source, ending in _kinds(in_use):
        if source.entries is None:
            spare = _labels_among(
                (file for file in _of_ending(source, ending) if file not in matched), source, inventory
            )
            ledger.leave_out(spare, WITHOUT_IMAGE[0], inventory.is_whole_set or source.path in taken_as_empty)
        else:
            entries = (Item(source.path, entry.as_posix()) for entry in source.entries)
            ledger.leave_out(entries, WITHOUT_IMAGE[1], inventory.is_whole_set)
    in_splits = {sample.image for sample in samples}
    for choice in choices:
        unlisted = [choice.sample_of(image) for image in choice.labels.matches if image not in in_splits]
        ledger.leave_out(_items_of(unlisted, inventory), "in no split that is listed")

    for file, error in inventory.damaged.items():
        ledger.leave_out([file], f"that {str(error).removeprefix(f'{file}: ')}")
    for file, title in inventory.excluded.items():
        ledger.leave_out([file], f"that are no part of {title}'s benchmark")
    ledger.use(_items_of(samples, inventory))
    return ledger


def _items_of(samples: Sequence[Sample], inventory: Inventory) -> list[Item]:
    items = (item for sample in samples for item in sample.items)
    return [Item(file, item.entry) for item in items for file in inventory.files_of([item.path])]


def _kinds(candidates: Iterable[Candidate]) -> list[tuple[Source, str]]:
    """Each source with each of its endings, in such an order that `_left_mask` comes after `_mask`."""
    return sorted({(one.source, one.ending): None for one in candidates}, key=lambda kind: len(kind[1]))


def _of_ending(source: Source, ending: str) -> list[Path]:
    return [file for file in source.files if stem_of(file).endswith(ending)] if ending else source.files


def _labels_among(files: Iterable[Path], source: Source, inventory: Inventory) -> list[Path]:
    """A folder of annotation files may hold other files with their suffix, such as classes.txt."""
    return inventory.files_of(
        one for one in files if source.format == "mask" or inventory.recognises(source.format, one)
    )
