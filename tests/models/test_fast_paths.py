"""The blocks' shortcuts change no result, keep little for the backward pass, and compile."""

from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.models import ISAViT, SAMAdapterViT
from sam_isa_plugins.models.isa.rules import InhibitedRule, SoftmaxRule
from sam_isa_plugins.models.vit import trunk as vit
from sam_isa_plugins.models.vit.attention import Attention
from support.sam import TINY_ARCH


def output_and_gradients(function, module, inputs, *arguments):
    inputs = inputs.clone().requires_grad_()
    output = function(inputs, *arguments)
    output = output[0] if isinstance(output, tuple) else output
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    return output, *torch.autograd.grad(output, [inputs, *trained], upstream)


@pytest.mark.cross_section
@given(st.integers(1, 9), st.integers(1, 9), st.integers(2, 4), st.booleans())
def test_windows_by_region_equal_padded_windows(rows, columns, window, inhibited):
    torch.manual_seed(0)
    rule = InhibitedRule(2, alpha=0.8) if inhibited else SoftmaxRule()
    layer = Attention(8, 2, rule, window=window, relative_grid=(window, window)).double()
    for weight in (layer.rel_pos_h, layer.rel_pos_w):
        torch.nn.init.normal_(weight)
    tokens = torch.randn(2, rows * columns, 8, dtype=torch.float64)
    by_region = output_and_gradients(layer, layer, tokens, (rows, columns))

    queries_seen = []
    rule.register_forward_pre_hook(lambda _, operands: queries_seen.append(operands[0].shape[::2].numel()))
    assert torch.equal(layer(tokens, (rows, columns)), by_region[0])
    assert sum(queries_seen) == 2 * rows * columns, "a hook changes nothing, and no padding is a query"

    queries_seen.clear()
    with mock.patch.object(torch.Tensor, "is_cpu", False):
        padded = output_and_gradients(layer, layer, tokens, (rows, columns))
    assert len(queries_seen) == 1
    torch.testing.assert_close(by_region, padded)


def test_the_mlp_in_pieces_equals_the_mlp_at_once(monkeypatch):
    mlp, tokens = vit.Mlp(4, 16).double(), torch.randn(3, 7, 4, dtype=torch.float64)
    at_once = output_and_gradients(mlp, mlp, tokens)
    monkeypatch.setattr(vit, "CPU_HIDDEN_VALUES", 100)
    pieces = []
    mlp.fc1.register_forward_pre_hook(lambda _, inputs: pieces.append(len(inputs[0])))
    torch.testing.assert_close(output_and_gradients(mlp, mlp, tokens), at_once)
    assert pieces == [6, 6, 6, 3]


@pytest.mark.cross_section
def test_a_frozen_block_keeps_ten_widths_a_token():
    """Two norms' inputs, q, k and v, the GELU's input, and the bias: no scores, and no linear layer's input."""
    width, side = 128, 16
    block = vit.Block(width, Attention(width, 2, SoftmaxRule(), relative_grid=(side, side)), 4, 0).requires_grad_(False)
    kept = {}

    def note(tensor):
        if tensor.requires_grad:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        block(torch.randn(1, side * side, width, requires_grad=True), (side, side))
    assert 9 <= sum(storage.nbytes() for storage in kept.values()) / (4 * side * side * width) <= 10


@pytest.mark.skipif(torch.__version__ < "2.2", reason="its compiler can't trace them in one graph")
@pytest.mark.parametrize("backbone", ["SAMAdapterViT", "ISAViT"])
def test_torch_compile_takes_a_backbone_in_one_graph(tiny_base, backbone):
    torch.manual_seed(0)
    if backbone == "ISAViT":
        model = ISAViT(dict(width=16, depth=1, heads=2), img_size=64)
    else:
        model = SAMAdapterViT(TINY_ARCH, base=tiny_base, with_cp=True, out_indices=0)
    # This backend traces both passes as the default one does, and spares the minutes of compiling C++.
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    images = torch.randn(2, 3, 48, 64)
    expected = output_and_gradients(model, model, images)
    torch.testing.assert_close(output_and_gradients(compiled, model, images), expected, atol=1e-4, rtol=1e-4)
