"""What CUDA tensors get, run on the CPU: on real values for the result, and on fake tensors for their device."""

import math
import warnings
from functools import partial
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from sam_isa_plugins.models import ISAViT, SAMAdapterViT
from sam_isa_plugins.ops import GridBias, hardware
from sam_isa_plugins.ops.attention import paths, slabs
from sam_isa_plugins.ops.attention.folded import folded_attention
from sam_isa_plugins.ops.attention.operands import gather_operands
from sam_isa_plugins.ops.products.matmul import precise_product
from support.attention_formula import assert_equals_formula, attend, converted, random_call, results
from support.machines import as_on_a_gpu, fake_cuda, paths_taken
from support.sam import TINY_ARCH

pytestmark = pytest.mark.cross_section

NEEDS_NEW_TORCH = pytest.mark.skipif(torch.__version__ < "2.2", reason="it lacks these operators on a CPU")
HALVES = [torch.bfloat16, pytest.param(torch.float16, marks=NEEDS_NEW_TORCH)]


def folded(q, k, v, rows, columns):
    return folded_attention(gather_operands(q, k, v, None, False, GridBias(rows, columns), None, 0.0))


@given(st.tuples(st.integers(1, 5), st.integers(1, 5)), st.integers(1, 12), st.integers(1, 30), st.booleans())
def test_folding_is_exact(grid, width, v_width, hides_keys):
    call = converted(random_call(grid=grid, width=width, v_width=v_width, grid_bias=True), torch.float64)
    if hides_keys:
        call["rows"] = call["rows"][0, 0]
        call["rows"][0] = call["rows"][1, 0] = call["columns"][1, 2, 3, -1] = -math.inf
    assert_equals_formula(call, 1e-11, folded)


@pytest.mark.parametrize(
    ("grid", "width", "expected"),
    [((14, 14), 64, [96] * 3), ((64, 64), 80, [208] * 3), ((14, 14), 80, [112] * 3), ((128, 70), 64, [264, 264, 64])],
)
def test_the_fused_kernels_get_what_they_ask_for(grid, width, expected):
    """Without a mask, in one half precision, dense along widths that are multiples of 8; else they store the scores."""
    call = converted(random_call(1, 1, 3, grid, width, grid_bias=True), torch.bfloat16)
    sdpa = F.scaled_dot_product_attention
    with as_on_a_gpu(), mock.patch.object(F, "scaled_dot_product_attention", wraps=sdpa) as kernel:
        assert_equals_formula(call, 2e-2)
    operands = kernel.call_args.args
    assert [tensor.shape[-1] for tensor in operands] == expected
    assert {(tensor.dtype, tensor.stride(-1)) for tensor in operands} == {(torch.bfloat16, 1)}


@pytest.mark.parametrize("dtype", HALVES)
def test_two_half_products_give_scores_of_twice_the_digits(dtype):
    torch.manual_seed(0)
    left, right = (30 * torch.randn(2, 2, 3, 64, 64)).to(dtype)
    exact = 0.18 * left.double() @ right.double()
    error = precise_product(left, right, 0.18, torch.empty(exact.shape)) - exact
    assert error.abs().max() < torch.finfo(dtype).eps ** 2 * exact.abs().max()


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES])
@pytest.mark.parametrize("rule", [{}, {"alpha": torch.tensor([1, 0.4, -0.3])}, {"alpha": 0.7, "rectify": False}])
@pytest.mark.parametrize("extra", [{"mask": torch.eye(50, 64) == 0}, {"bias": torch.arange(64).sin()}])
def test_slabs_equal_the_formula_and_multiply_in_the_operands_precision(dtype, rule, extra):
    call = converted({**random_call(queries=50, grid=(8, 8), width=32), **rule, **extra}, dtype)
    with as_on_a_gpu(), mock.patch.object(slabs, "SCORES_ON_GPU", 2**13):
        assert_equals_formula(call, max(1e-5, 3 * torch.finfo(dtype).eps))
        with mock.patch.object(slabs, "product", wraps=slabs.product) as product:
            results(attend, call)
    assert {factor.dtype for made in product.call_args_list for factor in made.args[:2]} == {dtype}


@NEEDS_NEW_TORCH
def test_float16_does_not_overflow_on_many_equal_keys():
    call = converted(random_call(1, 1, 2, (1, 4096)), torch.float16)
    call.update(q=0 * call["q"], v=call["v"] + 100, bias=torch.zeros(1))
    with as_on_a_gpu():
        assert_equals_formula(call, 0.1)


