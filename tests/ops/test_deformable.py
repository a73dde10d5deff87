"""Deformable attention equals sampling with `grid_sample`."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from sam_isa_plugins.ops.attention.deformable import deformable_attention

pytestmark = pytest.mark.cross_section

SIDES = st.integers(1, 6)


def by_grid_sample(values, shapes, points, weights):
    total = 0
    for level, (pixels, shape) in enumerate(zip(values.split([h * w for h, w in shapes], 1), shapes, strict=True)):
        maps = pixels.permute(0, 2, 3, 1).flatten(0, 1).unflatten(-1, shape)
        grid = (2 * points[:, :, :, level] + 1) / torch.tensor(shape[::-1]) - 1
        samples = F.grid_sample(maps, grid.transpose(1, 2).flatten(0, 1), align_corners=False)
        total += torch.einsum("bhcqp,bqhp->bqhc", samples.unflatten(0, (len(values), -1)), weights[:, :, :, level])
    return total


def draw(shapes, queries=5, spread=3):
    torch.manual_seed(0)
    values = torch.randn(2, sum(map(math.prod, shapes)), 3, 4, dtype=torch.float64)
    points = 1 + spread * torch.randn(2, queries, 3, len(shapes), 2, 2, dtype=torch.float64)
    return values, points, torch.rand_like(points[..., 0])


@given(st.lists(st.tuples(SIDES, SIDES), min_size=1, max_size=3), st.integers(1, 9), st.sampled_from([0.5, 3, 1e12]))
def test_any_maps_and_points_inside_or_outside_with_all_gradients(shapes, queries, spread):
    values, points, weights = leaves = [tensor.requires_grad_() for tensor in draw(shapes, queries, spread)]
    upstream = torch.randn(2, queries, 3, 4, dtype=torch.float64)
    outputs = (attend(values, shapes, points, weights) for attend in (deformable_attention, by_grid_sample))
    torch.testing.assert_close(*([output, *torch.autograd.grad(output, leaves, upstream)] for output in outputs))


def test_a_point_that_is_nan_spoils_its_own_query_alone():
    values, points, weights = (tensor.float() for tensor in draw([(3, 4)]))
    points[1, 2, 0, 0, 1] = math.nan
    assert deformable_attention(values, [(3, 4)], points, weights).isnan().any(-1).nonzero().tolist() == [[1, 2, 0]]
