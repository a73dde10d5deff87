from pathlib import Path

import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Sample, check_shapes, find_layout, read_image
from support.layouts import pair_folders
from support.pictures import save


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def stems(pairs):
    return "".join(pair.image.stem[-1] for pair in pairs).lower()


# Each gives the files, then the stems of train, of val and of each test set.
LAYOUTS = {
    "CAMO": ("Images/Train/a.jpg Images/Test/b.jpg GT/a.png GT/b.png", "a", "", {"Test": "b"}),
    "COD10K": (
        "Train/Image/COD10K-CAM-a.jpg Train/Image/COD10K-NonCAM-x.jpg Train/GT_Object/COD10K-CAM-a.png "
        "Train/GT_Object/COD10K-NonCAM-x.png Train/GT_Edge/COD10K-CAM-a.png Test/Image/b.jpg Test/GT_Object/b.png",
        "a",
        "",
        {"Test": "b"},
    ),
    "SINet": (
        "TrainDataset/Imgs/a.jpg TrainDataset/GT/a.png TrainDataset/Edge/a.png TestDataset/CAMO/Imgs/b.jpg "
        "TestDataset/CAMO/GT/b.png TestDataset/NC4K/Image/c.jpg TestDataset/NC4K/GT/c.png",
        "a",
        "",
        {"CAMO": "b", "NC4K": "c"},
    ),
    "ISTD": (
        "train/train_A/a.png train/train_B/a.png train/train_C/x.png test/test_A/b.png test/test_B/b.png",
        "a",
        "",
        {"test": "b"},
    ),
    "SBU": (
        "SBUTrain4KRecoveredSmall/ShadowImages/a.jpg SBUTrain4KRecoveredSmall/ShadowMasks/a.png "
        "SBU-Test/ShadowImages/b.jpg SBU-Test/ShadowMasks/b.png",
        "a",
        "",
        {"SBU-Test": "b"},
    ),
    "PraNet": (
        "TrainDataset/images/a.png TrainDataset/masks/a.png TestDataset/CVC-300/images/b.png "
        "TestDataset/CVC-300/masks/b.png TestDataset/Kvasir/images/c.png TestDataset/Kvasir/masks/c.png",
        "a",
        "",
        {"CVC-300": "b", "Kvasir": "c"},
    ),
    "Kvasir-SEG": ("images/a.jpg images/b.jpg masks/a.jpg masks/b.jpg", "ab", "", {}),
    "ClinicDB": ("Original/a.tif Ground+Truth/a.tif", "a", "", {}),
    "im and gt": ("im/a.jpg gt/a.png", "a", "", {}),
    "Image and Mask": ("Image/a.jpg Mask/a.png", "a", "", {}),
    "three splits": (
        "train/images/a.jpg train/masks/a.png valid/images/b.jpg valid/masks/b.png test/images/c.jpg test/masks/c.png",
        "a",
        "b",
        {"test": "c"},
    ),
    "mmseg": ("img_dir/train/a.jpg ann_dir/train/a.png img_dir/val/b.jpg ann_dir/val/b.png", "a", "b", {}),
    "side by side": ("train/a.jpg train/a_mask.png val/b.jpg val/b_mask.png", "a", "b", {}),
    "test without masks": ("train/images/a.jpg train/masks/a.png test/images/b.jpg", "a", "", {}),
    "unpacked into a folder": ("latest/images/a.jpg latest/masks/a.png __MACOSX/images/._a.jpg", "a", "", {}),
}


def unpack(root, name, case=str):
    touch(root, *case(LAYOUTS[name][0]).replace("+", "\0").replace(" ", "\n").replace("\0", " ").split("\n"))
    return root


@pytest.mark.parametrize("case", [str, str.lower, str.upper])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_as_downloaded(name, case, tmp_path):
    root = unpack(tmp_path / "my test données", name, case)
    _, train, val, tests = LAYOUTS[name]
    layout = find_layout(root)
    assert (stems(layout.train), stems(layout.val)) == (train, val)
    assert {name: stems(pairs) for name, pairs in layout.tests.items()} == {case(k): v for k, v in tests.items()}
    assert layout.one_set("train") == layout.train
    assert all(pair.mask != pair.image and "_C" not in pair.mask.parent.name for pair in layout.train)


@pytest.mark.parametrize(
    ("name", "folder", "split", "expected"),
    [
        ("CAMO", "", "test", "b"),
        ("CAMO", "Images", "test", "b"),
        ("CAMO", "Images/Train", None, "a"),
        ("CAMO", "Images/Test", "test", "b"),
        ("SBU", "SBU-Test", None, "b"),
        ("ISTD", "train", None, "a"),
        ("PraNet", "TestDataset/Kvasir", "test", "c"),
        ("Kvasir-SEG", "", "test", "ab"),
        ("Kvasir-SEG", "images", None, "ab"),
        ("three splits", "", "val", "b"),
    ],
)
def test_one_set_or_split(name, folder, split, expected, tmp_path, monkeypatch):
    assert stems(find_layout(unpack(tmp_path, name) / folder).one_set(split)) == expected
    monkeypatch.chdir(tmp_path / folder)
    assert stems(find_layout(Path()).one_set(split)) == expected


