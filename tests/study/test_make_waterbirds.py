"""The tool's sets have the promised shares, and no object or background on both sides."""

import csv
import json
import runpy

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from support.seg import ROOT

main = runpy.run_path(str(ROOT / "tools/make_waterbirds.py"))["main"]


@pytest.fixture
def arguments(tmp_path):
    """Red and white squares, before green and blue."""
    for name, colour in {"red": "#f00", "white": "#fff", "green": "#0f0", "blue": "#00f"}.items():
        (tmp_path / name).mkdir()
        for index in range(10):
            image = Image.new("RGBA", (32, 24), colour)
            if name in ("red", "white"):
                image.putalpha(Image.fromarray(np.pad(np.full((8, 16), 255, np.uint8), 8)))
            image.save(tmp_path / name / f"{name}{index}.png")
    sources = [
        "--objects",
        tmp_path / "red",
        tmp_path / "wh*/*.png",
        "--backgrounds",
        tmp_path / "green",
        tmp_path / "blue",
    ]
    return list(map(str, [tmp_path / "out", *sources]))


def test_each_seed_has_its_own_split_without_leaks(arguments, tmp_path):
    assert main([*arguments, "--seeds", "2", "--test", "0.5", "--agreement", "0.8"]) == 0
    tested = []
    for folder in sorted((tmp_path / "out").iterdir()):
        rows = list(csv.DictReader((folder / "metadata.csv").read_text().splitlines()))
        train, test = ([row for row in rows if row["split"] == split] for split in "02")
        assert sorted(row["y"] + row["place"] for row in train) == ["00"] * 4 + ["01", "10"] + ["11"] * 4
        assert sorted(row["y"] + row["place"] for row in test) == sorted(["00", "01", "10", "11"] * 5)
        for column in ("object_filename", "place_filename"):
            assert not {row[column] for row in train} & {row[column] for row in test}
        for row in rows:
            pixels = np.asarray(Image.open(folder / row["img_filename"])) > 127
            assert (pixels[12, 16, 2], pixels[1, 1, 2]) == (row["y"] == "1", row["place"] == "1")
        objects = json.loads((folder / "objects.json").read_text())
        misleading = [row["img_filename"] for row in test if row["y"] != row["place"]]
        assert [image["file_name"] for image in objects["images"]] == misleading
        assert coco.toBbox(objects["annotations"][0]["segmentation"]).tolist() == [8, 8, 16, 8]
        tested.append({row["object_filename"] for row in test})
    assert tested[0] != tested[1]
    assert main(arguments) == 2  # It replaces no set.


def test_objects_without_a_mask_are_refused(arguments, tmp_path, capsys):
    arguments[2] = str(tmp_path / "green")
    assert main(arguments) == 2
    assert "green0.png and its kind show no object" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
