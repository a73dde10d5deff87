"""Measures as functions of arrays."""

from .classes import score_labels, summarise_classes
from .foreground import LOWER_IS_BETTER, MEASURES, PROTOCOLS, score_map, summarise

__all__ = ["LOWER_IS_BETTER", "MEASURES", "PROTOCOLS", "score_labels", "score_map", "summarise", "summarise_classes"]
