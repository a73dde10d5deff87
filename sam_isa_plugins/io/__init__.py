"""Data sets as people save them: pixels, labels, layouts, and the manifest that settles them."""

from .containers.pictures.decode import MAX_PIXELS, read_header
from .containers.pictures.images import read_image, to_rgb
from .data_options import DataOptions
from .discover.layout import Layout
from .discover.search import find_layout
from .folders import list_images
from .inspection import Inspection, inspect_data
from .intensity import Intensity
from .labels.classes import BINARY, IGNORE, MaskClasses
from .labels.maps import read_map
from .labels.masks import read_labels, read_mask, read_mask_and_valid, save_labels
from .ledger import Ledger
from .manifest import Manifest
from .sample import Sample, check_shapes
from .survey import Survey, survey

__all__ = [
    "BINARY",
    "IGNORE",
    "MAX_PIXELS",
    "DataOptions",
    "Inspection",
    "Intensity",
    "Layout",
    "Ledger",
    "Manifest",
    "MaskClasses",
    "Sample",
    "Survey",
    "check_shapes",
    "find_layout",
    "inspect_data",
    "list_images",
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
