"""Enters every file of a search in the ledger, as used or with the reason why it isn't."""

from collections.abc import Sequence

from ..ledger import Item, Ledger
from ..sample import Sample
from .choice import Choice
from .inventory import Inventory
from .names import stem_of

WITHOUT_IMAGE = ("without an image", "listed, but without an image")


def account_for(inventory: Inventory, choices: Sequence[Choice], samples: Sequence[Sample]) -> Ledger:
    """The reasons go from the general to the particular, and each replaces those before it."""
    ledger = Ledger()
    ledger.give(inventory.files)
    ledger.leave_out(inventory.unread, "in a format that can't be read; save them as PNG, JPEG or TIFF")
    for images in inventory.images:
        ledger.leave_out(images.files, "without labels")
    for source in inventory.sources:
        ledger.leave_out(source.files, "not used as labels")
    for source, ending in {(choice.labels.source, choice.labels.ending): None for choice in choices}:
        if source.entries is None:
            ledger.leave_out((file for file in source.files if stem_of(file).endswith(ending)), WITHOUT_IMAGE[0])
        else:
            ledger.leave_out((Item(source.path, entry.as_posix()) for entry in source.entries), WITHOUT_IMAGE[1])
    for file, error in inventory.damaged.items():
        ledger.leave_out([file], f"that {str(error).removeprefix(f'{file}: ')}")
    for file, title in inventory.excluded.items():
        ledger.leave_out([file], f"that are no part of {title}'s benchmark")
    ledger.use(item for sample in samples for item in sample.items)
    return ledger
