import math

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import ISAViT, SimpleFeaturePyramid
from sam_isa_plugins.models.decoders.feature_pyramid import ChannelNorm, placed

STRIDES = (4, 8, 16, 32, 64)


@given(rows=st.integers(1, 9), columns=st.integers(1, 9))
def test_every_level_covers_the_whole_map_at_its_stride(rows, columns):
    levels = SimpleFeaturePyramid(8, 6, STRIDES)([torch.randn(2, 8, rows, columns)])
    expected = [(2, 6, math.ceil(rows * 16 / stride), math.ceil(columns * 16 / stride)) for stride in STRIDES]
    assert [level.shape for level in levels] == expected


def test_a_change_shows_at_its_own_place_in_every_level():
    torch.manual_seed(0)
    neck, features = SimpleFeaturePyramid(8, 6, STRIDES), torch.randn(1, 8, 13, 17)
    changed = features.clone()
    changed[..., 12, 5] += 10 * torch.rand(8)
    for stride, before, after in zip(STRIDES, neck([features]), neck([changed]), strict=True):
        rows, columns = ((before - after)[0].abs().sum(0) > 1e-5).nonzero().T
        # The patch's own cells, and one more on each side for the 3×3 convolution.
        assert rows.min() == 12 * 16 // stride - 1
        assert (columns.min(), columns.max()) == (5 * 16 // stride - 1, (6 * 16 - 1) // stride + 1)


def centres(cells, stride):
    return (torch.arange(cells) + 0.5) * stride


@given(
    patch=st.sampled_from([8, 14, 16, 32]),
    columns=st.integers(3, 40),
    way=st.sampled_from(["pads", "stretches", "unsaid"]),
)
def test_a_cell_lies_where_its_anchor_does_whatever_the_patch(patch, columns, way):
    """Each cell of the backbone's map holds its own place in the image, which the resampled cells must hold too."""
    width, cells = 32 * columns, math.ceil(32 * columns / patch)
    features = centres(cells, width / cells if way == "stretches" else patch).expand(1, 1, 2, -1)
    if way != "unsaid":
        features = placed(features, (2 * patch, width), patch if way == "pads" else None)
    neck = SimpleFeaturePyramid(8, 1, (16,), in_stride=patch if way == "unsaid" else 16)
    assume(neck.base_stride == 16)
    neck.levels[0] = torch.nn.Identity()
    (level,) = neck([features])
    assert level.shape[-1] >= width // 16
    inside = slice(1, width // 16 - 1)  # The outermost cells have no neighbour to take their place from.
    torch.testing.assert_close(level[0, 0, 0, inside], centres(width // 16, 16)[inside])


def test_a_vit_with_patches_of_14_gives_the_levels_that_a_detector_expects():
    vit = ISAViT(dict(width=8, depth=1, heads=2), patch_size=14, out_type="featmap")
    levels = SimpleFeaturePyramid(8, 6, STRIDES)(vit(torch.zeros(1, 3, 448, 640)))
    assert [level.shape[2:] for level in levels] == [(448 // stride, 640 // stride) for stride in STRIDES]


def test_the_norm_is_over_channels():
    features = torch.randn(2, 5, 3, 4)
    expected = (features - features.mean(1, keepdim=True)) / features.std(1, correction=0, keepdim=True)
    torch.testing.assert_close(ChannelNorm(5, eps=0)(features), expected)


def test_unusable_settings_are_refused():
    with pytest.raises(InputError, match="must differ from each other by powers of two"):
        SimpleFeaturePyramid(8, strides=(8, 14))
    with pytest.raises(InputError, match="out_type='featmap'"):
        SimpleFeaturePyramid(8)([torch.ones(2, 8)])
