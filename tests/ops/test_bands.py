import math
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.ops import hardware
from sam_isa_plugins.ops.attention import bands, slabs
from support.attention_formula import assert_equals_formula, attend, converted, random_call
from support.machines import as_on_a_processor, paths_taken

pytestmark = [pytest.mark.cross_section, pytest.mark.skipif(not hardware.IS_X86, reason="they serve x86 alone")]


def went_to_the_slabs(call, scores=2**20):
    """Having checked the output and every gradient."""
    with (
        as_on_a_processor(onednn=True, bfloat16=True),
        mock.patch.multiple(bands, MIN_SCORES=1, SCORES_PER_THREAD=scores),
        mock.patch.object(slabs, "forward", wraps=slabs.forward) as fallback,
        paths_taken() as taken,
    ):
        assert_equals_formula(converted(call, torch.bfloat16), 2e-2)
    assert taken == ["bands"]
    return fallback.called


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 5)), st.integers(1, 9), st.sampled_from([1, 40, 2**20]), st.booleans()
)
def test_bands_of_any_size_equal_the_formula(grid, queries, scores, broadcasts):
    call = random_call(queries=queries, grid=grid, width=10, v_width=5, grid_bias=True)
    if broadcasts:
        call["rows"], call["columns"] = call["rows"][0], call["columns"][:, :1]
    assert not went_to_the_slabs(call, scores)


@pytest.mark.parametrize(("offset", "too_far"), [(-60, True), (-15, False), (32, False), (44, True), (200, True)])
def test_scores_outside_the_sigmoids_range_go_to_the_slabs(offset, too_far):
    call = random_call(grid_bias=True)
    call["rows"][-1, -1, -1] += offset
    assert went_to_the_slabs(call) == too_far


def test_hidden_keys_and_a_query_without_any():
    call = random_call(grid_bias=True)
    call["rows"][0, 0, 0, 0] = call["columns"][1, 1, 1, 1] = -math.inf
    assert not went_to_the_slabs(call)
    call["rows"][0, 0, 0] = -math.inf
    assert went_to_the_slabs(call)


def test_nan_is_not_hidden():
    call = converted(random_call(grid_bias=True), torch.bfloat16)
    call["q"][0, 0, 0, 0] = math.nan
    with as_on_a_processor(onednn=True, bfloat16=True), mock.patch.object(bands, "MIN_SCORES", 1):
        assert attend(**call).isnan().all(-1).sum() == 1
