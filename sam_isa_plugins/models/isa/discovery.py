"""Finds the attention layers of any model, by what their `forward` calls. No example input is needed."""

import dis
import inspect
import re
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from torch import nn

from ...errors import InputError

_FUSED = {"scaled_dot_product_attention", "multi_head_attention_forward"}
_PRODUCTS = {"@", "matmul", "bmm", "baddbmm", "einsum"}
_FOREIGN_KERNELS = re.compile(r"flash_attn_\w*func|memory_efficient_attention|flex_attention")
_HEAD_COUNTS = ("num_heads", "num_attention_heads", "heads", "n_heads", "n_head", "nhead")
_TORCH_AND_THIS_PACKAGE = ("torch", __name__.partition(".")[0])


def attention_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Returns, by name, the modules that call PyTorch's attention, or that take a softmax and multiply matrices."""
    return {name: layer for name, layer in model.named_modules() if _attends(layer)}


def deformable_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Returns, by name, the layers that predict where to look. Without scores, they have nothing to inhibit."""
    return {name: layer for name, layer in model.named_modules() if hasattr(layer, "sampling_offsets")}


def require_interceptable(name: str, layer: nn.Module) -> None:
    """Refuses a layer whose code shows that it can't be converted. Others are refused at their first call."""
    calls = _calls(layer)
    if not (calls & _FUSED or "softmax" in calls):
        reason = "it runs a kernel of its own"
    elif not (calls & _FUSED or head_count(layer) or re.search("att(entio)?n", type(layer).__name__, re.IGNORECASE)):
        reason = "it takes a softmax and multiplies matrices, and nothing says that this is attention"
    elif len(attention_layers(layer)) > 1:
        reason = "it holds other attention layers besides its own softmax"
    elif isinstance(layer, nn.Sequential) or "forward" in vars(layer) or "checkpoint" in calls:
        reason = "its attention can run outside its class's forward"
    else:
        return
    raise refusal(name, layer, reason)


def refusal(name: str, layer: nn.Module, reason: str) -> InputError:
    return InputError(
        f"inhibited: {name or 'the model'} ({type(layer).__name__}) can't be converted: {reason}."
        " To leave it as it is, name the other parts of the model with only=..."
    )


def head_count(layer: nn.Module) -> int | None:
    for owner in (layer, getattr(layer, "config", None)):
        for name in _HEAD_COUNTS:
            if isinstance(count := getattr(owner, name, None), int):
                return count
    return None


def _attends(layer: nn.Module) -> bool:
    calls = _calls(layer)
    return bool(calls & _FUSED or ("softmax" in calls and calls & _PRODUCTS) or any(map(_FOREIGN_KERNELS.match, calls)))


def _calls(layer: nn.Module) -> frozenset[str]:
    has_softmax = any(isinstance(child, nn.Softmax) for child in layer.children())
    return _names_reached(type(layer)) | ({"softmax"} if has_softmax else set())  # type: ignore[arg-type]


@cache
def _names_reached(kind: Any) -> frozenset[str]:
    """The names that `forward` uses, and those of the methods and functions that it names in turn."""
    classes = [vars(base) for base in kind.__mro__ if base is not nn.Module]
    names: set[str] = set()
    waiting, seen = [inspect.unwrap(kind.forward)], set()
    while waiting:
        function = waiting.pop()
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        used = _names_in(function.__code__)
        names |= used
        methods = [members[name] for members in classes for name in used & members.keys()]
        functions = [function.__globals__[name] for name in used & function.__globals__.keys()]
        foreign = [each for each in functions if isinstance(each, FunctionType) and not _is_torchs_or_ours(each)]
        waiting += [inspect.unwrap(each) for each in methods + foreign if isinstance(each, FunctionType | staticmethod)]
    return frozenset(names)


def _is_torchs_or_ours(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in _TORCH_AND_THIS_PACKAGE


def _names_in(code: CodeType) -> set[str]:
    names = set(code.co_names)
    if any(step.argrepr == "@" or step.opname == "BINARY_MATRIX_MULTIPLY" for step in dis.get_instructions(code)):
        names.add("@")
    return names.union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
