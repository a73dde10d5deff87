"""Attention in float64, written apart from the package, and the comparison of a function with it."""

import math

import torch

from sam_isa_plugins.ops import GridBias, inhibited_attention, softmax_attention

DIFFERENTIABLE = ("q", "k", "v", "alpha", "bias", "rows", "columns")


def random_call(batch=2, heads=3, queries=7, grid=(3, 4), width=8, v_width=None, grid_bias=False, seed=0):
    """Keyword arguments for `formula` and `attend`. q, k and v are strided as a ViT's are."""
    torch.manual_seed(seed)
    keys = math.prod(grid)
    call = {
        "q": torch.randn(batch, queries, heads, width).transpose(1, 2),
        "k": torch.randn(batch, keys, heads, width).transpose(1, 2),
        "v": torch.randn(batch, keys, heads, v_width or width).transpose(1, 2),
    }
    if grid_bias:
        call["rows"], call["columns"] = (torch.randn(batch, heads, queries, side) for side in grid)
    return call


def formula(q, k, v, alpha=None, rectify=True, bias=None, rows=None, columns=None, mask=None, dropout=1):
    scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / math.sqrt(q.shape[-1])
    if bias is not None:
        scores = scores + bias
    if rows is not None:
        key = torch.arange(k.shape[2], device=k.device)
        scores = scores + rows[..., key // columns.shape[-1]] + columns[..., key % columns.shape[-1]]
    present = (scores > -math.inf) if mask is None else (scores > -math.inf) & mask

    def distribution(logits):
        return torch.where(present, logits, -1e300).softmax(-1) * present

    weights = distribution(scores)
    if alpha is not None:
        strength = alpha.view(-1, 1, 1) if torch.is_tensor(alpha) else alpha
        weights = weights - strength * distribution(-scores)
        weights = weights.relu() if rectify else weights
    return torch.einsum("bhqk,bhkd->bhqd", weights * dropout, v)


def attend(q, k, v, alpha=None, rectify=True, bias=None, rows=None, columns=None, **options):
    bias = bias if rows is None else GridBias(rows, columns)
    if alpha is None:
        return softmax_attention(q, k, v, bias=bias, **options)
    return inhibited_attention(q, k, v, alpha, rectify=rectify, bias=bias, **options)


def results(function, call, dtype=None):
    """The output and every gradient, by name."""
    leaves = {
        name: value.detach().to(dtype or value.dtype).requires_grad_()
        for name, value in call.items()
        if name in DIFFERENTIABLE and torch.is_tensor(value)
    }
    output = function(**{**call, **leaves})
    # Multiples of 1/8, which every precision holds exactly.
    upstream = torch.randint(-8, 9, output.shape, generator=torch.Generator().manual_seed(1)) / 8
    gradients = torch.autograd.grad(output, list(leaves.values()), upstream.to(output))
    return {"output": output.detach(), **dict(zip(leaves, gradients, strict=True))}


def assert_results_close(actual, expected, tolerance):
    """`tolerance` is relative to the largest entry of each result, or to 1 if that is more."""
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert actual[name].shape == value.shape, name
        error = (actual[name].double() - value).abs().max() / value.abs().max().clamp_min(1)
        assert error <= tolerance, f"{name} is off by {error:.2g}"


def assert_equals_formula(call, tolerance, function=attend):
    assert_results_close(results(function, call), results(formula, call, torch.float64), tolerance)


def converted(call, *target):
    """The call on another device or in another precision. α stays float32 at least, as under autocast."""
    moved = {name: value.to(*target) for name, value in call.items() if name in DIFFERENTIABLE and name != "alpha"}
    rest = {name: value.to(moved["q"].device) for name, value in call.items() if torch.is_tensor(value)}
    return {**call, **rest, **moved}
