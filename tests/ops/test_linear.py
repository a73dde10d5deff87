import copy
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from sam_isa_plugins.ops import hardware, linear, use_fast_products
from support.machines import as_on_a_processor

pytestmark = pytest.mark.cross_section


def results(function, tensors):
    output = function(*tensors)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
    trained = [tensor for tensor in tensors if tensor is not None and tensor.requires_grad]
    return [output, *torch.autograd.grad(output, trained, upstream)]


@given(
    st.lists(st.integers(1, 5), max_size=3),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.sampled_from(["dense", "transposed", "every other", "broadcast"]),
    st.sets(st.integers(0, 1), min_size=1),
    st.booleans(),
)
def test_any_shape_and_layout_equals_float64(leading, widths, layout, trained, has_bias):
    def draw(*shape):
        return {
            "dense": torch.randn(shape),
            "transposed": torch.randn(shape[::-1]).permute(*reversed(range(len(shape)))),
            "every other": torch.randn(*shape, 2)[..., 0],
            "broadcast": torch.randn(shape[-1]).expand(shape),
        }[layout]

    torch.manual_seed(0)
    tensors = [draw(*leading, widths[0]), draw(widths[1], widths[0]), *[draw(widths[1])] * has_bias]
    for index in (*trained, *[2] * has_bias):
        tensors[index].requires_grad_()
    with as_on_a_processor(onednn=True) as products:
        actual = results(linear, tensors)
    assert products.call_count == 1 + len(trained)
    expected = results(lambda x, w, b=0: x @ w.T + b, [tensor.double() for tensor in tensors])
    assert_close(actual, expected, check_dtype=False, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("native", [False, True])
def test_autocast_is_followed(native):
    tensors = [torch.randn(shape, requires_grad=True) for shape in [(2, 5, 8), (7, 8), (7,)]]
    with as_on_a_processor(onednn=True, bfloat16=native) as products:
        actual, expected = (results(torch.autocast("cpu")(function), tensors) for function in (linear, F.linear))
    assert actual[0].dtype == torch.bfloat16 and products.called == native
    assert_close(actual, expected, atol=0.05, rtol=0.02)


def test_the_output_may_be_changed_in_place_and_a_misfit_gets_pytorchs_error():
    x, weight = torch.randn(2, 3, 4, requires_grad=True), torch.randn(5, 4)
    with as_on_a_processor(onednn=True):
        assert_close(results(lambda x: linear(x, weight).relu_(), [x]), results(lambda x: (x @ weight.T).relu(), [x]))
        with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
            linear(x, weight.T)


def test_a_timm_model_keeps_its_keys_and_its_results():
    timm = pytest.importorskip("timm")
    stock = timm.models.VisionTransformer(img_size=32, embed_dim=16, depth=1, num_heads=2, num_classes=3)
    fast, images = use_fast_products(copy.deepcopy(stock)), torch.randn(2, 3, 32, 32, requires_grad=True)
    assert_close(pickle.loads(pickle.dumps(fast)).state_dict(), stock.state_dict(), atol=0, rtol=0)
    with as_on_a_processor(onednn=True) as products:
        actual, expected = (results(lambda x, *_, m=m: m(x), [images, *m.parameters()]) for m in (fast, stock))
    assert products.call_count == 3 * 5
    assert_close(actual, expected)


def test_a_layer_with_a_forward_of_its_own_is_left_alone():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    assert type(use_fast_products(Doubling(2, 2))) is Doubling


def second_derivative(layer, x):
    gradients = torch.autograd.grad(layer(x.requires_grad_()).square().sum(), [x, layer.weight], create_graph=True)
    return torch.autograd.grad(sum(gradient.square().sum() for gradient in gradients), [x, layer.weight])


def counted_work(layer, x):
    with FlopCounterMode(display=False) as counter:
        layer(x)
    return counter.get_total_flops()


TOOLS = {
    "second derivative": second_derivative,
    "counter": counted_work,
    "vmap": lambda layer, x: torch.func.vmap(torch.func.grad(lambda row: layer(row).square().sum()))(x),
    # TorchScript is public only in earlier releases of PyTorch.
    "trace": lambda layer, x: "aten::linear" in str(torch.jit._trace.trace(layer, x).graph),
    "script": lambda layer, x: torch.jit._script.script(layer)(x),
    "fx": lambda layer, x: torch.fx.symbolic_trace(nn.Sequential(layer))(x),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_pytorchs_tools_see_an_ordinary_layer(tool):
    stock, x = nn.Linear(4, 5), torch.randn(3, 4)
    with as_on_a_processor(onednn=True):
        assert_close(tool(use_fast_products(copy.deepcopy(stock)), x), tool(stock, x))


@pytest.mark.parametrize(
    ("facts", "onednn", "bfloat16"),
    [
        ({"vendor_id": "AuthenticAMD", "flags": "avx2 avx512f avx512_bf16"}, True, True),
        ({"vendor_id": "AuthenticAMD", "flags": "avx2"}, False, False),
        ({"vendor_id": "GenuineIntel", "flags": "avx2 avx512f avx512bw"}, False, False),
        ({"vendor_id": "GenuineIntel", "flags": "avx512f amx_bf16"}, False, True),
    ],
)
def test_processors_are_told_apart(monkeypatch, facts, onednn, bfloat16):
    monkeypatch.setattr(hardware, "_cpu_facts", lambda: facts)
    for name in ("_is_amd_with_avx512", "_cpu_has_bfloat16"):
        monkeypatch.setattr(hardware, name, getattr(hardware, name).__wrapped__)
    has_avx512 = "avx512f" in facts["flags"]
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512" if has_avx512 else "AVX2")
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: has_avx512)
    assert (hardware.prefers_onednn(), hardware.has_bfloat16(torch.device("cpu"))) == (onednn, bfloat16)
