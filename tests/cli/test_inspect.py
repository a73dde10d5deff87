import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.cli.main import main
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import DataOptions, Manifest, Sample, inspect_data, survey
from sam_isa_plugins.io.labels.colours import class_colours
from support.annotations import write_coco_set
from support.pictures import MASK_FORMS, VOC_COLOURS, draw_labels, draw_photo, paint, save


@pytest.fixture
def inspect(tmp_path):
    def run(*arguments):
        status = main(["inspect", *map(str, arguments), "--out", str(tmp_path / "out")])
        return status or json.loads((tmp_path / "out/manifest.json").read_bytes())

    return run


def write_set(root, names, values=(0, 255), seed=0, **options):
    labels = [draw_labels(len(values), seed + number) for number in range(len(names))]
    for number, name in enumerate(names):
        save(root / f"images/{name}.png", draw_photo(seed + number))
        save(root / f"masks/{name}.png", paint(labels[number], values), **options)
    return labels


def stems(manifest, split):
    return [entry["image"].rpartition("/")[2].removesuffix(".png") for entry in manifest["splits"][split]]


def test_it_shows_the_classes_in_a_table_a_manifest_and_a_sheet(inspect, tmp_path, capsys):
    labels = write_set(tmp_path / "a", "123", (0, 1, 2, 11)) + write_set(tmp_path / "b", "123", (0, 1, 2, 11), seed=3)
    manifest = inspect(tmp_path / "a", tmp_path / "b", "--classes", "sky", "<b>", "車", "--ignore", 11)
    counts = np.bincount(np.ravel(labels))[:3]
    assert [(entry["name"], entry["values"]) for entry in manifest["classes"]] == [
        ("sky", [0]),
        ("<b>", [1]),
        ("車", [2]),
    ]
    assert [entry["share"] for entry in manifest["classes"]] == pytest.approx(counts / counts.sum())
    assert (manifest["ignore"], len(stems(manifest, "train")), len(stems(manifest, "val"))) == ([11], 5, 1)
    printed = capsys.readouterr().out
    assert printed.index("| sky ") < printed.index("| <b> ") and f"{counts[0] / counts.sum():.1%}" in printed
    legend = np.asarray(Image.open(tmp_path / "out/sheet.jpg"), int)[20]
    for colour in class_colours(Manifest.read(tmp_path / "out/manifest.json").classes):
        assert np.sum(np.abs(legend - colour).max(axis=1) < 16) >= 10


def test_it_loads_neither_torch_nor_a_toolbox(tmp_path):
    write_coco_set(tmp_path)
    program = (
        "import sys; from sam_isa_plugins.cli.main import main; "
        "sys.exit(main(['inspect', '.']) or bool({'torch', 'mmengine'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False).returncode == 0


@pytest.mark.parametrize("kind", ["colours", "palette", "cells", "coco"])
def test_a_manifest_gives_itself_back_and_an_edited_one_is_kept(kind, inspect, tmp_path):
    root = tmp_path / "dätä"
    if kind == "coco":
        write_coco_set(root)
    else:
        write_set(
            root,
            "123",
            VOC_COLOURS if kind == "colours" else range(6),
            palette=VOC_COLOURS if kind == "palette" else None,
        )
    first = inspect(root, *(["--classes", "background=0", "cell=other"] if kind == "cells" else []))
    assert inspect(tmp_path / "out/manifest.json") == first
    (tmp_path / "out/manifest.json").write_text("edited")
    assert inspect(root) == inspect(root) != 2
    assert (tmp_path / "out/manifest.previous.json").read_text() == "edited"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest: manifest["classes"].pop(), "the value 2 is none of the classes"),
        (lambda manifest: manifest["classes"][1].pop("values"), "manifest.json: classes[1].values is missing"),
        (lambda manifest: manifest["classes"][1].update(values=["red"]), "classes[1].values: a mask value is"),
        (lambda manifest: manifest.update(format_version=99), "upgrade"),
        (lambda manifest: manifest.update(range=[5, 1]), "manifest.json: an intensity range"),
        (lambda manifest: manifest["splits"]["val"].extend(manifest["splits"]["train"]), "both a training and a"),
        (lambda manifest: manifest["splits"]["val"][0].update(image="gone.png"), "set/gone.png: can't be read"),
    ],
)
def test_a_wrong_edit_gets_one_line(edit, message, inspect, tmp_path, capsys):
    write_set(tmp_path / "set", "123", (0, 1, 2))
    edit(manifest := inspect(tmp_path / "set"))
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert inspect(tmp_path / "manifest.json") == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1


def test_variants_and_copies_stay_on_one_side(inspect, tmp_path):
    write_set(tmp_path / "set", [f"{photo}_jpg.rf.{photo}{number}f" for photo in "abcd" for number in range(3)])
    write_set(tmp_path / "set", "efgh", seed=20)
    for name in "efgh":
        Image.open(tmp_path / f"set/images/{name}.png").resize((256, 192)).save(tmp_path / f"set/images/{name}2.jpg")
        shutil.copy(tmp_path / f"set/masks/{name}.png", tmp_path / f"set/masks/{name}2.png")
    manifest = inspect(tmp_path / "set")
    train, val = ({stem[0] for stem in stems(manifest, split)} for split in ("train", "val"))
    assert val and not train & val


