"""Images and masks in the layouts that people download, as an mmseg dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmseg.registry import DATASETS

from ..errors import InputError
from ..io import BINARY, Intensity, Manifest, MaskClasses, Sample, check_shapes, find_layout
from ..io.discover.values import find_meaning
from ..io.labels.colours import class_colours
from ..io.manifest import absolute
from ..io.parallel import map_on_all_cores
from ..io.splits import hold_out
from ..io.survey import examine


@DATASETS.register_module()
class MaskDataset(BaseDataset):
    """Pairs images with masks or annotation files, and checks every pair when it is built.

    Args:
        data_root: one set's folder or, with `sets`, the folder that holds them. With `manifest`, where its root is now.
        manifest: a file from `sam-isa inspect`, which gives the pairs, the classes and the intensities.
        sets: folders below `data_root`. `ForegroundMetric` gives each a row.
        split: "train", "val" or "test", for a set that has splits; or any split of a manifest.
        images, masks: two folders, or a folder and a COCO file (below `data_root`, if given), in place of a layout.
            Without `images`, `masks` picks among a layout's candidates.
        holdout: `dict(part="train" or "val", share=..., seed=...)`, to divide a set that has no validation split.
        classes: `dict(names=..., values=...)`, where the masks hold more than a foreground.
        skip_unlabelled, skip_unused_labels: as the options of `sam-isa inspect`. Spare masks are only logged.
    """

    def __init__(
        self,
        data_root: str | None = None,
        *,
        manifest: str | None = None,
        sets: str | Sequence[str] = "",
        split: str | None = None,
        images: str | None = None,
        masks: str | None = None,
        holdout: Mapping[str, Any] | None = None,
        classes: dict[str, Any] | None = None,
        skip_unlabelled: bool = False,
        skip_unused_labels: bool = False,
        metainfo: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if not (manifest or (masks if images else data_root is not None)):
            raise InputError("MaskDataset needs data_root, a manifest, or both images and masks")
        if manifest and (sets or images or masks or classes):
            raise InputError(f"{manifest} gives the pairs and classes, so MaskDataset takes no others beside it")
        root = Path(data_root or "").expanduser()
        self.sets = [sets] if isinstance(sets, str) else list(sets)
        self.classes = MaskClasses.from_dict(classes) if classes else None
        self.intensity: Intensity | None = None
        if manifest:
            stored = Manifest.read(absolute(manifest))
            stored = stored.moved_to(absolute(root)) if data_root else stored
            if not stored.splits.get(split or ""):
                raise InputError(f"{manifest}: has no pairs for split={split!r}; it has {', '.join(stored.splits)}")
            by_set, self.classes, self.intensity = [stored.splits[split or ""]], stored.classes, stored.intensity
        else:
            if images and masks:
                layouts = [find_layout(root / images, labels=root / masks, skip_unlabelled=skip_unlabelled)]
            else:
                layouts = [find_layout(root / name, masks, skip_unlabelled=skip_unlabelled) for name in self.sets]
            for layout in layouts:
                # A misnamed mask leaves an image without one, which is an error. A misnamed annotation file may not.
                if layout.pairs[0].is_drawn and not skip_unused_labels:
                    layout.ledger.require_no_lost_labels("skip_unused_labels=True")
                for line in layout.left_out:
                    print_log(f"Left out {line}", logger="current")
            by_set = [layout.pairs if images else layout.one_set(split) for layout in layouts]
            # The classes come from the other splits too, so that all have the same.
            if self.classes is None and (drawn := [one for layout in layouts for one in layout.pairs if one.is_drawn]):
                self.classes = find_meaning(list(map_on_all_cores(examine, drawn)), None, None).classes
        self.pairs: list[list[Sample]] = [hold_out(pairs, **holdout) if holdout else pairs for pairs in by_set]
        meta = dataset_meta(self.classes or BINARY, self.intensity)
        super().__init__(metainfo={**meta, **(metainfo or {})}, data_prefix={}, **kwargs)

    def load_data_list(self) -> list[dict[str, Any]]:
        samples = []
        for name, pairs in zip(self.sets, self.pairs, strict=False):
            check_shapes(pairs)
            shared = {"set_name": self._row_name(name), "seg_fields": []}
            samples += [{"img_path": str(p.image), "seg_map_path": str(p.mask), "pair": p, **shared} for p in pairs]
        return samples

    def get_data_info(self, index: int) -> dict[str, Any]:
        return {**super().get_data_info(index), "mask_classes": self.classes, "intensity": self.intensity}

    def _row_name(self, folder: str) -> str:
        if len(self.sets) == 1:
            return ""
        is_unique = sum(Path(other).name == Path(folder).name for other in self.sets) == 1
        return Path(folder).name if is_unique else folder.strip("/")

    def prepare_data(self, index: int) -> Any:
        sample = self.get_data_info(index)
        for_metric = {key: sample[key] for key in ("set_name", "pair", "mask_classes")}
        packed = self.pipeline(sample)
        # Here and not in a transform, so that the metric finds them under any pipeline. TTA packs a list of views.
        views = (packed or {}).get("data_samples", [])
        for view in views if isinstance(views, list) else [views]:
            view.set_metainfo(for_metric)
        return packed


def dataset_meta(classes: MaskClasses, intensity: Intensity | None = None) -> dict[str, Any]:
    """What mmseg's visualiser and metrics expect of a dataset, and how its files are read and written."""
    return {
        "classes": classes.names,
        "palette": list(map(list, class_colours(classes))),
        "mask_classes": classes.to_dict(),
        "intensity": (intensity or Intensity()).to_dict(),
    }
