"""Configs that name only a `data_root`. Their classes, splits and intensity are settled before the model is built."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.registry import DATASETS

from ..checkpoints.description import HORIZONTAL
from ..checkpoints.safe_loading import load_file
from ..checkpoints.sources import locate_weights
from ..errors import InputError
from ..io import Intensity, Sample
from ..io.discover.names import folded
from ..io.ledger import some_of
from .config.loading import datasets_in, nested_dicts
from .runner.subclassing import class_named

_LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")


@dataclass(frozen=True)
class Contents:
    """What a set holds, and what the model that is to take it knows.

    Attributes:
        names: the classes, in the order of the set's own labels.
        splits: "train", "val" and "test". The last may be empty.
        truth: each sample's labels, in the form that its dataset takes.
        is_drawn: whether the validation split was held out of the training images.
        report: what was used and left out, for the log.
        seen: the digests of the images that the model has been trained on before.
    """

    names: tuple[str, ...]
    splits: Mapping[str, Sequence[Sample]]
    truth: Mapping[Sample, Any]
    digests: Mapping[Sample, str]
    intensity: Intensity
    flips: tuple[str, ...]
    is_drawn: bool
    report: str
    seen: frozenset[str] = frozenset()

    def samples_of(self, split: str) -> Sequence[Sample]:
        """A set without a test split is tested on its validation split.

        Where it has neither, a trained model is tested on every group that it has not been trained on.
        """
        if split != "test" or self.splits["test"]:
            return self.splits[split]
        if not (self.is_drawn and self.seen):
            return self.splits["val"]
        return self._in_unseen_groups(sorted([*self.splits["train"], *self.splits["val"]], key=str))

    def holding_out(self, digests: Collection[str]) -> "Contents":
        """Keeps an earlier run's validation images out of training, so that a resumed run has the same split."""
        unseen = self._in_unseen_groups(self.splits["train"]) if self.is_drawn else []
        groups = {sample.group or sample for sample in unseen if self.digests[sample] in digests}
        moved = [sample for sample in unseen if (sample.group or sample) in groups]
        train = [sample for sample in self.splits["train"] if (sample.group or sample) not in groups]
        return replace(self, splits={**self.splits, "train": train, "val": [*self.splits["val"], *moved]})

    def _in_unseen_groups(self, samples: Sequence[Sample]) -> list[Sample]:
        known = {sample.group or sample for sample in samples if self.digests[sample] in self.seen}
        return [sample for sample in samples if (sample.group or sample) not in known]


class OwnData:
    """A base for the datasets that find their classes in `data_root`. A subclass reads the set, and lists a sample.

    It reads images itself, by the set's intensity, and leaves a pipeline's `LoadImageFromFile` out.

    Args:
        split: "train", "val" or "test".
        options: those of `sam-isa inspect`, such as `dict(group="patient[0-9]+")`.
        contents: the set as a runner has read it, so that its three datasets don't each read it again.
    """

    least_classes = 1
    # The toolbox's dataset, which follows this among a subclass's bases, has these.
    _metainfo: dict[str, Any]
    data_root: str
    pipeline: Any
    get_data_info: Callable[[int], dict[str, Any]]

    def __init__(
        self,
        data_root: str,
        split: str,
        options: Mapping[str, Any] | None = None,
        contents: Contents | None = None,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        if split not in ("train", "val", "test"):
            raise InputError(f"{type(self).__name__} has the splits train, val and test, not {split!r}")
        self.split, self.options, self.contents = split, options, contents
        steps = [step for step in pipeline if not (isinstance(step, Mapping) and step["type"] == "LoadImageFromFile")]
        super().__init__(ann_file="", data_root=data_root, pipeline=steps, **kwargs)  # type: ignore[call-arg]

    @classmethod
    def read(cls, root: Path, options: Mapping[str, Any], seen: frozenset[str]) -> Contents:
        raise NotImplementedError

    def entry_of(self, truth: Any, labels: np.ndarray) -> dict[str, Any]:
        """A sample's labels as the toolbox lists them. `labels` has the model's index of each of the set's classes."""
        raise NotImplementedError

    @classmethod
    def contents_of(cls, data_root: str, options: Mapping[str, Any] | None, seen: Collection[str] = ()) -> Contents:
        if not (root := Path(data_root).expanduser()).exists():
            raise InputError(f"{root}: no such folder; name yours with --cfg-options data_root=FOLDER")
        given = {name: value for name, value in (options or {}).items() if value is not None}
        try:
            return replace(cls.read(root, given, frozenset(seen)), seen=frozenset(seen))
        except InputError as error:
            if " --" not in str(error):
                raise
            hint = "In a config, an option such as --skip-unlabelled is data_options.skip_unlabelled=True"
            raise InputError(f"{str(error).rstrip('.')}. {hint}") from None

    def load_data_list(self) -> list[dict[str, Any]]:
        contents = self.contents or self.contents_of(self.data_root, self.options)
        self.contents = None  # Each worker would get a copy.
        names = tuple(self._metainfo.get("classes") or contents.names)
        if unknown := _lacking(names, contents.names):
            raise InputError(f"{self.data_root} has classes that the model lacks: {some_of(unknown)}")
        if not (samples := contents.samples_of(self.split)):
            raise InputError(f"{self.data_root}: holds no images for the split {self.split}")
        self.intensity = contents.intensity
        # A checkpoint stores this, and `predict` and later runs follow it.
        self._metainfo |= {"classes": names, "intensity": contents.intensity.to_dict(), "flips": list(contents.flips)}
        if self.split == "train":
            self._metainfo["seen"] = sorted(contents.seen | {contents.digests[sample] for sample in samples})
            self._metainfo["held_out"] = sorted({contents.digests[sample] for sample in contents.splits["val"]})
        if not contents.flips:
            self._stop_mirroring()
        index_of = {folded(name): index for index, name in enumerate(names)}
        labels = np.array([index_of[folded(name)] for name in contents.names])
        return [
            {"img_path": str(one.image), "sample": one, **self.entry_of(contents.truth[one], labels)} for one in samples
        ]

    def prepare_data(self, index: int) -> Any:
        entry = self.get_data_info(index)
        sample = entry.pop("sample")
        for_metric = {"group": sample.group or str(sample), **entry.pop("for_metric", {})}
        image = sample.pixels(self.intensity)[..., ::-1].copy()  # The toolboxes' pipelines take BGR.
        packed = self.pipeline({**entry, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]})
        views = (packed or {}).get("data_samples", [])  # Test-time augmentation packs a list of them.
        for view in views if isinstance(views, list) else [views]:
            view.set_metainfo(for_metric)
        return packed

    def _stop_mirroring(self) -> None:
        kinds = [type(step).__name__ for step in self.pipeline.transforms]
        if "TestTimeAug" in kinds:
            raise InputError("a class of this set keeps to one side, so its images can't be mirrored: leave --tta out")
        self.pipeline.transforms = [step for step in self.pipeline.transforms if type(step).__name__ != "RandomFlip"]


