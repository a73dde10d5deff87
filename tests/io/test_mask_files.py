"""Sets in which an image has several mask files: one for each class, or one for each object."""

import re

import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Manifest
from support.layouts import inspect, square, write_files
from support.pictures import save

FIRST, SECOND = square(2), square(20)


def write(root, images, first, second):
    """Each of three images has the first mask, and the image numbered 1 the second too."""
    write_files(root, images)
    for number in "123":
        save(root / first.replace("#", number), FIRST)
    save(root / second.replace("#", "1"), SECOND)


def first_sample(found):
    return min(found.manifest.pairs, key=lambda sample: sample.image)


@pytest.mark.parametrize(
    "pattern", ["masks/p#-{}-0.png", "masks/p#_{}.png", "masks/{}/p#.png", "{}/p#.png", "images/p#_{}_mask.png"]
)
@pytest.mark.parametrize("rare", ["hedge", "edge"])
def test_a_mask_file_for_each_class_keeps_the_rarer_class(pattern, rare, tmp_path):
    write(tmp_path, "images/p#.jpg", pattern.format("road"), pattern.format(rare))
    with pytest.raises(InputError, match="if they are classes") as question:
        inspect(tmp_path)
    found = inspect(tmp_path, masks=re.search(r"give --masks (\S+)", str(question.value))[1])
    names = [name.removesuffix("_mask") for name in found.manifest.classes.names]
    labels = first_sample(found).labels(found.manifest.classes)
    assert np.array_equal(labels, FIRST // 255 * names.index("road") + SECOND // 255 * names.index(rare))
    assert not found.left_out


def test_a_misspelt_class_is_refused(tmp_path):
    write(tmp_path, "images/p#.jpg", "masks/p#_cat.png", "masks/p#_dog.png")
    with pytest.raises(InputError, match="none of its masks are called dgo"):
        inspect(tmp_path, masks="cat,dgo")


@pytest.mark.parametrize(
    ("images", "first", "second", "names"),
    [
        ("p#/images/p#.jpg", "p#/masks/7fa#.png", "p#/masks/03c#.png", ["object"]),
        ("images/p#.jpg", "masks/p#/0.png", "masks/p#/1.png", ["object"]),
        ("images/#.jpg", "masks/#/cell_1.png", "masks/#/cell_2.png", ["cell"]),
        ("images/p#.jpg", "masks/p#_1.png", "masks/p#_2.png", ["object"]),
        ("images/p#.jpg", "masks/p#-cat-0.png", "masks/p#-dog-0.png", ["cat", "dog"]),
        ("case#/image.jpg", "case#/mask_1.png", "case#/mask_2.png", ["object"]),
    ],
)
def test_a_mask_file_for_each_object(images, first, second, names, tmp_path):
    write(tmp_path / "set", images, first, second)
    found = inspect(tmp_path / "set", objects=True)
    classes = found.manifest.classes
    assert (found.manifest.task, list(classes.names[1:]), found.left_out) == ("objects", names, [])
    assert sorted(first_sample(found).objects(classes).boxes.tolist()) == [[2, 4, 10, 12], [20, 4, 28, 12]]
    found.manifest.save(tmp_path / "manifest.json")
    assert Manifest.read(tmp_path / "manifest.json") == inspect(tmp_path / "manifest.json").manifest == found.manifest


def test_an_empty_folder_of_masks_is_an_image_without_objects(tmp_path):
    write(tmp_path, "images/p#.jpg images/p4.jpg", "masks/p#/a0.png", "masks/p#/a1.png")
    (tmp_path / "masks/p4").mkdir()
    counts = inspect(tmp_path, objects=True).survey.object_counts
    assert {sample.image.stem: count.total() for sample, count in counts.items()} == dict(p1=2, p2=1, p3=1, p4=0)


def test_numbered_files_may_be_versions_so_it_asks(tmp_path):
    write(tmp_path, "images/p#.jpg", "masks/p#_rater_1.png", "masks/p#_rater_2.png")
    with pytest.raises(InputError, match=r"add --objects .* --masks rater_1 or --masks rater_2$"):
        inspect(tmp_path)
    found = inspect(tmp_path, masks="rater_1")
    assert np.array_equal(first_sample(found).labels(found.manifest.classes), FIRST // 255)


def test_further_lesions_join_the_first(tmp_path):
    write(tmp_path, "p#.jpg", "p#_mask.png", "p#_mask_1.png")
    found = inspect(tmp_path)
    assert np.array_equal(first_sample(found).labels(found.manifest.classes), (FIRST | SECOND) // 255)


def test_real_nuclei_with_a_folder_for_each_image(real_data):
    root = real_data / "objects/nuclei-as-downloaded/stage1_train"
    counts = inspect(root, objects=True).survey.object_counts
    expected = {case.name: len(list(case.glob("masks/*.png"))) for case in root.iterdir()}
    assert {sample.image.stem: count.total() for sample, count in counts.items()} == expected