def test_a_validation_image_that_is_a_copy_is_named(inspect, tmp_path, capsys):
    write_set(tmp_path / "train", "abc")
    write_set(tmp_path / "val", "xy", seed=2)
    assert (
        inspect(tmp_path / "train", "--val-images", tmp_path / "val/images", "--val-masks", tmp_path / "val/masks") != 2
    )
    copies = [line for line in capsys.readouterr().out.splitlines() if "repeats" in line]
    assert len(copies) == 1
    assert f"{tmp_path}/val/images/x.png repeats the training image {tmp_path}/train/images/c.png" in copies[0]


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    root = tmp_path_factory.mktemp("forms")
    image = save(root / "image.png", draw_photo())
    masks = [write(root / str(number), draw_labels(seed=number)) for number, write in enumerate(MASK_FORMS.values())]
    return [Sample(image, mask) for mask in masks]


@given(data=st.data())
def test_the_order_of_files_changes_nothing(forms, data):
    def outcome(pairs):
        try:
            found = survey(pairs)
        except InputError as error:
            return str(error)
        return found.classes, found.shares

    pairs = data.draw(st.lists(st.sampled_from(forms), min_size=2, max_size=5, unique=True))
    assert outcome(pairs) == outcome(data.draw(st.permutations(pairs)))


@given(
    values=st.sampled_from([(0, 255), (0, 1, 255), (0, 1, 2)]),
    later=st.lists(st.integers(0, 255), min_size=3, max_size=3),
)
def test_once_the_manifest_is_fixed_no_other_file_matters(tmp_path_factory, values, later):
    root = tmp_path_factory.mktemp("fixed")
    write_set(root, "123", values)
    found = inspect_data(DataOptions([str(root)], ignore=["255"] if values == (0, 1, 255) else None)).manifest
    found.save(root / "manifest.json")
    write_set(root, "234", later)
    manifest = Manifest.read(root / "manifest.json")
    (first,) = (pair for pair in manifest.pairs if pair.image.stem == "1")
    expected = paint(draw_labels(len(values)), (0, 1, 255 if values[-1] == 255 else 2))
    assert manifest == found and np.array_equal(first.labels(manifest.classes), expected)


AERIAL = "land=#8429f6 road=#6ec1e4 building=#3c1098 water=#e2a929 vegetation=#fedd3a --ignore 0x9b9b9b 0"


@pytest.mark.parametrize(
    ("name", "options", "counts", "classes", "largest"),
    [
        ("CamVid", "--ignore 11", [123, 21], 11, "class_3"),
        ("DRIVE", "--masks 1st_manual", [17, 3, 8], 2, "background"),
        ("aerial", f"--classes {AERIAL}", [10, 5], 5, "land"),
        ("lanes-labelme", "", [3, 1], 2, "background"),
        ("lanes-voc", "", [3, 1], 2, "background"),
        ("facades-coco", "", [5, 2, 2], 10, "facade"),
        ("potholes-yolo", "", [18, 4], 2, "background"),
        ("potholes-yolo/train", "", [15, 3], 2, "background"),
    ],
)
def test_sets_as_downloaded(name, options, counts, classes, largest, inspect, real_data):
    manifest = inspect(real_data / "as-downloaded" / name, *options.split())
    assert (list(map(len, manifest["splits"].values())), len(manifest["classes"])) == (counts, classes)
    assert max(manifest["classes"], key=lambda entry: entry["share"])["name"] == largest


@pytest.mark.parametrize("kinds", [("#_bob.png", "#_kim.png"), ("bob/#.png", "kim/#.png")], ids=["endings", "folders"])
def test_with_two_folders_the_options_that_it_offers_work_as_typed(kinds, inspect, tmp_path, capsys):
    for number in range(3):
        save(tmp_path / f"photos/{number}.png", draw_photo(number))
        for kind in kinds:
            save(tmp_path / "my labels" / kind.replace("#", str(number)), paint(draw_labels(2, number), (0, 255)))
    assert inspect("--images", tmp_path / "photos", "--masks", tmp_path / "my labels") == 2
    offered = capsys.readouterr().err.partition("pick one with ")[2].split(" or ")
    for option, kind in zip(offered, kinds, strict=True):
        manifest = inspect("--images", tmp_path / "photos", *shlex.split(option))
        masks = {Path(manifest["root"], pair["mask"]) for pairs in manifest["splits"].values() for pair in pairs}
        assert masks == {tmp_path / "my labels" / kind.replace("#", str(number)) for number in range(3)}


def test_drive_asks(inspect, real_data, capsys):
    assert inspect(real_data / "as-downloaded/DRIVE") == 2
    assert capsys.readouterr().err.endswith("--masks 1st_manual or --masks mask\n")


def test_with_group_folders_of_any_name_are_one_set_and_stay_whole(inspect, tmp_path, capsys):
    for seed, name in enumerate(("anna/left", "anna/right", "bo/left", "bo/right")):
        write_set(tmp_path / "set" / name, "12", seed=2 * seed)
    assert inspect(tmp_path / "set") == 2 and "holds several sets" in capsys.readouterr().err
    splits = inspect(tmp_path / "set", "--group", "^[^/]+")["splits"]
    assert sorted({entry["group"] for entry in entries}.pop() for entries in splits.values()) == ["anna", "bo"]
    assert list(map(len, splits.values())) == [4, 4]


def test_the_printed_counts_balance_and_a_file_names_everything(inspect, tmp_path, capsys):
    write_set(tmp_path / "set", "123")
    notes = [tmp_path / f"set/notes{number // 4:02}/{number:02}.md" for number in range(48)]
    for note in notes:
        note.parent.mkdir(exist_ok=True)
        note.touch()
    inspect(tmp_path / "set")
    assert sum(map(int, re.findall(r": (\d+) not read as", capsys.readouterr().out))) == 48
    listed = (tmp_path / "out/left-out.txt").read_text().splitlines()
    assert [line.partition(": ")[0] for line in listed] == list(map(str, notes))
