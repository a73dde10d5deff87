"""Labels as separate objects and as boxes, and the entries that are skipped."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools.coco import COCO

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import IGNORE, DataOptions, Sample, find_layout, inspect_data, survey
from sam_isa_plugins.report.sheet import _choose, write_sheet
from support.annotations import (
    BOXES,
    HEIGHT,
    WIDTH,
    coco_content,
    labelme_content,
    outline,
    scene,
    write_json,
    write_photos,
    write_yolo_set,
)
from support.pictures import VOC_COLOURS, draw_labels, draw_photo, save, save_tiff

pytestmark = pytest.mark.cross_section


def sample_with(folder, mask, name="a", writer=save_tiff, suffix=".tif", **options):
    image = save(folder / f"images/{name}.png", draw_photo(ord(name), mask.shape))
    return Sample(image, writer(folder / f"masks/{name}{suffix}", mask, **options))


def read(samples, *options, **keywords):
    found = survey(samples, *options, **keywords)
    return found, samples[0].objects(found.classes, boxes=found.task == "boxes")


def skipped(found):
    return {entry.entry: entry.reason for entry in found.skipped}


def named_boxes(found, objects):
    return {
        found.classes.names[label]: tuple(box)
        for label, box in zip(objects.classes, objects.boxes.round(2), strict=True)
    }


@pytest.mark.parametrize(("dtype", "step"), [(np.uint8, 1), (np.uint16, 9000), (np.int32, 70_000), (np.uint32, 2**29)])
@settings(max_examples=10)
@given(numbers=arrays(np.uint8, (4, 5), elements=st.integers(0, 6)))
def test_each_number_is_an_object_whatever_its_depth(dtype, step, numbers, tmp_path_factory):
    numbers[0, :3] = 0, 1, 2
    numbers = np.kron(numbers, np.ones((6, 6), np.uint8))
    found, objects = read([sample_with(tmp_path_factory.getbasetemp(), numbers.astype(dtype) * step)], objects=True)
    assert (found.task, found.classes.names) == ("objects", ("background", "object"))
    assert np.array_equal(objects.numbered(), np.unique(numbers, return_inverse=True)[1].reshape(numbers.shape))


def test_more_objects_than_16_bits_hold_and_an_image_without_any(tmp_path):
    numbers = np.arange(270 * 270, dtype=np.int32).reshape(270, 270)
    samples = [sample_with(tmp_path, numbers), sample_with(tmp_path, 0 * numbers, "b")]
    found, objects = read(samples, ["cell"], objects=True)
    assert [found.object_counts[sample] for sample in samples] == [{1: numbers.max()}, {}]
    assert np.array_equal(objects.numbered(), numbers)


def test_a_void_rim_is_a_crowd_but_the_255th_object_is_not(tmp_path):
    numbers = draw_labels(3)
    numbers[:6] = 255
    palette = {**dict(enumerate(VOC_COLOURS)), 255: (224, 224, 192)}
    _, objects = read([sample_with(tmp_path, numbers, writer=save, suffix=".png", palette=palette)], objects=True)
    assert (objects.classes.tolist(), objects.crowds.tolist()) == ([1, 1, 0], [False, False, True])
    many = np.kron(np.arange(256, dtype=np.uint8).reshape(16, 16), np.ones((5, 5), np.uint8))
    _, objects = read([sample_with(tmp_path, many)], objects=True)
    assert len(objects) == 255 and not objects.crowds.any()


@pytest.mark.parametrize(
    ("values", "names", "classes"), [((255,) * 3, None, [1, 1, 1]), ((1, 2, 1), "bg a b", [1, 1, 2])]
)
def test_masks_of_classes_give_their_connected_regions(values, names, classes, tmp_path):
    mask = np.array([0, *values], np.uint8)[draw_labels(4)]
    _, objects = read([sample_with(tmp_path, mask)], names and names.split(), objects=True)
    assert objects.classes.tolist() == classes and objects.areas.sum() == np.count_nonzero(mask)


@pytest.mark.parametrize("counts", [(3, 3, 3), (1, 3, 2), (2, 1, 1)])
def test_a_few_numbered_objects_are_asked_for(counts, tmp_path):
    masks = [draw_labels(4) * (draw_labels(4) <= count) for count in counts]
    samples = [sample_with(tmp_path, mask, name) for name, mask in zip("abc", masks, strict=True)]
    with pytest.raises(InputError, match=r"numbers of objects .* --objects"):
        survey(samples)
    assert [counted[1] for counted in survey(samples, objects=True).object_counts.values()] == list(counts)
    assert "--objects" in survey(samples, ["cell"]).remarks[0]


def test_an_organ_with_or_without_its_tumour_is_not_asked_for(tmp_path):
    samples = [sample_with(tmp_path, (3 - scene()) % 3), sample_with(tmp_path, scene().clip(0, 1), "b")]
    found = survey(samples)
    assert len(found.classes) == 3 and not found.remarks


def test_mask_files_for_objects_may_overlap_and_those_for_classes_are_joined(tmp_path):
    wall, window, nothing = (
        save(tmp_path / f"{n}.png", mask) for n, mask in enumerate([scene() > 0, scene() == 1, scene() > 9])
    )
    (photo,) = write_photos(tmp_path, count=1)
    found, objects = read(
        [Sample(photo, tmp_path, "masks", parts=(("", window), ("", wall), ("", nothing)))], objects=True
    )
    assert objects.areas.tolist() == [90 * 60, 20 * 20] and [entry.file for entry in found.skipped] == [nothing]
    sample = Sample(photo, tmp_path, "masks", parts=(("a", window), ("b", wall), ("c", nothing)))
    found = survey([sample])
    assert found.classes.names == ("background", "a", "b") and not found.skipped
    assert np.array_equal(sample.labels(found.classes), scene())


def test_coco_objects_have_parts_crowds_and_their_own_boxes_and_slips_are_named(tmp_path):
    content = coco_content([path.name for path in write_photos(tmp_path, count=1)])
    window, wall = content["annotations"]
    window["segmentation"] += [[110, 0, 120, 0, 120, 10, 110, 10], [1, 1, 5, 5]]
    wall |= dict(iscrowd=1, bbox=[9.5, 19.5, 91, 61])
    for number, change in enumerate([dict(segmentation=[[1, 1, 9, 9]]), dict(segmentation=[], bbox=[1, 1, 9, 9])], 7):
        content["annotations"].append(window | change | dict(id=number))
    write_json(tmp_path / "set.json", content)
    found, objects = read(find_layout(tmp_path).train, objects=True)
    assert (objects.areas.tolist(), objects.crowds.tolist()) == ([5400, 500], [True, False])
    assert objects.boxes.tolist() == [[9.5, 19.5, 100.5, 80.5], [40, 0, 120, 50]]
    assert set(skipped(found)) == {
        f"{entry} of p00.jpg" for entry in ("annotation 7", "annotation 8", "a part of annotation 0")
    }
    assert found.shape_count == 2 and list(found.object_counts.values()) == [{1: 1}]


def test_labelme_joins_a_group_cuts_holes_and_skips_two_points(tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    corner = [[110, 0], [119, 0], [119, 9], [110, 9]]
    shapes = [
        dict(label="wall", points=outline("wall"), group_id=0),
        dict(label="wall", points=corner, group_id=0),
        dict(label="window", points=np.add(corner, [0, 80]).tolist(), group_id=0),
        dict(label="_background_", points=outline("window")),
        dict(label="wall", points=[[1, 1], [5, 5]]),
    ]
    write_json(photo.with_suffix(".json"), labelme_content(photo, shapes))
    found, objects = read(find_layout(tmp_path).train, objects=True)
    assert (objects.classes.tolist(), objects.areas.tolist()) == ([1, 2], [91 * 61 + 100 - 21 * 21, 100])
    assert skipped(found) == {"shape 5": "has 2 of the 3 points that it needs"}


def as_coco(photo, boxes):
    content = coco_content([photo.name])
    content["annotations"] = [
        dict(image_id=0, category_id=list(BOXES).index(name) + 1, bbox=[x, y, right - x, bottom - y])
        for name, (x, y, right, bottom) in boxes
    ]
    write_json(photo.parent / "set.json", content)


def as_yolo(photo, boxes):
    size = np.array([WIDTH, HEIGHT])
    rows = [
        (list(BOXES).index(name), *np.add(b[:2], b[2:]) / 2 / size, *np.subtract(b[2:], b[:2]) / size)
        for name, b in boxes
    ]
    photo.with_suffix(".txt").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    (photo.parent / "classes.txt").write_text("window\r\nwall\r\n\r\n")


def as_labelme(photo, boxes):
    shapes = [dict(label=name, shape_type="rectangle", points=[box[2:], box[:2]]) for name, box in boxes]
    write_json(photo.with_suffix(".json"), labelme_content(photo, shapes))


def as_voc(photo, boxes):
    entry = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    objects = "".join(entry.format(name, x + 1, y + 1, right, bottom) for name, (x, y, right, bottom) in boxes)
    photo.with_suffix(".xml").write_text(f"<annotation><size><width>0</width></size>{objects}</annotation>")


@pytest.mark.parametrize("write", [as_coco, as_yolo, as_labelme, as_voc])
def test_boxes_alone_are_the_same_in_every_format_and_an_empty_one_is_named(write, tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    slips = [("wall", (9, 9, 9, 30)), *[("wall", (50, 9, 20, 30))] * (write is not as_labelme)]
    write(photo, [*BOXES.items(), *slips])
    found, objects = read(find_layout(tmp_path).train)
    assert found.task == "boxes" and not objects.has_masks and named_boxes(found, objects) == BOXES
    assert len(found.skipped) == len(slips) and all(entry.reason.startswith("its box is") for entry in found.skipped)


def test_a_thin_yolo_polygon_keeps_its_outline_and_two_points_are_no_box(tmp_path):
    write_yolo_set(tmp_path)
    crack = np.array([[10.2, 5.2], [12.2, 5.2], [102.2, 90.2], [100.2, 90.2]])
    (tmp_path / "train/labels/p00.txt").write_text(f"0 {' '.join(map(str, (crack / (WIDTH, HEIGHT)).ravel()))}")
    (tmp_path / "train/labels/p01.txt").write_text("0 0.3 0.3 0.4 0.4")
    samples = find_layout(tmp_path).train
    found = survey(samples)
    expected = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [crack.astype(np.int32)], 1)
    assert np.array_equal(samples[0].labels(found.classes), expected) and not samples[1].labels(found.classes).any()
    assert [(entry.file.name, entry.entry) for entry in found.skipped] == [("p01.txt", "line 1")]


@pytest.mark.parametrize("form", ["export", "project", "version 1", "check boxes"])
def test_via(form, tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    xs, ys = zip(*outline("window"), strict=True)
    shapes = dict(
        a=dict(name="polygon", all_points_x=xs, all_points_y=ys), b=dict(name="rect", x=10, y=20, width=90, height=60)
    )
    regions = [
        dict(
            shape_attributes=shape,
            region_attributes=dict(note="x", Type={name: True} if form == "check boxes" else name),
        )
        for name, shape in shapes.items()
    ]
    images = {
        "p00.jpg7": dict(filename=photo.name, regions=dict(enumerate(regions)) if form == "version 1" else regions)
    }
    file = write_json(tmp_path / "via.json", dict(_via_img_metadata=images) if form == "project" else images)
    (sample,) = find_layout(tmp_path).train
    assert np.array_equal(sample.labels(survey([sample]).classes), scene())
    file.write_text(file.read_text().replace("Type", "sort"))
    with pytest.raises(InputError, match="any of the attributes note, sort could be the class"):
        survey([sample])


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (0, 1, 2)])
def test_minus_one_is_unlabelled_and_adds_no_class(values, tmp_path):
    labels = draw_labels(len(values))
    mask = np.array(values, np.int16)[labels]
    mask[:9], labels[:9] = -1, IGNORE
    sample = sample_with(tmp_path, mask)
    found = survey([sample])
    assert found.classes.values == values and found.totals[IGNORE] == 9 * WIDTH
    assert np.array_equal(sample.labels(found.classes), labels)


@pytest.mark.parametrize(
    ("image", "mask", "is_said"), [(3, None, True), (2, None, True), (3, 3, False), (6, None, False)]
)
def test_an_exif_turn_that_the_masks_size_cannot_confirm_is_said(image, mask, is_said, tmp_path):
    photo = save(tmp_path / "a.jpg", draw_photo(), orientation=image)
    labels = np.rot90(draw_labels(), image == 6)
    remarks = survey([Sample(photo, save(tmp_path / "a.png", labels, orientation=mask))]).remarks
    assert ["a.jpg: an EXIF tag" in line for line in remarks] == [True] * is_said


def test_the_sheet_leaves_out_empty_images_and_shows_touching_objects_apart(tmp_path):
    halves = np.zeros((96, 128), np.uint8)
    halves[10:-10, 10:64], halves[10:-10, 64:-10] = 1, 2
    for number, name in enumerate("abcdefghijklmnop"):
        sample_with(tmp_path, halves * (number in (5, 9, 14)), name)
    found = inspect_data(DataOptions([str(tmp_path)], objects=True))
    assert sorted(sample.image.stem for sample in _choose(found)) == ["f", "j", "o"]
    for image in (tmp_path / "images").iterdir():
        save(image, np.full((96, 128), 128, np.uint8))
    write_sheet(tmp_path / "sheet.jpg", found)
    left, right = np.asarray(Image.open(tmp_path / "sheet.jpg"), int)[160, [380, 500]]
    assert min(np.ptp(left), np.ptp(right), np.abs(left - right).max()) > 40


def test_real_coco_objects_are_pycocotools_own(real_data):
    samples = find_layout(real_data / "coco").pairs
    classes, coco = survey(samples, objects=True).classes, COCO()
    coco.dataset = json.loads(samples[0].mask.read_text())
    coco.createIndex()
    ids = {image["file_name"]: number for number, image in coco.imgs.items()}
    for sample in samples:
        objects, expected = sample.objects(classes), coco.imgToAnns[ids[sample.entry]]
        assert objects.crowds.sum() == sum(one["iscrowd"] for one in expected)
        np.testing.assert_allclose(
            sorted(objects.areas), sorted(coco.annToMask(one).sum() for one in expected), 0.002, 4
        )
