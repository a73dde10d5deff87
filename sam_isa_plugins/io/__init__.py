"""Reading images and masks as people save them, and pairing them in folders."""

from .classes import BINARY, IGNORE, MaskClasses, save_labels
from .discovery import discover_classes
from .layouts import Layout, find_layout, find_pairs
from .masks import read_labels, read_map, read_mask, read_mask_and_valid
from .pairs import Pair, check_shapes, pair_folders
from .pixels.decode import MAX_PIXELS, read_header
from .pixels.images import list_images, read_image, to_rgb
from .survey import Survey, survey

__all__ = [
    "BINARY",
    "IGNORE",
    "MAX_PIXELS",
    "Layout",
    "MaskClasses",
    "Pair",
    "Survey",
    "check_shapes",
    "discover_classes",
    "find_layout",
    "find_pairs",
    "list_images",
    "pair_folders",
    "read_header",
    "read_image",
    "read_labels",
    "read_map",
    "read_mask",
    "read_mask_and_valid",
    "save_labels",
    "survey",
    "to_rgb",
]
