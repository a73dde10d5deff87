import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.inference.tiling import blended_strips

SIDES = st.tuples(st.integers(1, 70), st.integers(1, 70))


def blend(network, shape, tile):
    return np.concatenate(list(blended_strips(network, shape, tile)), axis=1)


@given(shape=SIDES, tile=st.tuples(st.integers(4, 40), st.integers(4, 40)))
def test_a_network_that_sees_single_pixels_gives_the_same_in_tiles(shape, tile):
    logits = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
    np.testing.assert_allclose(blend(lambda rows, columns: logits[:, rows, columns], shape, tile), logits, atol=1e-5)


def test_tiles_that_disagree_leave_no_seam():
    levels = iter(np.random.default_rng(0).integers(0, 2, 100))
    blended = blend(lambda rows, columns: np.full((1, 100, 100), next(levels), np.float32), (330, 410), (100, 100))[0]
    assert np.ptp(blended) > 0.99 and max(np.abs(np.diff(blended, axis=axis)).max() for axis in (0, 1)) < 0.1
