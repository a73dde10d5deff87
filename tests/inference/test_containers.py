"""`predict` and `score` on volumes, maps and video, checked with those formats' own libraries."""

import itertools
import json
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.examples import choose_examples
from sam_isa_plugins.inference.regions import SceneRegions
from sam_isa_plugins.inference.scoring import score_samples, summarise_scored
from sam_isa_plugins.io import MaskClasses, Sample
from support.colour_model import COLOURS, rows_of, squares, write_colour_model
from support.containers import itk_image, save_map, save_volume

GREYS = np.array([20, 120, 220], np.uint8)
ORGANS = MaskClasses(("background", "front", "back"), (0, 1, 2))


def test_a_volume_comes_back_in_its_geometry_and_is_scored_whole(predict, score, tmp_path):
    sitk = pytest.importorskip("SimpleITK")
    truth = np.zeros((6, 20, 24), np.uint8)
    truth[1:4, 2:12, 2:12], truth[4, 2:6, 14:18] = 1, 2
    # The model finds all of a. In b it misses a slice of the front, and all of the back.
    seen = {"a": truth, "b": truth * (np.arange(6) < 3)[:, None, None]}
    write_colour_model(tmp_path / "model.onnx", ORGANS, colours=GREYS[:, None].repeat(3, 1))
    for name, labels in seen.items():
        save_volume(tmp_path / f"in/{name}.nii.gz", itk_image(GREYS[labels], (0.5, 0.5, 2), (7, 8, 9)))
        save_volume(tmp_path / f"truth/{name}.nii.gz", itk_image(truth, (0.5, 0.5, 2), (7, 8, 9)))
    assert predict() == 0
    mask = sitk.ReadImage(tmp_path / "out/masks/b.nii.gz")
    assert (mask.GetSpacing(), mask.GetOrigin()) == ((0.5, 0.5, 2), (7, 8, 9))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(mask), seen["b"])
    rows = [row for row in rows_of(tmp_path / "out/images.csv") if row["image"] == "a.nii.gz"]
    assert [row["frame"] for row in rows] == list("012345") and rows[1]["unit"] == "mm2"
    assert (float(rows[1]["area.front"]), sum(float(row["volume.front"]) for row in rows)) == (25, 150)
    assert Image.open(tmp_path / "out/overlays/a.jpg").size == (24, 20)

    scores = score()
    assert (scores["Dice.front"], scores["Dice.back"]) == pytest.approx(((1 + 0.8) / 2, 0.5))
    assert (scores["HD95.front"], scores["HD95.back"]) == pytest.approx((2 / 2, np.linalg.norm([12, 10, 12]) / 2))
    assert scores["volumes"][1]["classes"]["front"]["volume"] == 100 and scores["volumeError.front"] == 25

    predictor = OnnxPredictor(tmp_path / "model.onnx")
    files = [(tmp_path / f"in/{name}.nii.gz", tmp_path / f"truth/{name}.nii.gz") for name in seen]
    samples = [Sample(*pair, frame=frame) for pair in files for frame in range(6)]
    scored = score_samples(predictor, samples, "validation", tmp_path / "validation")
    assert summarise_scored(predictor.task, scored).to_dict().items() <= scores.items()
    assert choose_examples(predictor.task, scored, samples).sections["Worst images"][0].name == "b.nii.gz, slice 1"


