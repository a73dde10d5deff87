"""Chooses the scales and the integer weights of one linear layer, from a sample of its inputs.

A transformer's activations have a few channels and a few tokens that are far larger than the rest. With one scale for
a whole tensor, the rest would round to nothing. So large channels are scaled down and their weights up, as in
SmoothQuant (Xiao et al., arXiv:2211.10438), and a large token gets a scale of its own. Each weight's rounding error
is made up for by the weights that are rounded after it, as in GPTQ (Frantar et al., arXiv:2210.17323).
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

# Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
_GREATEST_WEIGHT = 63
# A token is large if its peak is this many times the median token's.
_LARGE_TOKEN = 2.0
# This share of the mean variance is added to each channel's, so that the weights aren't fitted to the sample.
_DAMPING = 0.05
_ROWS_AT_ONCE = 32
_TINY = 1e-8


class RoundedLayer(NamedTuple):
    """inputs @ weights ≈ (inputs * channel_factors) @ integers * steps"""

    channel_factors: np.ndarray
    integers: np.ndarray
    steps: np.ndarray  # for each output
    usual_peak: float | None  # Tokens with a higher peak are scaled apart. It is None if no token is large.


def round_layer(weights: np.ndarray, tokens: np.ndarray) -> RoundedLayer:
    """`weights` are (inputs, outputs), and `tokens` are (samples, inputs)."""
    weights, tokens = weights.astype(np.float32), tokens.astype(np.float32)
    factors = _channel_factors(weights, tokens)
    weights, tokens = weights / factors[:, None], tokens * factors
    steps = np.maximum(np.abs(weights).max(0), _TINY) / np.float32(_GREATEST_WEIGHT)
    peaks = np.maximum(np.abs(tokens).max(1, keepdims=True), _TINY)
    usual = float(np.median(peaks))
    # The few large tokens must not decide the rounding alone.
    integers = _rounded(weights / steps, tokens * np.minimum(1, _LARGE_TOKEN * usual / peaks))
    return RoundedLayer(factors, integers, steps, usual if peaks.max() > _LARGE_TOKEN * usual else None)


def _channel_factors(weights: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """They meet halfway between evening out the activations and evening out the weights."""
    # The fourth moment lies between the deviation and the peak, which single tokens would set.
    sizes = np.square(np.square(tokens, dtype=np.float64)).mean(0) ** 0.25
    sizes = np.maximum(sizes, max(0.1 * np.median(sizes), _TINY))  # A silent channel may not stay so on other images.
    shares = np.abs(weights) / np.maximum(np.abs(weights).max(0), _TINY)
    return np.sqrt(np.maximum(shares.max(1), _TINY) / sizes).astype(np.float32)


def _rounded(weights: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Rounds a row at a time. `influence[i, j]` says how row j best makes up for an error in row i."""
    moments = tokens.T @ tokens
    moments[np.diag_indices_from(moments)] += _DAMPING * moments.diagonal().mean() + _TINY
    # This is the upper Cholesky factor of the inverse, found without inverting the moments themselves.
    reversed_factor = linalg.cholesky(moments[::-1, ::-1], lower=True)
    influence = linalg.solve_triangular(reversed_factor, np.eye(len(moments), dtype=np.float32), lower=True)[::-1, ::-1]
    influence = np.ascontiguousarray(influence / influence.diagonal()[:, None])
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(weights))
        errors = np.empty_like(weights[start:stop])
        for row in range(start, stop):
            wanted = weights[row] - influence[start:row, row] @ errors[: row - start]
            weights[row] = np.rint(wanted).clip(-_GREATEST_WEIGHT, _GREATEST_WEIGHT)
            errors[row - start] = wanted - weights[row]
        weights[stop:] -= influence[start:stop, stop:].T @ errors
    return weights.astype(np.int8)
