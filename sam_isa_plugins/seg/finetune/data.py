"""Decides which images train, validate and test, and checks them all before a model is loaded."""

from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ...io import Layout, Pair, Survey, find_layout, find_pairs, pair_folders, survey
from ..dataset import hold_out
from .settings import Settings

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Part:
    pairs: list[Pair]
    origin: str
    dataset: dict[str, Any]  # The options with which a MaskDataset finds the same pairs.


@dataclass(frozen=True)
class Data:
    train: Part
    val: Part
    tests: dict[str, list[Pair]]
    survey: Survey

    def facts(self) -> dict[str, str]:
        names, shares = self.survey.classes.names, self.survey.shares
        return {
            "Training": f"{len(self.train.pairs)} pairs from {self.train.origin}",
            "Validation": f"{len(self.val.pairs)} pairs {self.val.origin}",
            **{f"Test set {name}": f"{len(pairs)} pairs, scored once at the end" for name, pairs in self.tests.items()},
            "Classes": ", ".join(f"{name} ({share:.1%})" for name, share in zip(names, shares, strict=True)),
            "Foreground": f"{1 - shares[0]:.1%} of the pixels; {self.survey.empty_count} masks have none",
        }


def find_data(settings: Settings) -> Data:
    source: dict[str, Any]
    if settings.images and settings.masks:
        layout = Layout(pair_folders(settings.images, settings.masks))
        source, origin = {"images": settings.images, "masks": settings.masks}, settings.images
    else:
        origin = str(settings.folder)
        layout, source = find_layout(origin), {"data_root": origin, "split": "train"}
    if not layout.train:
        raise InputError(f"{origin}: holds no training split")

    train = Part(layout.train, origin, source)
    if settings.val:
        val = Part(find_pairs(settings.val), f"from {settings.val}", {"data_root": settings.val})
    elif layout.val:
        val = Part(layout.val, f"from the validation split of {origin}", {**source, "split": "val"})
    else:
        train, val = _divide(train, settings.seed or 0)
    trained_on = {pair.image.resolve() for pair in train.pairs}
    if shared := [pair.image for pair in val.pairs if pair.image.resolve() in trained_on]:
        raise InputError(f"{shared[0]} is both a training and a validation image. Leave --val out to hold some back")

    tested = [pair for pairs in layout.tests.values() for pair in pairs]
    found = survey(list(dict.fromkeys([*train.pairs, *val.pairs, *tested])), settings.classes)
    if found.empty_count == found.pair_count:
        raise InputError(f"{train.pairs[0].mask.parent}: no mask has any foreground")
    return Data(train, val, layout.tests, found)


def _divide(whole: Part, seed: int) -> tuple[Part, Part]:
    def part(name: Any, origin: str) -> Part:
        holdout: dict[str, Any] = {"part": name, "share": VALIDATION_SHARE, "seed": seed}
        return Part(hold_out(whole.pairs, **holdout), origin, {**whole.dataset, "holdout": holdout})

    return part("train", whole.origin), part("val", f"held out of the training images with seed {seed}")
