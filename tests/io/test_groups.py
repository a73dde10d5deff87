"""What joins samples into groups, and what must not."""

import re
from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Sample, find_layout, survey
from sam_isa_plugins.io.groups.copies import Thumbnail, find_copies
from sam_isa_plugins.io.splits import divide
from support.pictures import draw_labels, draw_photo, save


def texture(seed, shape=(96, 160)):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 2)
    return (noise / noise.std() * 30 + 110).clip(0, 255).astype(np.uint8)


def write(root, images, labels=None):
    """`images` has each one's pixels by its name."""
    masks = {name: draw_labels(shape=image.shape[:2]) * (labels or {}).get(name, 1) for name, image in images.items()}
    return [
        Sample(save(root / f"{name}.png", image), save(root / f"{name}_mask.png", masks[name].astype(np.uint8)))
        for name, image in images.items()
    ]


def divided(samples, val=(), **options):
    return divide({"train": samples, "val": list(val)}, survey([*samples, *val]), **options)


def groups(division, root):
    members = defaultdict(set)
    for sample in (sample for split in division.splits.values() for sample in split if sample.group):
        members[sample.group].add(sample.image.relative_to(root).with_suffix("").as_posix())
    return sorted(map(sorted, members.values()))


def links(images):
    return {pair[1:] for pair in find_copies([Thumbnail.of(np.atleast_3d(image)) for image in images])}


