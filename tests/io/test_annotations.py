import base64
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import IGNORE, Sample, find_layout, read_image, read_labels, survey
from sam_isa_plugins.io.annotations.shapes import Drawing, polygons_shape
from support.annotations import (
    HEIGHT,
    WIDTH,
    coco_content,
    labelme_content,
    outline,
    scene,
    write_coco_set,
    write_json,
    write_photos,
    write_yolo_set,
)
from support.pictures import save

pytestmark = pytest.mark.cross_section


def read(root, *options):
    pairs = find_layout(root).train
    classes = survey(pairs, *options).classes
    return classes.names, pairs[0].labels(classes)


def iou(first, second):
    return np.sum(first & second) / np.sum(first | second)


@pytest.mark.parametrize("write", [write_coco_set, write_yolo_set])
def test_smaller_shapes_lie_on_top_and_unused_categories_are_no_classes(write, tmp_path):
    write(tmp_path)
    names, labels = read(tmp_path)
    assert names == ("background", "window", "wall") and np.array_equal(labels, scene())


@given(st.lists(st.tuples(st.integers(-200, 1500), st.integers(-200, 1100)), min_size=3, max_size=7))
def test_a_polygon_drawn_in_its_box_is_pycocotools_own(tenths):
    polygon = (np.ravel(tenths) / 10 + 0.03).tolist()
    expected = coco_masks.decode(coco_masks.frPyObjects([polygon], HEIGHT, WIDTH))[..., 0]
    drawn = Drawing((WIDTH, HEIGHT), [polygons_shape("a", [polygon], (WIDTH, HEIGHT))]).paint({"a": 1})
    assert np.count_nonzero(drawn != expected) <= 4


@pytest.mark.parametrize("compressed", [True, False])
def test_run_lengths_in_cvats_layout(compressed, tmp_path):
    names = [f"day/{path.name}" for path in write_photos(tmp_path / "images/default/day")]
    content, ring = coco_content(names, ["wall"]), scene() == 2
    edges = np.flatnonzero(np.diff(ring.ravel("F"), prepend=False, append=True))
    counts = (
        coco_masks.encode(np.asfortranarray(ring))["counts"].decode() if compressed else np.diff([0, *edges]).tolist()
    )
    content["annotations"][0] |= dict(iscrowd=1, segmentation=dict(size=[HEIGHT, WIDTH], counts=counts))
    file = write_json(tmp_path / "annotations/instances_default.json", content)
    assert np.array_equal(read(tmp_path)[1], ring)
    assert find_layout(tmp_path / "images", labels=file).train == find_layout(tmp_path).train


@pytest.mark.parametrize("spell", [float, str])
def test_ids_in_another_spelling(spell, tmp_path):
    content = coco_content([path.name for path in write_photos(tmp_path)])
    for shape in content["annotations"]:
        shape.update(image_id=spell(shape["image_id"]), category_id=spell(shape["category_id"]))
    write_json(tmp_path / "set.json", content)
    assert np.array_equal(read(tmp_path)[1], scene())


def test_a_folder_of_masks_comes_before_annotation_files_unless_they_are_picked(tmp_path):
    photos = write_photos(tmp_path / "Train/Image")
    masks = [save(tmp_path / f"Train/GT_Object/{photo.stem}.png", scene()) for photo in photos]
    file = write_json(tmp_path / "Train/CAM_Instance_Train.json", coco_content([photo.name for photo in photos]))
    layout = find_layout(tmp_path)
    assert [pair.mask for pair in layout.train] == masks and file.name in layout.left_out[0]
    assert {pair.mask for pair in find_layout(tmp_path, "coco").train} == {file}


def test_coco_files_split_one_folder_of_images_and_the_rest_is_named(tmp_path):
    names = [path.name for path in write_photos(tmp_path / "images", count=4)]
    write_json(tmp_path / "annotations/instances_train2017.json", coco_content(names[:2]))
    write_json(tmp_path / "annotations/instances_val2017.json", coco_content(names[2:3]))
    write_json(tmp_path / "annotations/captions_val2017.json", dict(images=[], annotations=[]))
    layout = find_layout(tmp_path)
    assert [[pair.entry for pair in pairs] for pairs in (layout.train, layout.val)] == [names[:2], names[2:3]]
    assert f"{tmp_path / 'images'}: 1 without labels (p03.jpg)" in layout.left_out


