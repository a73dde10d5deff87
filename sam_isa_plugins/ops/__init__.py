"""Attention and products as functions of tensors: a readable reference, and fast paths that equal it."""

from .attention.bias import Bias, GridBias
from .attention.functions import inhibited_attention, softmax_attention
from .attention.reference import attention_scores, attention_weights
from .products.linear_layers import linear, use_fast_products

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
