import functools
import math
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from sam_isa_plugins.ops import GridBias, attention_scores, attention_weights
from sam_isa_plugins.ops.attention import slabs
from sam_isa_plugins.ops.attention.operands import gather_operands
from support.attention_formula import (
    assert_equals_formula,
    assert_results_close,
    attend,
    converted,
    formula,
    random_call,
    results,
)
from support.machines import as_on_a_processor

pytestmark = pytest.mark.cross_section

RULES = {
    "softmax": {},
    "inhibited": {"alpha": torch.tensor([1.0, 0.4, -0.3])},
    "unrectified": {"alpha": torch.tensor(0.7), "rectify": False},
}
every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


@pytest.fixture(params=["auto", "slabs", "reference"])
def backend(request, monkeypatch):
    monkeypatch.setenv("SAM_ISA_ATTENTION", request.param)


def small_slabs(scores, queries=2):
    return mock.patch.multiple(slabs, SCORES_PER_THREAD=scores, MIN_QUERIES=queries)


@st.composite
def calls(draw):
    batch, heads, queries, height, width = (draw(st.integers(1, most)) for most in (3, 3, 7, 3, 4))
    bias = draw(st.sampled_from([None, "dense", "grid"]))
    call = random_call(batch, heads, queries, (height, width), 8, draw(st.sampled_from([8, 5])))

    def broadcast(*shape):
        return [draw(st.sampled_from([size, 1])) for size in shape][draw(st.integers(0, 2)) :]

    if bias == "dense":
        call["bias"] = torch.randn(broadcast(batch, heads, queries, height * width))
    if bias == "grid":
        call["rows"], call["columns"] = (
            torch.randn(*broadcast(batch, heads, queries), side) for side in (height, width)
        )
    if draw(st.booleans()):
        call["mask"] = torch.rand(broadcast(batch, heads, queries, height * width)) < 0.7
    call["q"] = call["q"] * draw(st.sampled_from([1, 30]))
    call = converted(call, torch.float64)
    shaped = [torch.randn(shape, dtype=torch.float64) for shape in [(), (1,), (heads,)]]
    call["alpha"] = draw(st.sampled_from([*shaped, 0.9, None]))
    call["rectify"] = draw(st.booleans())
    return call


@settings(max_examples=150)
@given(calls(), st.sampled_from([1, 30, 200, 2**20]))
def test_slabs_of_any_size_equal_the_formula_with_all_gradients(call, scores):
    with small_slabs(scores):
        assert_equals_formula(call, 1e-11)


@given(calls())
def test_reference_equals_the_formula_with_all_gradients(call):
    with mock.patch.dict("os.environ", SAM_ISA_ATTENTION="reference"):
        assert_equals_formula(call, 1e-11)


@every_rule
@pytest.mark.parametrize("spread", [1, 8, 40])
def test_float32_at_a_size_that_takes_several_slabs(rule, spread):
    call = random_call(batch=1, queries=600, grid=(30, 31), width=64, grid_bias=True)
    # Sharp attention leaves most weights near 0, where rounding decides the ReLU, and with it α's gradient.
    assert_equals_formula({**call, **rule, "q": call["q"] * spread}, 1e-4)


@every_rule
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("onednn", "bfloat16"), [(False, False), (True, False), (False, True), (True, True)])
def test_every_kind_of_processor(rule, dtype, onednn, bfloat16):
    call = converted({**random_call(queries=40, grid=(5, 6), v_width=5, grid_bias=True), **rule}, dtype)
    with as_on_a_processor(onednn, bfloat16) as products, small_slabs(400):
        assert_equals_formula(call, max(1e-5, 2 * torch.finfo(dtype).eps))
    assert products.called == onednn


@pytest.mark.parametrize("rectify", [True, False])
def test_alpha_zero_is_pytorchs_attention(backend, rectify):
    call = {**random_call(), "bias": torch.randn(3, 7, 12)}
    expected = results(lambda q, k, v, bias: F.scaled_dot_product_attention(q, k, v, bias), call, torch.float64)
    assert_results_close(results(attend, {**call, "alpha": 0.0, "rectify": rectify}), expected, 1e-5)


