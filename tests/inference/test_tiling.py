import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.inference import Prediction, blocks
from sam_isa_plugins.inference.blocks import Segmenter, blocks_of
from sam_isa_plugins.inference.tiling import blended_strips

SIDES = st.tuples(st.integers(1, 70), st.integers(1, 70))
TILES = st.tuples(st.integers(4, 40), st.integers(4, 40))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def by_single_pixels(images):
    return images.transpose(0, 3, 1, 2)


def assembled(segmenter, image, shape):
    logits = np.full((segmenter.classes, *shape), np.nan, np.float32)
    for (rows, columns), block in segmenter.blocks(image, shape):
        assert np.isnan(logits[:, rows, columns]).all()
        logits[:, rows, columns] = block
    return logits


@given(seen=SIDES, shape=SIDES, tile=st.none() | TILES, align=st.booleans(), room=st.integers(1, 9000))
def test_a_network_that_sees_single_pixels_gives_pytorchs_resizing_of_them(seen, shape, tile, align, room):
    image = noise(*seen, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_NUMBERS_IN_A_ROW_OF_TILES", room)
        patch.setattr(blocks, "_NUMBERS_IN_A_BLOCK", 1000)
        patch.setattr(blocks, "_NUMBERS_AT_ONCE", room)
        logits = assembled(Segmenter(by_single_pixels, 3, tile, align), image, shape)
    whole = torch.from_numpy(by_single_pixels(image[None]))
    expected = torch.nn.functional.interpolate(whole, shape, mode="bilinear", align_corners=align)[0]
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_panels_change_nothing_where_tiles_disagree(monkeypatch):
    segmenter = Segmenter(lambda tiles: by_single_pixels(tiles).cumsum(3), 3, (16, 16))
    at_once = assembled(segmenter, noise(40, 150, 3), (55, 170))
    monkeypatch.setattr(blocks, "_NUMBERS_IN_A_ROW_OF_TILES", 1500)
    np.testing.assert_allclose(assembled(segmenter, noise(40, 150, 3), (55, 170)), at_once, atol=1e-5)


@given(shape=st.tuples(st.integers(1, 20), st.integers(1, 20)))
def test_one_tile_that_covers_the_image_is_whole_prediction(shape):
    def network(images):
        return by_single_pixels(images).cumsum(2).cumsum(3)

    image = noise(*shape, 3)
    tiled, whole = (assembled(Segmenter(network, 3, tile), image, (31, 9)) for tile in ((20, 20), None))
    np.testing.assert_allclose(tiled, whole, atol=1e-5)


def test_tiles_that_disagree_leave_no_seam():
    random = np.random.default_rng(0)

    def network(tiles):
        return random.integers(0, 2, (len(tiles), 1, 1, 1)) * np.ones((100, 100), np.float32)

    blended = np.concatenate(list(blended_strips(network, np.zeros((330, 410, 3)), (100, 100))), axis=1)[0]
    assert np.ptp(blended) > 0.99 and max(np.abs(np.diff(blended, axis=axis)).max() for axis in (0, 1)) < 0.1


@given(classes=st.sampled_from([2, 3, 255]), threshold=st.none() | st.floats(0.01, 0.99))
def test_labels_and_probability_follow_the_formula(classes, threshold):
    logits = 3 * noise(classes, 40, 9)
    logits[0] += np.log(classes)
    prediction, shares = Prediction.of(blocks_of(logits), (40, 9), threshold), torch.tensor(logits).double().softmax(0)
    expected = shares.argmax(0) if threshold is None else (shares[1:].argmax(0) + 1) * (1 - shares[0] >= threshold)
    np.testing.assert_allclose(prediction.probability, 1 - shares[0], atol=1e-6)
    assert np.array_equal(prediction.labels, expected)


@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_memory_holds_no_plane_for_each_class(tile):
    segmenter = Segmenter(lambda images: np.ones((len(images), 100, *images.shape[1:3]), np.float32), 100, tile)
    tracemalloc.start()
    Prediction.of(segmenter.blocks(np.zeros((64, 64, 3)), (700, 700)), (700, 700))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 4 * 700**2
