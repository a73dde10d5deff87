"""Images and masks in the layouts that people download, as an mmseg dataset."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from mmengine.dataset import BaseDataset
from mmseg.registry import DATASETS

from ..errors import InputError
from ..io import BINARY, MaskClasses, Pair, check_shapes, find_pairs, pair_folders
from ..report.overlay import class_colours


@DATASETS.register_module()
class MaskDataset(BaseDataset):
    """Pairs files by stem, and checks every pair when it is built.

    Args:
        data_root: one set's folder or, with `sets`, the folder that holds them.
        sets: folders below `data_root`. `ForegroundMetric` gives each a row.
        split: "train", "val" or "test", for a set that has splits.
        images, masks: two folders (below `data_root`, if given), in place of a known layout.
        holdout: `dict(part="train" or "val", share=..., seed=...)`, to divide a set that has no validation split.
        classes: `dict(names=..., values=...)`, where the masks hold more than a foreground.
    """

    def __init__(
        self,
        data_root: str | None = None,
        *,
        sets: str | Sequence[str] = "",
        split: str | None = None,
        images: str | None = None,
        masks: str | None = None,
        holdout: Mapping[str, Any] | None = None,
        classes: dict[str, Any] | None = None,
        metainfo: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if (images is None) != (masks is None) or (images is None and data_root is None):
            raise InputError("MaskDataset needs data_root, or both images and masks")
        self.root = Path(data_root or "").expanduser()
        self.sets = [sets] if isinstance(sets, str) else list(sets)
        self.split = split
        self.folders = None if images is None or masks is None else (self.root / images, self.root / masks)
        self.holdout = holdout
        self.classes = MaskClasses.from_dict(classes) if classes else BINARY
        super().__init__(metainfo={**dataset_meta(self.classes), **(metainfo or {})}, data_prefix={}, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        samples = []
        for name in self.sets:
            pairs = pair_folders(*self.folders) if self.folders else find_pairs(self.root / name, self.split)
            if self.holdout:
                pairs = hold_out(pairs, **self.holdout)
            check_shapes(pairs)
            shared = {"mask_classes": self.classes, "set_name": self._row_name(name), "seg_fields": []}
            samples += [{"img_path": str(pair.image), "seg_map_path": str(pair.mask), **shared} for pair in pairs]
        return samples

    def _row_name(self, folder: str) -> str:
        if len(self.sets) == 1:
            return ""
        is_unique = sum(Path(other).name == Path(folder).name for other in self.sets) == 1
        return Path(folder).name if is_unique else folder.strip("/")

    def prepare_data(self, index: int) -> Any:
        sample = self.get_data_info(index)
        set_name = sample["set_name"]
        packed = self.pipeline(sample)
        # Here and not in a transform, so that the metric finds it under any pipeline. TTA packs a list of views.
        views = (packed or {}).get("data_samples", [])
        for view in views if isinstance(views, list) else [views]:
            view.set_metainfo({"set_name": set_name})
        return packed


def dataset_meta(classes: MaskClasses) -> dict[str, Any]:
    """What mmseg's visualiser and metrics expect of a dataset, and the values of its masks."""
    palette = [[0, 0, 0], *map(list, class_colours(classes))]
    return {"classes": classes.names, "palette": palette, "mask_classes": classes.to_dict()}


def hold_out(pairs: Sequence[Pair], part: Literal["train", "val"], share: float, seed: int = 0) -> list[Pair]:
    """Validation gets the `share` of pairs with the lowest SHA-256 of "SEED:STEM": the same on every machine."""
    if part not in ("train", "val") or not 0 < share < 1:
        raise InputError(f"holdout needs part 'train' or 'val' and a share between 0 and 1, not {part!r} and {share}")
    if len(pairs) < 2:
        raise InputError(f"{pairs[0].image.parent}: one image can't be divided into training and validation")

    def rank(pair: Pair) -> bytes:
        return hashlib.sha256(f"{seed}:{pair.image.stem}".encode(errors="surrogateescape")).digest()

    held = set(sorted(pairs, key=rank)[: min(max(round(share * len(pairs)), 1), len(pairs) - 1)])
    return [pair for pair in pairs if (pair in held) == (part == "val")]
