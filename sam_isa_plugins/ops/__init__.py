"""Attention and products as functions of tensors: a readable reference, and fast paths that equal it."""

from .attention import inhibited_attention, softmax_attention
from .bias import Bias, GridBias
from .linear_layers import linear, use_fast_products
from .reference import attention_scores, attention_weights

__all__ = [
    "Bias",
    "GridBias",
    "attention_scores",
    "attention_weights",
    "inhibited_attention",
    "linear",
    "softmax_attention",
    "use_fast_products",
]
