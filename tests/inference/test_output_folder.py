"""What `predict` writes, and what it leaves alone."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sam_isa_plugins.errors import DivergedError
from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.writers.folder import OutputFolder
from sam_isa_plugins.io import read_labels
from support.colour_model import COLOURS, PLANTS, rows_of, save_photo, squares, write_colour_model
from support.pictures import draw_photo, save

LABELS = squares((1, 2, 2, 10), (1, 30, 40, 2), (2, 20, 4, 20), (1, 25, 9, 1))


@pytest.fixture(autouse=True)
def model_and_image(tmp_path):
    write_colour_model(tmp_path / "model.onnx", PLANTS)
    save_photo(tmp_path / "in/a.png", LABELS)


def files_below(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_table_has_each_classs_area_and_count_and_specks_can_be_dropped(predict, tmp_path):
    columns = "area.stem", "count.stem", "area.leaf", "count.leaf"
    assert predict() == 0
    np.testing.assert_array_equal(read_labels(tmp_path / "out/masks/a.png", PLANTS), LABELS)
    (row,) = rows_of(tmp_path / "out/images.csv")
    assert list(row)[:2] == ["image", "frame"] and row["image"] == "a.png"
    assert [row[column] for column in columns] == ["105", "3", "399", "1"]

    assert predict("--min-area", 5) == 0
    expected = squares((1, 2, 2, 10), (2, 20, 4, 20))  # The speck inside the leaf leaves no hole.
    np.testing.assert_array_equal(read_labels(tmp_path / "out/masks/a.png", PLANTS), expected)
    assert [[row[name] for name in columns] for row in rows_of(tmp_path / "out/images.csv")] == [
        ["100", "1", "400", "1"]
    ]


def test_tables_keep_earlier_images_and_names_stay_text(predict, tmp_path):
    save_photo(tmp_path / "more/=1+1.png", 0 * LABELS)
    for inputs in ("in", "more", "more"):
        assert predict("--write", "coco", inputs=[inputs]) == 0
    assert [row["image"] for row in rows_of(tmp_path / "out/images.csv")] == ["'=1+1.png", "a.png"]
    coco = json.loads((tmp_path / "out/coco/annotations.json").read_text())
    assert len(coco["images"]) == 2 and [shape["area"] for shape in coco["annotations"]] == [399, 100, 4, 1]
    assert {image["source"] for image in coco["images"]} == {rows_of(tmp_path / "out/images.csv")[0]["source"]}
    for name in ("images.csv", "sources.json", "coco/annotations.json"):
        assert str(tmp_path) not in (tmp_path / "out" / name).read_text()


@pytest.mark.parametrize(
    "name", ["masks/a.png", "overlays/a.jpg", "labelme/a.json", "coco/annotations.json", "images.csv"]
)
def test_an_edited_file_is_never_replaced(name, predict, tmp_path, capsys):
    options = "--write", "masks", "overlays", "labelme", "coco"
    assert predict(*options) == 0
    with (tmp_path / "out" / name).open("ab") as file:
        file.write(b"\n")
    before = files_below(tmp_path / "out")
    assert predict(*options, "--threshold", 0.99) == 2
    assert f"{name} has been edited" in capsys.readouterr().err and files_below(tmp_path / "out") == before


def test_an_edited_mask_stops_no_other_image(predict, tmp_path):
    assert predict() == 0
    corrected = save(tmp_path / "out/masks/a.png", 0 * LABELS).read_bytes()
    save_photo(tmp_path / "in/b.png", LABELS)
    assert predict(inputs=["in/b.png"]) == 0 and (tmp_path / "out/masks/a.png").read_bytes() == corrected


@pytest.mark.parametrize("name", ["masks/a.png", "masks/a_mask.PNG", "masks/other/1.tif", "images.csv"])
def test_nothing_is_written_among_a_users_own_files(name, predict, tmp_path, capsys):
    (own := tmp_path / "out" / name).parent.mkdir(parents=True)
    own.write_text("mine")
    assert predict() == 2 and f"{name} exists and is no earlier prediction" in capsys.readouterr().err
    assert files_below(tmp_path / "out") == {name: b"mine"}


def test_a_folder_from_before_the_record_of_sources_goes_on_and_loses_nothing(predict, tmp_path, capsys):
    out = tmp_path / "out"
    corrected = save(out / "masks/a.png", 0 * LABELS).read_bytes()
    (out / "index.json").write_text(json.dumps({"a": str(tmp_path / "in/a.png")}))
    (out / "mask-classes.json").write_text(json.dumps(PLANTS.to_dict()))
    assert predict() == 0 and "moved to" in capsys.readouterr().out
    assert (out / "earlier/masks/a.png").read_bytes() == corrected
    np.testing.assert_array_equal(read_labels(out / "masks/a.png", PLANTS), LABELS)


def test_what_a_killed_run_finished_reaches_the_tables(predict, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OutputFolder, "__exit__", lambda folder, *_: folder._journal._lock.release())
        assert predict() == 0 and not (tmp_path / "out/images.csv").exists()
    save_photo(tmp_path / "in/b.png", LABELS)
    assert predict(inputs=["in/b.png"]) == 0
    assert [row["image"] for row in rows_of(tmp_path / "out/images.csv")] == ["a.png", "b.png"]
    assert not list((tmp_path / "out").glob(".unfinished*")) and predict() == 0


def test_equal_stems_stay_apart_and_every_file_is_accounted_for(predict, tmp_path, capsys):
    sizes = {"a.png": (64, 48), "a.JPG": (40, 30), "day 2/a.png": (60, 30), "z.v1.png": (70, 30)}
    for name, size in sizes.items():
        save(tmp_path / "in" / name, np.zeros((*size[::-1], 3), np.uint8))
    (tmp_path / "in/broken.png").write_text("no picture")
    (tmp_path / "in/notes.txt").write_text("no picture")
    assert predict(out="in/out") == 1
    printed = capsys.readouterr()
    assert "broken.png" in printed.err and "notes.txt" in printed.out and "6 files: 4 used, 2 left out" in printed.out
    assert predict(out="in/out") == 1
    for kind in ("masks", "maps", "overlays"):
        written = (tmp_path / "in/out" / kind).rglob("*.*")
        assert sorted(Image.open(path).size for path in written) == sorted(sizes.values())
    assert json.loads((tmp_path / "in/out/index.json").read_text())["a-2"] == str(tmp_path / "in/a.png")


def test_no_single_input_ends_a_batch(predict, tmp_path, capsys):
    folder, long_name = tmp_path / "in", "n" * 250
    write_colour_model(tmp_path / "model.onnx", scale=None)
    save(folder / "a-strip.png", np.zeros((8, 70000), np.uint8))
    save(folder / f"{long_name}.bmp", draw_photo())
    save(folder / f"{long_name}.png", draw_photo())  # Its results' names, with -2, are too long.
    (folder / "loop.png").symlink_to("loop.png")
    (folder / "gone.png").symlink_to("nowhere")
    (folder / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    assert predict("--write", "overlays", "labelme", "probabilities") == 1
    skipped = re.findall(r"Skipped \S*/([^/:]+):", capsys.readouterr().err)
    assert sorted(skipped) == ["gone.png", "loop.png", f"{long_name}.png", "phone.HEIC"]
    overlays = sorted(path.name for path in (tmp_path / "out/overlays").iterdir())
    assert overlays == ["a-strip.png", "a.jpg", f"{long_name}.jpg"]
    assert (tmp_path / f"out/labelme/{long_name}.json").exists() and len(rows_of(tmp_path / "out/images.csv")) == 3


@pytest.mark.parametrize("scale", [1.0, None])
def test_nan_logits_are_an_error_and_no_empty_mask(scale, predict, tmp_path, capsys):
    model = write_colour_model(tmp_path / "model.onnx", bias=np.nan, scale=scale)
    assert predict() == 1 and "NaN" in capsys.readouterr().err and not list(tmp_path.glob("out/*/*.png"))
    with pytest.raises(DivergedError):
        OnnxPredictor(model)(COLOURS[LABELS])


def test_a_model_with_a_one_sided_class_sees_no_mirror_image(predict, tmp_path, capsys, monkeypatch):
    seen, logits = [], OnnxPredictor._logits
    monkeypatch.setattr(OnnxPredictor, "_logits", lambda self, images: seen.append(images) or logits(self, images))
    assert predict("--tta") == 0 and len(seen) == 2
    write_colour_model(tmp_path / "model.onnx", PLANTS, flips=())
    assert predict("--tta") == 0 and len(seen) == 3 and "--tta is not used" in capsys.readouterr().out
    np.testing.assert_array_equal(seen[2][0, :48], COLOURS[LABELS])


def test_a_kind_that_the_model_cant_give_is_refused(predict, capsys):
    assert predict("--write", "objects") == 2 and "a model of classes can write masks" in capsys.readouterr().err


@pytest.mark.parametrize("launcher", ["--gpus", "torchrun"])
def test_several_processes_write_what_one_does(launcher, predict, tmp_path):
    for side in range(3, 7):
        save_photo(tmp_path / f"in/{side}.png", squares((1, 0, 0, side)))
    (tmp_path / "in/4.png").write_text("no picture")
    options = "--write", "masks", "coco"
    assert predict(*options, out="alone") == 1
    if launcher == "--gpus":
        assert predict(*options, "--gpus", 2) == 1
    else:
        command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc_per_node=2"]
        command += ["-m", "sam_isa_plugins", "predict", tmp_path / "model.onnx", tmp_path / "in", *options]
        done = subprocess.run([*command, "--out", tmp_path / "out"], capture_output=True, text=True, check=False)
        assert done.returncode and done.stdout.count("Predicted 4 of 5") == 1, done.stderr
    assert files_below(tmp_path / "out") == files_below(tmp_path / "alone")
