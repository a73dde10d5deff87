import json
import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from sam_isa_plugins.engine import SafeCheckpointHook
from sam_isa_plugins.io import BINARY, Sample
from sam_isa_plugins.seg import ForegroundMetric
from sam_isa_plugins.seg.dataset import dataset_meta


def sample_of(probability, **fields):
    return {"seg_logits": {"data": torch.stack([1 - probability, probability]).clamp_min(1e-9).log()}, **fields}


def test_each_set_gets_a_row_with_the_references_scores(real_data):
    metric = ForegroundMetric()
    metric.dataset_meta = dataset_meta(BINARY)
    sets = {
        "pysodmetrics": ("scores/pysodmetrics/preds", "scores/pysodmetrics/masks"),
        "ainet-camo": ("scores/ainet-camo", "CAMO/GT"),
    }
    for name, (maps, masks) in sets.items():
        for path in sorted((real_data / maps).iterdir()):
            probability = torch.tensor(np.array(Image.open(path).convert("L"))) / 255
            pair = Sample(path, real_data / masks / path.name)
            metric.process(None, [sample_of(probability, pair=pair, mask_classes=None, set_name=name)])
    scores = metric.evaluate(len(metric.results))
    for name, expected in json.loads((real_data / "scores/expected.json").read_text()).items():
        assert {measure: scores[f"{name}/{measure}"] for measure in expected} == pytest.approx(expected, abs=1e-6)


def test_it_scores_mmsegs_own_datasets_and_labels_the_authors_protocol():
    metric = ForegroundMetric(protocol="authors")
    metric.dataset_meta = {"classes": ["background", "vessel"]}
    labels = torch.tensor([[[1, 1, 0, 255]]])
    metric.process(None, [sample_of(torch.tensor([[1.0, 1.0, 1.0, 1.0]]), gt_sem_seg={"data": labels})])
    assert metric.evaluate(1)["authors/IoU@0.5"] == pytest.approx(2 / 3)


def test_save_best_knows_each_direction():
    directions = {"Sm": "greater", "CAMO/MAE": "less", "authors/top/BER": "less", "Dice@0.5": "greater"}
    directions |= {"IoU.hair loss": "greater", "mIoU": "greater", "loss": "less"}
    assert SafeCheckpointHook(save_best=list(directions)).rules == list(directions.values())


def test_what_it_keeps_of_an_image_is_a_few_numbers():
    metric = ForegroundMetric()
    metric.dataset_meta = {"classes": ["background", "foreground"]}
    sample = sample_of(torch.rand(256, 256), gt_sem_seg={"data": torch.rand(1, 256, 256) > 0.5})
    metric.process(None, [sample] * 10)
    assert len(metric.results) == 10
    assert len(pickle.dumps(metric.results)) < 10 * 500


def test_maps_that_share_a_stem_are_all_kept(tmp_path):
    """Each image goes to another instance, as on two processes."""
    metrics = [ForegroundMetric(output_dir=str(tmp_path)) for _ in range(2)]
    for metric, folder, level in zip(metrics, ("day", "night"), (0.2, 0.8), strict=True):
        metric.dataset_meta = {"classes": ["background", "foreground"]}
        fields = {"gt_sem_seg": {"data": torch.ones(1, 2, 2)}, "img_path": f"/set/{folder}/a.jpg"}
        metric.process(None, [sample_of(torch.full((2, 2), level), **fields)])
    metrics[0].compute_metrics([*metrics[0].results, *metrics[1].results])
    saved = {path.relative_to(tmp_path).as_posix(): np.max(Image.open(path)) for path in tmp_path.rglob("*.png")}
    assert saved == {"day/a.png": 51, "night/a.png": 204}
