"""The device and the precision. They are chosen at each start, and no model stores them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import psutil
import torch
from mmengine.device import get_device
from mmengine.device import utils as mmengine_devices
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ...errors import InputError
from ...ops import hardware
from ...patching import replaced
from ...precisions import PRECISIONS
from .apple import adapt_to_mps
from .cards import is_turing_without_tensor_cores, require_no_idle_card, require_usable_card

AnyModule = TypeVar("AnyModule", bound=nn.Module)


@dataclass(frozen=True)
class Machine:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str | torch.device | None = None, precision: str = "auto") -> "Machine":
        """By default it chooses a GPU where there is one, and the device's fastest precision."""
        if precision not in PRECISIONS:
            raise InputError(f"precision {precision!r}: choose one of {', '.join(PRECISIONS)}")
        chosen = _default_device() if device in (None, "auto") else _named_device(str(device))
        if chosen.type == "cuda":
            require_usable_card(chosen)
        fastest = cls(chosen, _fastest_dtype(chosen))
        if precision == "auto":
            return fastest
        if not fastest.can_run(precision):
            raise InputError(f"{fastest.device_name} can't run in {precision}: take --precision {fastest.precision}")
        return cls(chosen, getattr(torch, precision))

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def device_name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        if self.device.type == "cpu":
            threads = torch.get_num_threads()
            return f"CPU, {threads} thread{'s' if threads > 1 else ''}"
        return "Apple GPU (mps)" if self.device.type == "mps" else str(self.device)

    def __str__(self) -> str:
        return f"{self.device_name}, {self.precision}"

    def can_run(self, precision: str) -> bool:
        """Every CPU runs bfloat16, though some do so slowly."""
        if precision == "bfloat16":
            return self.device.type == "cpu" or hardware.has_bfloat16(self.device)
        if precision == "float16" and is_turing_without_tensor_cores(self.device):  # It gives NaNs.
            return False
        return precision == "float32" or self.device.type not in ("cpu", "mps")

    @property
    def images_in_flight(self) -> int:
        """How many images are read ahead and written behind. It takes several cores to keep a GPU busy."""
        return 1 if self.device.type == "cpu" else 4

    def free_memory(self) -> int:
        """The bytes that are free on the device. Apple's GPUs share the system's memory."""
        return (
            torch.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else psutil.virtual_memory().available
        )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within this, mmengine puts models and batches on this device."""
        is_numbered_card = self.device.type == "cuda" and self.device.index is not None
        with (
            replaced(mmengine_devices, "DEVICE", self.device.type),
            torch.cuda.device(self.device) if is_numbered_card else nullcontext(),
        ):
            yield

    def place(self, model: AnyModule) -> AnyModule:
        """Moves a model here, with its backbone in this precision. Heads, scores and boxes stay in float32."""
        backbones = [module for name, module in model.named_modules() if name.rpartition(".")[2] == "backbone"]
        if self.device.type == "mps":
            adapt_to_mps(model, backbones)
        if self.dtype != torch.float32:
            for backbone in backbones:
                if hasattr(backbone, "run_trunk_in"):
                    backbone.run_trunk_in(self.dtype)
                else:
                    backbone.forward = partial(self._run_in_half, backbone.forward)
        return model.to(self.device)

    def _run_in_half(self, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(self.device.type, self.dtype):
            output = forward(*args, **kwargs)
        return tree_map_only(Tensor, self._widened, output)

    def _widened(self, tensor: Tensor) -> Tensor:
        if tensor.dtype != self.dtype:
            return tensor
        widened = tensor.float()
        vars(widened).update(vars(tensor))  # Backbones note a map's `placement` on it.
        return widened


def _default_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    if get_device() == "cpu" and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        require_no_idle_card()
    return torch.device(get_device())


def _named_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"device {name!r}: choose auto, cpu, cuda, cuda:N or mps") from None
    if device.type == "cuda":
        if not torch.cuda.is_available():
            require_no_idle_card()
            raise InputError(f"device {name!r}: PyTorch sees no NVIDIA card here")
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise InputError(f"device {name!r}: the last card here is cuda:{count - 1}")
    elif device.type not in ("cpu", get_device()):
        raise InputError(f"device {name!r}: this machine has none")
    return device


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if hardware.has_bfloat16(device):  # Unlike float16, it can't overflow.
        return torch.bfloat16
    is_volta_or_later = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)
    return torch.float16 if is_volta_or_later and not is_turing_without_tensor_cores(device) else torch.float32
