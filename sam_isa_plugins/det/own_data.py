"""A user's own images with boxes, in any annotation format that `sam-isa inspect` reads."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from ..engine.own_data import Contents, OwnData, flips_for
from ..errors import InputError
from ..io import DataOptions, inspect_data
from ..io.objects import Objects
from ..io.parallel import map_on_all_cores
from ..report.data import describe_data

# A class keeps to one side if this share of its boxes lies in one half of their images.
_ONE_SIDED = 0.9


@DATASETS.register_module()
class BoxDataset(OwnData, BaseDetDataset):
    """The boxes of a set as it was downloaded, or of a manifest. Shapes and numbered masks give their boxes."""

    @classmethod
    def read(cls, root: Path, options: Mapping[str, Any], seen: frozenset[str]) -> Contents:
        if unknown := options.keys() - {field.name for field in fields(DataOptions)}:
            raise InputError(f"sam-isa inspect has no option {', '.join(unknown)}")
        found = inspect_data(DataOptions(**{"data": [str(root)], "objects": True, **options}), seen)
        manifest, samples = found.manifest, found.manifest.pairs
        # Labels may have been drawn on the image at another size.
        boxes = map_on_all_cores(lambda one: one.objects(manifest.classes, boxes=True).resized(one.shape), samples)
        truth = dict(zip(samples, boxes, strict=True))
        tests = [sample for samples in manifest.tests.values() for sample in samples]
        splits = {"train": manifest.splits["train"], "val": manifest.splits["val"], "test": tests}
        names = manifest.classes.names[1:]
        flips = () if _has_one_sided_class([truth[sample] for sample in splits["train"]]) else flips_for(names)
        is_drawn = found.validation.startswith("held out")
        report = describe_data(found).replace("scored once at the end", "which sam-isa test scores")
        return Contents(names, splits, truth, found.digests, manifest.intensity, flips, is_drawn, report)

    def entry_of(self, truth: Objects, labels: np.ndarray) -> dict[str, Any]:
        """A crowd is no training target, and an ignored region is a crowd of class 0."""
        truth = replace(truth, classes=np.append(0, labels + 1)[truth.classes], runs=None)
        instances = [
            {"bbox": box.tolist(), "bbox_label": max(int(label) - 1, 0), "ignore_flag": int(is_crowd)}
            for box, label, is_crowd in zip(truth.boxes, truth.classes, truth.crowds, strict=True)
        ]
        height, width = truth.shape
        return {"height": height, "width": width, "instances": instances, "for_metric": {"true_objects": truth}}


def _has_one_sided_class(images: Sequence[Objects]) -> bool:
    classes = np.concatenate([objects.classes for objects in images])
    is_left = np.concatenate([objects.centres[:, 0] < objects.shape[1] / 2 for objects in images])
    shares = [is_left[classes == label].mean() for label in np.unique(classes[classes > 0])]
    return any(max(share, 1 - share) >= _ONE_SIDED for share in shares)
