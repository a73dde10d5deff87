"""Measures as functions of arrays."""

from sam_isa_plugins.measures.classes import score_labels, summarise_classes
from sam_isa_plugins.measures.foreground import LOWER_IS_BETTER, MEASURES, PROTOCOLS, score_map, summarise

__all__ = ["LOWER_IS_BETTER", "MEASURES", "PROTOCOLS", "score_labels", "score_map", "summarise", "summarise_classes"]
