"""Attention on PyTorch's own operators, one slab of the score matrices at a time.

A slab is (images, heads, all keys, some queries). Its scores live in scratch memory that every slab reuses and that
stays in the CPU's cache, and the backward pass computes them again, so memory is linear in tokens. Queries are the
last axis: sums over keys and the grid bias then run along whole vector registers, whatever the grid's width.

Nothing of a slab's size is normalised. With E = exp(S), R = exp(−S) and their sums over keys Z₊ and Z₋,

    A = ReLU(E − ratio·R) / Z₊,      ratio = α·Z₊/Z₋

and the division by Z₊ is applied to the narrow output, or to its gradient.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .operands import Operands
from .reference import score_dtype

# Scores in a slab. Each thread of a CPU wants its share in its cache; a GPU wants few, large kernels.
SCORES_PER_THREAD = 2**19
SCORES_ON_GPU = 2**25
# Fewer queries than this make the matrix products slow.
MIN_QUERIES = 64
# Scores are kept times log₂e, because exp2 is faster than exp.
LOG2_E = math.log2(math.e)
# Sums within this factor of 1 leave float32 room for the products that they enter.
MODERATE = 2.0**60
KEYS = -2

Index = tuple[slice, ...]  # of images and heads for a group of matrices, and also of queries for a slab


class Distribution(NamedTuple):
    """A softmax over keys, as `terms / total`."""

    terms: Tensor
    total: Tensor


def forward(x: Operands) -> Tensor:
    output = x.new_output()
    work = _Workspace(x, buffers=2)
    for group in work.groups():
        keys, values = work.keys(group), work.dense(x.v, group)
        for slab in work.slabs(group):
            scores = work.scores(work.dense(x.q, slab), keys, slab)
            if x.alpha is None:
                excitation = _softmax(scores, work.buffer(1, scores))
                weights = excitation.terms
            else:
                excitation, inhibition = _softmax_and_softmin(scores, work.buffer(1, scores), x.mask is None)
                ratio = _part(x.alpha, slab) * excitation.total / inhibition.total
                weights = _inhibit(excitation, inhibition, ratio, x.rectify, out=excitation.terms)
            if x.dropout_p:
                weights.mul_(work.dropout(weights))
            torch.div(weights.mT @ values, excitation.total.mT, out=output[slab])
    return output


def backward(grad_output: Tensor, x: Operands, bias_needs_grad: bool) -> list[Tensor | None]:
    """Gradients in the order of `x.differentiable()`."""
    work = _Workspace(x, buffers=2 if x.alpha is None else 4)
    grad_q, grad_k, grad_v = x.new_token_gradients()
    grad_alpha = work.zeros(x.alpha)
    grad_rows, grad_columns = (work.zeros(term if bias_needs_grad else None) for term in (x.rows, x.columns))

    for group in work.groups():
        keys, values = work.keys(group), work.dense(x.v, group)
        grad_keys, grad_values = torch.zeros_like(keys), torch.zeros_like(values)
        for slab in work.slabs(group):
            queries = work.dense(x.q, slab)
            scores = work.scores(queries, keys, slab)
            if x.alpha is None:
                excitation = _softmax(scores, work.buffer(1, scores))
                weights, spare = excitation.terms, scores
            else:
                excitation, inhibition = _softmax_and_softmin(scores, work.buffer(1, scores), x.mask is None)
                balance = excitation.total / inhibition.total
                ratio = _part(x.alpha, slab) * balance
                weights = _inhibit(excitation, inhibition, ratio, x.rectify, out=work.buffer(2, scores))
                spare = work.buffer(3, scores)

            upstream = grad_output[slab] / excitation.total.mT
            grad_weights = torch.matmul(values, upstream.mT, out=spare)
            if x.alpha is not None and x.rectify:
                torch.ops.aten.threshold_backward.grad_input(grad_weights, weights, 0, grad_input=grad_weights)
            if x.dropout_p:
                dropout = work.dropout(weights)
                grad_weights.mul_(dropout)
                weights = dropout.mul_(weights)
            _add_product(grad_values, weights, upstream)

            if grad_alpha is None:
                grad_scores, _ = _softmax_backward(grad_weights, excitation, out=grad_weights)
            else:
                through_softmin, inner = _softmax_backward(grad_weights, inhibition, out=weights)
                grad_scores, _ = _softmax_backward(grad_weights, excitation, out=grad_weights)
                grad_scores.addcmul_(through_softmin, ratio)
                _accumulate(grad_alpha, slab, -balance * inner)

            torch.div(grad_scores.mT @ keys, LOG2_E, out=grad_q[slab])
            _add_product(grad_keys, grad_scores, queries)
            if grad_rows is not None and grad_columns is not None:
                grid = grad_scores.unflatten(KEYS, (grad_rows.shape[-1], -1))
                _accumulate(grad_rows, slab, grid.sum(-2))
                _accumulate(grad_columns, slab, grid.sum(-3))
            elif grad_columns is not None:
                _accumulate(grad_columns, slab, grad_scores)
        grad_k[group], grad_v[group] = grad_keys.mul_(work.scale), grad_values
    return [grad_q, grad_k, grad_v, grad_alpha, grad_rows, grad_columns]


class _Workspace:
    """How one call is cut into slabs, and their scratch memory."""

    def __init__(self, x: Operands, buffers: int) -> None:
        self.x = x
        self.dtype = score_dtype(x.q)
        self.scale = x.q.shape[-1] ** -0.5
        batch, heads, queries, _ = x.q.shape
        keys = x.k.shape[2]
        # Dropout needs both passes to cut alike, even if the number of threads changes between them.
        threads = torch.get_num_threads() if x.seed is None else 4
        budget = (SCORES_PER_THREAD * threads if x.q.is_cpu else SCORES_ON_GPU) // keys  # in queries
        # A matrix for each thread, where there are enough, lets the threads work apart.
        self.queries = _even_step(queries, max(MIN_QUERIES, budget // min(threads, heads)))
        self.heads = _even_step(heads, max(budget // self.queries, threads if x.q.is_cpu else 1))
        self.images = _even_step(batch, budget // (self.queries * heads))
        size = self.images * self.heads * keys * self.queries
        self.scratch = [x.q.new_empty(size, dtype=self.dtype) for _ in range(buffers)]
        self.generator = None if x.seed is None else torch.Generator(x.q.device).manual_seed(int(x.seed))

    def groups(self) -> Iterator[Index]:
        batch, heads = self.x.q.shape[:2]
        return itertools.product(_slices(batch, self.images), _slices(heads, self.heads))

    def slabs(self, group: Index) -> Iterator[Index]:
        return ((*group, queries) for queries in _slices(self.x.q.shape[2], self.queries))

    def buffer(self, number: int, like: Tensor) -> Tensor:
        return self.scratch[number][: like.numel()].view(like.shape)

    def zeros(self, like: Tensor | None) -> Tensor | None:
        return None if like is None else like.new_zeros(like.shape, dtype=self.dtype)

    def dense(self, tensor: Tensor, index: Index) -> Tensor:
        return tensor[index].to(self.dtype).contiguous()

    def keys(self, group: Index) -> Tensor:
        return self.dense(self.x.k, group) * (self.scale * LOG2_E)

    def scores(self, queries: Tensor, keys: Tensor, slab: Index) -> Tensor:
        """S·log₂e in buffer 0, and −inf where masked."""
        x = self.x
        shape = (*keys.shape[:3], queries.shape[2])
        scores = self.scratch[0][: math.prod(shape)].view(shape)
        if x.rows is not None and x.columns is not None:
            rows, columns = (_part(term, slab).to(self.dtype).contiguous() * LOG2_E for term in (x.rows, x.columns))
            grid = scores.unflatten(KEYS, (rows.shape[KEYS], -1))
            torch.add(rows.unsqueeze(-2).expand_as(grid), columns.unsqueeze(-3), out=grid)
            _add_product(scores, keys, queries.mT)
        else:
            torch.matmul(keys, queries.mT, out=scores)
            if x.columns is not None:
                scores.add_(_part(x.columns, slab), alpha=LOG2_E)
        return scores if x.mask is None else scores.masked_fill_(~_part(x.mask, slab), -math.inf)

    def dropout(self, like: Tensor) -> Tensor:
        """The next slab's factors: 0 or 1/(1 − p)."""
        keep = 1 - self.x.dropout_p
        return torch.empty_like(like).bernoulli_(keep, generator=self.generator).div_(keep or 1)


