"""A user's own images, with a folder for each class."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS
from prettytable import PrettyTable

from ...engine.own_data import Contents, OwnData, flips_for
from ...errors import InputError
from ...io.class_folders import ClassFolders, read_class_folders


@DATASETS.register_module()
class ClassFolderDataset(OwnData, BaseDataset):
    """The images in `data_root/CLASS/`, or in `data_root/SPLIT/CLASS/`. Its `options` are `group` and `channels`."""

    least_classes = 2

    @classmethod
    def read(cls, root: Path, options: Mapping[str, Any], seen: frozenset[str]) -> Contents:
        if unknown := options.keys() - {"group", "channels"}:
            raise InputError(f"folders of classes take the options group and channels, not {', '.join(unknown)}")
        found = read_class_folders(root, seen=seen, **options)
        names = tuple(sorted(set(found.classes.values())))
        index_of = {name: index for index, name in enumerate(names)}
        truth = {sample: index_of[name] for sample, name in found.classes.items()}
        report = _describe(found, names)
        return Contents(
            names, found.splits, truth, found.digests, found.intensity, flips_for(names), found.is_drawn, report
        )

    def entry_of(self, truth: int, labels: np.ndarray) -> dict[str, Any]:
        return {"gt_label": int(labels[truth])}


def _describe(found: ClassFolders, names: tuple[str, ...]) -> str:
    counts = {split: Counter(map(found.classes.get, samples)) for split, samples in found.splits.items() if samples}
    table = PrettyTable(["class", *counts], align="r")
    table.add_rows([[name, *(count[name] for count in counts.values())] for name in names])
    lines = [f"Given: {found.ledger.summary()}", *(f"Left out {line}" for line in found.ledger.lines())]
    if found.is_drawn:
        lines.append("The validation images are held out of the training images, without dividing a group.")
    for sample, original in found.leaks:
        cause = f"repeats the training image {original}" if original else "is one that the model was trained on"
        lines.append(f"{sample} {cause}, which will flatter the scores")
    for split, count in counts.items():
        lines += [f"No image of {name} is in the split {split}." for name in names if not count[name]]
    return "\n".join([*lines, str(table)])
