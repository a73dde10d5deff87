import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.io import IGNORE
from sam_isa_plugins.seg import RandomView, Remember
from support.pictures import agree_off_the_edges, draw_labels


def view_of(labels, *args, **kwargs):
    sample = RandomView(*args, **kwargs)({"img": np.dstack([labels * 80] * 3), "gt_seg_map": labels})
    return sample["img"][..., 0], sample["gt_seg_map"]


@given(seed=st.integers(0, 999), size=st.sampled_from([(96, 128), (40, 56), (200, 200)]), mirror=st.booleans())
def test_the_image_and_its_labels_move_together(seed, size, mirror):
    np.random.seed(seed)
    image, labels = view_of(draw_labels(3), size, mirror=mirror, exact=0.3, on_objects=0.5)
    assert labels.shape == size and agree_off_the_edges(
        np.where(labels == IGNORE, IGNORE, np.round(image / 80)), labels
    )


@pytest.mark.parametrize("mirror", [False, True])
def test_left_stays_left_unless_mirrored(mirror):
    np.random.seed(0)
    views = [view_of(draw_labels(3), (96, 128), mirror=mirror)[1] for _ in range(20)]
    swapped = [np.nonzero(labels == 1)[1].mean() > np.nonzero(labels == 2)[1].mean() for labels in views]
    assert any(swapped) == mirror and not all(swapped)


@pytest.mark.parametrize(("shape", "upright", "ways"), [((6, 6), True, 2), ((6, 6), False, 8), ((6, 9), False, 4)])
def test_exact_views_are_the_images_symmetries_pixel_for_pixel(shape, upright, ways):
    np.random.seed(0)
    labels = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    symmetries = {np.rot90(side, turns).tobytes() for side in (labels, labels[:, ::-1]) for turns in range(4)}
    views = {view_of(labels, shape, exact=1, upright=upright)[1].tobytes() for _ in range(200)}
    assert len(views & symmetries) == ways


def test_views_on_objects_find_a_speck_in_a_large_image():
    np.random.seed(0)
    labels = np.zeros((1500, 2000), np.uint8)
    labels[700:703, 300:303] = 1
    hits = [np.mean([view_of(labels, (64, 64), on_objects=share)[1].any() for _ in range(20)]) for share in (0, 1)]
    assert hits[0] < 0.2 and hits[1] > 0.8


def test_each_image_is_read_once_while_there_is_room():
    reads = []

    def read(sample):
        reads.append(sample["img_path"])
        return {**sample, "img": np.zeros(700_000, np.uint8)}

    remember = Remember([read], megabytes=1)
    for name in "abab":
        remember({"img_path": name})["img"] = None
    assert reads == list("abb") and remember({"img_path": "a"})["img"].shape == (700_000,)
