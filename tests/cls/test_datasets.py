import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.cls.corruptions import IMAGENET_C
from sam_isa_plugins.cls.datasets import ImageNet1k, ImageNetC, ImageNetR, Waterbirds
from sam_isa_plugins.cls.datasets.imagenet import read_list
from sam_isa_plugins.cls.datasets.waterbirds import read_metadata
from sam_isa_plugins.cls.watermark import AddWatermark
from sam_isa_plugins.errors import InputError
from support.classification import CARTON, GOLDFISH, small_config, write_classes, write_corruptions


def test_a_subset_of_the_class_folders_keeps_its_true_indices_and_strays_are_passed_over(tmp_path):
    write_classes(tmp_path / "val", [(CARTON, CARTON), (GOLDFISH, CARTON)])
    for stray in (".DS_Store", "README.txt", "n02971356/._0.JPEG", "n02971356/Thumbs.db"):
        (tmp_path / "val" / stray).touch()
    assert ImageNet1k(tmp_path).get_gt_labels().tolist() == [1, 478]
    (tmp_path / "val/cats").mkdir()
    with pytest.raises(InputError, match="cats: not named by an ImageNet-1k WNID"):
        ImageNet1k(tmp_path)


@pytest.mark.parametrize("content", [b"", b"<html>"])
def test_a_damaged_image_is_named(tmp_path, content):
    (write_classes(tmp_path / "val", [(CARTON, CARTON)]) / "n02971356/0.JPEG").write_bytes(content)
    with pytest.raises(InputError, match=r"0.JPEG: can't be read"):
        ImageNet1k(tmp_path, pipeline=small_config().test_pipeline)[0]


def test_the_real_list_and_the_real_folders_agree(real_data):
    listed, found = ImageNet1k(real_data / "imagenet"), ImageNet1k(real_data / "imagenet/val", split="")
    assert len(listed) == 99
    assert [listed.get_data_info(i) for i in range(99)] == [found.get_data_info(i) for i in range(99)]


@given(
    st.sampled_from(["{} {}", "{}\t{}", "{},{}", '"{}";"{}";', "  {}   {}.0 "]),
    st.sampled_from(["", "\ufeff", "My list\n\nfile,label\n", "# a.JPEG was here\n"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path_factory, line, heading, ending):
    path = tmp_path_factory.mktemp("list") / "val.txt"
    text = heading + line.format("n01\\b é 2.JPEG", 7) + ending + line.format("c.jpg", 999) + ending
    path.write_bytes(text.encode())
    assert read_list(path) == [("n01/b é 2.JPEG", 7), ("c.jpg", 999)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.JPEG 1\nb.JPEG 1000", "line 2: expected an image and a class"),
        (b"a.JPEG\nb.JPEG 1", "line 1: expected"),
        (b"a.JPEG -1", "line 1: expected"),
        (b"a.JPEG 1\nb.JP", "line 2: expected"),
        (b"490\n361\n", "no line has an image and a class"),
        ("a.JPEG 1".encode("utf-16"), "save it as UTF-8"),
        (b"elsewhere.JPEG 1", "elsewhere.JPEG, does not exist"),
    ],
)
def test_a_bad_list_is_named_with_its_line(tmp_path, content, message):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"list.txt.*{message}"):
        ImageNet1k(tmp_path, ann_file="list.txt")


def test_imagenet_r_refuses_a_class_outside_its_200(tmp_path):
    with pytest.raises(InputError, match="n02971356: not one of ImageNet-R's"):
        ImageNetR(write_classes(tmp_path, [(CARTON, CARTON)]))


@given(st.sampled_from(",;\t"), st.sampled_from(["", "\ufeff", "Birds\n\n"]), st.sampled_from(["{}", '"{}"', " {} "]))
def test_the_waterbirds_table_reads_the_same_however_it_was_saved(tmp_path_factory, delimiter, heading, cell):
    rows = [("Place", "Y", "img_filename", "split"), (0, 1, "a/1.jpg", 2), ("",) * 4, ("1.0", 0, "a\\2.jpg", 0)]
    path = tmp_path_factory.mktemp("birds") / "metadata.csv"
    path.write_bytes((heading + "\r\n".join(delimiter.join(map(cell.format, row)) for row in rows)).encode())
    assert read_metadata(path) == [("a/1.jpg", 1, "test", 2), ("a/2.jpg", 0, "train", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("img_filename,y,split,place\na.jpg,2,0,0", "line 2: y must be from 0 to 1, not '2'"),
        ("img_filename,y,split,place\n\na.jpg,1,0", "line 3: place must be"),
        ("img_filename,y,split,place\na,b.jpg,1,0,0", "line 2: 5 values under 4 columns"),
        ("img_filename,y,split,place\na.jpg,1,0,0", r"no row is in split 2 \(test\)"),
        ("img_filename,y,split\na.jpg,1,0", "no header names"),
    ],
)
def test_a_bad_waterbirds_table_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "metadata.csv").write_text(text)
    with pytest.raises(InputError, match=f"metadata.csv.*{message}"):
        Waterbirds(tmp_path, "test")


def test_the_real_waterbirds_table(real_data):
    rows = [line.split(",") for line in (real_data / "waterbirds/metadata.csv").read_text().splitlines()[1:]]
    expected = Counter({"00": 0, "01": 1, "10": 2, "11": 3}[row[2] + row[4]] for row in rows if row[3] == "2")
    dataset = Waterbirds(real_data / "waterbirds", "test")
    assert Counter(dataset.get_data_info(index)["group"] for index in range(len(dataset))) == expected


def test_imagenet_c_is_found_under_families_without_the_extras_and_is_not_resized(tmp_path):
    write_corruptions(tmp_path / "noise", dict.fromkeys(IMAGENET_C[:3], 0))
    write_corruptions(tmp_path, dict.fromkeys([*IMAGENET_C[3:], "extra/spatter"], 0))
    dataset = ImageNetC(tmp_path, pipeline=small_config().test_pipeline)
    assert len(dataset) == 75
    assert (dataset[0]["inputs"].shape, dataset[0]["data_samples"].group) == ((3, 8, 8), "gaussian_noise")


def test_whatever_imagenet_c_lacks_is_named(tmp_path):
    write_corruptions(tmp_path, dict.fromkeys(IMAGENET_C, 0))
    for folder in ("snow", "frost/3", "fog/2/n01443537"):
        shutil.rmtree(tmp_path / folder)
    lacking = r"lacks snow \(absent\), frost \(no severity 3\), fog \(severity 2 has 0 of 1 images\)$"
    with pytest.raises(InputError, match=lacking):
        ImageNetC(tmp_path)


@pytest.mark.parametrize(("side", "font_size"), [(224, 36), (384, 62), (320, 51)])
def test_the_watermark_is_six_square_glyphs_of_half_transparent_white(side, font_size):
    marked = AddWatermark()({"img": np.full((side, side, 3), 100, np.uint8)})["img"]
    rows, columns = np.nonzero(marked[..., 0] != 100)
    assert (marked.min(), marked.max()) == (100, round(100 + 155 * 128 / 255))
    assert columns.min() == pytest.approx(0.01 * side, abs=3)
    assert columns.max() == pytest.approx(0.01 * side + 6 * font_size, abs=4)
    assert 0.4 * side < rows.min() < rows.max() < 0.4 * side + 1.3 * font_size
    first, second, third = (marked[:, int(0.01 * side) + n * font_size :][:, :font_size] for n in range(3))
    assert np.array_equal(first, third) and not np.array_equal(first, second)  # Not a font's box for "no glyph".
