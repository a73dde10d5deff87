"""Puts a model's predictions into the classes of the true labels. A class is its name, whatever its place or value."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..io import IGNORE, MaskClasses
from ..io.discover.values.categories import extended_by
from ..io.labels.matching import match_classes
from .prediction import Prediction


@dataclass(frozen=True)
class Relabelling:
    """`classes` are the true ones, and then any that only the model has. `table` has each model class's index there."""

    classes: MaskClasses
    table: tuple[int, ...]

    @classmethod
    def between(cls, model: MaskClasses, truth: MaskClasses, as_one: bool = False) -> "Relabelling":
        """With `as_one`, the user has named one foreground: that class of the model, or else all of them together."""
        matches = match_classes(model, truth)
        if as_one and len(model) > 2:
            named = [int(name == truth.names[1]) for name in model.names]
            if not any(named) and not model.has_background:
                raise InputError(f"--classes {truth.names[1]}: the model has no such class, and no background")
            return cls(truth, tuple(named) if any(named) else (0, *[1] * (len(model) - 1)))
        only_model = [name for name, match in zip(model.names, matches, strict=True) if match is None]
        only_truth = [name for label, name in enumerate(truth.names) if label not in matches]
        if only_truth and (only_model or len(model) == 2) and not _share_a_thing(matches, model):
            raise InputError(
                f"the labels have {len(truth)} classes ({', '.join(truth.names)}), which are not the model's "
                f"({', '.join(model.names)}); name their values with --classes NAME=VALUE, "
                "or score all objects as one with --classes object"
            )
        classes = extended_by(truth, only_model) if only_model else truth
        further = iter(range(len(truth), len(classes)))
        return cls(classes, tuple(next(further) if match is None else match for match in matches))

    def apply(self, prediction: Prediction) -> Prediction:
        if self.table == tuple(range(len(self.table))):
            return prediction
        table = np.full(256, IGNORE, np.uint8)
        table[: len(self.table)] = self.table
        labels, changed = table[prediction.labels], {}
        for name in ("objects", "candidates"):
            if (objects := getattr(prediction, name)) is not None:
                classes = table[objects.classes].astype(int)
                changed[name] = replace(objects, classes=classes).select(classes > 0)
        # The probability is that of not being the model's first class, which may not be the foreground here.
        is_same_foreground = self.table[0] == 0 and all(self.table[1:])
        probability = prediction.probability if is_same_foreground else (labels == 1).astype(np.float32)
        return Prediction(labels, probability, **changed)


def _share_a_thing(matches: list[int | None], model: MaskClasses) -> bool:
    return any(match is not None for match in matches[model.has_background :])