def flips_for(names: Sequence[str]) -> tuple[str, ...]:
    """A mirror would turn a class such as "left hand" into another."""
    words = {word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}
    return () if words & {"left", "right"} else (HORIZONTAL,)


def settle_own_data(cfg: Config, checkpoint: str | None = None) -> dict[str, Contents]:
    """Writes the classes into a config of own data, and returns what each of its loaders' sets holds.

    The model takes the classes and the intensity of `checkpoint`, if that knows every class of the data.
    """
    if not (datasets := dict(own_datasets(cfg))):
        return {}
    trained = _dataset_meta(checkpoint)
    sets: dict[str, Contents] = {}
    by_loader = {}
    for loader, (kind, dataset) in datasets.items():
        if (key := repr([dataset["data_root"], dataset.get("options")])) not in sets:
            contents = kind.contents_of(dataset["data_root"], dataset.get("options"), trained.get("seen", ()))
            sets[key] = contents.holding_out(set(trained.get("held_out", ())))
        by_loader[loader] = sets[key]
    first = next(iter(sets.values()))
    names, intensity, flips = first.names, first.intensity, first.flips
    if not _lacking(trained.get("classes", ()), names):
        names = tuple(trained["classes"])
        intensity = Intensity.from_dict(trained["intensity"]) if "intensity" in trained else intensity
        flips = tuple(flip for flip in flips if flip in trained.get("flips", flips))
    kind, dataset = next(iter(datasets.values()))
    if len(names) < kind.least_classes:
        raise InputError(f"{dataset['data_root']}: has only the class {names[0]}; give each class a folder of its own")
    _write_classes(cfg, names, intensity)
    return {loader: replace(contents, intensity=intensity, flips=flips) for loader, contents in by_loader.items()}


def adopt_classes(cfg: Config, checkpoint: str | None) -> None:
    """Writes a checkpoint's classes into a config of own data, for tools that predict and read no set."""
    if dict(own_datasets(cfg)) and (trained := _dataset_meta(checkpoint)).get("classes"):
        _write_classes(cfg, tuple(trained["classes"]), Intensity.from_dict(trained.get("intensity")))


def own_datasets(cfg: Any) -> Iterator[tuple[str, tuple[Any, dict[str, Any]]]]:
    """Each loader that has a dataset of own data, with that dataset's class and settings."""
    for loader in _LOADERS:
        for dataset in datasets_in(cfg.get(loader)):
            kind = class_named(dataset.get("type"), DATASETS, cfg.get("default_scope"))
            if isinstance(kind, type) and issubclass(kind, OwnData):
                yield loader, (kind, dataset)


def _write_classes(cfg: Config, names: tuple[str, ...], intensity: Intensity) -> None:
    for part in nested_dicts([cfg.model, cfg.get("data_preprocessor")]):
        if "num_classes" in part:
            part["num_classes"] = len(names)
    for _, (_, dataset) in own_datasets(cfg):
        dataset["metainfo"] = {"classes": list(names), "intensity": intensity.to_dict()}


def _dataset_meta(checkpoint: str | None) -> dict[str, Any]:
    return (load_file(locate_weights(checkpoint)).get("meta") or {}).get("dataset_meta") or {} if checkpoint else {}


def _lacking(known: Sequence[str], names: Sequence[str]) -> list[str]:
    spellings = set(map(folded, known))
    return [name for name in names if folded(name) not in spellings]