@pytest.mark.parametrize("in_windows", [False, True])
def test_a_map_keeps_its_place_and_no_data_counts_nowhere(in_windows, predict, score, tmp_path, monkeypatch):
    rasterio = pytest.importorskip("rasterio")
    labels = squares((1, 20, 20, 30), (1, 70, 5, 4), (1, 60, 85, 10), shape=(80, 100))
    pixels = COLOURS[labels]
    pixels[:, 90:] = 0
    write_colour_model(tmp_path / "model.onnx")
    scene = save_map(tmp_path / "in/a.tif", pixels, step=2, nodata=0)
    save_map(tmp_path / "truth/a.tif", labels, step=2)
    with monkeypatch.context() as patch:
        for name, value in {"MAX_PIXELS": 999, "WINDOW": 32, "MARGIN": 8}.items() if in_windows else ():
            patch.setattr(f"sam_isa_plugins.io.containers.maps.geotiff.{name}", value)
        assert predict("--write", "masks", "maps", "overlays", "geojson") == 0
    with rasterio.open(tmp_path / "out/masks/a.tif") as mask, rasterio.open(scene) as image:
        assert (mask.crs, mask.transform) == (image.crs, image.transform)
        values = mask.read(1, masked=True)
    assert values.mask[:, 90:].all() and np.array_equal(values[:, :90], 255 * labels[:, :90])
    assert len(json.loads((tmp_path / "out/geojson/a.geojson").read_text())["features"]) == 3
    (row,) = rows_of(tmp_path / "out/images.csv")
    assert (row["width"], row["unit"], float(row["area.spot"]), row["count.spot"]) == ("100", "m2", 966 * 4, "3")
    assert Image.open(tmp_path / "out/overlays/a.jpg").size == (100, 80) and score()["Dice@0.5"] == 1


@given(seed=st.integers(0, 999), side=st.integers(1, 9), density=st.sampled_from([0, 0.2, 0.4, 0.6]))
def test_regions_are_counted_once_across_windows(seed, side, density):
    mask, regions = np.random.default_rng(seed).random((17, 23)) < density, SceneRegions(23)
    for top in range(0, 17, side):
        for left in range(0, 23, side):
            regions.add(mask[top : top + side, left : left + side], top, left)
    assert regions.count == ndimage.label(mask, np.ones((3, 3)))[1]


def test_a_video_gets_an_overlay_of_its_length_and_a_row_for_each_frame(predict, tmp_path, capsys):
    pytest.importorskip("av")
    (tmp_path / "in").mkdir()
    video = cv2.VideoWriter(str(tmp_path / "in/clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, (64, 48))
    for side in range(0, 48, 8):
        video.write(COLOURS[squares((1, 0, 0, side))])
    video.release()
    (tmp_path / "in/cut.avi").write_bytes((tmp_path / "in/clip.avi").read_bytes()[:300])
    write_colour_model(tmp_path / "model.onnx")
    assert predict() == 1 and "cut.avi" in capsys.readouterr().err
    rows = [(row["frame"], row["time"], row["area.spot"]) for row in rows_of(tmp_path / "out/images.csv")]
    assert rows == [(str(frame), str(frame / 5), str(64 * frame**2)) for frame in range(6)]
    overlay = cv2.VideoCapture(str(tmp_path / "out/overlays/clip.mp4"))
    assert (overlay.get(cv2.CAP_PROP_FRAME_COUNT), overlay.get(cv2.CAP_PROP_FPS)) == pytest.approx((6, 5))
    assert [path.name for path in (tmp_path / "out").glob("*/*")] == ["clip.mp4"]
    for _ in range(2):
        assert predict("--write", "masks", inputs=["in/clip.avi"]) == 0
    assert np.count_nonzero(Image.open(tmp_path / "out/masks/clip/000002.png")) == 256


def test_the_progress_bar_moves_within_one_long_input(predict, tmp_path, capsys, monkeypatch):
    pytest.importorskip("SimpleITK")
    write_colour_model(tmp_path / "model.onnx", ORGANS, colours=GREYS[:, None].repeat(3, 1))
    save_volume(tmp_path / "in/long.nii.gz", itk_image(np.zeros((6, 20, 24), np.uint8), (0.5, 0.5, 2), (7, 8, 9)))
    monkeypatch.setattr("tqdm.std.time", partial(next, itertools.count(step=100)))  # So a redraw is always due.
    assert predict() == 0 and "5 parts of long.nii.gz" in capsys.readouterr().err
