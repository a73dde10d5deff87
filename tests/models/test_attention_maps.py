import numpy as np
import pytest
import torch

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import attention_maps
from sam_isa_plugins.models.attention_maps import AttentionRecorder
from sam_isa_plugins.models.encoders.isa_vit import ISAViT

RULES = ["softmax", "inhibited", "differential", dict(rule="inhibited", rectify=False)]


def recorded(size=(48, 80), **options):
    torch.manual_seed(0)
    vit = ISAViT(dict(width=16, depth=3, heads=2), **options).eval()
    for parameter in vit.blocks.parameters():
        if parameter.ndim == 2:
            torch.nn.init.normal_(parameter, std=0.4)
    recorder = AttentionRecorder(vit)
    with torch.no_grad():
        vit(torch.randn(2, 3, *size))
    return vit, recorder.take()


def whole_matrix(block, attention):
    """The positive part of A, averaged over heads: (batch or windows, queries, keys), in float64."""
    q, k = block.q.double(), block.k.double()
    bias = 0 if block.bias is None else block.bias.dense()

    def scores(q, k):
        return q @ k.mT / q.shape[-1] ** 0.5 + bias

    if attention == "differential":
        first, second = scores(q[..., :4], k[..., :4]), scores(q[..., 4:], k[..., 4:])
        matrix = first.softmax(-1) - block.rule.strength().item() * second.softmax(-1)
    else:
        matrix = scores(q, k).softmax(-1) - (attention != "softmax") * (-scores(q, k)).softmax(-1)
    return matrix.clamp(min=0).mean(1).numpy()


@pytest.mark.parametrize("attention", RULES)
def test_the_map_is_the_class_tokens_row_and_no_other_row_is_formed(attention, monkeypatch):
    vit, block = recorded(attention=attention)
    assert block.rule is vit.blocks[-1].attn.rule
    rows_formed, weights = [], block.rule.weights
    monkeypatch.setattr(
        block.rule, "weights", lambda q, k, bias: rows_formed.append(q.shape[2]) or weights(q, k, bias=bias)
    )
    values, stride = block.map(1, (48, 80))
    np.testing.assert_allclose(values, whole_matrix(block, attention)[1, 0, 1:].reshape(3, 5), atol=1e-6)
    assert (rows_formed, stride) == ([1], 16)


@pytest.mark.cross_section
@pytest.mark.parametrize("attention", RULES)
def test_without_a_class_token_it_is_the_last_global_blocks_mean_over_unpadded_patches(attention, monkeypatch):
    monkeypatch.setattr(attention_maps, "_ELEMENTS_AT_ONCE", 100)
    options = dict(out_type="featmap", window_size=2, global_blocks=[0, 1], relative_positions=True)
    vit, block = recorded(attention=attention, **options)
    assert block.rule is vit.blocks[1].attn.rule
    expected = whole_matrix(block, attention)[1].reshape(3, 5, 3, 5)[:2, :4, :2, :4].mean((0, 1))
    np.testing.assert_allclose(block.map(1, (30, 49)).values, expected, atol=1e-6)


def test_without_a_global_block_it_is_what_each_key_receives_in_its_window():
    _, block = recorded(out_type="featmap", window_size=2, global_blocks=[])
    matrix = whole_matrix(block, "inhibited").reshape(2, 2, 3, 2, 2, 2, 2)[1]
    expected = np.zeros((4, 6))
    for y, x in np.ndindex(3, 3):
        top, left = y // 2 * 2, x // 2 * 2
        expected[top : top + 2, left : left + 2] += matrix[y // 2, x // 2, y % 2, x % 2] / 9
    np.testing.assert_allclose(block.map(1, (48, 48)).values, expected[:3, :3], atol=1e-6)


def test_blocks_past_the_last_output_are_not_read():
    vit, block = recorded(out_indices=1)
    assert block.rule is vit.blocks[1].attn.rule


def test_scores_are_those_among_unpadded_tokens():
    _, block = recorded(size=(32, 32))
    tokens = [0, 1, 3]
    expected = block.q[0][:, tokens] @ block.k[0][:, tokens].mT / 8**0.5
    torch.testing.assert_close(torch.cat(list(block.scores(0, (32, 16)))), expected.flatten())


def test_a_closed_recorder_keeps_nothing():
    vit = ISAViT(dict(width=16, depth=1, heads=2))
    recorder = AttentionRecorder(vit)
    recorder.close()
    vit(torch.zeros(1, 3, 16, 16))
    with pytest.raises(RuntimeError, match="has not run"):
        recorder.take()


def test_a_backbone_without_attention_is_named():
    with pytest.raises(InputError, match="Conv2d"):
        AttentionRecorder(torch.nn.Conv2d(3, 3, 1))
