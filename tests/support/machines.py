"""The branches for other machines than this one."""

from contextlib import contextmanager
from unittest import mock

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_flatten, tree_unflatten

from sam_isa_plugins.ops import hardware
from sam_isa_plugins.ops.attention import paths
from sam_isa_plugins.ops.products import matmul as products


@contextmanager
def as_on_a_processor(onednn, bfloat16=False):
    """Yields a spy on oneDNN's products, which here take work of any size."""
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    if bfloat16 and not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        pytest.skip("oneDNN can't even emulate bfloat16 on this processor")
    with (
        mock.patch.multiple(hardware, prefers_onednn=lambda: onednn, has_bfloat16=lambda device: bfloat16),
        mock.patch.object(products, "MIN_ONEDNN_WORK", 1),
        mock.patch.object(products, "_onednn_linear", wraps=products._onednn_linear) as spy,
    ):
        yield spy


@contextmanager
def as_on_a_gpu(bfloat16=True):
    """Tensors stay on the CPU with their real values, but say that they are on CUDA."""
    paths._check_triton.cache_clear()
    with (
        mock.patch.multiple(torch.Tensor, is_cpu=False, is_cuda=True),
        mock.patch.object(hardware, "has_bfloat16", lambda device: bfloat16),
        mock.patch.object(torch.cuda, "device_of", lambda tensor: torch.cuda.device(-1)),
    ):
        yield
    paths._check_triton.cache_clear()


@contextmanager
def paths_taken():
    taken = []

    def noting(name, path):
        return lambda x: (taken.append(name), path(x))[1]

    with mock.patch.dict(paths.PATHS, {name: noting(name, path) for name, path in paths.PATHS.items()}):
        yield taken


@contextmanager
def fake_cuda(model):
    """The model on fake CUDA tensors, which have shapes and a device but no values."""

    def on_meta(method):  # Indexing asks for the driver.
        def call(tensor, *arguments):
            flat, structure = tree_flatten((tensor, *arguments))
            devices = {part.device for part in flat if torch.is_tensor(part)}
            assert len(devices) == 1, f"indexing mixes {devices}"
            result = method(
                *tree_unflatten([part.to("meta") if torch.is_tensor(part) else part for part in flat], structure)
            )
            return (
                None
                if result is None
                else torch.empty_strided(result.shape, result.stride(), dtype=result.dtype, device=tensor.device)
            )

        return call

    with FakeTensorMode(), torch.no_grad():
        for module in model.modules():
            for group in (module._parameters, module._buffers):
                group.update(
                    {
                        key: torch.empty(t.shape, dtype=t.dtype, device="cuda")
                        for key, t in group.items()
                        if t is not None
                    }
                )
        with mock.patch.multiple(
            torch.Tensor, __getitem__=on_meta(torch.Tensor.__getitem__), __setitem__=on_meta(torch.Tensor.__setitem__)
        ):
            yield model
