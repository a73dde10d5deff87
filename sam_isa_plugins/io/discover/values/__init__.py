"""Guesses what the values in a set's labels mean, and asks where the files can't say.

For masks, `examine` notes the values that each was painted in (see `paint`), `denoise` undoes what JPEG, blurring and
palettes did to them across the set, and `decide` makes classes of the rest. For shapes, `categories` does all three.
`meaning` runs these steps, and `find_meaning` is the entry.
"""

from .categories import ShapeFinding
from .examine import MaskFinding
from .meaning import Finding, Meaning, classes_of_lone_mask, find_meaning

__all__ = [
    "Finding",
    "MaskFinding",
    "Meaning",
    "ShapeFinding",
    "classes_of_lone_mask",
    "find_meaning",
]