def _softmax(scores: Tensor, out: Tensor) -> Distribution:
    # Ordinary scores need no shift by their maximum, and the sums tell whether these were ordinary.
    # On a GPU, looking at the sums would stall the queue of kernels.
    if scores.is_cpu:
        softmax = _summed(torch.exp2(scores, out=out))
        if _is_moderate(softmax):
            return softmax
    return _shifted_softmax(scores, out)


def _softmax_and_softmin(scores: Tensor, out: Tensor, unmasked: bool) -> tuple[Distribution, Distribution]:
    """The softmax in `out`, and the softmin in place of `scores`."""
    if scores.is_cpu and unmasked:
        # exp(−S) = 1/exp(S) saves the second exponential. Measuring from the first key makes equal scores
        # cancel exactly. The bound on the terms keeps the softmin's sums moderate too.
        softmax = _summed(torch.sub(scores, scores.narrow(KEYS, 0, 1), out=out).exp2_())
        if _is_moderate(softmax) and softmax.terms.amin().item() > 1 / MODERATE:
            return softmax, _summed(torch.reciprocal(softmax.terms, out=scores))
    softmax = _shifted_softmax(scores, out)
    negated = scores.neg_().nan_to_num_(nan=math.nan, posinf=-math.inf)  # masked keys stay masked
    return softmax, _shifted_softmax(negated, negated)


