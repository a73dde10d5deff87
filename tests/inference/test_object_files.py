"""What `predict` writes for objects, boxes and whole-image classes, from predictors whose answers are known."""

import json

import numpy as np
import pytest
import tifffile
from pycocotools.coco import COCO

from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.cli.main import main
from sam_isa_plugins.inference import Prediction
from sam_isa_plugins.inference.predictor import Classifier, ImagePredictor
from sam_isa_plugins.io import Manifest
from sam_isa_plugins.io.objects import Objects
from support.colour_model import PLANTS, rows_of, squares
from support.containers import save_map
from support.pictures import save

# The first two touch, the third has a hole and a second piece, and the fourth is one pixel.
NUMBERS = squares((1, 2, 2, 10), (2, 2, 12, 6), (3, 20, 4, 20), (0, 25, 9, 4), (3, 44, 30, 3), (4, 40, 60, 1))


class ReadsNumbers(ImagePredictor):
    """Finds an object for each grey level. Odd ones are stems and even ones leaves."""

    def predict_rgb(self, rgb):
        levels = np.setdiff1d(rgb[..., 0], 0)
        objects = Objects.from_numbered(rgb[..., 0], 2 - levels % 2, 1 - levels / 100)
        if self.description.task == "boxes":
            return Prediction.of_boxes(
                Objects.from_boxes(objects.shape, objects.boxes, objects.classes, objects.scores)
            )
        return Prediction(objects.labels(), np.float32(rgb[..., 0] > 0), objects)


@pytest.fixture
def using(monkeypatch):
    return lambda predictor: monkeypatch.setattr("sam_isa_plugins.cli.predict.open_predictor", lambda *_: predictor)


def test_objects_are_numbered_listed_and_counted(using, predict, tmp_path):
    using(ReadsNumbers(Description(PLANTS, task="objects")))
    save(tmp_path / "in/a.png", NUMBERS)
    save(tmp_path / "in/none.png", 0 * NUMBERS)
    assert predict() == 0
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/objects/a.tif"), NUMBERS)
    counts = [(row["count.stem"], row["count.leaf"], row["area.leaf"]) for row in rows_of(tmp_path / "out/images.csv")]
    assert counts == [("2", "2", "37"), ("0", "0", "0")]
    rows = rows_of(tmp_path / "out/objects.csv")
    assert len(rows) == 4 and list(rows[1].values())[:12] == [
        "a.png",
        "",
        "2",
        "leaf",
        "0.98",
        "36",
        "12",
        "2",
        "18",
        "8",
        "15",
        "5",
    ]
    coco = COCO(tmp_path / "out/coco/annotations.json")
    for number, found in enumerate(coco.dataset["annotations"], 1):
        assert np.array_equal(coco.annToMask(found), number == NUMBERS) and found["score"] == 1 - number / 100

    save(tmp_path / "in/a.png", 0 * NUMBERS)
    assert predict() == 0 and rows_of(tmp_path / "out/objects.csv") == []


@pytest.mark.parametrize("task", ["objects", "boxes"])
@pytest.mark.parametrize("kind", ["coco", "labelme"])
def test_annotation_files_read_back_as_the_same_objects(task, kind, using, predict, score, tmp_path):
    using(predictor := ReadsNumbers(Description(PLANTS, task=task)))
    for name, numbers in (("a", NUMBERS), ("b", NUMBERS[::-1])):
        save(tmp_path / f"in/{name}.png", numbers)
    assert predict("--write", kind, "candidates", "overlays") == 0
    assert main(["inspect", str(tmp_path / "out" / kind), "--objects", "--out", str(tmp_path / "seen")]) == 0
    manifest = Manifest.read(tmp_path / "seen/manifest.json")
    assert (manifest.task, manifest.classes.names, len(manifest.pairs)) == (task, PLANTS.names, 2)
    for sample in manifest.pairs:
        read, found = sample.objects(manifest.classes), predictor(sample.image).objects
        read = read.select([read.boxes.tolist().index(box) for box in found.boxes.tolist()])
        assert np.array_equal(read.classes, found.classes) and np.array_equal(read.runs, found.runs)
    assert score(truth=f"out/{kind}")["box AP"] == pytest.approx(1)


def test_an_object_across_the_windows_of_a_scene_is_one_object(using, predict, tmp_path, monkeypatch):
    rasterio = pytest.importorskip("rasterio")
    for name, value in {"MAX_PIXELS": 999, "WINDOW": 64, "MARGIN": 32}.items():
        monkeypatch.setattr(f"sam_isa_plugins.io.containers.maps.geotiff.{name}", value)
    using(ReadsNumbers(Description(PLANTS, task="objects")))
    numbers = squares((1, 59, 59, 10), (2, 5, 60, 14), (3, 120, 100, 12), (4, 30, 30, 3), shape=(150, 140))
    save_map(tmp_path / "in/a.tif", numbers, step=2)
    assert predict() == 0
    with rasterio.open(tmp_path / "out/objects/a.tif") as file:
        written = file.read(1)
    rows = rows_of(tmp_path / "out/objects.csv")
    assert sorted(float(row["area"]) for row in rows) == [4 * 9, 4 * 100, 4 * 144, 4 * 196]
    for row in rows:
        assert np.array_equal(written == int(row["number"]), numbers == numbers[int(row["top"]), int(row["left"])])


def test_a_classifier_writes_a_table_of_the_likeliest_classes(using, predict, tmp_path):
    class ByBrightness(Classifier):
        def classify_rgb(self, rgb):
            return np.float32([1 - rgb.mean() / 200, rgb.mean() / 200])

    using(ByBrightness(["dark", "=light"]))
    save(tmp_path / "in/a.png", np.full((4, 4), 150, np.uint8))
    assert predict() == 0
    (row,) = rows_of(tmp_path / "out/images.csv")
    assert [row[name] for name in ("class", "score", "class.2", "score.2")] == ["'=light", "0.75", "dark", "0.25"]
    assert json.loads((tmp_path / "out/sources.json").read_text())["models"][row["source"]]["task"] == "classification"
