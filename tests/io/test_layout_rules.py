"""Layouts that no list of names holds. Here the files have contents: `=` marks a mask, and `+` a spare one."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import find_layout
from support.annotations import coco_content, labelme_content, write_json
from support.layouts import pair_folders
from support.pictures import draw_labels, draw_photo, save

PHOTO, MASK = draw_photo(shape=(24, 32)), draw_labels(shape=(24, 32)) * 255

# Each gives `image=mask` patterns, in which # is 1, 2 and 3; then --masks, and the pairs in train, val and the tests.
LAYOUTS = {
    "DRIVE": (
        "training/images/#_training.tif=training/1st_manual/#_manual1.gif +training/mask/#_training_mask.gif",
        "1st_manual",
        (3, 0),
    ),
    "CamVid": ("train/#.png=trainannot/#.png val/#.png=valannot/#.png test/#.png=testannot/#.png", None, (3, 3, 3)),
    "Kaggle's CamVid": ("train/a#.png=train_labels/a#_L.png val/b#.png=val_labels/b#_L.png", None, (3, 3)),
    "Cityscapes": (
        "leftImg8bit/train/ulm/ulm_#_leftImg8bit.png=gtFine/train/ulm/ulm_#_gtFine_labelIds.png "
        "leftImg8bit/train/bonn/bonn_#_leftImg8bit.png=gtFine/train/bonn/bonn_#_gtFine_labelIds.png "
        "+gtFine/train/ulm/ulm_#_gtFine_color.png +gtFine/val/kiel/kiel_#_gtFine_color.png "
        "+gtFine/train/ulm/ulm_#_gtFine_instanceIds.png "
        "leftImg8bit/val/kiel/kiel_#_leftImg8bit.png=gtFine/val/kiel/kiel_#_gtFine_labelIds.png",
        "labelIds",
        (6, 3),
    ),
    "nnU-Net": ("imagesTr/c_00#_0000.png=labelsTr/c_00#.png imagesTs/d_00#_0000.png", None, (3, 0)),
    "CHASE": ("Image_0#L.jpg=Image_0#L_1stHO.png +Image_0#L_2ndHO.png", "1stHO", (3, 0)),
    "HRF": (
        "images/0#_dr.JPG=manual1/0#_dr.tif images/0#_h.jpg=manual1/0#_h.tif +mask/0#_dr_mask.tif +mask/0#_h_mask.tif",
        "manual1",
        (6, 0),
    ),
    "STARE": ("stare-images/im000#.ppm=labels-ah/im000#.ah.ppm +labels-vk/im000#.vk.ppm", "labels-ah", (3, 0)),
    "ISIC": ("ISIC_Training_Input/ISIC_#.jpg=ISIC_Training_GroundTruth/ISIC_#_segmentation.png", None, (3, 0)),
    "DeepGlobe": ("train/#_sat.jpg=train/#_mask.png test/9#_sat.jpg", None, (3, 0)),
    "DAVIS": (
        "JPEGImages/480p/bear/#.jpg=Annotations/480p/bear/#.png JPEGImages/480p/cow/#.jpg=Annotations/480p/cow/#.png",
        None,
        (6, 0),
    ),
    "GlaS": ("train_#.bmp=train_#_anno.bmp", None, (3, 0)),
    "prefixes": ("images/image_#.jpg=masks/mask_#.png", None, (3, 0)),
    "a folder a case": ("case#/image.png=case#/mask.png", None, (3, 0)),
    "tiles": (
        "Tile1/images/#.jpg=Tile1/masks/#.png Tile2/images/#.jpg=Tile2/masks/#.png Tile3/images/#.jpg",
        None,
        (6, 0),
    ),
    "subfolders": ("images/a/#.jpg=masks/a/#.png images/b/#.jpg=masks/b/#.png images/#.jpg=masks/#.png", None, (9, 0)),
    "flat masks": ("images/a/a#.jpg=masks/a#.png images/b/b#.jpg=masks/b#.png", None, (6, 0)),
    "in another language": ("Bilder/#.jpg=Flächen/#.png", None, (3, 0)),
    "two suffixes": ("img/#.jpg=ann/#.jpg.png", None, (3, 0)),
    "only a suffix differs": ("#.jpg=#.png", None, (3, 0)),
    "an archive with a telling name": (
        "segmentation-labels/train/#.jpg=segmentation-labels/train_gt/#.png",
        None,
        (3, 0),
    ),
    "photographs beside the masks": ("images/#.jpg=masks/#.png overlays/#.jpg preview.jpg", None, (3, 0)),
    "equal stems in each split": (
        "images/train/#.jpg=masks/train/#.png images/val/#.jpg=masks/val/#.png",
        None,
        (3, 3),
    ),
}


def unpack(root, patterns):
    pairs = {}
    for pattern in patterns.split():
        for number in "123":
            image, mask = re.split("[=+]", f"{pattern}=".replace("#", number))[:2]
            paths = [save(root / name, pixels) for name, pixels in ((image, PHOTO), (mask, MASK)) if name]
            pairs |= dict([paths] if len(paths) == 2 else [])
    return pairs


@pytest.mark.parametrize("name", LAYOUTS)
def test_pairs_are_right_and_every_other_picture_is_named(name, tmp_path):
    patterns, which, counts = LAYOUTS[name]
    expected = unpack(tmp_path, patterns)
    layout = find_layout(tmp_path, which)
    assert {pair.image: pair.mask for pair in layout.pairs} == expected
    assert tuple(map(len, (layout.train, layout.val, *layout.tests.values()))) == counts
    spare = set(tmp_path.rglob("*.*")) - {*expected, *expected.values()}
    assert sum(int(re.search(r": (\d+) ", line)[1]) for line in layout.left_out) == len(spare)


@pytest.mark.parametrize("name", [name for name, (_, which, _) in LAYOUTS.items() if which])
def test_where_several_could_be_the_masks_each_offered_option_works(name, tmp_path):
    unpack(tmp_path, LAYOUTS[name][0])
    with pytest.raises(InputError, match="could be its masks") as question:
        find_layout(tmp_path)
    offered = re.findall(r"--masks (\S+)", str(question.value).partition("pick one")[2])
    assert len({find_layout(tmp_path, which).train[-1].mask for which in offered}) == len(offered) == 2
    with pytest.raises(InputError, match="called absent"):
        find_layout(tmp_path, "absent")


def test_voc_follows_its_split_files(tmp_path):
    root = tmp_path / "VOCdevkit/VOC2012"
    unpack(root, "JPEGImages/#.jpg=SegmentationClass/#.png +SegmentationObject/#.png JPEGImages/9#.jpg")
    (root / "ImageSets/Segmentation").mkdir(parents=True)
    for name, text in {"train": "\ufeff1\r\n3 \r\n\r\n", "val": "2", "trainval": "1\n2\n3", "test": "91"}.items():
        (root / f"ImageSets/Segmentation/{name}.txt").write_text(text)
    layout = find_layout(tmp_path)
    assert [[pair.mask.name for pair in pairs] for pairs in (layout.train, layout.val)] == [
        ["1.png", "3.png"],
        ["2.png"],
    ]
    assert layout.train[0].mask.parent.name == "SegmentationClass" and "3 without labels" in layout.left_out[0]


def test_sets_with_names_of_their_own_are_not_joined(tmp_path):
    unpack(tmp_path, "CAMO/images/#.jpg=CAMO/masks/#.png NC4K/images/#.jpg=NC4K/masks/#.png")
    with pytest.raises(InputError, match=r"several sets, so name each one that is meant: \S+CAMO \S+NC4K$"):
        find_layout(tmp_path)


def test_pictures_that_cannot_be_decoded_are_named(tmp_path):
    unpack(tmp_path, "images/#.jpg=masks/#.png")
    (tmp_path / "images/phone.HEIC").touch()
    assert re.fullmatch(
        r"\S+images: 1 in a format that can't be read.*\(phone\.HEIC\)", *find_layout(tmp_path).left_out
    )


def test_photographs_are_never_taken_for_masks(tmp_path):
    unpack(tmp_path, "images/#.jpg=masks/#.png")
    with pytest.raises(InputError, match="images: holds photographs, not masks"):
        pair_folders(tmp_path / "masks", tmp_path / "images")


def test_pointing_at_one_folder_of_images(tmp_path):
    expected = unpack(tmp_path, LAYOUTS["CamVid"][0])
    assert all(expected[pair.image] == pair.mask for pair in find_layout(tmp_path / "val").train)


def test_a_set_without_masks_never_takes_those_of_the_set_beside_it(tmp_path):
    unpack(tmp_path, "new/images/#.jpg +labelled-masks/masks/#.png")
    with pytest.raises(InputError, match="has no folder of masks"):
        find_layout(tmp_path / "new")


@pytest.mark.parametrize("tool", ["labelme", "coco"])
def test_drawings_beside_their_annotation_files_are_no_masks(tool, tmp_path):
    drawings = [save(tmp_path / f"corrected/{number}.png", MASK) for number in "123"]
    for drawing in drawings:
        save(tmp_path / "maps" / drawing.name, MASK)
        own, content = (drawing.stem, labelme_content(drawing)) if tool == "labelme" else ("all", None)
        write_json(drawing.with_name(f"{own}.json"), content or coco_content([path.name for path in drawings]))
    layout = find_layout(tmp_path / "maps", labels=tmp_path / "corrected", of_predictions=True)
    assert [sample.format for sample in layout.pairs] == [tool] * 3


ENDINGS = st.sampled_from(["", "_a", "-left", "_0000", ".v2", "_x_y"])


@given(
    st.sets(st.text("ab01_", min_size=1, max_size=4), min_size=2, max_size=6),
    ENDINGS,
    st.sampled_from(["", "_gt", "-1st", "_x_z"]),
)
def test_stems_pair_whatever_ending_each_kind_shares(tmp_path_factory, stems, image_ending, mask_ending):
    root = tmp_path_factory.mktemp("stems")
    expected = {
        save(root / f"i/p{stem}9{image_ending}.png", PHOTO): save(root / f"m/p{stem}9{mask_ending}.png", MASK)
        for stem in stems
    }
    assert {pair.image: pair.mask for pair in pair_folders(root / "i", root / "m")} == expected
