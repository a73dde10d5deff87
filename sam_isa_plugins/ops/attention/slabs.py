"""Attention on PyTorch's own operators, one slab of the score matrices at a time.

A slab is (images, heads, all keys, some queries). Its scores live in scratch memory that every slab reuses and that
stays in the CPU's cache, and the backward pass computes them again, so memory is linear in tokens. Queries are the
last axis: sums over keys and the grid bias then run along whole vector registers, whatever the grid's width.

Nothing of a slab's size is normalised. With E = exp(S), R = exp(−S) and their sums over keys Z₊ and Z₋,

    A = ReLU(E − ratio·R) / Z₊,      ratio = α·Z₊/Z₋

and the division by Z₊ is applied to the narrow output, or to its gradient.

Scores, and all that is done to them element by element, are float32. The other products take half-precision factors
where the operands come in a half precision that the device multiplies itself.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .. import hardware
from ..products.matmul import add_product, onednn_serves, precise_product, product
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
        keys, values = work.keys(group), work.transposed(work.factor(x.v[group]))
        for slab in work.slabs(group):
            if x.alpha is None:
                excitation = work.softmax(keys, slab)
                weights = excitation.terms
            else:
                excitation, inhibition = work.softmax_and_softmin(keys, slab)
                ratio = _part(x.alpha, slab) * excitation.total / inhibition.total
                weights = _inhibit(excitation, inhibition, ratio, x.rectify, out=excitation.terms)
            if x.dropout_p:
                weights.mul_(work.dropout(weights))
            torch.div(work.over_keys(work.narrowed(weights), values), excitation.total.mT, out=output[slab])
    return output


def backward(grad_output: Tensor, x: Operands, bias_needs_grad: bool) -> list[Tensor | None]:
    """Gradients in the order of `x.differentiable()`."""
    work = _Workspace(x, buffers=2 if x.alpha is None else 4)
    grad_q, grad_k, grad_v = x.new_token_gradients()
    grad_alpha = work.zeros(x.alpha)
    grad_rows, grad_columns = (work.zeros(term if bias_needs_grad else None) for term in (x.rows, x.columns))

    for group in work.groups():
        keys, values = work.keys(group), work.factor(x.v[group])
        plain_keys = work.transposed(work.factor(x.k[group]))
        grad_keys, grad_values = (tensor.new_zeros(tensor.shape, dtype=work.dtype) for tensor in (keys, values))
        for slab in work.slabs(group):
            if x.alpha is None:
                excitation = work.softmax(keys, slab)
                weights, spare = excitation.terms, work.buffer(1, excitation.terms.shape)
            else:
                excitation, inhibition = work.softmax_and_softmin(keys, slab)
                balance = excitation.total / inhibition.total
                ratio = _part(x.alpha, slab) * balance
                weights, spare = (work.buffer(number, excitation.terms.shape) for number in (2, 3))
                _inhibit(excitation, inhibition, ratio, x.rectify, out=weights)

            upstream = work.factor(grad_output[slab] / excitation.total.mT)
            grad_weights = work.widened_product(values, upstream.mT, spare)
            if x.alpha is not None and x.rectify:
                torch.ops.aten.threshold_backward.grad_input(grad_weights, weights, 0, grad_input=grad_weights)
            if x.dropout_p:
                dropout = work.dropout(weights)
                grad_weights.mul_(dropout)
                weights = dropout.mul_(weights)
            add_product(grad_values, work.narrowed(weights), upstream)

            if grad_alpha is None:
                grad_scores, _ = _softmax_backward(grad_weights, excitation, out=grad_weights)
            else:
                through_softmin, inner = _softmax_backward(grad_weights, inhibition, out=weights)
                grad_scores, _ = _softmax_backward(grad_weights, excitation, out=grad_weights)
                grad_scores.addcmul_(through_softmin, ratio)
                _accumulate(grad_alpha, slab, -balance * inner)

            narrowed = work.narrowed(grad_scores)
            torch.mul(work.over_keys(narrowed, plain_keys), work.scale, out=grad_q[slab])
            add_product(grad_keys, narrowed, work.factor(x.q[slab]))
            if grad_rows is not None and grad_columns is not None:
                grid = grad_scores.unflatten(KEYS, (grad_rows.shape[-1], -1))
                _accumulate(grad_rows, slab, grid.sum(-2))
                _accumulate(grad_columns, slab, grid.sum(-3))
            elif grad_columns is not None:
                _accumulate(grad_columns, slab, grad_scores)
        grad_k[group], grad_v[group] = grad_keys.mul_(work.scale), grad_values
    return [grad_q, grad_k, grad_v, grad_alpha, grad_rows, grad_columns]


class _Workspace:
    """How one call is cut into slabs, their scratch memory, and the precision of their products."""

    def __init__(self, x: Operands, buffers: int) -> None:
        self.x = x
        self.dtype = score_dtype(x.q)
        self.factor_dtype = x.q.dtype if hardware.multiplies_in_half(x.q, x.k, x.v) else self.dtype
        self.scores_on_tensor_cores = x.q.is_cuda and self.factor_dtype != self.dtype
        self.unshifted = x.q.is_cpu
        self.scale = x.q.shape[-1] ** -0.5
        batch, heads, queries, width = x.q.shape
        keys = x.k.shape[2]
        # Dropout needs both passes to cut alike, even if the number of threads changes between them.
        threads = torch.get_num_threads() if x.seed is None else 4
        budget = (SCORES_PER_THREAD * threads if x.q.is_cpu else SCORES_ON_GPU) // keys  # in queries
        # oneDNN takes one matrix at a time. Otherwise a slab has a matrix for each thread, so that none waits.
        self.one_matrix_a_slab = (
            x.q.is_cpu and 4 * queries >= budget and onednn_serves(self.dtype, queries * keys * width)
        )
        if self.one_matrix_a_slab:
            self.images, self.heads, self.queries = 1, 1, _even_step(queries, max(MIN_QUERIES, budget))
        else:
            self.queries = _even_step(queries, max(MIN_QUERIES, budget // min(threads, heads)))
            self.heads = _even_step(heads, max(budget // self.queries, threads if x.q.is_cpu else 1))
            self.images = _even_step(batch, budget // (self.queries * heads))
        size = self.images * self.heads * keys * self.queries
        self.scratch = [x.q.new_empty(size, dtype=self.dtype) for _ in range(buffers)]
        if self.factor_dtype != self.dtype:
            self.scratch.append(x.q.new_empty(size))
        self.generator = None if x.seed is None else torch.Generator(x.q.device).manual_seed(int(x.seed))

    def groups(self) -> Iterator[Index]:
        batch, heads = self.x.q.shape[:2]
        return itertools.product(_slices(batch, self.images), _slices(heads, self.heads))

    def slabs(self, group: Index) -> Iterator[Index]:
        return ((*group, queries) for queries in _slices(self.x.q.shape[2], self.queries))

    def buffer(self, number: int, shape: tuple[int, ...]) -> Tensor:
        return self.scratch[number][: math.prod(shape)].view(shape)

    def zeros(self, like: Tensor | None) -> Tensor | None:
        return None if like is None else like.new_zeros(like.shape, dtype=self.dtype)

    def factor(self, tokens: Tensor) -> Tensor:
        return _dense(tokens, self.factor_dtype)

    def narrowed(self, matrix: Tensor) -> Tensor:
        """The slab in the precision of a product's factors. The next call overwrites it."""
        return matrix if self.factor_dtype == self.dtype else self.buffer(-1, matrix.shape).copy_(matrix)

    def widened_product(self, left: Tensor, right: Tensor, scratch: Tensor) -> Tensor:
        if self.factor_dtype == self.dtype:
            return product(left, right, scratch)
        return scratch.copy_(product(left, right, self.buffer(-1, scratch.shape)))

    def transposed(self, tokens: Tensor) -> Tensor:
        return tokens.mT.contiguous() if self.one_matrix_a_slab else tokens.mT

    def over_keys(self, matrix: Tensor, transposed_tokens: Tensor) -> Tensor:
        """matrixᵀ·tokens, as (images, heads, queries, width)."""
        return (
            product(transposed_tokens, matrix).mT
            if self.one_matrix_a_slab
            else product(matrix.mT, transposed_tokens.mT)
        )

    def keys(self, group: Index) -> Tensor:
        """The group's keys, in the form that `scores` takes."""
        keys = self.x.k[group]
        return self.factor(keys) if self.scores_on_tensor_cores else _dense(keys, self.dtype) * (self.scale * LOG2_E)

    def scores(self, keys: Tensor, slab: Index) -> Tensor:
        """Returns S·log₂e, with −inf where a key is masked. The result may lie in buffer 0."""
        x = self.x
        queries = _dense(x.q[slab], keys.dtype).mT
        scratch = self.buffer(0, (*keys.shape[:3], queries.shape[3]))
        if self.scores_on_tensor_cores:
            scores = precise_product(keys, queries, self.scale * LOG2_E, out=scratch)
        else:
            scores = product(keys, queries, scratch)
        if x.rows is not None and x.columns is not None:
            rows, columns = (_dense(_part(term, slab), self.dtype) for term in (x.rows, x.columns))
            grid = scores.unflatten(KEYS, (rows.shape[KEYS], -1))
            grid.add_(rows.unsqueeze(-2), alpha=LOG2_E).add_(columns.unsqueeze(-3), alpha=LOG2_E)
        elif x.columns is not None:
            scores.add_(_dense(_part(x.columns, slab), self.dtype), alpha=LOG2_E)
        return scores if x.mask is None else scores.masked_fill_(~_part(x.mask, slab), -math.inf)

    def softmax(self, keys: Tensor, slab: Index) -> Distribution:
        """The softmax uses buffer 0 alone, so the caller may use buffer 1."""
        # Ordinary scores need no shift by their maximum, and the sums tell whether these were ordinary.
        # On a GPU, looking at the sums would stall the queue of kernels.
        if self.unshifted:
            softmax = _summed(self.scores(keys, slab).exp2_())
            if _is_moderate(softmax):
                return softmax
            self.unshifted = False  # The next slabs are likely to be as sharp.
        scores = self.scores(keys, slab)
        return self._shifted_softmax(scores, scores)

    def softmax_and_softmin(self, keys: Tensor, slab: Index) -> tuple[Distribution, Distribution]:
        """The two use buffers 0 and 1, so the caller may use buffers 2 and 3."""
        scores = self.scores(keys, slab)
        out = self.buffer(1, scores.shape)
        if self.unshifted and self.x.mask is None:
            # exp(−S) = 1/exp(S) saves the second exponential. Measuring from the first key makes equal scores
            # cancel exactly. The bound on the terms keeps the softmin's sums moderate too.
            softmax = _summed(torch.sub(scores, scores.narrow(KEYS, 0, 1), out=out).exp2_())
            if _is_moderate(softmax) and softmax.terms.amin().item() > 1 / MODERATE:
                return softmax, _summed(torch.reciprocal(softmax.terms, out=scores))
        softmax = self._shifted_softmax(scores, out)
        negated = scores.neg_().nan_to_num_(nan=math.nan, posinf=-math.inf)  # Masked keys stay masked.
        return softmax, self._shifted_softmax(negated, negated)

    def _shifted_softmax(self, scores: Tensor, out: Tensor) -> Distribution:
        # The clamps only touch queries without any key, and give them 0/1.
        peak = scores.amax(KEYS, keepdim=True).clamp_min_(torch.finfo(scores.dtype).min)
        terms, total = _summed(torch.sub(scores, peak, out=out).exp2_())
        total.clamp_min_(1)
        if self.factor_dtype == torch.float16:  # Its range is too small for products that aren't normalised.
            return Distribution(terms.div_(total), torch.ones_like(total))
        return Distribution(terms, total)

    def dropout(self, like: Tensor) -> Tensor:
        """Draws dropout's factors for the next slab, which are 0 or 1/(1 − p)."""
        keep = 1 - self.x.dropout_p
        return torch.empty_like(like).bernoulli_(keep, generator=self.generator).div_(keep or 1)


def _dense(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.contiguous_format).contiguous()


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