@pytest.mark.parametrize(
    ("names", "ignore", "expected", "table"),
    [
        (["house"], None, ("background", "house"), (0, 1, 1)),
        (["window"], None, ("background", "window"), (0, 1, 0)),
        (["rest", "glass", "stone"], None, ("rest", "glass", "stone"), (0, 1, 2)),
        (["background", "wall", "window"], None, ("background", "wall", "window"), (0, 2, 1)),
        (["background=0,window", "stone=2"], None, ("background", "stone"), (0, 0, 1)),
        (None, ["window"], ("background", "wall"), (0, IGNORE, 1)),
        (None, ["0"], ("window", "wall"), (IGNORE, 0, 1)),
    ],
)
def test_categories_can_be_renamed_merged_and_ignored(names, ignore, expected, table, tmp_path):
    write_coco_set(tmp_path)
    found, labels = read(tmp_path, names, ignore)
    assert found == expected and np.array_equal(labels, np.array(table)[scene()])


BAD_POLYGONS = {
    "NaN": [1, 1, 9, 1, math.nan, 9],
    "5 coordinates": [1] * 5,
    "far outside": [1, 1, 9, 1, 1e9, 9],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *((dict(segmentation=[polygon]), message) for message, polygon in BAD_POLYGONS.items()),
        (dict(category_id=9), "category_id 9"),
        (dict(segmentation=[["a"] * 6]), "could not convert"),
        (dict(segmentation=dict(size=[HEIGHT, WIDTH], counts=[5, 5])), "run lengths"),
    ],
)
def test_a_bad_coco_shape_is_named(change, message, tmp_path):
    content = coco_content([path.name for path in write_photos(tmp_path)])
    content["annotations"][3] |= change
    write_json(tmp_path / "set.json", content)
    with pytest.raises(InputError, match=rf"^\S+set\.json: annotation 3 of p01\.jpg: .*({message})"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *((" ".join(map(str, [0, *np.divide(polygon, 100)])), message) for message, polygon in BAD_POLYGONS.items()),
        ("7 .1 .1 .9 .1 .9 .9", "class 7 is not among"),
        ("0 0,1 0,1 0,9 0,1 0,9 0,9", "could not convert"),
    ],
)
def test_a_bad_yolo_line_is_named(line, message, tmp_path):
    write_yolo_set(tmp_path)
    (tmp_path / "train/labels/p01.txt").write_text(f"\n{line}")
    with pytest.raises(InputError, match=rf"^\S+p01\.txt: line 2: .*({message})"):
        read(tmp_path)


def test_yolo_as_windows_saves_it_with_its_own_splits_and_an_image_without_objects(tmp_path):
    write_yolo_set(tmp_path, "images/learn")
    write_yolo_set(tmp_path, "images/check", seed=1)
    (tmp_path / "data.yaml").write_text(
        "path: C:\\set\ntrain: images\\learn\nval: images/check\nnames:\n  1: no\n  0: 7\n"
    )
    first = tmp_path / "labels/learn/p00.txt"
    first.write_text(f"\n{first.read_text()}\n \n".replace(" ", "\t"), "utf-8-sig", newline="\r\n")
    (tmp_path / "labels/learn/p01.txt").unlink()
    layout = find_layout(tmp_path)
    classes = survey(layout.pairs).classes
    assert (len(layout.train), len(layout.val), classes.names) == (3, 3, ("background", "7", "no"))
    assert sum("1 have no file there" in line for line in layout.used) == 1
    assert np.array_equal(layout.train[0].labels(classes), scene()) and not layout.train[1].labels(classes).any()


@pytest.mark.parametrize("where", ["beside", "held", "both", "apart"])
def test_labelme_with_its_pictures_anywhere(where, tmp_path):
    photos = write_photos(tmp_path / "labelme")
    expected = read_image(photos[0])
    for photo in photos:
        folder = tmp_path / ("json" if where == "apart" else "labelme")
        write_json(folder / f"{photo.stem}.json", labelme_content(photo, hold=where != "beside"))
        if where == "held":
            photo.unlink()
    write_json(tmp_path / "labelme/settings.json", dict(theme="dark"))
    pairs = find_layout(tmp_path).train
    assert len(pairs) == 3 and np.array_equal(read_image(pairs[0].image), expected)
    names, labels = read(tmp_path)
    assert names == ("background", "wall", "window") and iou(labels == 1, scene() == 2) > 0.95