@pytest.mark.parametrize(
    ("name", "folder", "split", "message"),
    [
        ("CAMO", "", None, "has several splits"),
        ("CAMO", "", "val", "has no val split"),
        ("CAMO", "GT", None, "found no folder of images"),
        ("CAMO", "gone", None, "gone: no such folder"),
        ("PraNet", "", "test", "several sets.*CVC-300.*Kvasir"),
        ("PraNet", "TestDataset", "train", "several sets"),
        ("test without masks", "test", None, "images: has no folder of masks"),
    ],
)
def test_what_is_missing_or_ambiguous_is_an_error(name, folder, split, message, tmp_path):
    with pytest.raises(InputError, match=message):
        find_layout(unpack(tmp_path, name) / folder).one_set(split)


def test_pairing_by_stem(tmp_path):
    touch(tmp_path / "i", "a.b.JPG", "caf\u00e9.jpg", "face_mask.jpg", "IMG 1.jpg", "Thumbs.db", ".DS_Store")
    touch(tmp_path / "m", "a.b_mask.png", "cafe\u0301.png", "face_mask.png", "img 1_MASK.PNG", "spare.png", "._a.b.png")
    assert {pair.image.name: pair.mask.name for pair in pair_folders(tmp_path / "i", tmp_path / "m")} == {
        "a.b.JPG": "a.b_mask.png",
        "caf\u00e9.jpg": "cafe\u0301.png",
        "face_mask.jpg": "face_mask.png",
        "IMG 1.jpg": "img 1_MASK.PNG",
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("i/a.jpg", "m: no such folder"),
        ("i/notes.txt m/a.png", "i: holds no images"),
        ("i/a.jpg i/b.jpg m/a.png", r"no mask in .*m for b\.jpg; --skip-unlabelled"),
        ("i/a.jpg m/a.png m/a.jpg", r"a\.jpg: has 2 masks .*: a\.jpg, a\.png"),
        ("i/a.jpg m/a.png m/a_mask.png", r"a\.png, a_mask\.png"),
        ("i/a.jpg m/a.png m/A_mask.png", r"has 2 masks"),
        ("i/a.jpg i/a.png m/a.png", r"a\.png: is the mask of two files"),
    ],
)
def test_pairing_errors_name_the_files(files, message, tmp_path):
    touch(tmp_path, *files.split())
    with pytest.raises(InputError, match=message):
        pair_folders(tmp_path / "i", tmp_path / "m")


def pair_of(folder, mask_shape, orientation=None):
    image = save(folder / "image.jpg", np.zeros((300, 400), np.uint8), orientation=orientation)
    return [Sample(image, save(folder / "mask.png", np.zeros(mask_shape, np.uint8)))]


@pytest.mark.parametrize("shape", [(300, 400), (240, 320), (900, 1200), (297, 403), (38, 50)])
def test_another_scale_or_a_few_pixels_off_is_fine(shape, tmp_path):
    assert check_shapes(pair_of(tmp_path, shape)) is None


@pytest.mark.parametrize("shape", [(400, 300), (400, 400), (270, 400), (8, 8), (4, 3)])
def test_another_shape_is_an_error(shape, tmp_path):
    with pytest.raises(InputError, match=r"mask\.png: its shape, .* is not that of .*image\.jpg, 400×300$"):
        check_shapes(pair_of(tmp_path, shape))


def test_the_mask_of_a_turned_image_must_be_upright(tmp_path):
    check_shapes(pair_of(tmp_path, (400, 300), orientation=6))
    with pytest.raises(InputError, match="only one of them has an EXIF rotation"):
        check_shapes(pair_of(tmp_path, (300, 400), orientation=6))


def test_a_png_with_its_rotation_after_the_pixels(tmp_path):
    image = save(tmp_path / "image.png", np.zeros((30, 40), np.uint8), orientation=6)
    data = image.read_bytes()
    tag, pixels, end = (data.index(chunk) - 4 for chunk in (b"eXIf", b"IDAT", b"IEND"))
    image.write_bytes(data[:tag] + data[pixels:end] + data[tag:pixels] + data[end:])
    check_shapes([Sample(image, save(tmp_path / "upright.png", np.zeros((40, 30), np.uint8)))])
    assert read_image(image).shape == (40, 30, 3)
