import contextlib
import copy
import itertools

import numpy as np
import pytest
import torch

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import inhibited
from sam_isa_plugins.models.attention_maps import AttentionRecorder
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
    with pytest.raises(InputError, match="MixVisionTransformer backbone can't be read"):
        AttentionRecorder(build_stock("mmseg.MixVisionTransformer", sr_ratios=[2, 2]))