@pytest.mark.parametrize(
    ("dtype", "native", "options", "path"),
    [
        (torch.bfloat16, True, {}, "folded"),
        (torch.bfloat16, True, {"dropout_p": 0.1}, "folded"),
        (torch.bfloat16, True, {"alpha": 1.0}, "triton"),
        (torch.bfloat16, True, {"alpha": 1.0, "dropout_p": 0.1}, "slabs"),
        (torch.bfloat16, False, {}, "slabs"),
        (torch.bfloat16, False, {"alpha": 1.0}, "slabs"),
        (torch.float32, True, {}, "slabs"),
    ],
)
def test_the_default_path(monkeypatch, dtype, native, options, path):
    monkeypatch.setitem(paths.PATHS, "triton", paths.PATHS["slabs"])
    with as_on_a_gpu(native), paths_taken() as taken:
        attend(**converted(random_call(grid_bias=True), dtype), **options)
    assert taken[-1] == path


def no_compiler(x):
    raise RuntimeError("Failed to find C compiler")


@pytest.mark.parametrize(
    ("kernels", "reason"),
    [
        (no_compiler, "Failed to find C compiler"),
        (lambda x: paths.by_reference(x._replace(rectify=False)), "off the reference"),
        (lambda x: paths.by_reference(x._replace(k=0.5 * (x.k + x.k.detach()))), "off the reference"),
        (lambda x: paths.by_reference(x) * math.nan, "nan off the reference"),
    ],
    ids=["can't run", "wrong output", "wrong gradient", "NaN"],
)
def test_kernels_that_fail_their_check_are_not_used(monkeypatch, kernels, reason):
    monkeypatch.setitem(paths.PATHS, "triton", kernels)
    call = converted({**random_call(), "alpha": torch.tensor(1.0)}, torch.bfloat16)
    with as_on_a_gpu(), paths_taken() as taken, pytest.warns(UserWarning, match=reason):
        assert_equals_formula(call, 2e-2)
        attend(**call)
    assert taken == ["triton", "slabs", "slabs"]


@pytest.mark.parametrize("inside", [partial(checkpoint, attend, use_reentrant=False), torch.inference_mode()(attend)])
def test_the_check_does_not_disturb_its_caller(monkeypatch, inside):
    monkeypatch.setitem(paths.PATHS, "triton", paths.PATHS["slabs"])
    call = converted({**random_call(), "alpha": 1.0}, torch.bfloat16)
    call["q"].requires_grad_()
    seed = torch.get_rng_state()
    with as_on_a_gpu(), paths_taken() as taken, warnings.catch_warnings():
        warnings.simplefilter("error")
        output = inside(**call)
        if output.requires_grad:
            output.sum().backward()
    assert set(taken) == {"triton"} and torch.equal(seed, torch.get_rng_state())


@pytest.mark.parametrize("attention", ["softmax", "inhibited"])
def test_sam_in_half_precision_is_close_to_float32_on_the_cpu(monkeypatch, tiny_base, attention):
    monkeypatch.setitem(paths.PATHS, "triton", paths.PATHS["slabs"])
    torch.manual_seed(0)
    model, images = SAMAdapterViT(TINY_ARCH, base=tiny_base, attention=attention), torch.randn(2, 3, 80, 64)
    upstream = torch.randn(2, 256, 5, 4)

    def run():
        (output,) = model(images)
        return output.float(), *torch.autograd.grad(output, model.adapter.up.weight, upstream.to(output))

    expected = run()
    with as_on_a_gpu(), paths_taken() as taken, torch.autocast("cpu", torch.bfloat16):
        actual = run()
    assert set(taken) == {"folded" if attention == "softmax" else "triton"}
    for ours, right in zip(actual, expected, strict=True):
        assert (ours - right).norm() < 0.03 * right.norm()


@pytest.mark.skipif(not torch.backends.cuda.is_built() or torch.cuda.is_available(), reason="for a CUDA build alone")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("attention", ["softmax", "inhibited", "differential"])
def test_every_tensor_is_made_on_the_inputs_device(monkeypatch, attention, dtype):
    """Fake tensors refuse to mix devices. The slabs are called as functions, since the operator would hide them."""

    def both_passes(x):
        output = slabs.forward(x)
        assert {gradient.device for gradient in slabs.backward(output, x, True) if gradient is not None} == {x.q.device}
        return output

    monkeypatch.setitem(paths.PATHS, "slabs", both_passes)
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: False)
    arch = dict(width=16, depth=2, heads=2)
    options = dict(out_type="featmap", window_size=3, global_blocks=[1], relative_positions=True)
    with fake_cuda(ISAViT(arch, attention=attention, **options).to(dtype)) as model:
        (output,) = model(torch.empty(2, 3, 80, 64, device="cuda", dtype=dtype))
    assert output.is_cuda and output.shape == (2, 16, 5, 4)