def _shifted_softmax(scores: Tensor, out: Tensor) -> Distribution:
    # The clamps only touch queries without any key, and give them 0/1.
    peak = scores.amax(KEYS, keepdim=True).clamp_min_(torch.finfo(scores.dtype).min)
    softmax = _summed(torch.sub(scores, peak, out=out).exp2_())
    softmax.total.clamp_min_(1)
    return softmax


def _summed(terms: Tensor) -> Distribution:
    return Distribution(terms, terms.sum(KEYS, keepdim=True))


def _is_moderate(distribution: Distribution) -> bool:
    least, greatest = distribution.total.aminmax()
    return least.item() > 1 / MODERATE and greatest.item() < MODERATE


def _inhibit(excitation: Distribution, inhibition: Distribution, ratio: Tensor, rectify: bool, out: Tensor) -> Tensor:
    weights = torch.addcmul(excitation.terms, inhibition.terms, -ratio, out=out)
    return weights.relu_() if rectify else weights


def _softmax_backward(grad: Tensor, softmax: Distribution, out: Tensor) -> tuple[Tensor, Tensor]:
    """terms·(grad − inner/total), and inner = Σ grad·terms."""
    inner = torch.mul(grad, softmax.terms, out=out).sum(KEYS, keepdim=True)
    return out.addcmul_(softmax.terms, -inner / softmax.total), inner


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    total.view(-1, *total.shape[2:]).baddbmm_(left.flatten(0, 1), right.flatten(0, 1))


def _part(tensor: Tensor, slab: Index) -> Tensor:
    """The slab's part of a tensor that broadcasts to (images, heads, queries, ·), with queries last."""
    return tensor[tuple(part if tensor.shape[axis] > 1 else slice(None) for axis, part in enumerate(slab))].mT


def _accumulate(gradient: Tensor, slab: Index, contribution: Tensor) -> None:
    part = _part(gradient, slab)
    part += contribution.sum_to_size(part.shape)


def _even_step(length: int, limit: int) -> int:
    """The step that cuts `length` into the fewest, evenest pieces of at most `limit`."""
    return math.ceil(length / math.ceil(length / max(1, limit)))


def _slices(length: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(0, length, step)]