def test_alpha_learns_from_zero(backend):
    call = {**random_call(), "alpha": torch.zeros(3)}
    assert results(attend, call)["alpha"].abs().min() > 0
    assert_equals_formula(call, 1e-5)


@every_rule
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("case", ["huge scores", "all far below 0", "one token", "equal scores", "masked rows"])
def test_extremes_are_finite_and_right(backend, rule, dtype, case):
    call = random_call(queries=1, grid=(1, 1)) if case == "one token" else random_call()
    call["bias"] = torch.zeros(1)
    if case == "huge scores":
        call["q"], call["k"] = call["q"] * 100, call["k"] * 100
        assert attention_scores(call["q"], call["k"]).abs().max() > 1e4
    if case == "all far below 0":
        call["bias"] = torch.full((1,), -200.0)
    if case == "equal scores":
        call["k"] = torch.zeros_like(call["k"])
        call["bias"] = torch.full((1,), 0.3)
    if case == "masked rows":
        call["mask"] = torch.arange(7).view(7, 1) > torch.arange(12)
    call = {**converted(call, dtype), **rule}

    actual, expected = results(attend, call), results(formula, call, torch.float64)
    assert actual["output"].dtype == dtype
    assert all(value.isfinite().all() for value in actual.values())
    if case == "huge scores":  # which weights underflow to 0, and so stop α's gradient, depends on the precision
        actual.pop("alpha", None), expected.pop("alpha", None)
    assert_results_close(actual, expected, max(2e-4, torch.finfo(dtype).eps))


@every_rule
def test_a_bias_of_minus_infinity_masks(backend, rule):
    call = {**random_call(), **rule}
    mask = torch.arange(7).view(7, 1) > torch.arange(12).flip(0)
    by_bias = results(functools.partial(attend, bias=torch.where(mask, 0, -math.inf)), call)
    assert_results_close(by_bias, results(formula, {**call, "mask": mask}, torch.float64), 1e-5)


@every_rule
def test_nan_is_not_hidden(backend, rule):
    call = {**random_call(grid_bias=True), **rule}
    call["q"][0, 0, 0, 0] = math.nan
    spoilt = attend(**call).isnan().all(-1)
    assert spoilt[0, 0, 0] and spoilt.sum() == 1


@every_rule
def test_scores_stay_float32_under_autocast(backend, rule):
    call = {**random_call(queries=50, grid=(8, 8), grid_bias=True), **rule}
    with torch.autocast("cpu", torch.bfloat16):
        output = attend(**call)
    torch.testing.assert_close(output, attend(**call))

    # Scores near 100, which bfloat16 would round by a quarter.
    halved = converted({**call, "rows": call["rows"] + 100}, torch.bfloat16)
    assert_equals_formula(halved, 2**-7, torch.autocast("cpu", torch.bfloat16)(attend))


@every_rule
def test_dropout_uses_one_pattern_in_both_passes(backend, rule):
    call = {**converted(random_call(queries=40, grid_bias=True), torch.float64), **rule}

    def dropped(**arguments):
        torch.manual_seed(3)
        return attend(**arguments, dropout_p=0.25)

    with small_slabs(100):
        # With the identity for v, the output is the matrix of weights.
        kept = dropped(**{**call, "v": torch.eye(12).expand(2, 3, 12, 12).double(), "alpha": None}) != 0
        actual = results(dropped, call)
    assert kept.double().mean() == pytest.approx(0.75, abs=0.03)
    assert not torch.equal(kept[0], kept[1])
    expected = results(functools.partial(formula, dropout=kept.double() / 0.75), call, torch.float64)
    assert_results_close(actual, expected, 1e-6)


def test_dropout_differs_between_calls_and_survives_checkpointing():
    call = {**random_call(), "alpha": torch.tensor(1.0), "dropout_p": 0.5}
    assert not torch.equal(attend(**call), attend(**call))
    assert not attend(**{**call, "dropout_p": 1.0}).any()
    torch.manual_seed(0)
    expected = results(attend, call)
    torch.manual_seed(0)
    assert_results_close(results(functools.partial(checkpoint, attend, use_reentrant=False), call), expected, 0)


