"""A class is its name: in lists beside the masks, between two sets, and through annotation files."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import BINARY, IGNORE, MaskClasses, Sample, survey
from sam_isa_plugins.io.labels.matching import match_classes
from support.annotations import classes_of, coco_content, labelme_content, scene, write_json, write_photos
from support.pictures import draw_labels, paint, save

pytestmark = pytest.mark.cross_section
HOUSE = MaskClasses(("background", "window", "roof", "wall"), (0, 200, 7, 50))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "masks/_classes.csv",
            '\ufeffPixel Value, Class\r\n0, background\r\n1, door\r\n2, "wall, old"\r\n3, x\r\n4, y\r\n',
        ),
        ("_classes.csv", 'Value;Class;\n"1";door;\n2;"wall, old";\n3;x;'),
        ("classes.txt", "door\nwall, old\nx\n"),
        ("class_names.txt", "__ignore__\nbackground\ndoor\nwall, old\nx\ny"),
        ("dataset.json", json.dumps(dict(labels={"0": "background", "1": "door", "2": "wall, old", "3": "x"}))),
        ("dataset.json", json.dumps(dict(labels={"background": 0, "door": 1, "wall, old": 2, "x": 3, "all": [1, 2]}))),
    ],
)
def test_a_list_beside_the_masks_names_their_values(file, text, tmp_path):
    labels = draw_labels(4)
    labels[:4] = IGNORE
    masks = [save(tmp_path / "masks/a.png", labels)]
    (tmp_path / file).write_text(text, "utf-8")
    classes = classes_of(masks)
    assert (classes.names, classes.values, classes.ignore) == (
        ("background", "door", "wall, old", "x"),
        (0, 1, 2, 3),
        (255,),
    )
    assert classes_of(masks, "abcd").names == tuple("abcd")


def test_nnunets_ignore_label_is_unlabelled(tmp_path):
    write_json(tmp_path / "dataset.json", dict(labels=dict(background=0, liver=1, ignore=2)))
    classes = classes_of([save(tmp_path / "labelsTr/a.png", draw_labels(3))])
    assert (classes.names, classes.ignore) == (("background", "liver"), (2,))


def test_a_list_that_does_not_fit_is_not_used_and_two_that_differ_are_refused(tmp_path):
    masks = [save(tmp_path / f"{folder}/a.png", draw_labels(3)) for folder in "ab"]
    (tmp_path / "classes.txt").write_text("one\ntwo\nthree\nfour\nfive")
    assert classes_of(masks).names == ("background", "class_1", "class_2")
    for folder, names in zip("ab", ("cat\ndog", "dog\ncat"), strict=True):
        (tmp_path / folder / "classes.txt").write_text(names)
    with pytest.raises(InputError, match="give the value 1 different names"):
        classes_of(masks)


@given(st.permutations(range(4)), st.permutations([0, 1, 50, 200]))
def test_named_classes_match_whatever_their_order_and_values(order, values):
    assert match_classes(MaskClasses([HOUSE.names[label] for label in order], values), HOUSE) == order


@pytest.mark.parametrize(
    ("names", "values", "reference", "expected"),
    [
        ("bg Wall door", (0, 1, 200), HOUSE, [0, 3, None]),
        ("background class_50 class_9", (0, 50, 9), HOUSE, [0, 3, None]),
        ("background polyp", (0, 1), BINARY, [0, 1]),
        ("sea land", (0, 1), MaskClasses(("land", "sea"), (0, 1)), [1, 0]),
        ("background class_1 class_2", (0, 1, 2), MaskClasses(("sky", "car", "road"), (0, 2, 1)), [0, 2, 1]),
    ],
)
def test_only_unnamed_classes_go_by_value(names, values, reference, expected):
    assert match_classes(MaskClasses(names.split(), values), reference) == expected


@pytest.mark.parametrize("known_from", ["start", "file", "start and --classes"])
@pytest.mark.parametrize("kind", ["labelme", "coco"])
def test_shapes_keep_the_values_of_the_model_that_they_correct(kind, known_from, tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    content = labelme_content(photo) if kind == "labelme" else coco_content([photo.name])
    stored = dict(predictionClasses=HOUSE.to_dict()) if known_from == "file" else {}
    sample = Sample(photo, write_json(tmp_path / "a.json", content | stored), kind, photo.name)
    names = HOUSE.names if "--classes" in known_from else None
    classes = survey([sample], names, start=None if stored else HOUSE).classes
    assert classes == HOUSE and sample.labels(classes)[[5, 40, 70], 50].tolist() == [0, 1, 3]


def test_a_new_label_becomes_a_further_class_and_other_labels_start_afresh(tmp_path):
    (photo,) = write_photos(tmp_path, count=1)
    samples = [Sample(photo, write_json(tmp_path / "a.json", labelme_content(photo)), "labelme")]
    classes = survey(samples, start=MaskClasses(("background", "window"), (0, 1))).classes
    assert (classes.names, classes.values) == (("background", "window", "wall"), (0, 1, 2))
    assert survey(samples, start=BINARY).classes.names == ("background", "wall", "window")
    assert survey(samples, ["background", "window", "wall"]).classes.values == (0, 1, 2)


def test_corrected_masks_keep_the_models_names_and_join_annotation_files(tmp_path):
    first, second = write_photos(tmp_path, count=2)
    masked = Sample(first, save(tmp_path / "mask.png", paint(scene(), (0, 200, 50))))
    drawn = Sample(second, write_json(tmp_path / "b.json", coco_content([second.name])), "coco", second.name)
    classes = survey([masked, drawn], start=HOUSE).classes
    assert classes == HOUSE and np.array_equal(masked.labels(classes), drawn.labels(classes))
    with pytest.raises(InputError, match=r"b\.json: the label 'wall' is none of the classes of the masks"):
        survey([masked, drawn])
