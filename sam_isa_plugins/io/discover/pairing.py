"""From an inventory to a layout: chooses the labels, shares out the splits, and keeps the accounts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..annotations.formats import FORMATS
from ..folders import name_some
from ..ledger import Ledger
from ..sample import Sample
from .accounts import account_for
from .choice import Choice, Wishes, choose_labels
from .inventory import Inventory
from .layout import Layout, Portion
from .planes import planes_of
from .sources import Images, look_like_masks
from .split_lists import listed_splits

NAME_BOTH = "--images DIR --masks DIR names both"


def pair_up(root: Path, inventory: Inventory, wishes: Wishes) -> Layout:
    if not wishes.of_predictions:
        inventory.drop_excluded()
    choices = sorted(choose_labels(inventory, wishes), key=lambda choice: choice.images.parts)
    if choices:
        _check_choices(choices, wishes)
    of_lists = Ledger()
    listed = {} if wishes.of_predictions else listed_splits(choices, of_lists)
    by_images: dict[Images, list[Choice]] = defaultdict(list)
    for choice in choices:
        by_images[choice.images].append(choice)
    portions = [portion for own in by_images.values() for portion in _divide(own, listed, wishes)]
    if any(portion.choice.labels.classes is not None for portion in portions):
        portions = [replace(portion, samples=list(map(_with_parts, portion.samples))) for portion in portions]
    ledger = account_for(inventory, choices, [one for portion in portions for one in portion.samples], wishes)
    ledger.add(of_lists)
    return Layout(root, portions, ledger)


def _check_choices(choices: Sequence[Choice], wishes: Wishes) -> None:
    first = choices[0].labels
    if first.source.format == "mask" and look_like_masks(first.files, 0.3) is False:
        raise InputError(f"{first.source.path}: holds photographs, not masks; {NAME_BOTH}")
    for word in (wishes.which or "").split(",") if first.joined else ():
        if word and not any(part.answers_to(word) for choice in choices for part in choice.labels.joined):
            raise InputError(f"{first.source.path}: none of its masks are called {word}")


def _divide(choices: Sequence[Choice], listed: Mapping[Path, str | None], wishes: Wishes) -> Iterator[Portion]:
    """Shares out one folder of images among the splits."""
    images, source = choices[0].images, choices[0].labels.source
    missing = [file for file in images.files if not any(file in choice.labels.matches for choice in choices)]
    missing = [] if wishes.skip_unlabelled else missing
    # Benchmarks keep the masks of their listed test images to themselves.
    if source.format == "mask" and (needed := [one for one in missing if listed.get(one, "") not in (None, "test")]):
        advice = "" if wishes.of_predictions else "; --skip-unlabelled leaves such images out"
        raise InputError(f"{images.path}: no mask in {source.path} for {name_some(needed)}{advice}")
    for choice in choices:
        samples = list(map(choice.sample_of, choice.labels.matches))
        if choice is choices[0] and source.format in FORMATS and FORMATS[source.format].absent_is_empty:
            # An image with labels in another format does show objects.
            labelled = {image for rival in choice.rivals for image in rival.matches}
            samples += [Sample(image, source.path, source.format) for image in missing if image not in labelled]
        by_split: dict[str | None, list[Sample]] = defaultdict(list)
        for sample in sorted(samples, key=lambda sample: sample.image):
            if listed.get(sample.image, "") is not None:
                split = listed.get(sample.image) or images.split or choice.labels.source.split
                by_split[split] += planes_of(sample, wishes.stack)
        yield from (Portion(choice, split, own) for split, own in by_split.items())


def _with_parts(sample: Sample) -> Sample:
    """Where some images have several mask files, one that has a single file is read in the same way."""
    if sample.is_drawn or sample.frame is not None:
        return sample
    return replace(sample, mask=sample.label_path.parent, format="masks", parts=(("", sample.label_path),))
