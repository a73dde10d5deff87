"""Files that list the splits are followed, wherever they were written."""

import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import find_layout
from support.layouts import write_files

SPLITS = {"train": "12", "val": "3", "test": "4"}


def splits_of(root):
    layout = find_layout(root)
    splits = (layout.train, layout.val, *layout.tests.values())
    return ["".join(sample.image.stem[-1] for sample in samples) for samples in splits], layout.left_out


def write_lists(folder, line, splits=SPLITS, name="{}.txt"):
    folder.mkdir(parents=True, exist_ok=True)
    for split, numbers in splits.items():
        (folder / name.format(split)).write_text("".join(f"{line.replace('#', number)}\n" for number in numbers))


@pytest.mark.parametrize(
    ("settings", "lists", "line"),
    [
        ("path: pets\ntrain: train.txt\nval: val.txt\ntest: test.txt", "pets", "./images/p#.jpg"),
        ("path: /home/x/pets\ntrain: train.txt\nval: val.txt\ntest: test.txt", "pets", "/home/x/pets/images/p#.jpg"),
        ("train: /data/v2/train.txt\nval: /data/v2/val.txt\ntest: /data/v2/test.txt", ".", "/data/v2/all/p#.png"),
        ("train: D:\\a\\l\\train.txt\nval: D:\\a\\l\\val.txt\ntest: D:\\a\\l\\test.txt", "l", "D:\\a\\obj\\p#.JPG"),
        ("Train: train.txt\nValidation: val.txt\nTest: test.txt", ".", "data/images/p#.jpg"),
    ],
)
def test_yolo_lists_from_any_machine(settings, lists, line, tmp_path):
    write_files(tmp_path, "pets/images/p#.jpg pets/labels/p#.txt pets/images/p4.jpg pets/labels/p4.txt")
    (tmp_path / "data.yaml").write_text(f"{settings}\nnames: [cat]")
    write_lists(tmp_path / lists, line)
    assert splits_of(tmp_path) == (["12", "3", "4"], [])


def test_yolo_folders_under_a_path_and_one_that_it_does_not_name(tmp_path):
    names = " ".join(f"set/images/{name}.jpg set/labels/{name}.txt" for name in ("a/1", "a/2", "b/3", "c/4", "d/5"))
    write_files(tmp_path, names)
    (tmp_path / "data.yaml").write_text("path: ../set\ntrain: images/a\nval: images/b\ntest: images/c\nnames: [cat]")
    splits, left_out = splits_of(tmp_path)
    assert splits == ["12", "3", "4"] and "1 in no split that is listed (5.jpg)" in left_out[0]


def test_a_test_list_inside_the_training_folder_is_not_trained_on_and_must_exist(tmp_path):
    write_files(tmp_path, "images/p#.jpg labels/p#.txt")
    (tmp_path / "data.yaml").write_text("train: images\nval: images\ntest: held.txt\nnames: [cat]")
    with pytest.raises(InputError, match=r"data\.yaml: the list in `test: held\.txt` is not beside it"):
        find_layout(tmp_path)
    (tmp_path / "held.txt").write_text("images/p2.jpg\nimages/p9.jpg")
    splits, left_out = splits_of(tmp_path)
    assert splits == ["13", "", "2"] and "held.txt: 1 listed, but not among the images (images/p9.jpg)" in left_out[0]


@pytest.mark.parametrize(
    ("folder", "name", "line"),
    [
        (".", "{}.txt", "v1.#"),
        ("splits", "{}.txt", "v1.#.jpg"),
        (".", "{}_list.txt", "images/v1.#.jpg masks/v1.#.png"),
        ("ImageSets/Main", "{}.txt", "v1.#"),
    ],
)
def test_lists_beside_masks(folder, name, line, tmp_path):
    write_files(tmp_path, "images/v1.#.jpg masks/v1.#.png images/v1.4.jpg masks/v1.4.png")
    write_lists(tmp_path / folder, line, name=name)
    assert splits_of(tmp_path) == splits_of(tmp_path / "images") == (["12", "3", "4"], [])


def test_without_a_training_list_the_rest_is_for_training(tmp_path):
    write_files(tmp_path, "images/#.jpg masks/#.png")
    write_lists(tmp_path, "#", {"test": "2"})
    assert splits_of(tmp_path) == (["13", "", "2"], [])


def test_real_voc_boxes_follow_their_lists(real_data):
    layout = find_layout(real_data / "objects/blood")
    assert (len(layout.train), len(layout.val), layout.train[0].format, layout.left_out) == (205, 40, "voc", [])
