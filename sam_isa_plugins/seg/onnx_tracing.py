"""Traces a module at one size into ONNX, by TorchScript's exporter, which is quick and in every supported PyTorch."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..errors import ExportError
from ..inference.onnx.graph import NETWORK_INPUT, NETWORK_OUTPUT, OPSET

_OF_SHAPES = (Tensor.shape.__get__, Tensor.size, Tensor.numel, Tensor.__len__)  # type: ignore[attr-defined]


def trace(module: nn.Module, function: Callable[[Tensor], Tensor], example: Tensor, path: Path) -> None:
    """`function` runs `module`."""
    is_current = torch.__version__ >= "2.5"  # Earlier ones have no other exporter, and end at opset 17.
    options: dict[str, Any] = {"opset_version": OPSET, "dynamo": False} if is_current else {"opset_version": 17}
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), torch.no_grad():
        warnings.simplefilter("ignore")  # They say that the graph is for one size.
        try:
            root = _Root(module, function).eval()
            torch.onnx.export(
                root, (example,), str(path), input_names=[NETWORK_INPUT], output_names=[NETWORK_OUTPUT], **options
            )
        except torch.onnx.errors.OnnxExporterError as error:
            raise ExportError(f"PyTorch can't export this model: {str(error).splitlines()[0]}") from error
    if not is_current:
        onnx.save(onnx.version_converter.convert_version(onnx.load(path, load_external_data=False), OPSET), path)


class _Root(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def state_dict(self, *, destination: Any = None, prefix: str = "", **_: Any) -> Any:
        """The exporter finds the weights here, and a frozen encoder leaves its own out."""
        state = {} if destination is None else destination
        state.update({prefix + name: tensor for name, tensor in (*self.named_parameters(), *self.named_buffers())})
        return state

    def forward(self, example: Tensor) -> Tensor:
        with _FixedShapes():
            return self.function(example)


class _FixedShapes(TorchFunctionMode):
    """Shapes are plain numbers. The exporter gets arithmetic on traced ones wrong, and `unflatten` too."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # timm resizes its position embedding with antialiasing, which the exporter lacks. The result is a constant.
        if func in _OF_SHAPES or (func is F.interpolate and kwargs.get("antialias")):
            with _untraced():
                return func(*args, **kwargs)
        if func is Tensor.unflatten:
            with _untraced():
                shape = func(*args, **kwargs).shape
            return args[0].reshape(shape)
        return func(*args, **kwargs)


@contextmanager
def _untraced() -> Iterator[None]:
    tracing = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch._C._set_tracing_state(tracing)  # type: ignore[attr-defined]
