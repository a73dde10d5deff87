"""Every file and entry that is given is used or named, and labels that would go unused stop the run."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Ledger, find_layout
from sam_isa_plugins.io.inputs import find_containers
from sam_isa_plugins.report.data import describe_data
from support.annotations import coco_content, labelme_content, write_json, write_photos
from support.layouts import inspect, write_files
from support.pictures import draw_photo

FOLDERS = st.sampled_from(["", "images/", "masks/", "images/more/", "test/images/", "notes/", "masks/old/", "Edge/"])
NAMES = st.builds("{}{}{}".format, FOLDERS, st.sampled_from("127x"), st.sampled_from([".jpg", ".png", ".csv", ".mp4"]))


def named_count(lines):
    return sum(int(re.search(r": (\d+) ", line)[1]) for line in lines)


@given(st.sets(NAMES, max_size=6))
def test_used_plus_named_equals_given(tmp_path_factory, extras):
    root = tmp_path_factory.mktemp("given")
    # Photographs among the masks, or masks among the images, are refused or asked about.
    extras = [
        name for name in extras if not re.search(r"(masks|Edge).*jpg|(^|images/|more/|notes/)[12].(png|jpg)", name)
    ]
    on_disk = set(write_files(root, " ".join(["images/#.jpg masks/#.png", *extras])))
    layout = find_layout(root, skip_unlabelled=True)
    used = {path for sample in layout.pairs for path in (sample.image, sample.mask)}
    assert len(layout.train) >= 3 and {item.path for item in layout.ledger.used} == used
    assert {item.path for item in layout.ledger.left_out} == on_disk - used
    assert len(used) + named_count(layout.left_out) == len(on_disk)


@given(st.sets(NAMES, max_size=6))
def test_the_inputs_of_predict_balance_too(tmp_path_factory, extras):
    root, ledger = tmp_path_factory.mktemp("inputs"), Ledger()
    on_disk = write_files(root, " ".join(["a.jpg", *extras]))
    found = find_containers([root], lambda path: "masks" in path.parts, ledger)
    assert set(found) == {path for path in on_disk if path.suffix != ".csv" and "masks" not in path.parts}
    assert len(found) + named_count(ledger.lines()) == len(on_disk)


def test_yolo_files_that_match_no_image_stop_the_run(tmp_path):
    write_files(tmp_path, "images/a#.jpg labels/a#.txt images/b+#.jpg labels/b_#.txt")
    (tmp_path / "labels/classes.txt").write_text("crack")
    for options in (dict(), dict(images=str(tmp_path / "images"), masks=str(tmp_path / "labels"))):
        with pytest.raises(
            InputError, match=r"labels: 3 without an image \(b_1.txt, b_2.txt, b_3.txt\).*--skip-unused"
        ):
            inspect(*[] if options else [tmp_path], **options)
    found = inspect(tmp_path, skip_unused_labels=True, skip_unlabelled=True)
    assert sorted(sample.image.stem for sample in found.manifest.pairs) == ["a1", "a2", "a3"]
    assert "Given: 13 files: 7 used, 6 left out" in describe_data(found)


def test_images_that_a_coco_file_lists_but_the_folder_lacks_stop_the_run(tmp_path):
    names = [path.name for path in write_photos(tmp_path / "images")]
    write_json(tmp_path / "set.json", coco_content([*names, "gone.jpg"]))
    with pytest.raises(InputError, match=r"set\.json: 1 listed, but not among the image files \(gone\.jpg\)"):
        inspect(tmp_path)
    assert "(gone.jpg)" in describe_data(inspect(tmp_path, skip_unused_labels=True))


def test_a_labelme_file_without_its_picture_stops_the_run(tmp_path):
    for photo in write_photos(tmp_path):
        write_json(photo.with_suffix(".json"), labelme_content(photo))
    photo.unlink()
    with pytest.raises(InputError, match=r"1 without an image \(p02\.json\)"):
        inspect(tmp_path)
    assert len(inspect(tmp_path, skip_unused_labels=True).manifest.pairs) == 2


def test_an_image_with_labels_in_another_format_is_not_taken_as_empty(tmp_path):
    photo = write_files(tmp_path, "4.jpg #.jpg #.txt")[0]
    write_json(photo.with_suffix(".json"), labelme_content(photo))
    (tmp_path / "classes.txt").write_text("crack")
    with pytest.raises(InputError, match="--masks labelme or --masks yolo"):
        find_layout(tmp_path)
    assert [sample.image.stem for sample in find_layout(tmp_path, "yolo").pairs] == ["1", "2", "3"]


@pytest.mark.parametrize("spare", ["masks/9.png", "masks/1_dog.png", "masks/dog/1.png", "val/masks/7.png"])
def test_masks_that_would_go_unused_stop_the_run(spare, tmp_path):
    write_files(tmp_path, f"images/#.jpg masks/#.png {spare}")
    with pytest.raises(InputError, match=rf"\({spare.rpartition('/')[2]}\)\. These look like labels"):
        inspect(tmp_path)


@pytest.mark.parametrize(
    ("files", "folder", "which"),
    [
        ("Imgs/#.jpg GT/#.png Edge/#.png Edge/9.png", "", None),
        ("Image/a-CAM-#.jpg GT_Object/a-CAM-#.png Image/a-NonCAM-1.jpg GT_Object/a-NonCAM-1.png", "", None),
        ("images/#.jpg 1st_manual/#.png mask/#.png", "", "1st_manual"),
        ("Images/Train/#.jpg Images/Test/9.jpg GT/#.png GT/9.png", "Images/Train", None),
        ("images/#.jpg masks/#.png diagram.png", "", None),
        ("images/#.jpg masks/#.png run/manifest.json run/sheet.jpg run/validation/masks/1.png", "", None),
    ],
)
def test_what_a_rule_or_an_option_explains_is_only_named(files, folder, which, tmp_path):
    write_files(tmp_path, files)
    found = inspect(tmp_path / folder, masks=which)
    assert len(found.manifest.pairs) == 3 and found.left_out


def test_one_option_leaves_out_images_without_labels(tmp_path):
    write_files(tmp_path, "train/images/#.jpg train/masks/#.png train/images/4.jpg val/images/5.jpg")
    with pytest.raises(InputError, match=r"for 4\.jpg; --skip-unlabelled"):
        inspect(tmp_path)
    found = inspect(tmp_path, skip_unlabelled=True)
    assert [line.partition(": ")[2] for line in found.left_out] == [f"1 without labels ({n}.jpg)" for n in "45"]


def test_videos_and_further_frames_are_named(tmp_path):
    write_files(tmp_path, "images/#.jpg masks/#.png masks/4.png images/clip.mp4")
    first, *others = (Image.fromarray(draw_photo(seed, (24, 32))) for seed in range(7, 10))
    first.save(tmp_path / "images/4.gif", save_all=True, append_images=others)
    text = describe_data(inspect(tmp_path))
    assert "(clip.mp4)" in text and re.search(r"4\.gif: .*first of its 3 frames", text)


def test_a_folder_without_labels_is_refused_before_any_picture_is_decoded(tmp_path, monkeypatch):
    write_files(tmp_path, "cats/c#.jpg dogs/d#.jpg loose_#.png")
    (tmp_path / "export.csv").touch()
    monkeypatch.setattr(Image, "open", lambda *args, **options: pytest.fail("a picture was opened"))
    with pytest.raises(InputError, match=r"found no folder of images with masks.*export\.csv: in none of the formats"):
        inspect(tmp_path)
