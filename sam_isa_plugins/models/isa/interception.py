"""Runs a layer's own code, and hands its attention to a rule.

A `TorchFunctionMode` sees the calls of one thread for the length of one `forward`, so nothing global is patched.
"""

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ...ops import linear
from .discovery import head_count, refusal

# Swin adds −100 to the keys that it hides, and a position bias on top. As a bias, that would win all of the softmin.
MASKING_BIAS = -50.0
# A score can be below −50 in its own right, but not this far: other models write −10,000 or less in its place.
MASKED_SCORE = -5000.0

_PRODUCTS = ("matmul", "__matmul__", "bmm", "baddbmm", "einsum")
_ADDITIONS = ("add", "add_", "__add__", "__radd__", "__iadd__", "baddbmm")


class Weighing(Protocol):
    """The rule that takes over a layer's attention. Its tensors are (batch, heads, tokens, ...)."""

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, *, bias: Any, mask: Any, dropout_p: float) -> Tensor: ...

    def weigh(self, scores: Tensor) -> Tensor: ...


class Interception(TorchFunctionMode):
    """Intercepts one call of `layer`. With `by_head`, it refuses a layout in which the heads can't be told apart."""

    def __init__(self, name: str, layer: nn.Module, rule: Weighing, *, by_head: bool) -> None:
        super().__init__()
        self._name, self._layer, self._rule, self._by_head = name, layer, rule, by_head
        self._scores: list[Tensor] = []  # These are matrix products, and whatever was computed from them.
        self._has_attended = self._awaits_values = False

    def run(self, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self:
            output = forward(*args, **kwargs)
        if self._awaits_values:
            raise self._refusal("its softmax multiplies no values")
        if not self._has_attended:
            raise self._refusal("it called neither scaled_dot_product_attention nor softmax, as with flash attention")
        return output

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "scaled_dot_product_attention":
            return self._attend(*args, **kwargs)
        if name == "softmax":
            return self._weigh(*args, **kwargs)
        if name == "multi_head_attention_forward":
            with self:
                return _multi_head_attention(*args, **kwargs)
        if name == "linear" and isinstance(self._layer, nn.MultiheadAttention):
            return linear(*args, **kwargs)

        result = func(*args, **kwargs)
        if name in _PRODUCTS and self._awaits_values:
            self._awaits_values = False
        elif isinstance(result, Tensor) and (name in _PRODUCTS or any(map(self._is_score, _flattened(args)))):
            self._keep_masks(name, args, result)
            self._scores.append(result)
        return result

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        self._has_attended = True
        if enable_gqa:
            key, value = (part.repeat_interleave(query.shape[-3] // part.shape[-3], -3) for part in (key, value))
        if scale is not None and scale != query.shape[-1] ** -0.5:
            query = query * (scale * query.shape[-1] ** 0.5)
        bias = mask = None
        if is_causal:
            mask = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool, device=query.device).tril()
        elif attn_mask is not None and attn_mask.dtype == torch.bool:
            mask = attn_mask
        elif attn_mask is not None:
            bias = attn_mask.masked_fill(_unless_whole_row(attn_mask <= MASKING_BIAS), -torch.inf)

        leading = torch.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
        # Under autocast a norm or a rotation may have left q and k in float32, where PyTorch would round them.
        q, k, v = (self._by_batch_and_head(part.to(value.dtype), leading) for part in (query, key, value))
        if len(leading) != 2:
            bias, mask = (None if part is None else self._by_batch_and_head(part, leading) for part in (bias, mask))
        output = self._rule(q, k, v, bias=bias, mask=mask, dropout_p=dropout_p)
        # Layers go on with `view`, which needs PyTorch's layout: heads side by side for four axes, and else in order.
        return output if len(leading) == 2 else output.contiguous().view(*leading, *output.shape[-2:])

    def _weigh(self, input: Tensor, dim: int | None = None, dtype: Any = None, _stacklevel: int = 0) -> Tensor:
        if self._awaits_values or not self._is_score(input) or dim not in (-1, input.dim() - 1):
            raise self._refusal("its softmax is not over the keys of one product of queries and keys")
        self._scores.clear()
        self._has_attended = self._awaits_values = True
        scores = input.masked_fill(_unless_whole_row(input <= MASKED_SCORE), -torch.inf)
        weights = self._rule.weigh(self._by_batch_and_head(scores, scores.shape[:-2]))
        return weights.reshape(input.shape).to(dtype or input.dtype)

    def _keep_masks(self, name: str, args: Any, scores: Tensor) -> None:
        """Where this step has masked the scores with a large negative number, makes that −inf."""
        if name in _ADDITIONS:
            terms = args[:1] if name == "baddbmm" else args
            masks = [term <= MASKING_BIAS for term in terms if isinstance(term, Tensor) and not self._is_score(term)]
        elif name in ("masked_fill", "masked_fill_") and len(args) == 3 and args[2] <= MASKING_BIAS:
            masks = [args[1]]
        else:
            return
        for hidden in masks:
            scores.masked_fill_(_unless_whole_row(hidden), -torch.inf)

    def _by_batch_and_head(self, tensor: Tensor, leading: torch.Size) -> Tensor:
        heads = head_count(self._layer)
        if heads and len(leading) in (1, 2) and leading[-1] % heads == 0 and (len(leading) == 1 or leading[1] == heads):
            second_axis = heads
        elif self._by_head:
            raise self._refusal(f"per_head needs (batch, heads) before the tokens, and it has {tuple(leading)}")
        else:
            second_axis = leading[-1] if len(leading) == 2 else 1
        return tensor.expand(*leading, -1, -1).reshape(leading.numel() // second_axis, second_axis, *tensor.shape[-2:])

    def _is_score(self, value: Any) -> bool:
        return any(value is score for score in self._scores)

    def _refusal(self, reason: str) -> Exception:
        return refusal(self._name, self._layer, reason)


def _unless_whole_row(hidden: Tensor) -> Tensor:
    """Unhides the rows in which every key is hidden. Adding one number to a whole row changes neither distribution."""
    return hidden & ~hidden.all(-1, keepdim=True)


def _flattened(args: Any) -> Iterator[Any]:
    for argument in args:
        yield from argument if isinstance(argument, list | tuple) else [argument]


def _without_dispatch(function: Any) -> FunctionType:
    """A mode can't see into a function that it intercepts. This copy doesn't offer itself, so its steps show."""
    namespace = {**function.__globals__, "has_torch_function": lambda _: False}
    return FunctionType(function.__code__, namespace, function.__name__, function.__defaults__)


_multi_head_attention = _without_dispatch(F.multi_head_attention_forward)
