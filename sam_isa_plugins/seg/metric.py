"""The field's mask measures as an mm evaluator."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS
from PIL import Image
from prettytable import PrettyTable

from ..checkpoints.description import Description
from ..errors import InputError
from ..inference.blocks import Maps
from ..inference.prediction import Prediction
from ..inference.tasks import Record
from ..inference.tasks.classes import ClassesTask
from ..inference.tiling import Shape
from ..io import MaskClasses, save_labels
from ..io.discover.names import folded
from ..io.inputs import DistinctNames
from ..measures import PROTOCOLS
from ..report.summary import Summary, spell_score
from .evaluation import BlockwisePredictionHook, prediction_in
from .tta import MeanProbabilityHook


@dataclass(frozen=True)
class _Result:
    set_name: str
    record: Record
    plane: str | None  # the image's path, with its frame below it; None unless the prediction is saved


@METRICS.register_module()
class ForegroundMetric(BaseMetric):
    """Sm, Em, wFm, MAE, Dice, IoU, boundaryF and BER or, past two classes, IoU and Dice for each class.

    Keys are `Sm` for one set and `CAMO/Sm` for several, with `authors/` in front under that protocol.
    `output_dir` receives the probability maps (the masks, past two classes), in a folder for each set.
    """

    default_prefix = ""
    runner_hooks = (MeanProbabilityHook, BlockwisePredictionHook)
    takes_predictions = True

    def __init__(self, protocol: str = "field", output_dir: str | None = None, **kwargs: Any) -> None:
        if protocol not in PROTOCOLS:
            raise InputError(f"protocol={protocol!r}: choose {' or '.join(PROTOCOLS)}")
        super().__init__(**{"prefix": None if protocol == "field" else protocol, **kwargs})
        self.protocol = protocol
        self.output_dir = output_dir

    def decode(self, maps: Maps, shape: Shape) -> Prediction:
        return self._task().decode(maps, shape)

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            prediction, set_name, plane = prediction_in(sample), sample.get("set_name", ""), None
            record = self._score(prediction, sample)
            if self.output_dir is not None:
                frame = getattr(sample.get("pair"), "frame", None)
                plane = str(Path(sample["img_path"], "" if frame is None else f"{frame:06}").absolute())
                self._save(prediction, _unnamed_file(Path(self.output_dir, set_name), plane))
            # Exactly one entry a sample: mmengine drops the sampler's padding by counting them.
            self.results.append(_Result(set_name, record, plane))

    def compute_metrics(self, results: list[_Result]) -> dict[str, float]:
        task, by_set = self._task(), defaultdict(list)
        for result in results:
            by_set[result.set_name].append(result)
        if self.output_dir is not None:
            for name, of_set in by_set.items():
                _name_files(Path(self.output_dir, name), [result.plane for result in of_set if result.plane])
        rows = {name: task.summarise([result.record for result in of_set]) for name, of_set in by_set.items()}
        table = _describe(task, rows, {name: len(of_set) for name, of_set in by_set.items()})
        print_log(f"Scores by protocol={self.protocol!r}\n{table}", logger="current")
        return {
            f"{name}/{measure}" if name else measure: score
            for name, scores in rows.items()
            for measure, score in scores.items()
        }

    def _task(self) -> ClassesTask:
        """One of mmseg's own datasets has only names, and its masks hold their indices."""
        names, stored = self.dataset_meta["classes"], self.dataset_meta.get("mask_classes")
        is_stored = stored and len(stored["names"]) == len(names)
        fields = {**stored, "names": names} if is_stored else {"names": names, "values": range(len(names))}
        return ClassesTask(Description(MaskClasses.from_dict(fields)), self.protocol)

    def _score(self, prediction: Prediction, sample: Mapping[str, Any]) -> Record:
        task = self._task()
        predicted = sample.get("predicted_classes") or max(len(sample["seg_logits"]["data"]), 2)
        if predicted != task.channels:
            raise InputError(f"the model predicts {predicted} classes, but the dataset has {task.channels}")
        if "pair" not in sample:
            return task.score_labels(prediction, sample["gt_sem_seg"]["data"][0].cpu().numpy().astype(np.uint8))
        # Without classes, a mask of two is read by itself.
        if task.is_binary:
            return task.score_foreground(prediction, *sample["pair"].foreground(sample["mask_classes"]))
        return task.score_labels(prediction, sample["pair"].labels(sample["mask_classes"]))

    def _save(self, prediction: Prediction, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if (task := self._task()).is_binary:
            Image.fromarray(prediction.map).save(path)
        else:
            save_labels(path, prediction.labels, task.classes)


def _unnamed_file(folder: Path, plane: str) -> Path:
    """A process sees only its own images, so it can't know which stems occur twice."""
    return folder / f".{hashlib.sha256(os.fsencode(plane)).hexdigest()[:24]}.png"


def _name_files(folder: Path, planes: Sequence[str]) -> None:
    """Each file gets its image's stem. Where two images share one, all keep their subfolders in front of it."""
    paths, names = [Path(plane) for plane in dict.fromkeys(planes)], DistinctNames()
    root = os.path.commonpath([path.parent for path in paths])
    are_distinct = len({folded(path.stem) for path in paths}) == len(paths)
    for path in paths:
        wish = path.stem if are_distinct else path.relative_to(root).with_suffix("").as_posix()
        (target := folder / f"{names.take(wish)}.png").parent.mkdir(parents=True, exist_ok=True)
        _unnamed_file(folder, str(path)).replace(target)


def _describe(task: ClassesTask, rows: Mapping[str, Mapping[str, float]], counts: Mapping[str, int]) -> str:
    if not task.is_binary:
        summaries = {name: Summary(row, task.headline, names=task.classes.names) for name, row in rows.items()}
        return "\n".join(f"{name or 'all'}:\n{summary.describe_scores()}" for name, summary in summaries.items())
    measures = list(dict.fromkeys(measure for row in rows.values() for measure in row))
    table = PrettyTable(["set", "images", *measures], align="r")
    for name, row in rows.items():
        table.add_row([name or "all", counts[name], *(spell_score("", row.get(measure), 4) for measure in measures)])
    return str(table)
