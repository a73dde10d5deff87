"""The lists of our configs, in the form in which the toolboxes list their model zoos."""

from collections.abc import Iterator
from typing import Any

import mmengine

from .loading import SHIPPED_CONFIGS

METAFILES = {
    "mmseg": SHIPPED_CONFIGS / "sam_adapter/metafile.yml",
    "mmdet": SHIPPED_CONFIGS / "isa_dino/metafile.yml",
    "mmpretrain": SHIPPED_CONFIGS / "isa/metafile.yml",
}


def shipped_models(toolbox: str) -> Iterator[dict[str, Any]]:
    """The entries of a toolbox's metafile, with each config's absolute path."""
    for entry in mmengine.load(METAFILES[toolbox])["Models"]:
        yield {"Weights": None, **entry, "Config": str(SHIPPED_CONFIGS.parent / entry["Config"])}
