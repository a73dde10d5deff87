"""SAM-Adapter and Inhibited Self-Attention for OpenMMLab."""

__version__ = "0.1.0"


def stock_recipe(name: str) -> str:
    """For `_base_ = __import__("sam_isa_plugins").stock_recipe("mmseg::...")`, and returns `name` as it is.

    mmengine looks such a base up before it reads `custom_imports`, and can't without `pkg_resources` or our patch.
    """
    from . import compat

    compat.apply()
    return name