def test_labelmes_shapes_are_as_its_converter_draws_them(tmp_path):
    (photo,), ring = write_photos(tmp_path, count=1), scene()[20:60, 30:70] == 2
    stored = base64.b64encode(save(tmp_path / ".ring.png", ring).read_bytes()).decode()
    for kind, points, draw in [
        ("rectangle", [[90, 70], [20, 10]], lambda pen: pen.rectangle([20, 10, 90, 70], 1)),
        ("circle", [[110, 50], [110, 80]], lambda pen: pen.ellipse([80, 20, 140, 80], 1)),
        ("linestrip", [[10, 10], [100, 30], [100, 90]], lambda pen: pen.line([10, 10, 100, 30, 100, 90], 1, 10)),
        ("point", [[50, 50]], lambda pen: pen.ellipse([45, 45, 55, 55], 1)),
        ("mask", [[30, 20], [69, 59]], lambda pen: pen.bitmap((30, 20), Image.fromarray(ring), 1)),
    ]:
        shapes = [dict(label="a", shape_type=kind, points=points, mask=stored)]
        file = write_json(photo.with_suffix(".json"), labelme_content(photo, shapes))
        draw(ImageDraw.Draw(expected := Image.new("1", (WIDTH, HEIGHT))))
        assert iou(Sample(photo, file, "labelme").labels() == 1, np.asarray(expected)) > 0.8, kind


def test_labelmes_own_words_for_background_and_ignore(tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    shapes = [("wall", outline("wall")), ("_background_", outline("window")), ("__ignore__", [[0, 0], [9, 0], [0, 9]])]
    write_json(photo.with_suffix(".json"), labelme_content(photo, [dict(label=a, points=b) for a, b in shapes]))
    names, labels = read(tmp_path)
    assert names == ("background", "wall") and labels[[1, 25, 40], [1, 25, 50]].tolist() == [IGNORE, 1, 0]


@pytest.mark.parametrize("message", ["NaN", "far outside"])
def test_a_bad_labelme_shape_and_a_damaged_file_are_named(message, tmp_path):
    for photo in write_photos(tmp_path):
        file = write_json(photo.with_suffix(".json"), labelme_content(photo))
    write_json(
        file, labelme_content(photo, [dict(label="a", points=np.reshape(BAD_POLYGONS[message], (-1, 2)).tolist())])
    )
    with pytest.raises(InputError, match=rf"p02\.json: shape 1: .*({message})"):
        read(tmp_path)
    file.write_text(json.dumps(labelme_content(photo))[:-9])
    with pytest.raises(InputError, match=r"p02\.json: can't be read as JSON"):
        read(tmp_path)


def test_real_lanes_equal_their_voc_masks(real_data):
    pairs = find_layout(real_data / "as-downloaded/lanes-labelme").train
    assert len(pairs) == 4
    for pair in pairs:
        voc = read_labels(real_data / f"as-downloaded/lanes-voc/VOC2007/SegmentationClass/{pair.image.stem}.png")
        assert iou(pair.labels() == 1, voc == 1) >= 0.97


def test_real_facades_keep_their_windows(real_data):
    pairs = find_layout(real_data / "as-downloaded/facades-coco").train
    classes, content = survey(pairs).classes, json.loads(pairs[0].mask.read_text())
    by_id = {image["id"]: pair for image in content["images"] for pair in pairs if pair.entry == image["file_name"]}
    labels = {number: pair.labels(classes) == classes.names.index("window") for number, pair in by_id.items()}
    kept = [
        labels[shape["image_id"]][
            coco_masks.decode(coco_masks.frPyObjects(shape["segmentation"], 1024, 1024))[..., 0] > 0
        ].mean()
        for shape in content["annotations"]
        if shape["category_id"] == 10
    ]
    assert len(kept) > 50 and min(kept) > 0.5 and np.mean(kept) > 0.98
