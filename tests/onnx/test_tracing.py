"""A traced module equals PyTorch at any batch size."""

import numpy as np
import onnxruntime
import pytest
import torch

from sam_isa_plugins.models.isa.rules import InhibitedRule
from sam_isa_plugins.models.vit.attention import Attention
from sam_isa_plugins.ops.onnx_tracing import trace


@pytest.mark.parametrize("window", [0, 2])
def test_a_free_batch_takes_any_number_of_images(window, tmp_path):
    torch.manual_seed(0)
    layer, path = Attention(8, 2, InhibitedRule(2), window=window).eval(), tmp_path / "model.onnx"

    def attend(tokens):
        return layer(tokens, (3, 5)).flatten(0, 1).unflatten(0, (tokens.shape[0], -1))

    trace(layer, attend, {"tokens": torch.zeros(2, 15, 8)}, path, ["out"], free_batch=True)
    session = onnxruntime.InferenceSession(path)
    for batch in (1, 3):
        tokens = torch.randn(batch, 15, 8)
        (output,) = session.run(None, {"tokens": tokens.numpy()})
        np.testing.assert_allclose(output, attend(tokens).detach(), atol=1e-5)


@pytest.mark.skipif(not hasattr(torch.compiler, "is_exporting"), reason="PyTorch has it from 2.7")
def test_torch_export_holds_only_pytorchs_own_operators_and_takes_any_batch():
    torch.manual_seed(0)
    layer, tokens = Attention(8, 2, InhibitedRule(2), relative_grid=(3, 5)).eval(), torch.randn(3, 15, 8)
    shapes = {0: torch.export.Dim("batch")}, (None, None)
    program = torch.export.export(layer, (torch.zeros(2, 15, 8), (3, 5)), dynamic_shapes=shapes)
    assert "ops.sam_isa" not in program.graph_module.code
    torch.testing.assert_close(program.module()(tokens, (3, 5)), layer(tokens, (3, 5)))
