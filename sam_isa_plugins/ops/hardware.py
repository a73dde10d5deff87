"""What this processor and its cards are good at."""

import platform
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@torch.compiler.assume_constant_result
def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 itself. Elsewhere it is emulated, which is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and _cpu_has_bfloat16() and torch._C._get_mkldnn_enabled()


def multiplies_in_half(first: Tensor, *others: Tensor) -> bool:
    """Whether the tensors share a half precision that their device multiplies itself."""
    if any(other.dtype != first.dtype for other in others):
        return False
    return (
        first.is_cuda if first.dtype == torch.float16 else first.dtype == torch.bfloat16 and has_bfloat16(first.device)
    )


def prefers_onednn() -> bool:
    """PyTorch gives float32 products to MKL, which uses AVX-512 on Intel's processors only.

    On an AMD processor that has it, oneDNN is twice as fast. With AVX2 alone, MKL is the faster by a sixth.
    """
    return _is_amd_with_avx512() and torch.backends.mkldnn.is_available() and torch._C._get_mkldnn_enabled()


def processor_name() -> str:
    return _cpu_facts().get("model name") or platform.processor() or platform.machine()


@cache
def _is_amd_with_avx512() -> bool:
    is_amd = "AuthenticAMD" in _cpu_facts().get("vendor_id", platform.processor())
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


@cache
def _cpu_has_bfloat16() -> bool:
    # oneDNN claims bfloat16 on any processor with AVX-512, though it emulates it on most of them.
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    if flags := _cpu_facts().get("flags") or _cpu_facts().get("Features"):
        return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(flags.split()))
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


@cache
def _cpu_facts() -> dict[str, str]:
    """What Linux says of the first core. It is empty on other systems."""
    try:
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    except OSError:
        return {}
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in first.splitlines())}
