"""The kernels compile for real GPUs, with the very arguments that a launch passes. This needs no GPU."""

from unittest import mock

import pytest
import torch

from sam_isa_plugins.ops import GridBias
from sam_isa_plugins.ops.attention.operands import gather_operands

triton = pytest.importorskip("triton", minversion="3.5")

from triton.backends.compiler import GPUTarget  # noqa: E402

from sam_isa_plugins.ops.attention import triton_launch  # noqa: E402

# Bytes that one program may take. 8.0 stands for all of 8.x, whose smaller cards have 99 KiB.
SHARED_MEMORY = {80: 99 * 1024, 90: 227 * 1024}


@pytest.mark.parametrize(
    ("capability", "dtype", "width", "grid", "alpha"),
    [
        (80, torch.bfloat16, 80, (64, 64), None),
        (80, torch.float16, 64, None, 1.0),
        (90, torch.float16, 64, (14, 14), None),
        (90, torch.bfloat16, 80, (64, 64), 1.0),
    ],
    ids=str,
)
def test_kernels_compile_onto_tensor_cores(monkeypatch, capability, dtype, width, grid, alpha):
    compiled = []
    run = triton.JITFunction.run

    def compile_only(kernel, *args, **kwargs):
        compiled.append(run(kernel, *args, **{**kwargs, "warmup": True}))

    driver = mock.Mock()
    driver.get_current_target.return_value = GPUTarget("cuda", capability, 32)
    driver.get_current_device.return_value = f"sm_{capability}"  # the key of Triton's caches
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)

    q = torch.zeros(1, 2, grid[0] * grid[1] if grid else 197, width, dtype=dtype)
    bias = GridBias(*(q.new_zeros(*q.shape[:3], side) for side in grid)) if grid else None
    x = gather_operands(q, q, q, alpha, True, bias, None, 0.0)
    output, log_sums = triton_launch.forward(x)
    triton_launch.backward(output, output, log_sums, x, bias_needs_grad=bias is not None)

    assert [kernel.name for kernel in compiled] == ["forward", "backward_queries", "backward_keys"]
    for kernel in compiled:
        assert kernel.asm["cubin"] and f".target sm_{capability}" in kernel.asm["ptx"]
        assert "mma" in kernel.asm["ptx"]
        assert kernel.metadata.shared <= SHARED_MEMORY[capability]
