"""Traces a module at one image size into ONNX.

It uses TorchScript's exporter, which is quick and is in every supported PyTorch.
"""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..errors import ExportError

OPSET = 17  # It is the last that PyTorch 2.1 writes, and the first with LayerNormalization.
BATCH = "batch"


def trace(
    module: nn.Module,
    function: Callable[..., Any],
    examples: Mapping[str, Tensor],
    path: Path,
    outputs: Sequence[str],
    *,
    free_batch: bool = False,
) -> None:
    """Writes the graph of `function`, which runs `module` on the named `examples` and returns the named `outputs`.

    With `free_batch`, the first axis of each input and output may have any length. The model must then read it from
    `tensor.shape`, since Python makes a constant of `len(tensor)`, and the examples should hold two images.
    """
    options: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    if free_batch:
        options["dynamic_axes"] = {name: {0: BATCH} for name in (*examples, *outputs)}
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), torch.no_grad():
        warnings.simplefilter("ignore")  # They say that the graph is for one size.
        try:
            torch.onnx.export(
                _Root(module, function, free_batch).eval(),
                tuple(examples.values()),
                str(path),
                input_names=list(examples),
                output_names=list(outputs),
                opset_version=OPSET,
                **options,
            )
        except torch.onnx.errors.OnnxExporterError as error:
            raise ExportError(f"PyTorch can't export this model: {str(error).splitlines()[0]}") from error


class _Root(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., Any], free_batch: bool) -> None:
        super().__init__()
        self.module, self.function, self.free_batch = module, function, free_batch

    def state_dict(self, *, destination: Any = None, prefix: str = "", **_: Any) -> Any:
        """The exporter looks for the weights here, but a frozen encoder's `state_dict` leaves its own out."""
        state = {} if destination is None else destination
        state.update({prefix + name: tensor for name, tensor in (*self.named_parameters(), *self.named_buffers())})
        return state

    def forward(self, *examples: Tensor) -> Any:
        with _FixedShapes(self.free_batch):
            return self.function(*examples)


class _FixedShapes(TorchFunctionMode):
    """Makes shapes plain numbers, because the exporter gets arithmetic on traced ones wrong, and `unflatten` too.

    With `free_batch`, the length of a tensor's first axis is still traced.
    """

    def __init__(self, free_batch: bool) -> None:
        super().__init__()
        self.free_batch = free_batch

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func == Tensor.shape.__get__ or func is Tensor.size:  # type: ignore[attr-defined]
            shape = self._shape_of(args[0])
            axis = args[1] if len(args) > 1 else kwargs.get("dim")
            return shape if axis is None else shape[axis]
        if func is Tensor.unflatten:
            return self._unflatten(*args, **kwargs)
        if func is Tensor.tile:  # The exporter makes branches of unlike rank for it, which TensorRT refuses.
            tensor, *counts = args
            counts = counts[0] if isinstance(counts[0], Sequence) else counts
            return tensor.repeat(*[1] * (tensor.dim() - len(counts)), *counts)
        # Position embeddings are resized bicubically, which TensorRT lacks. The result is stored as a constant.
        is_embedding = func is F.interpolate and (kwargs.get("antialias") or kwargs.get("mode") == "bicubic")
        if is_embedding or func in (Tensor.numel, Tensor.__len__):
            with _untraced():
                return func(*args, **kwargs)
        return func(*args, **kwargs)

    def _shape_of(self, tensor: Tensor) -> torch.Size:
        with _untraced():
            shape = tensor.shape
            if not (self.free_batch and shape and tensor.is_floating_point()):
                return shape
        return torch.Size([tensor.size(0), *shape[1:]])

    def _unflatten(self, tensor: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
        shape, axis = self._shape_of(tensor), dim % tensor.dim()
        if axis > 0 or not self.free_batch:
            with _untraced():
                sizes = tensor.unflatten(axis, sizes).shape[axis : axis + len(sizes)]
        return tensor.reshape(*shape[:axis], *sizes, *shape[axis + 1 :])


@contextmanager
def _untraced() -> Iterator[None]:
    tracing = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch._C._set_tracing_state(tracing)  # type: ignore[attr-defined]
