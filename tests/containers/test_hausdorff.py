import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.measures.volume import hausdorff95

pytestmark = pytest.mark.cross_section


def surface_by_definition(region, spacing):
    inside = set(map(tuple, np.argwhere(region).tolist()))
    faces = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    return (
        np.array([voxel for voxel in inside if not inside.issuperset(map(tuple, (voxel + faces).tolist()))]) * spacing
    )


@given(seed=st.integers(0, 999), spacing=st.tuples(*[st.floats(0.3, 5)] * 3))
def test_hd95_equals_a_search_through_all_pairs(seed, spacing):
    rng = np.random.default_rng(seed)
    first, second = np.zeros((2, 8, 9, 10), bool)
    first[:5, :6, 2:7], second[3:, 1:6, 4:] = rng.random((5, 6, 5)) < 0.9, rng.random((5, 5, 6)) < 0.8
    ours, theirs = (surface_by_definition(region, spacing) for region in (first, second))
    distances = np.linalg.norm(ours[:, None] - theirs, axis=2)
    expected = max(np.percentile(distances.min(axis), 95) for axis in (0, 1))
    assert hausdorff95(first, second, spacing) == pytest.approx(expected)


def test_a_sheet_two_slices_away_and_an_empty_region():
    first, second = np.zeros((2, 6, 5, 5), bool)
    first[1], second[3] = True, True
    assert hausdorff95(first, second, (2.5, 1, 1)) == 5
    assert hausdorff95(first, first) == 0 and hausdorff95(first, first & second) is None
