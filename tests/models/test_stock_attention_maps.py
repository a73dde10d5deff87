import contextlib
import copy
import itertools

import numpy as np
import pytest
import torch

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import inhibited
from sam_isa_plugins.models.attention_maps import AttentionRecorder
from support.model_families import build_family, softmax_replaced_by_formula
from support.stock_backbones import STOCK, build_stock, inhibit_by_formula

# At stride 8 the batch is a grid of 5×7, and its second image fills 4×5 of that.
BATCH, IMAGE = (40, 56), (30, 37)


def expected_map(name, matrices):
    """From the matrices that the stock code formed, for the second image."""
    if "Swin" not in name:
        matrix = matrices[-1].reshape(2, -1, *matrices[-1].shape[-2:])[1].mean(0)
        rows = matrix.view(5, 7, 35)[:4, :5].mean((0, 1)) if "Mix" in name else matrix[0, 1:]
        return rows.view(5, 7)[:4, :5]
    windows = matrices[-2].view(2, 2, 3, -1, 9, 9)[1].mean(2)  # The last block is a shifted one.
    received = torch.zeros(4, 5)
    for (y, x), (key_y, key_x) in itertools.product(np.ndindex(4, 5), repeat=2):
        if (y // 3, x // 3) == (key_y // 3, key_x // 3):
            received[key_y, key_x] += windows[y // 3, x // 3, y % 3 * 3 + x % 3, key_y % 3 * 3 + key_x % 3]
    return received / 20


@pytest.mark.parametrize("alpha", [0, 1], ids=["stock", "inhibited"])
@pytest.mark.parametrize("name", STOCK)
@torch.no_grad()
def test_the_map_is_that_of_the_backbones_own_matrix(name, alpha, monkeypatch):
    stock = build_stock(name)
    images = torch.randn(2, 3, *BATCH)
    watched = inhibited(copy.deepcopy(stock)) if alpha else stock
    unwatched_output = watched(images)
    with contextlib.closing(AttentionRecorder(watched)) as recorder:
        torch.testing.assert_close(watched(images), unwatched_output, rtol=0, atol=0)
        values, stride = recorder.take().map(1, IMAGE)

    matrices = inhibit_by_formula(stock, monkeypatch, alpha)
    stock(images)
    assert stride == 8
    np.testing.assert_allclose(values, expected_map(name, matrices), atol=1e-5)


def test_a_backbone_whose_keys_are_all_pooled_is_refused():
    backbone = build_stock("mmseg.MixVisionTransformer", sr_ratios=[2, 2])
    with contextlib.closing(AttentionRecorder(backbone)), pytest.raises(InputError, match="Transformer backbone can't"):
        backbone(torch.ones(1, 3, *BATCH))


@pytest.mark.parametrize("alpha", [0, 1], ids=["stock", "inhibited"])
@pytest.mark.parametrize(
    ("name", "block", "stride", "extra_tokens", "query"),
    [
        ("timm DINOv2", -1, 8, 5, "class token"),
        ("timm DeiT", -1, 8, 2, "class token"),
        ("timm ViT with registers alone", -1, 8, 2, "patches"),
        ("timm EVA", -1, 8, 1, "class token"),
        ("timm PVT", -1, 8, 0, "patches"),
        ("timm SAM 2", -3, 8, 0, "patches"),
        ("torchvision ViT", -1, 8, 1, "class token"),
        ("Hugging Face ViT", -1, 8, 1, "class token"),
        ("Hugging Face DINOv2", -1, 8, 5, "class token"),
        ("mmseg BEiT", -1, 8, 1, "class token"),
        ("mmseg TIMMBackbone", -1, 8, 0, "patches"),
        ("timm Swin", -2, 8, 0, "windows"),
        ("torchvision Swin", -2, 8, 0, "windows"),
        ("Hugging Face Swin", -2, 8, 0, "windows"),
    ],
)
@torch.no_grad()
def test_the_map_of_another_librarys_model(name, block, stride, extra_tokens, query, alpha):
    stock, images = build_family(name), torch.randn(2, 3, 32, 32)
    watched = inhibited(copy.deepcopy(stock)) if alpha else stock
    with contextlib.closing(AttentionRecorder(watched)) as recorder:
        watched(images)
        actual = recorder.take().map(1, (32, 32))
    with softmax_replaced_by_formula(alpha) as matrices:
        stock(images)

    matrix = matrices[block].reshape(2, -1, *matrices[block].shape[-2:])[1]
    if query == "windows":  # Four of 2×2, each with the rows of its own four patches.
        expected = matrix.view(2, 2, -1, 4, 2, 2).mean(2).sum(2).transpose(1, 2) / 16
    else:
        rows = matrix.mean(0)[:, extra_tokens:]
        expected = rows[0] if query == "class token" else rows[extra_tokens:].mean(0)
    assert actual.stride == stride
    np.testing.assert_allclose(actual.values, expected.reshape(4, 4), atol=1e-5)
