"""The field's mask measures as an mm evaluator."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmseg.registry import METRICS
from PIL import Image
from prettytable import PrettyTable

from ..errors import InputError
from ..inference.prediction import Prediction
from ..inference.scoring import Record, score_against_labels, score_against_pair, summarise_records
from ..io import MaskClasses, save_labels
from ..measures import PROTOCOLS
from ..report.text import describe_scores
from .evaluation import BlockwisePredictionHook, prediction_in
from .tta import MeanProbabilityHook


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

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            prediction = prediction_in(sample)
            # Exactly one entry a sample: mmengine drops the sampler's padding by counting them.
            self.results.append((sample.get("set_name", ""), self._score(prediction, sample)))
            if self.output_dir is not None:
                self._save(prediction, Path(self.output_dir, sample.get("set_name", "")), Path(sample["img_path"]).stem)

    def compute_metrics(self, results: list[tuple[str, Record]]) -> dict[str, float]:
        records = defaultdict(list)
        for set_name, record in results:
            records[set_name].append(record)
        names = self.dataset_meta["classes"]
        rows = {name: summarise_records(of_set, names, self.protocol) for name, of_set in records.items()}
        if len(names) > 2:
            table: object = "\n".join(f"{name or 'all'}:\n{describe_scores(row, names)}" for name, row in rows.items())
        else:
            table = wide = PrettyTable(["set", "images", *next(iter(rows.values()))], float_format=".4", align="r")
            wide.add_rows([[name or "all", len(records[name]), *scores.values()] for name, scores in rows.items()])
        print_log(f"Scores by protocol={self.protocol!r}\n{table}", logger="current")
        return {
            f"{name}/{measure}" if name else measure: score
            for name, scores in rows.items()
            for measure, score in scores.items()
        }

    def _score(self, prediction: Prediction, sample: Mapping[str, Any]) -> Record:
        count = len(self.dataset_meta["classes"])
        if (predicted := sample.get("predicted_classes") or max(len(sample["seg_logits"]["data"]), 2)) != count:
            raise InputError(f"the model predicts {predicted} classes, but the dataset has {count}")
        if "pair" in sample:
            return score_against_pair(prediction, sample["pair"], sample["mask_classes"], self.protocol)
        labels = sample["gt_sem_seg"]["data"][0].cpu().numpy().astype(np.uint8)
        return score_against_labels(prediction, labels, count, self.protocol)

    def _save(self, prediction: Prediction, folder: Path, stem: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if len(self.dataset_meta["classes"]) == 2:
            Image.fromarray(prediction.map).save(folder / f"{stem}.png")
        elif classes := self._mask_classes():
            save_labels(folder / f"{stem}.png", prediction.labels, classes)
        else:
            Image.fromarray(prediction.labels).save(folder / f"{stem}.png")

    def _mask_classes(self) -> MaskClasses | None:
        """None for one of mmseg's own datasets."""
        fields = self.dataset_meta.get("mask_classes")
        return MaskClasses.from_dict(fields) if fields else None
