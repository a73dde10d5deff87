import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import SimpleFeaturePyramid
from sam_isa_plugins.models.decoders.feature_pyramid import ChannelNorm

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


def test_the_norm_is_over_channels():
    features = torch.randn(2, 5, 3, 4)
    expected = (features - features.mean(1, keepdim=True)) / features.std(1, correction=0, keepdim=True)
    torch.testing.assert_close(ChannelNorm(5, eps=0)(features), expected)


def test_unusable_settings_are_refused():
    with pytest.raises(InputError, match="in_stride=14 times a power of two"):
        SimpleFeaturePyramid(8, in_stride=14)
    with pytest.raises(InputError, match="out_type='featmap'"):
        SimpleFeaturePyramid(8)([torch.ones(2, 8)])