COPIES = {
    "darker": lambda image: (image * 0.4).astype(np.uint8),
    "gamma": lambda image: (255 * (image / 255) ** 0.5).astype(np.uint8),
    "shifted": lambda image: np.roll(image, (4, -7), (0, 1)),
    "smaller": lambda image: cv2.resize(image, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
    "narrower": lambda image: image[:, 20:-10],
    "noisy": lambda image: (image + np.random.default_rng(0).normal(0, 10, image.shape)).clip(0, 255).astype(np.uint8),
    "deep, with a hot pixel": lambda image: np.where(image == image.max(), 65535, image.astype(np.uint16) * 9),
}


@pytest.mark.parametrize("change", COPIES)
def test_a_near_copy_is_found_among_others(change):
    images = [texture(seed) for seed in range(20)]
    assert links([*images, COPIES[change](images[7])]) == {(7, 20)}


def test_a_shared_rim_object_or_smoothness_makes_no_copy():
    lens = cv2.circle(np.zeros((96, 160), np.uint8), (80, 48), 46, 1, -1)
    assert not links([(texture(seed) // 8 + 120) * lens for seed in range(30)])
    assert not links([cv2.rectangle(texture(seed) // 4, (50, 30), (90, 60), 255, -1) for seed in range(30)])
    assert not links([draw_photo(seed) for seed in range(100)])
    assert not links([np.full((9, 9), level, np.uint8) for level in (0, 0, 9)])


def test_a_clips_frames_are_one_group_and_a_given_split_that_divides_one_is_named(tmp_path):
    frames = {f"{clip}{n}": texture(ord(clip), (96, 200))[:, 4 * n :][:, :160] for clip in "abcde" for n in range(8)}
    samples = write(tmp_path, frames)
    division = divided(samples)
    assert groups(division, tmp_path) == [[f"{clip}{n}" for n in range(8)] for clip in "abcde"]
    assert len(division.splits["val"]) == 8 and not division.leaks and "near copies" in division.drawn
    given = divided(samples[:-1], val=samples[-1:])
    assert given.drawn is None and [(one.image.stem, other.image.stem[0]) for one, other in given.leaks] == [
        ("e7", "e")
    ]


def test_one_long_clip_is_cut_into_pieces_and_the_cuts_are_named(tmp_path):
    scene = texture(0, (96, 400))
    division = divided(write(tmp_path, {f"{n:02}": scene[:, 6 * n :][:, :160] for n in range(40)}))
    assert 4 <= len(division.splits["val"]) <= 8 and division.leaks
    assert all(int(group[-1]) - int(group[0]) <= len(group) for group in groups(division, tmp_path))


def test_equal_images_are_divided_and_named_but_a_large_patient_stays_whole(tmp_path):
    division = divided(write(tmp_path, dict.fromkeys("abcd", texture(0))))
    assert len(division.splits["val"]) == len(division.leaks) == 1
    names = [*(f"p1/{number}" for number in range(12)), "p2/0"]
    division = divided(write(tmp_path, {name: texture(seed) for seed, name in enumerate(names)}))
    assert [sample.image.parent.name for sample in division.splits["val"]] == ["p2"]


@pytest.mark.parametrize(
    ("folders", "labels", "are_groups"),
    [
        ("patient1 patient2", (1, 1), True),
        ("ann bob carol", (1, 1, 0), True),
        ("old new", (1, 1), False),
        ("crack hole good", (1, 2, 0), False),
    ],
)
def test_folders_are_groups_unless_they_are_classes_or_two_batches(folders, labels, are_groups, tmp_path):
    names = {f"{folder}/{n}": label for folder, label in zip(folders.split(), labels, strict=True) for n in range(3)}
    division = divided(write(tmp_path, {name: texture(seed) for seed, name in enumerate(names)}, names))
    expected = [[f"{folder}/{n}" for n in range(3)] for folder in sorted(folders.split())]
    assert groups(division, tmp_path) == (expected if are_groups else [])


def test_folders_of_exposures_are_no_groups_and_one_alike_slice_joins_no_patients(tmp_path):
    exposures = {f"exp{level}/{n}": texture(n) // level for level in (1, 2, 3) for n in range(4)}
    division = divided(write(tmp_path, exposures))
    assert groups(division, tmp_path) == [[f"exp{level}/{n}" for level in (1, 2, 3)] for n in range(4)]
    slices = {f"p{patient}/{n}": texture(n and 10 * patient + n) // patient for patient in (1, 2, 3) for n in range(4)}
    assert groups(divided(write(tmp_path, slices)), tmp_path) == [[f"p{p}/{n}" for n in range(4)] for p in (1, 2, 3)]


def test_a_pattern_names_the_groups_in_place_of_the_folders(tmp_path):
    names = [f"day{day}/case{case}" for day in (1, 2, 3) for case in (1, 2)]
    samples = write(tmp_path / "case9", {name: texture(seed) for seed, name in enumerate(names)})
    roots = [tmp_path / "case9"]
    assert groups(divided(samples, pattern=r"case\d", roots=roots), roots[0]) == [names[::2], names[1::2]]
    for pattern, message in [
        ("case1", r"case2\.png: --group 'case1' matches nothing"),
        ("(", "no regular"),
        ("day", "group day"),
    ]:
        with pytest.raises(InputError, match=message):
            divided(samples, pattern=pattern, roots=roots)


def test_divided_slices_get_a_pattern_that_keeps_them_together(tmp_path):
    names = [f"case_{case}_slice{number}" for case in range(4) for number in (1, 2, 3)]
    samples = write(tmp_path, {name: texture(seed) for seed, name in enumerate(names)})
    pattern = re.search("--group '(.*)'", divided(samples).remarks[0])[1]
    assert groups(divided(samples, pattern=pattern), tmp_path) == [names[start : start + 3] for start in (0, 3, 6, 9)]


def test_a_side_without_foreground_is_refused_and_a_missing_class_is_named(tmp_path):
    images = {str(n): texture(n) for n in range(8)}
    with pytest.raises(InputError, match="no validation image has any foreground; the foreground is all in one group"):
        divided(write(tmp_path, images, dict.fromkeys("1234567", 0)))
    assert divided(write(tmp_path, images, {"3": 2})).remarks == ["No validation image shows class_2."]


def test_a_start_models_images_are_known_under_another_name(tmp_path):
    old = survey(write(tmp_path / "old", {str(n): texture(n) for n in range(12)}))
    samples = write(tmp_path / "new", {f"x{n}": texture(n) for n in range(16)})
    division = divided(samples, seen=set(old.digests.values()))
    assert set(division.splits["val"]) <= set(samples[12:]) and not division.leaks
    division = divided(samples[:12], seen=set(old.digests.values()))
    assert division.leaks == [(sample, None) for sample in division.splits["val"]]


def test_real_tiles_are_grouped_with_their_other_exposures(real_data):
    division = divided(find_layout(real_data / "misleading/tiles").train)
    found = groups(division, real_data / "misleading/tiles/images")
    assert len(found) == 20 and sum(map(len, found)) == 120
    exposures = [Counter(re.match(r"exp\d", name)[0] for name in group) for group in found]
    assert sum(len(one) >= 5 and max(one.values()) == 1 for one in exposures) >= 19


@pytest.mark.parametrize("name", ["as-downloaded/DRIVE/training", "objects/nuclei/val", "misleading/mri-slices/train"])
def test_real_images_that_only_look_alike_stay_apart(name, real_data):
    images = sorted((real_data / name / "images").iterdir())
    assert len(images) > 8 and not links([Sample(image).raster(128).pixels for image in images])