@every_rule
def test_nothing_of_the_size_of_the_scores_is_allocated(rule):
    tokens = 256
    call = {**random_call(batch=1, queries=tokens, grid=(16, 16), grid_bias=True), **rule, "dropout_p": 0.1}
    with small_slabs(2**10, queries=32), torch.profiler.profile(profile_memory=True) as profile:
        results(attend, call)
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < largest < tokens * tokens * 4 / 2


def test_a_bias_without_gradient():
    call = {**random_call(grid_bias=True), "alpha": torch.tensor(1.0)}
    fixed = {name: call.pop(name) for name in ("rows", "columns")}
    expected = results(functools.partial(formula, **fixed), call, torch.float64)
    assert_results_close(results(functools.partial(attend, **fixed), call), expected, 1e-5)


@pytest.mark.parametrize("empty", [{"batch": 0}, {"queries": 0}, {"grid": (0, 0)}])
def test_empty_inputs(empty):
    call = random_call(**empty)
    assert torch.equal(attend(**call, alpha=1.0), torch.zeros_like(call["q"]))


@every_rule
def test_weights_of_some_rows_give_those_rows_of_the_output(rule):
    call = random_call(grid_bias=True)
    bias = GridBias(call["rows"][:, :, 2:4], call["columns"][:, :, 2:4])
    weights = attention_weights(call["q"][:, :, 2:4], call["k"], bias=bias, **rule)
    torch.testing.assert_close(weights @ call["v"], attend(**call, **rule)[:, :, 2:4])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": torch.zeros(3, 7, 8)}, r"must be \(batch, heads, tokens, width\)"),
        ({"v": torch.zeros(2, 3, 11, 8)}, "one token count for k and v"),
        ({"alpha": torch.ones(2)}, "one for each of 3 heads"),
        ({"bias": torch.zeros(7, 11)}, "bias has shape"),
        ({"bias": torch.ones(7, 12, dtype=torch.bool)}, "a boolean tensor is a mask"),
        ({"rows": torch.zeros(7, 3), "columns": torch.zeros(7, 3)}, "3×3 keys, but there are 12"),
        ({"mask": torch.zeros(7, 12)}, "mask must be boolean"),
        ({"mask": torch.ones(1, 2, 3, 7, 12, dtype=torch.bool)}, "mask has shape"),
        ({"dropout_p": 1.5}, "between 0 and 1"),
    ],
)
def test_arguments_that_do_not_fit_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        attend(**{**random_call(), "alpha": 1.0, **change})


def test_an_unknown_backend_is_an_error(monkeypatch):
    monkeypatch.setenv("SAM_ISA_ATTENTION", "flash")
    with pytest.raises(ValueError, match="SAM_ISA_ATTENTION must be one of"):
        attend(**random_call())


@every_rule
@pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.float32), *(("cuda", dtype) for dtype in (torch.float32, torch.float16, torch.bfloat16))],
    ids=str,
)
def test_the_default_on_each_device(rule, device, dtype):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if dtype == torch.bfloat16 and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no bfloat16")
    call = {**random_call(queries=196, grid=(14, 14), width=80, grid_bias=True), **rule}
    assert_equals_formula(converted(call, device, dtype), max(1e-4, 2 * torch.finfo(dtype).eps))


@pytest.mark.skipif(not hasattr(torch.library, "opcheck"), reason="PyTorch has it from 2.4")
def test_the_operators_tell_the_compiler_their_true_shapes_and_strides():
    call = converted(random_call(v_width=5, grid_bias=True), torch.bfloat16)
    bias = GridBias(call["rows"], call["columns"][:1])
    x = gather_operands(call["q"], call["k"], call["v"], torch.ones(3), True, bias, None, 0.0)
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(torch.ops.sam_isa.attention, ("slabs", *x), test_utils=checks)
    for bias_needs_grad in (False, True):
        arguments = ("slabs", x.new_output().zero_(), None, None, bias_needs_grad, *x)
        torch.library.opcheck(torch.ops.sam_isa.attention_backward, arguments, test_utils=checks)
