"""From a data set to an adapter file and a report, over the same runner as `tools/train.py`."""

from .. import seg  # noqa: F401 (It makes mmseg importable, and registers what the recipe names.)
from .run import finetune
from .settings import Settings

__all__ = ["Settings", "finetune"]
